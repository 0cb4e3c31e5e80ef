"""End-to-end pipelines from labelled records to a model and its performance estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from monitor.errors import InputError
from monitor.models.archive import REFERENCE, Archive, is_dated
from monitor.models.classifier import Model, SlowModel
from monitor.models.linear import fit_classifier
from monitor.models.screening import Sides, contradicting, opposed_sides, superseded, without_stray_classes
from monitor.performance.calibration import calibrate
from monitor.performance.estimator import PerformanceEstimator
from monitor.performance.evaluation import SLOW_QUESTIONS, Evaluation, OutOfFold
from monitor.records import Record
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.training_report import TrainingReport

Domains = Mapping[str, Sequence[Record]]

MAX_TARGET_DOCUMENTS = 20_000
# If a first model beats a retrained one on the reference by more than this, the task has changed.
MAX_FIRST_MODEL_LEAD = 0.08
_TOO_FEW_TESTS = "the reference has no labels, and too few of the stream's were drawn at random to test on"
_VALIDATION = ".validation"  # no source's name has a dot


@dataclass(frozen=True, eq=False)
class Calibrated:
    model: Model | SlowModel | None  # None when the watched model is the user's own
    estimator: PerformanceEstimator
    excluded: list[str]  # domains whose labels contradict the reference


@dataclass(frozen=True, eq=False)
class Challenger:
    model: Model
    evaluation: Evaluation
    training_report: TrainingReport

    @classmethod
    def train(cls, archive: Archive, target: Sequence[Record], settings: TrainingSettings) -> "Challenger":
        """Train with the fast encoder, whichever encoder the settings name."""
        from monitor.training.adapt import adapt_fast  # imports torch

        classifier, training_report = adapt_fast(Corpus.for_gate(archive, target), settings)
        model = Model(classifier, archive.names)
        return cls(model, Evaluation.of(model, archive), training_report)


def with_answers_as_labels(reference: Sequence[Record]) -> list[Record]:
    """For calibrating on a reference without labels. No model that may be served learns from these."""
    return [structs.replace(each, label=each.prediction) for each in reference if each.prediction is not None]


def archive_of(domains: Domains, doubted_before: str | None = None, anchor: str | None = None) -> Archive:
    """Build the archive, without the domains before `doubted_before` if the labels' meaning changed there.

    Without a reference, the anchor is `anchor`, or else the stream domain that can test a model best.
    """
    if not (domains := without_stray_classes(domains)):
        raise InputError(_TOO_FEW_TESTS)
    archive = Archive.of(domains)
    if doubted_before in domains and (old := superseded(archive, doubted_before)):
        archive = Archive.of({name: records for name, records in domains.items() if name not in old})
    if REFERENCE in domains or not archive.dated.any():
        return archive
    testable = archive.dated & archive.held_out & archive.typical
    tests = {name: int(np.sum(archive.rows_of(name) & testable)) for name in archive.names}
    if not any(tests.values()):
        raise InputError(_TOO_FEW_TESTS)
    return replace(
        archive, anchor=anchor if anchor and tests.get(anchor) else max(tests, key=tests.__getitem__)
    )


def calibrate_model(
    domains: Domains,
    model: Model | SlowModel | None = None,
    *,
    new_reference: bool = False,
    doubted_before: str | None = None,
    unlabelled_reference: bool = False,
) -> Calibrated:
    """Calibrate the model that made the reference's predictions, or else a built-in one.

    That is `model`, unless there is none or a new reference does not suit it. Then a first model is trained.
    """
    archive = archive_of(domains)
    # The stream's own labels are the truth, unless they date from another reference.
    suspects = [name for name in archive.names if new_reference or not is_dated(name)]
    excluded = contradicting(archive, archive.anchor, suspects)
    if excluded or doubted_before:
        archive = archive_of(
            {name: own for name, own in domains.items() if name not in excluded}, doubted_before
        )
    out_of_fold = OutOfFold.of(archive)
    if any(record.prediction is not None for record in domains.get(REFERENCE, ())):
        model = None
    elif model is None or new_reference:
        model = _first_model_or(model, out_of_fold)
    evaluation = Evaluation.of(model, archive, out_of_fold)
    return Calibrated(
        model, calibrate(out_of_fold, evaluation, unlabelled_reference=unlabelled_reference), excluded
    )


def _first_model_or(earlier: Model | SlowModel | None, out_of_fold: OutOfFold) -> Model | SlowModel:
    archive = out_of_fold.archive
    anchor = archive.rows_of(archive.anchor)
    first = Model(out_of_fold.first_model or fit_classifier(archive, anchor), [archive.anchor])
    if earlier is None or earlier.trained_on == [REFERENCE]:  # it learned from the old reference alone
        return first
    unseen = archive.only(archive.hash_sample(anchor & archive.held_out, SLOW_QUESTIONS))
    new, old = (unseen.is_right(each.predict(unseen.records).labels) for each in (first, earlier))
    return first if new.mean() - old.mean() > MAX_FIRST_MODEL_LEAD else earlier


def corpus_of(
    sources: Domains, target: Sequence[Record], labelled_target: Sequence[Record]
) -> tuple[Corpus, list[str]]:
    """The corpus for `train`, and the sources screened out. No gate follows, so nothing is held out."""
    excluded = []
    if labelled_target:
        excluded = contradicting(
            Archive.of({**sources, _VALIDATION: labelled_target}, 0), _VALIDATION, list(sources)
        )
    if not (rest := {name: own for name, own in sources.items() if name not in excluded}):
        raise InputError("the validation labels contradict every source's; are its classes swapped?")
    # Then screen the sources against each other.
    for sides in opposed_sides(Archive.of(rest, 0)):
        if not any(set(side) <= set(excluded) for side in (sides.larger, sides.smaller)):
            excluded += [
                name for name in _wrong_side(sides, sources, labelled_target) if name not in excluded
            ]
    archive = Archive.of({name: records for name, records in sources.items() if name not in excluded}, 0)
    return Corpus.of(archive, target[:: len(target) // MAX_TARGET_DOCUMENTS + 1], labelled_target), excluded


def _wrong_side(sides: Sides, sources: Domains, labelled_target: Sequence[Record]) -> list[str]:
    if len(sides.larger) > len(sides.smaller):
        return sides.smaller
    # Both sides agree on the other classes, where either may do better by chance.
    if telling := [each for each in labelled_target if not sides.classes or each.label in sides.classes]:
        return min(sides.smaller, sides.larger, key=partial(_correct_predictions, sources, telling))
    one, other = (", ".join(f"`{name}`" for name in side) for side in (sides.larger, sides.smaller))
    classes = " and ".join(f"`{name}`" for name in sides.classes) or "classes"
    raise InputError(
        f"the labels of {one} contradict those of {other}, as if one side's {classes} were swapped, "
        "and nothing shows which side is right. Give labelled text of the target"
        f"{' in those classes' if sides.classes else ''} with --validation, or leave one side out"
    )


def _correct_predictions(sources: Domains, labelled: Sequence[Record], names: list[str]) -> int:
    """How many of `labelled` a model trained on those sources alone gets right."""
    archive = Archive.of({name: sources[name] for name in names}, 0)
    answers = Model(fit_classifier(archive, ~archive.held_out), []).predict(labelled).labels
    return sum(answer == record.label for answer, record in zip(answers, labelled, strict=True))
