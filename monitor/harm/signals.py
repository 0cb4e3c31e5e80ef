"""What can be seen of a model's health without labels."""

from dataclasses import dataclass, fields
from itertools import repeat

import numpy as np

from monitor.classifier import Predictions


@dataclass(frozen=True, eq=False)
class Signals:
    """Sums over documents, so that batches add up to a window."""

    documents: int
    unstated: int  # those with no confidence
    confidence: float  # the model's, as its chance of being right
    judge_confidence: float
    dissent: float
    class_excess: np.ndarray  # for each class, the model's predictions less the judge's

    @classmethod
    def of(cls, predicted: np.ndarray, confidence: np.ndarray, judged: np.ndarray) -> "Signals":
        """`confidence` is NaN where the model stated none."""
        slots = judged.shape[1] + 1
        excess = np.bincount(predicted, minlength=slots) - np.bincount(judged.argmax(axis=1), minlength=slots)
        sums = (np.nansum(confidence), judged.max(axis=1).sum(), dissent(predicted, judged).sum())
        return cls(
            len(predicted),
            int(np.isnan(confidence).sum()),
            float(sums[0]),
            float(sums[1]),
            float(sums[2]),
            excess,
        )

    def __add__(self, other: "Signals") -> "Signals":
        return Signals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def means(self) -> np.ndarray:
        """Four figures, each signed so that more is healthier.

        Class shares are compared with the judge's, not the reference's, so a change in them is no harm.
        """
        share_gap = np.abs(self.class_excess).sum() / 2
        confidence = self.confidence / max(self.documents - self.unstated, 1)
        sums = (self.judge_confidence, -self.dissent, -share_gap)
        return np.array([confidence, *(total / self.documents for total in sums)])


def class_indices(predictions: Predictions, classes: list[str]) -> np.ndarray:
    """Each prediction's index in `classes`, or one past the end for a class not among them."""
    index: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return np.fromiter(map(index.get, predictions.labels, repeat(len(classes))), np.intp)


def dissent(predicted: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """For each document, how much likelier the judge finds its own answer than the model's."""
    known = predicted < judged.shape[1]
    backing = judged[np.arange(len(predicted)), predicted * known] * known
    result: np.ndarray = judged.max(axis=1) - backing
    return result
