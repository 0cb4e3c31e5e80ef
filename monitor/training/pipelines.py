"""Whole jobs, from labelled records to what goes into service."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitor.archive import REFERENCE, Archive
from monitor.classifier import Model, Predictions
from monitor.errors import InputError
from monitor.harm.backtest import Trial, calibrate, fit_judge
from monitor.harm.calibration import Calibration
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.gate import Contender, GateResult, gate
from monitor.training.linear import fit_classifier
from monitor.training.screening import contradicting
from monitor.training.settings import TrainingSettings

if TYPE_CHECKING:
    from monitor.training.adapt import Adapted

Domains = Mapping[str, Sequence[Record]]

MAX_TARGET_DOCUMENTS = 20_000
MAX_FIRST_MODEL_LEAD = 0.08  # a retrained model gives up a little on the reference; more means another task
_VALIDATION = ".validation"  # no source's name has a dot


@dataclass(frozen=True, eq=False)
class Calibrated:
    model: Model | None  # None when the watched model is the user's own
    calibration: Calibration
    excluded: list[str]  # domains whose labels contradict the reference


@dataclass(frozen=True, eq=False)
class Retrained:
    model: Model
    calibration: Calibration
    gate: GateResult
    pulls: dict[str, int]


def _screened(domains: Domains) -> tuple[Archive, list[str]]:
    """The archive without the domains that contradict the reference, and their names."""
    archive = Archive.of(domains)
    if excluded := contradicting(archive, REFERENCE):
        archive = Archive.of({name: records for name, records in domains.items() if name not in excluded})
    return archive, excluded


def watch(domains: Domains, model: Model | None = None, *, new_reference: bool = False) -> Calibrated:
    """Calibrate the model that made the reference's predictions, or else a built-in one.

    That is `model`, unless there is none or a new reference does not suit it. Then a first model is trained.
    """
    archive, excluded = _screened(domains)
    if any(record.prediction is not None for record in domains[REFERENCE]):
        return Calibrated(None, calibrate(archive, fit_judge(archive), Trial.from_records(archive)), excluded)
    reference = archive.rows_of(REFERENCE)
    first = Model(fit_classifier(archive, reference), [REFERENCE])
    trial = Trial.cross_validated(first.classifier, archive)
    if model and model.trained_on != [REFERENCE]:
        retrained = Trial.of(model.classifier, archive, model.trained_on)
        new, old = (
            archive.is_right(each.predictions.labels)[reference & archive.held_out]
            for each in (trial, retrained)
        )
        if new_reference and new.mean() - old.mean() > MAX_FIRST_MODEL_LEAD:
            model = None
        else:
            trial = retrained
    elif new_reference:
        model = None  # it learned from the old reference alone
    return Calibrated(model or first, calibrate(archive, fit_judge(archive), trial), excluded)


def retrain(
    domains: Domains, target: Sequence[Record], incumbent: Model | None, settings: TrainingSettings
) -> Retrained:
    """Train for the target traffic, calibrate the result, and put it to the gate."""
    from monitor.training.adapt import adapt  # imports torch

    archive, _ = _screened(domains)
    terms = Terms.of_records(target)
    adapted = adapt(archive, terms, settings)
    model = Model(adapted.classifier, archive.names)

    def contender(model: Model | None) -> Contender:
        if model is None:
            return Contender(Trial.from_records(archive), Predictions.recorded(target))
        return Contender(
            Trial.of(model.classifier, archive, model.trained_on), model.classifier.predict(terms)
        )

    judge, challenger = fit_judge(archive), contender(model)
    verdict = gate(archive, judge, terms, contender(incumbent), challenger)
    return Retrained(model, calibrate(archive, judge, challenger.archive), verdict, adapted.pulls)


def train_on_sources(
    sources: Domains,
    target: Sequence[Record],
    labelled_target: Sequence[Record],
    settings: TrainingSettings,
    track: Callable[[range], Iterable[int]],
) -> tuple["Adapted", list[str]]:
    """Train with no gate to follow, so nothing is held out. Also names the sources that were left out."""
    from monitor.training.adapt import adapt  # imports torch

    witnesses = {**sources, _VALIDATION: labelled_target} if labelled_target else sources
    excluded = contradicting(Archive.of(witnesses, 0), _VALIDATION if labelled_target else None)
    if len(excluded) == len(sources):
        raise InputError("the validation labels contradict every source's; are its classes swapped?")
    archive = Archive.of({name: records for name, records in sources.items() if name not in excluded}, 0)
    sample = target[:: len(target) // MAX_TARGET_DOCUMENTS + 1]
    return adapt(archive, Terms.of_records(sample), settings, labelled_target, track), excluded
