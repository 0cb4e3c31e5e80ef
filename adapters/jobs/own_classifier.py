"""The user's own Hugging Face classifier: a model to go on training, and to run as the one in service."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.artifacts.bundle_keys import OtherModel
from adapters.artifacts.bundles import read_model
from adapters.artifacts.classifier_files import ClassifierFiles, is_classifier
from adapters.artifacts.gate_report import Facts
from adapters.artifacts.torch_install import require_torch
from adapters.config.schema import DEFAULT_EMBEDDING
from adapters.formats.answers import AnswerConverter
from adapters.formats.values import plainly_spelled
from adapters.system.environment import heavy_threads
from monitor.errors import InputError
from monitor.models.archive import MAX_CLASSES
from monitor.models.classifier import SlowModel
from monitor.records import Record
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.output_classes import (
    CHECKED_DOCUMENTS,
    Agreement,
    agreement,
    by_answers,
    by_name,
    completed,
    is_unnamed,
    sample_to_check,
)

if TYPE_CHECKING:
    from monitor.training.transformer import TransformerClassifier

log = logging.getLogger(__name__)

_SHOWN_NAMES = 5


class OtherTask(InputError):
    """The classifier shares no class with the labels."""


@dataclass(frozen=True, eq=False)
class OwnClassifier:
    files: ClassifierFiles
    network: "TransformerClassifier"  # its classes are spelled as the labels are
    agreement: Agreement | None  # with the recorded answers, if there are enough
    trained_on: list[str] = field(default_factory=list)  # the domains that earlier retrains gave it
    retrained: bool = False  # it is a bundle that descends from the user's classifier

    @classmethod
    def load(
        cls,
        name: str,
        listed: Sequence[str] | None,
        labelled: Sequence[Record],
        logged: Sequence[Record] = (),
    ) -> "OwnClassifier":
        """`listed` is the setting `classes`, and `logged` has the answers of the model in service."""
        files, sample = _load(name), sample_to_check(logged)
        network, read = _network(files, files.names), AnswerConverter(listed, 1).class_name
        labels = {record.label for record in labelled if record.label is not None}
        # Both as they would be read from a log.
        names, listed = ([read(each) or each for each in own] for own in (files.names, listed or ()))
        classes = by_name(names, {*labels, *listed}, plainly_spelled)

        # A server may give the outputs names of its own, which only its answers show.
        outputs, recorded = _outputs(network, sample), [record.prediction for record in sample]
        as_served = completed(classes, by_answers(outputs, recorded, len(names)))
        if agreement([as_served[output] for output in outputs], sample).is_enough:
            classes = as_served
        classes = completed(classes, listed or _as_indices(labels))
        _refuse_guesses(name, network, classes, labelled)
        network.classes = [found or own for found, own in zip(classes, names, strict=True)]
        if len(set(network.classes)) < len(names):
            raise InputError(f"two outputs of {name} stand for one class: {_some(files.names)}")
        return cls(files, network, _agreement(network, outputs, sample))

    @classmethod
    def of_bundle(cls, bundle: Path, logged: Sequence[Record] = ()) -> "OwnClassifier":
        stored, files, sample = read_model(bundle), _load(str(bundle)), sample_to_check(logged)
        assert isinstance(stored, OtherModel)
        network = _network(files, stored.classes)
        found = _agreement(network, _outputs(network, sample), sample)
        return cls(files, network, found, stored.trained_on, retrained=True)

    @property
    def in_service(self) -> bool:
        """Whether the records show that it is the model that answered them."""
        return self.agreement is not None and self.agreement.is_enough

    @property
    def model(self) -> SlowModel:
        return SlowModel(self.network.predict, self.trained_on)

    def facts(self, classes: Collection[str]) -> Facts:
        """For the card of a model that was trained from it, on those classes."""
        own = self.network.classes
        return {
            "from_model_in_service": self.retrained,
            "outputs": dict(zip(self.files.names, own, strict=True)),
            "added": [name for name in classes if name not in own],
            "without_labels": [name for name in own if name not in classes],
            "agreement": self.agreement and asdict(self.agreement) | {"is_enough": self.in_service},
        }


def classifier_to_train(
    settings: TrainingSettings,
    listed: Sequence[str] | None,
    labelled: Sequence[Record],
    logged: Sequence[Record] = (),
) -> OwnClassifier | None:
    """`settings.pretrained`, if it is a classifier that training should go on from."""
    name = settings.pretrained
    if not name or name == DEFAULT_EMBEDDING:  # `auto` must work without a network
        return None
    if settings.encoder not in ("auto", "transformer") or not is_classifier(name):
        return None
    try:
        return OwnClassifier.load(name, listed, labelled, logged)
    except OtherTask as error:
        if settings.encoder == "auto":
            raise
        log.warning("the model gets a new head, since %s", error)
        return None


def _load(name: str) -> ClassifierFiles:
    require_torch(f"the classifier {name}")
    from monitor.training.heavy import use_threads

    use_threads(heavy_threads())
    return ClassifierFiles.load(name)


def _network(files: ClassifierFiles, classes: list[str]) -> "TransformerClassifier":
    from monitor.training.transformer import TransformerClassifier

    return TransformerClassifier(files.model, files.tokenizer, classes)


def _outputs(network: "TransformerClassifier", records: Sequence[Record]) -> list[int]:
    return list(map(int, network.probabilities([record.text for record in records]).argmax(axis=1)))


def _agreement(
    network: "TransformerClassifier", outputs: list[int], sample: list[Record]
) -> Agreement | None:
    return agreement([network.classes[output] for output in outputs], sample) if sample else None


def _as_indices(labels: set[str]) -> list[str]:
    """Labels that count from 0 are the outputs' indices. Stars from 1 to 5 are not."""
    indices = "0" in labels and all(map(str.isdecimal, labels))
    return list(map(str, range(MAX_CLASSES))) if indices else []


def _refuse_guesses(
    name: str, network: "TransformerClassifier", classes: list[str | None], labelled: Sequence[Record]
) -> None:
    """An output without a class and a class without an output may be one and the same."""
    names = network.classes
    spare = [own for own, found in zip(names, classes, strict=True) if found is None]
    new = sorted({record.label for record in labelled if record.label and record.label not in classes})
    if not (spare and new):
        return
    advice = "Set `classes` (or --classes) to the labels' name for each of its outputs, in its order"
    if any(map(is_unnamed, spare)):
        raise InputError(f"nothing shows which of {_some(new)} is {name}'s {spare[0]}. {advice}")
    if len(spare) == len(names):
        raise OtherTask(f"{name} has the classes {_some(names)}, and the labels have {_some(new)}. {advice}")
    for label in new:
        own = [record for record in labelled if record.label == label][: CHECKED_DOCUMENTS // len(new) + 5]
        [(output, count)] = Counter(_outputs(network, own)).most_common(1)
        if classes[output] is None and count > len(own) / 2:
            raise InputError(
                f"{name} answers `{names[output]}`, which no label names, for most of the class `{label}`. "
                f"{advice}, with `{label}` for that one if they are the same class, or else `{names[output]}`"
            )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN_NAMES]) + ", ..." * (len(names) > _SHOWN_NAMES)
