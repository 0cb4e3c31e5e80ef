"""Any model bundle, ready to be asked."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from adapters.bundles import OtherModel, is_by_command, read_model
from adapters.environment import heavy_threads
from adapters.models.pretrained import load_transformer
from monitor.classifier import Model, Predictions, SlowModel
from monitor.records import Record
from monitor.text.hashing import HashIndex
from monitor.text.words import split_words

if TYPE_CHECKING:
    from monitor.training.heavy import Heavy


def load_model(folder: Path) -> Model | SlowModel:
    return askable(read_model(folder), folder)


def askable(stored: Model | OtherModel, folder: Path) -> Model | SlowModel:
    """A heavy one imports torch when it is first asked."""
    if isinstance(stored, Model):
        return stored
    if is_by_command(stored):
        return as_transcribed(stored)
    network = cache(partial(_network, stored, folder))
    return SlowModel(lambda records: network().predict(records), stored.trained_on)


def transcript(records: Sequence[Record], answers: Predictions, trained_on: list[str]) -> OtherModel:
    """All that is known of a model that the user's command trained. Documents are named by hash."""
    identities, rows = np.unique(_identities(records), return_index=True)
    classes = sorted({label for label in answers.labels if label})
    tensors = {
        "identities": identities,
        "answers": answers.indices(classes)[rows],
        "confidence": answers.confidence[rows],
    }
    return OtherModel("command", classes, trained_on, tensors)


def as_transcribed(stored: OtherModel) -> SlowModel:
    """A document that it was not examined on has the answer on its record, if any."""
    index, answers, confidence = (stored.tensors[name] for name in ("identities", "answers", "confidence"))

    def predict(records: Sequence[Record]) -> Predictions:
        predictions = Predictions.recorded(records)
        for row, place in enumerate(HashIndex(index).find(_identities(records))):
            if place < len(index):
                predictions.labels[row] = stored.classes[answers[place]]
                predictions.confidence[row] = confidence[place]
        return predictions

    return SlowModel(predict, stored.trained_on)


def _identities(records: Sequence[Record]) -> np.ndarray:
    return split_words([record.text for record in records]).identities


def _network(stored: OtherModel, folder: Path) -> "Heavy":
    from monitor.training.bilstm import BiLstm
    from monitor.training.heavy import use_threads
    from monitor.training.transformer import TransformerClassifier

    use_threads(heavy_threads())
    if stored.encoder == "bilstm":
        return BiLstm.of_tensors(stored.classes, stored.tensors)
    return TransformerClassifier(*load_transformer(str(folder)))
