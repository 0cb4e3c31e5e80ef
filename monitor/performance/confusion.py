"""Confusion matrices, and the figures with intervals that come from them.

A matrix has a row for each true class and a column for each answer, and holds shares of the documents. The
last row and column stand for anything that is no known class.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.performance.correction import Z_90
from monitor.performance.formula import Number

OTHER = ""  # in counts, the name of anything that is no known class
Counts = Mapping[str, Mapping[str, float]]  # true class: {answer: documents}


@dataclass(frozen=True)
class Figure:
    """One metric, with a 90% interval for its value on these very documents."""

    estimate: float
    low: float
    high: float
    baseline: float | None  # on the reference; None where that has none which can be trusted
    # A 90% interval for the change from the baseline on traffic of this kind. It is the narrower one, since
    # the luck of one window is no change, and the reference's own luck mostly cancels.
    change_low: float
    change_high: float

    def of_traffic(self) -> "Figure":
        """With the interval that a verdict rests on, which leaves out the luck of one window."""
        origin = self.estimate if self.baseline is None else self.baseline
        return replace(self, low=float(origin + self.change_low), high=float(origin + self.change_high))


@dataclass(frozen=True)
class ClassFigures:
    """A figure is None where the class was never the answer, or never the truth."""

    precision: Figure | None
    recall: Figure | None


@dataclass(frozen=True, eq=False)
class ClassNoise:
    """The sampling noise of an audit, which counts all the answers and samples each at its own rate."""

    by_answer: np.ndarray
    of_mistakes: float


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Sampling noise is given as 1 / documents, so that it adds up and suits any metric."""

    noise: float  # of the value on these documents
    change_noise: float  # of its change from the baseline
    down: float = 0.0  # the method's standard errors, in accuracy
    up: float = 0.0
    by_class: ClassNoise | None = None  # an audit's, which takes the place of `change_noise` for one class

    def scaled(self, factor: float) -> "Uncertainty":
        """With every standard error multiplied by that."""
        own, square = self.by_class, factor**2
        by_class = own and ClassNoise(square * own.by_answer, square * own.of_mistakes)
        noises = square * self.noise, square * self.change_noise
        return Uncertainty(*noises, factor * self.down, factor * self.up, by_class)


@dataclass(frozen=True, eq=False)
class Baseline:
    matrix: np.ndarray
    documents: float

    @classmethod
    def of(cls, counts: np.ndarray) -> "Baseline":
        return cls(counts / counts.sum(), float(counts.sum()))

    @cached_property
    def answers(self) -> np.ndarray:
        """The count of each."""
        return np.asarray(self.matrix.sum(axis=0) * self.documents)

    @cached_property
    def accuracy(self) -> float:
        return float(self.matrix.trace())

    @cached_property
    def macro_f1(self) -> float:
        return macro_f1(self.matrix, self.documents)


@dataclass(frozen=True, eq=False)
class Confusion:
    """An estimated or a counted confusion matrix."""

    classes: Sequence[str]
    matrix: np.ndarray
    documents: float
    baseline: Baseline | None
    uncertainty: Uncertainty
    slope: np.ndarray | None = None  # how the matrix changes for each unit of accuracy that is lost

    @cached_property
    def accuracy(self) -> Figure:
        value = min(float(self.matrix.trace()), 1.0)
        return self._share(value, self._noises, self.baseline.accuracy if self.baseline else None, 1.0)

    @cached_property
    def macro_f1(self) -> Figure:
        scores = _F1Scores.of(self.matrix, self.documents)
        value, slope = scores.mean, 0.0
        if self.slope is not None:
            step = max(Z_90 * self.uncertainty.down, 0.01)
            slope = (value - macro_f1(self.matrix + step * self.slope, self.documents)) / step
        slope, variance = max(slope, 1.0), scores.variance(self.matrix)
        margins = [Z_90 * (variance * noise + noise**2) ** 0.5 for noise in self._noises]
        rooms = list(map(scores.room, self._noises))
        baseline = self.baseline.macro_f1 if self.baseline else None
        return self._figure(value, baseline, zip(margins, map(max, margins, rooms), strict=True), slope, 1.0)

    def cost(self, costs: np.ndarray) -> Figure:
        """The mean cost of a document, given the cost of each cell."""
        value, dearest = float(np.vdot(self.matrix, costs)), float(costs.max())
        variance = max(float(np.vdot(self.matrix, costs**2)) - value**2, 0)
        # The dearest mistake may be too rare to have been seen, so there is room for a few more of it.
        margins = [
            (Z_90 * (variance * noise) ** 0.5, Z_90 * (variance * noise + (dearest * noise) ** 2) ** 0.5)
            for noise in self._noises
        ]
        slope = 0.0 if self.slope is None else float(np.vdot(self.slope, costs))
        baseline = float(np.vdot(self.baseline.matrix, costs)) if self.baseline else None
        return self._figure(value, baseline, margins, -slope, dearest)

    def at_level(self, z: float) -> "Confusion":
        """With intervals of so many standard errors, in place of the 90% ones."""
        return replace(self, uncertainty=self.uncertainty.scaled(z / Z_90))

    def of_class(self, name: str) -> ClassFigures:
        index = self.classes.index(name)
        return ClassFigures(self._precision_or_recall(index, 0), self._precision_or_recall(index, 1))

    def _precision_or_recall(self, index: int, axis: int) -> Figure | None:
        line = np.s_[index, :] if axis else np.s_[:, index]

        def ratio(matrix: np.ndarray) -> tuple[float | None, float]:
            total = float(matrix[line].sum())
            return (min(float(matrix[index, index]) / total, 1.0) if total > 1e-9 else None), total

        value, share = ratio(self.matrix)
        if value is None:
            return None
        slope = 0.0
        if self.slope is not None:
            mistakes = float(self.slope[line].sum() - self.slope[index, index])
            slope = (value * mistakes - (1 - value) * float(self.slope[index, index])) / share
        # Where the baseline's documents lack the class, no answer of it could have been right.
        known = self.baseline and self.baseline.matrix[index].sum() > 1e-9
        baseline = ratio(self.baseline.matrix)[0] if self.baseline and known else None
        return self._share(value, self._class_noises(index, axis, value) / share, baseline, max(slope, 1.0))

    def _class_noises(self, index: int, axis: int, value: float) -> np.ndarray:
        if (own := self.uncertainty.by_class) is None:
            return np.array(self._noises)
        noise = own.by_answer[index]
        if axis == 1:  # with the answers counted, a low recall is in doubt only as far as the precision is
            wrong = 1 - self.matrix[index, index] / max(self.matrix[:, index].sum(), 1e-12)
            noise = max(value * own.of_mistakes + (1 - value) * wrong * noise, own.of_mistakes / 10)
        return np.asarray(np.array(self._noises) - self.uncertainty.change_noise + noise)

    @property
    def _noises(self) -> tuple[float, float]:
        return self.uncertainty.noise, self.uncertainty.change_noise

    def _share(self, value: float, noises: Iterable[float], baseline: float | None, slope: float) -> Figure:
        bounds = [wilson_bounds(value, float(noise)) for noise in noises]
        return self._figure(
            value, baseline, [(value - low, high - value) for low, high in bounds], slope, 1.0
        )

    def _figure(
        self,
        value: float,
        baseline: float | None,
        margins: Iterable[tuple[float, float]],
        slope: float,
        most: float,
    ) -> Figure:
        """`margins` are sampling's, below and above. `slope` is the metric's change with accuracy."""
        down, up = (Z_90 * abs(slope) * error for error in (self.uncertainty.down, self.uncertainty.up))
        down, up = (down, up) if slope >= 0 else (up, down)
        (low, high), (change_low, change_high) = (
            (max(value - math.hypot(below, down), 0.0), min(value + math.hypot(above, up), most))
            for below, above in margins
        )
        origin = value if baseline is None else baseline
        return Figure(value, low, high, baseline, change_low - origin, change_high - origin)


def wilson_bounds(share: Number, noise: Number) -> tuple[Number, Number]:
    """Wilson's 90% interval, from 1 / documents. It holds for a few documents, and for none wrong."""
    pull = Z_90**2 * noise
    middle = (share + pull / 2) / (1 + pull)
    margin = (abs(pull * share * (1 - share)) + pull**2 / 4) ** 0.5 / (1 + pull)
    return middle - margin, middle + margin


def count_matrix(counts: Iterable[Counts], classes: Sequence[str]) -> np.ndarray:
    """Their sum, in documents."""
    index, other = {name: n for n, name in enumerate(classes)}, len(classes)
    cells, documents = [], []
    for each in counts:
        for label, answers in each.items():
            row = index.get(label, other) * (other + 1)
            cells += [row + index.get(answer, other) for answer in answers]
            documents += list(answers.values())
    return np.bincount(np.array(cells, int), documents, (other + 1) ** 2).astype(float).reshape(other + 1, -1)


def with_accuracy(mistakes: np.ndarray, answers: np.ndarray, accuracy: float) -> np.ndarray:
    """The matrix with those shares of the answers and that accuracy, whose mistakes are in that pattern."""
    pattern = mistakes.sum(axis=0)
    wrong = np.minimum(pattern, answers)
    # No class can have more wrong answers than answers, so what does not fit is spread over the others.
    wrong = np.minimum(wrong * (1 - accuracy) / max(wrong.sum(), 1e-12), answers)
    wrong += (answers - wrong) * max(1 - accuracy - wrong.sum(), 0) / max((answers - wrong).sum(), 1e-12)
    matrix = mistakes * (wrong / np.maximum(pattern, 1e-300))
    np.fill_diagonal(matrix, answers - wrong)
    return np.asarray(matrix)


def macro_f1(matrix: np.ndarray, documents: float) -> float:
    """The mean F1 of the known classes that are the truth or the answer for any of the documents."""
    return _F1Scores.of(matrix, documents).mean


class _F1Scores(NamedTuple):
    """By class."""

    f1: np.ndarray
    weights: np.ndarray  # in the mean
    totals: np.ndarray  # the sum of its row and its column

    @classmethod
    def of(cls, matrix: np.ndarray, documents: float) -> "_F1Scores":
        ones = np.ones(len(matrix))  # a product is several times as fast as a sum along an axis
        totals = np.maximum(ones @ matrix + matrix @ ones, 1e-12)
        present = np.minimum(totals * documents, 1)
        present[-1] = 0
        return cls(2 * np.maximum(matrix.diagonal(), 0) / totals, present / max(present.sum(), 1e-6), totals)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.f1)

    def variance(self, matrix: np.ndarray) -> float:
        """Of the mean for one document, by the delta method."""
        f1, weights, totals = self
        by_total, by_hit = weights * f1 / totals, 2 * weights / totals
        hits = matrix.diagonal() @ (by_hit**2 - 4 * by_hit * by_total)
        return max(float(totals @ by_total**2 + 2 * by_total @ matrix @ by_total + hits), 0.0)

    def room(self, noise: float) -> float:
        """What the right answers that chance may have withheld would add, as in Wilson's interval.

        The delta method gives a class with no right answer no variance, however few documents it has.
        """
        added = 2 * Z_90**2 * noise
        gains = self.weights * (1 - self.f1) * added / (self.totals + added)
        return math.sqrt(gains @ gains)
