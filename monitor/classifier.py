"""The fast classifier as it is served: a linear model that needs only NumPy and SciPy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from monitor.records import Record
from monitor.text.features import FeatureSpace, Projection, Terms


@dataclass(frozen=True, eq=False)
class Predictions:
    labels: list[str | None]  # None where an outside model recorded no answer
    confidence: np.ndarray  # NaN where an outside model recorded none

    @classmethod
    def recorded(cls, records: Sequence[Record]) -> "Predictions":
        confidence = np.array([record.confidence for record in records], dtype=np.float64)
        return cls([record.prediction for record in records], confidence)

    def __getitem__(self, rows: slice) -> "Predictions":
        return Predictions(self.labels[rows], self.confidence[rows])

    def indices(self, classes: list[str]) -> np.ndarray:
        """Each one's index in `classes`, or one past the end for a class not among them."""
        index: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
        return np.fromiter(map(index.get, self.labels, repeat(len(classes))), np.intp)

    def lines(self, records: Sequence[Record]) -> list[dict[str, object]]:
        """One JSON object for each of the records that were predicted."""
        return [
            {
                "id": record.id,
                "prediction": label,
                "confidence": None if math.isnan(chance) else round(chance, 6),
            }
            for record, label, chance in zip(records, self.labels, self.confidence.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Classifier:
    classes: list[str]
    features: FeatureSpace
    weights: np.ndarray  # feature × class
    bias: np.ndarray

    def probabilities(self, terms: Terms) -> np.ndarray:
        return self.probabilities_and_known(terms)[0]

    def probabilities_and_known(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """Also the share of each document, by weight, that is in terms that it knows."""
        logits, known = self._project(terms)
        return softmax(logits + self.bias), known

    def predict(self, terms: Terms) -> Predictions:
        probabilities = self.probabilities(terms)
        best = probabilities.argmax(axis=1)
        return Predictions([self.classes[index] for index in best.tolist()], probabilities.max(axis=1))

    @cached_property
    def _project(self) -> Projection:
        return self.features.projection(self.weights)


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier and where it came from: the contents of a model bundle."""

    classifier: Classifier
    trained_on: list[str]  # domain names


def softmax(logits: np.ndarray) -> np.ndarray:
    odds: np.ndarray = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
