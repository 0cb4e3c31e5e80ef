"""Whole jobs, from labelled records to what goes into service."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitor.archive import REFERENCE, Archive, is_dated
from monitor.classifier import Model
from monitor.errors import InputError
from monitor.harm.calibration import Calibration
from monitor.harm.exam import Exam, Trial
from monitor.harm.fitting import calibrate
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.gate import GateResult, gate
from monitor.training.linear import fit_classifier
from monitor.training.screening import contradicting, superseded, without_stray_classes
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
class Challenger:
    model: Model
    trial: Trial
    pulls: dict[str, int]

    @classmethod
    def train(cls, archive: Archive, target: Sequence[Record], settings: TrainingSettings) -> "Challenger":
        from monitor.training.adapt import adapt  # imports torch

        adapted = adapt(archive, Terms.of_records(target), settings)
        model = Model(adapted.classifier, archive.names)
        return cls(model, Trial.of(model, archive), adapted.pulls)

    def against(self, incumbent: Model | None, exam: Exam, target: Sequence[Record]) -> GateResult:
        return gate(exam, list(target), Trial.of(incumbent, exam.archive), self.trial)


def archive_of(domains: Domains, doubted_before: str | None = None) -> Archive:
    """The domains before that dated one are left out, if its labels prove to mean something else."""
    domains = without_stray_classes(domains)
    archive = Archive.of(domains)
    if doubted_before in domains and (old := superseded(archive, doubted_before)):
        return Archive.of({name: records for name, records in domains.items() if name not in old})
    return archive


def watch(
    domains: Domains,
    model: Model | None = None,
    *,
    new_reference: bool = False,
    doubted_before: str | None = None,
) -> Calibrated:
    """Calibrate the model that made the reference's predictions, or else a built-in one.

    That is `model`, unless there is none or a new reference does not suit it. Then a first model is trained.
    """
    archive = Archive.of(without_stray_classes(domains))
    # The stream's own labels are the truth, unless they date from another reference.
    suspects = [name for name in archive.names if new_reference or not is_dated(name)]
    excluded = contradicting(archive, REFERENCE, suspects)
    if excluded or doubted_before:
        archive = archive_of(
            {name: own for name, own in domains.items() if name not in excluded}, doubted_before
        )
    if any(record.prediction is not None for record in domains[REFERENCE]):
        model = None
    elif model is None or new_reference:
        model = _first_model_or(model, archive)
    return Calibrated(model, calibrate(Exam.of(archive), Trial.of(model, archive)), excluded)


def _first_model_or(earlier: Model | None, archive: Archive) -> Model:
    anchor = archive.rows_of(archive.anchor)
    first = Model(fit_classifier(archive, anchor), [archive.anchor])
    if earlier is None or earlier.trained_on == [REFERENCE]:  # it learned from the old reference alone
        return first
    unseen = archive.only(anchor & archive.held_out)
    new, old = (unseen.is_right(each.classifier.predict(unseen.terms).labels) for each in (first, earlier))
    return first if new.mean() - old.mean() > MAX_FIRST_MODEL_LEAD else earlier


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
    excluded = contradicting(
        Archive.of(witnesses, 0), _VALIDATION if labelled_target else None, list(sources)
    )
    if len(excluded) == len(sources):
        raise InputError("the validation labels contradict every source's; are its classes swapped?")
    archive = Archive.of({name: records for name, records in sources.items() if name not in excluded}, 0)
    sample = target[:: len(target) // MAX_TARGET_DOCUMENTS + 1]
    return adapt(archive, Terms.of_records(sample), settings, labelled_target, track), excluded
