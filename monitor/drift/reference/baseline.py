"""Permutation tests of a window against the reference: the statistics' null distribution at any size."""

import bisect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.drift.statistics.bursts import widened, without_lone_bursts
from monitor.drift.statistics.cluster import whitening
from monitor.drift.statistics.distances import Moments
from monitor.drift.statistics.documents import Documents, Extras, Profile
from monitor.drift.statistics.measures import (
    KL_DOCUMENTS,
    MEASURED,
    QUICK,
    other_statistics,
    quick_statistics,
    sampling_units,
)
from monitor.drift.statistics.null import NullDistribution
from monitor.drift.statistics.splits import Splitter

# Permutations for each window size.
DRAWS = 1000
_SPLITS_AT_ONCE = 20  # more would not fit in the processor's cache
# The range of window sizes that are simulated, and the ratio between neighbouring sizes.
SMALLEST_DRAWN, LARGEST_DRAWN = 6, 1000
SIZE_RATIO = 2.5
FOLDS, FOLD_DOCUMENTS = 3, 500
# A large reference is still not exactly like its traffic. CORAL varies so little that a few near copies would
# set it off.
_LEAST_VARIANCE_ERRORS = np.array([0.04 if name == "coral" else 0.03 for name in MEASURED])
# The power of the documents' variance to which each statistic in MEASURED is proportional.
_VARIANCE_POWERS = np.array([1, 1, 0.5, 1, 1, 1, 1, 0.5, 1, 0.5, 0.5, 0.5, 1, 1])


@dataclass(frozen=True, eq=False)
class Population:
    """All of a reference's documents, or one segment's."""

    rows: np.ndarray
    independent: float  # the effective sample size, allowing for copies
    bursty: bool  # whether neighbours in time resemble each other
    draws: dict[str, np.ndarray] = field(default_factory=dict)  # null draws by window size
    by_file_order: bool = False  # the order is only the file's, so the stream may show it to mean nothing

    @property
    def bursts_in_doubt(self) -> bool:
        return self.bursty and self.by_file_order


class BurstAllowance(NamedTuple):
    """What the stream has shown."""

    well_mixed: bool = False  # so bursts in the order of the reference's file are not allowed for
    factor: float = 1.0  # so many documents count as one


@dataclass(frozen=True, eq=False)
class WindowComparison:
    values: np.ndarray  # in sampling units
    units: np.ndarray
    null: NullDistribution

    @property
    def p_value(self) -> float:
        return self.null.p_value(self.values)


class Baseline:
    def __init__(
        self,
        documents: Documents,
        population: Population,
        known_words: int,
        extras: Callable[[], Extras] | None = None,
        held_out: float = math.inf,
    ) -> None:
        """Without `extras`, which are too large to keep, only the QUICK statistics are computed.

        `held_out` is the number of documents from which the mean surprise was estimated.
        """
        self.documents = documents if len(population.rows) == len(documents) else documents[population.rows]
        self._population, self._known_words, self._extras = population, known_words, extras
        self._held_out = held_out
        self.profile = self.documents.profile(known_words, extras() if extras else None)
        # An earlier release drew fewer statistics.
        self._width = len(MEASURED if extras else QUICK)
        self.draws = {size: own for size, own in population.draws.items() if own.shape[1] == self._width}
        self._nulls: dict[tuple[int, bytes, bool], NullDistribution] = {}
        self._common_words = int(np.count_nonzero(self.profile.words[:-1] >= KL_DOCUMENTS))

    def measure(
        self, window: Profile, new_words: Mapping[str, int], *, quick: bool, enlarged: Profile | None = None
    ) -> np.ndarray:
        """`enlarged` takes the place of the reference's profile, and has its documents and more.

        Those may have had a slight shift of their own, whose end is no drift. So only rises count then.
        """
        source = enlarged or self.profile
        whiten = whitening(source.moments.without_kernel() + window.moments.without_kernel())
        values = quick_statistics(
            source, window, whiten, new_words.values(), self.profile.count, rises_only=bool(enlarged)
        )
        return np.array(values if quick else values + other_statistics(source, window, self._common_words))

    def effective_size(self, traffic: np.ndarray) -> float:
        """The reference's effective sample size, given the text hashes of some `traffic`.

        Copies in the reference count in full as far as the traffic has the same texts, which shows that they
        are real and no accident of the export.
        """
        distinct, copies = self._texts
        real = 0.0
        if copied := 1 - np.count_nonzero(copies == 1) / self.profile.count:
            traffic = np.sort(traffic)  # which makes the search several times as fast
            familiar = np.mean(distinct.take(np.searchsorted(distinct, traffic), mode="clip") == traffic)
            real = min(float(familiar) / copied, 1.0)
        return 1 / (real / self.profile.count + (1 - real) / self._population.independent)

    def compare(
        self,
        values: np.ndarray,
        count: int,
        independent: float,
        n_eff: float,
        max_size: float = math.inf,
        bursts: BurstAllowance | None = None,
        added: int = 0,
    ) -> WindowComparison:
        """Compare a window's statistics with their null, capping both effective sizes at `max_size`.

        `added` is the number of documents by which the reference was enlarged.
        """
        well_mixed, factor = bursts or BurstAllowance()

        def capped(size: float) -> float:
            """Bursts never make a size so small that no change could be shown."""
            return min(size, max(size / factor, SMALLEST_DRAWN), max_size)

        units = sampling_units(
            capped(independent),
            capped(n_eff + added),
            as_counted=1 / count + 1 / (self.profile.count + added),
            surprise_source=capped(self._held_out),
            scatter=self._scatter,
        )[: len(values)]
        tested = np.isfinite(values)
        null = self.null(capped(independent), tested, shuffled=well_mixed)
        return WindowComparison(np.where(tested, values / units, 0), units, null)

    def null(self, size: float, tested: np.ndarray, *, shuffled: bool = False) -> NullDistribution:
        """With `shuffled`, as if the order of a file without times meant nothing."""
        shuffled &= self._population.bursts_in_doubt
        smaller, larger = self.sizes_around(size, shuffled=shuffled)
        null = self._null(smaller, tested, shuffled)
        if larger == smaller:
            return null
        share = math.log(size / smaller, larger / smaller)
        return null.interpolated(self._null(larger, tested, shuffled), share)

    def sizes_around(self, size: float, *, shuffled: bool = False) -> tuple[int, int]:
        """The simulated sizes on either side of `size`. Outside their range, the nearest is used twice."""
        sizes = self._sizes(shuffled)
        below, above = bisect.bisect_right(sizes, size) - 1, bisect.bisect_left(sizes, size)
        return sizes[max(below, 0)], sizes[min(above, len(sizes) - 1)]

    @property
    def needed_draws(self) -> list[tuple[int, bool]]:
        """The arguments of every `draw` that any window may need."""
        doubted = self._population.bursts_in_doubt
        return [
            (size, shuffled) for shuffled in (False, True)[: 1 + doubted] for size in self._sizes(shuffled)
        ]

    def _sizes(self, shuffled: bool) -> list[int]:
        largest = min(
            self.profile.count // (4 if self._population.bursty and not shuffled else 2), LARGEST_DRAWN
        )
        steps = range(int(math.log(largest / SMALLEST_DRAWN, SIZE_RATIO)), -1, -1)
        return [round(largest / SIZE_RATIO**step) for step in steps]

    def draw(self, size: int, shuffled: bool = False) -> np.ndarray:
        """Simulate the null by splitting the reference many times into a window and the rest.

        Splits are random, or contiguous if the traffic is bursty. Both sides vary, so the null includes the
        reference's own sampling error. A bootstrap would put a document on both sides, and so make new
        documents look more unusual than they are.
        """
        if (key := f"{size} shuffled" if shuffled else str(size)) in self.draws:
            return self.draws[key]
        whole, rng = self.profile, np.random.default_rng(size)
        if self._population.bursty and not shuffled:
            usual = self._usual_rows
            starts = np.linspace(0, len(usual), DRAWS // 4, endpoint=False, dtype=int)
            runs = self._measure_splits(usual.take(starts[:, None] + np.arange(size), mode="wrap"))
            values = widened(runs, len(usual) / size, DRAWS, rng)
        else:
            windows = [rng.choice(whole.count, size, replace=False) for _ in range(DRAWS)]
            values = self._measure_splits(np.array(windows))
        rest = whole.count - size
        units = sampling_units(
            size, rest, as_counted=1 / size + 1 / rest, surprise_source=rest, scatter=self._scatter
        )
        # The splits all share the reference's own estimate of the variance, so add its uncertainty.
        sigma = np.maximum(_LEAST_VARIANCE_ERRORS, self._population.independent**-0.5)
        variance_error = np.exp(sigma * rng.normal(size=(DRAWS, 1)))
        self.draws[key] = values * (variance_error**_VARIANCE_POWERS / units)[:, : self._width]
        return self.draws[key]

    @cached_property
    def folds(self) -> list[tuple[Documents, Moments]]:
        """Disjoint samples of the documents, each with the moments of all the others."""
        stride = FOLDS * (1 + len(self.documents) // (FOLDS * FOLD_DOCUMENTS))
        samples = (self.documents[np.arange(fold, len(self.documents), stride)] for fold in range(FOLDS))
        whole = self.profile.moments.without_kernel()
        return [(sample, whole - Moments.of(sample.vectors)) for sample in samples]

    def _measure_splits(self, windows: np.ndarray) -> np.ndarray:
        """The statistics of each list of rows against all the other rows."""
        splitter = Splitter(self.documents, self.profile, self._extras() if self._extras else None)
        whiten, values = whitening(self.profile.moments), []
        for start in range(0, len(windows), _SPLITS_AT_ONCE):
            rest, part = splitter.split(windows[start : start + _SPLITS_AT_ONCE])
            others = other_statistics(rest, part, self._common_words) if self._extras else []
            values.append(np.column_stack(quick_statistics(rest, part, whiten) + others))
        return np.concatenate(values)

    def _null(self, size: int, tested: np.ndarray, shuffled: bool) -> NullDistribution:
        """A statistic that is not tested is held at zero, which leaves its budget to the rest."""
        if (key := (size, tested.tobytes(), shuffled)) not in self._nulls:
            draws = self.draw(size, shuffled)[:, : len(tested)]
            self._nulls[key] = NullDistribution.of(np.where(tested, draws, 0))
        return self._nulls[key]

    @cached_property
    def _usual_rows(self) -> np.ndarray:
        """Lone bursts are in no window, but stay in the rest: later traffic is compared with them too."""
        return without_lone_bursts(self.documents.vectors)

    @cached_property
    def _texts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.documents.identities, return_counts=True)

    @cached_property
    def _scatter(self) -> float:
        moments = self.profile.moments
        variance = max(moments.variance, 1e-12)
        return variance / max(float(moments.mean @ moments.mean) - variance / moments.count, variance * 1e-9)
