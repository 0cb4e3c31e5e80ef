"""Loads a model bundle of any encoder as an object that can predict."""

import hashlib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from adapters.artifacts.bundle_keys import OtherModel
from adapters.artifacts.bundles import is_by_command, read_model
from adapters.artifacts.pretrained import load_transformer
from adapters.artifacts.shared import shared_transformer
from adapters.artifacts.torch_install import require_torch
from adapters.system.environment import heavy_threads
from monitor.models.classifier import Model, Predictions, SlowModel
from monitor.models.hybrid import HybridClassifier
from monitor.records import Record
from monitor.text.record_vectors import Encoder
from monitor.text.words import split_words

if TYPE_CHECKING:
    from monitor.training.heavy import HeavyModel


def load_model(folder: Path) -> Model | SlowModel:
    return as_predictor(read_model(folder), folder)


def as_predictor(stored: Model | OtherModel, folder: Path) -> Model | SlowModel:
    """Wrap a stored model for prediction. Its encoder is loaded at its first prediction."""
    if isinstance(stored, Model):
        return stored
    if is_by_command(stored):
        return as_transcribed(stored)
    if stored.encoder == "hybrid":
        classifier, encoder = (
            HybridClassifier.of_tensors(stored.classes, stored.tensors),
            cache(partial(shared_transformer, folder)),
        )
        return SlowModel(
            lambda records: classifier.predict(cast(Encoder, encoder()), records), stored.trained_on
        )
    require_torch(f"a `{stored.encoder}` model")
    network = cache(partial(_network, stored, folder))
    return SlowModel(lambda records: network().predict(records), stored.trained_on)


def transcript(records: Sequence[Record], answers: Predictions, trained_on: list[str]) -> OtherModel:
    """Store the predictions of a model from `retrain.command` by text hash, as the daemon cannot run it."""
    hashes, rows = np.unique(_text_hashes(records), return_index=True)
    classes = sorted({label for label in answers.labels if label})
    tensors = {
        "text_hashes": hashes,
        "answers": answers.indices(classes)[rows],
        "confidence": answers.confidence[rows],
    }
    return OtherModel("command", classes, trained_on, tensors)


def as_transcribed(stored: OtherModel) -> SlowModel:
    """Replay stored predictions. Any other document gets the prediction on its own record, if any."""
    # Bundles of earlier releases name a document by its words, in any order.
    key, hashes_of = (
        ("identities", _identities) if "identities" in stored.tensors else ("text_hashes", _text_hashes)
    )
    places = {hashed: place for place, hashed in enumerate(stored.tensors[key].tolist())}
    answers, confidence = stored.tensors["answers"], stored.tensors["confidence"]

    def predict(records: Sequence[Record]) -> Predictions:
        predictions = Predictions.recorded(records)
        for row, place in enumerate(map(places.get, hashes_of(records).tolist())):
            if place is not None:
                predictions.labels[row] = stored.classes[answers[place]]
                predictions.confidence[row] = confidence[place]
        return predictions

    return SlowModel(predict, stored.trained_on)


def _text_hashes(records: Sequence[Record]) -> np.ndarray:
    """The first 64 bits of the SHA-256 of each exact text."""
    return np.frombuffer(b"".join(hashlib.sha256(r.text.encode()).digest()[:8] for r in records), "<i8")


def _identities(records: Sequence[Record]) -> np.ndarray:
    return split_words([record.text for record in records]).identities


def _network(stored: OtherModel, folder: Path) -> "HeavyModel":
    from monitor.training.bilstm import BiLstm
    from monitor.training.heavy import use_threads
    from monitor.training.transformer import TransformerClassifier

    use_threads(heavy_threads())
    if stored.encoder == "bilstm":
        return BiLstm.of_tensors(stored.classes, stored.tensors)
    return TransformerClassifier(*load_transformer(str(folder)), stored.classes)
