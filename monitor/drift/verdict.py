"""One verdict from every statistic, under one false alarm budget."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from monitor.drift.distances import DISTANCES, Moments, distances, empirical_kl
from monitor.drift.reference import NullDraws, Reference
from monitor.drift.summary import TextSummary

STATISTICS = ("surprise", "kl", *DISTANCES, "mixture")
MIN_WINDOW = 20
MIN_FALSE_ALARM_RATE = 0.001
MAX_DRAWN_DOCUMENTS = 1000
MAX_CACHED_NULLS = 1000
MIN_VARIANCE_DOUBT = 0.04  # CORAL varies so little that a few repeated documents would otherwise trip it
KL_DOCUMENTS = 20  # words in fewer reference documents share one count: their own is too noisy

# These powers make each statistic's null roughly normal, so that their standard scores can be compared.
_POWERS = np.array([1, 1 / 3, 2 / 3, 1 / 3, 1 / 3, 1 / 3, 1 / 3, 1 / 3])
_VARIANCE_POWERS = np.array([1, 0.5, 1, 1, 1, 1])  # of kl and the distances, only L2 is not a square
_DISTANCE_COLUMNS = slice(2, 2 + len(DISTANCES))


@dataclass(frozen=True)
class Verdict:
    statistics: dict[str, float]
    thresholds: dict[str, float]  # drift is any statistic above its threshold
    p_value: float
    drift: bool


class Null:
    """How the statistics of an unchanged window of one size are spread."""

    def __init__(self, draws: np.ndarray) -> None:
        # Equal shares of each distance in units of its own usual size: about 1 when nothing has changed.
        self.mixture_weights = 1 / (len(DISTANCES) * np.maximum(draws[:, _DISTANCE_COLUMNS].mean(0), 1e-30))
        shaped = _signed_power(self._with_mixture(draws), _POWERS)
        self._centre, self._spread = shaped.mean(axis=0), np.maximum(shaped.std(axis=0), 1e-12)
        self._peaks = np.sort(((shaped - self._centre) / self._spread).max(axis=1))

    def verdict(self, measured: np.ndarray, false_alarm_rate: float) -> Verdict:
        """Rank the window's highest standard score among the highest of each unchanged draw."""
        values = self._with_mixture(measured)
        peak = ((_signed_power(values, _POWERS) - self._centre) / self._spread).max()
        draws = len(self._peaks)
        p_value = (draws - int(np.searchsorted(self._peaks, peak)) + 1) / (draws + 1)
        critical = self._peaks[draws - math.floor(false_alarm_rate * (draws + 1))]
        thresholds = _signed_power(self._centre + critical * self._spread, 1 / _POWERS)
        return Verdict(
            dict(zip(STATISTICS, values.tolist(), strict=True)),
            dict(zip(STATISTICS, thresholds.tolist(), strict=True)),
            p_value,
            bool(peak > critical),
        )

    def _with_mixture(self, values: np.ndarray) -> np.ndarray:
        mixture = values[..., _DISTANCE_COLUMNS] @ self.mixture_weights
        return np.concatenate([values, mixture[..., None]], axis=-1)


class Detector:
    """Judges windows of any size against one reference."""

    def __init__(self, reference: Reference, false_alarm_rate: float) -> None:
        self._reference = reference
        self._false_alarm_rate = false_alarm_rate
        self._kl_words = int(np.count_nonzero(reference.vocabulary.document_frequency >= KL_DOCUMENTS))
        self._kl_columns = np.minimum(np.arange(reference.vocabulary.unknown + 1), self._kl_words)
        sample = reference.sample
        cells = (sample.word_counts, self._kl_columns[sample.word_indices], sample.row_starts)
        self._counts = sparse.csr_array(cells, (len(sample.vectors), self._kl_words + 1), copy=True)
        self._total_counts = self._counts.sum(axis=0, dtype=np.float64)
        self._draws = max(1000, math.ceil(5 / false_alarm_rate))
        self._nulls: dict[int, Null] = {}  # by window size

    def judge(self, window: TextSummary) -> Verdict:
        counts = np.bincount(self._kl_columns, window.word_counts)
        measured = [
            window.surprise / window.documents,
            empirical_kl(self._total_counts, counts, self._kl_floor(window.documents)),
            *distances(self._reference.moments, window.moments),
        ]
        return self._null(window.documents).verdict(np.array(measured), self._false_alarm_rate)

    def _null(self, size: int) -> Null:
        if size not in self._nulls:
            if len(self._nulls) >= MAX_CACHED_NULLS:
                self._nulls.clear()
            self._nulls[size] = Null(self.draw_null(size).statistics)
        return self._nulls[size]

    def _kl_floor(self, size: int) -> float:
        """The share that one use of a word has in the smaller of a window and the reference."""
        return float(max(self._reference.moments.count / size, 1) / self._total_counts.sum())

    def draw_null(self, size: int) -> NullDraws:
        """Split the reference at random into a window and the rest, many times.

        Both sides vary, so the null holds the reference's own sampling error. They share no document,
        which a bootstrap would, making new documents look stranger than they are.
        """
        draws, stored = self._draws, self._reference.null
        if stored and stored.size == size and len(stored.statistics) == draws:
            return stored
        whole, sample = self._reference.moments, self._reference.sample
        features = self._reference.kernel.features(sample.vectors)
        part_size = min(size, whole.count // 2, MAX_DRAWN_DOCUMENTS)
        rng = np.random.default_rng(size)

        def split() -> list[float]:
            rows = rng.choice(whole.count, part_size, replace=False)
            part = Moments.of(sample.vectors[rows], features[rows])
            counts = self._counts[rows].sum(axis=0, dtype=np.float64)
            kl = empirical_kl(self._total_counts - counts, counts, self._kl_floor(size))
            return [kl, *distances(whole - part, part)]

        def mean_surprise(count: int) -> np.ndarray:
            chances = np.full(len(sample.surprise), 1 / len(sample.surprise))
            return np.array([rng.multinomial(count, chances) @ sample.surprise / count for _ in range(draws)])

        # Sampling variance goes with the sum of the two sides' reciprocal sizes.
        variance_ratio = (1 / size + 1 / sample.independent) / (1 / part_size + 1 / (whole.count - part_size))
        # The splits all share the reference's own estimate of that variance, so add its uncertainty.
        doubt = rng.lognormal(sigma=max(MIN_VARIANCE_DOUBT, sample.independent**-0.5), size=(draws, 1))
        splits = np.array([split() for _ in range(draws)]) * (variance_ratio * doubt) ** _VARIANCE_POWERS
        surprise = mean_surprise(size) - mean_surprise(len(sample.surprise))
        return NullDraws(size, np.column_stack([surprise, splits]))


def with_thresholds(reference: Reference, size: int, false_alarm_rate: float) -> Reference:
    """Draw the null now, so that the daemon need not pause for it."""
    return replace(reference, null=Detector(reference, false_alarm_rate).draw_null(size))


def _signed_power(values: np.ndarray, powers: np.ndarray) -> np.ndarray:
    result: np.ndarray = np.sign(values) * np.abs(values) ** powers
    return result
