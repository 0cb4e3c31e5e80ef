"""What the stream's first windows show of its burstiness, where the reference cannot show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from monitor.drift.detection.verdict import MATERIAL_DOCUMENTS
from monitor.drift.reference.baseline import SMALLEST_DRAWN, Baseline, BurstAllowance, Population
from monitor.drift.reference.reference import Reference
from monitor.drift.reference.summary import TextSummary
from monitor.drift.statistics.bursts import SIGNIFICANT, local_autocorrelations
from monitor.drift.statistics.documents import Documents
from monitor.drift.statistics.measures import QUICK

# Traffic that has been calm for so many documents is taken to be calm, so that later bursts are drift.
CALM_DOCUMENTS = 1000
# A window is well mixed if it is this many times nearer to the reference than the reference's own runs are.
MIXED_RATIO = 4.0
RATE = 0.01  # the share of the stream's own runs that may still be flagged
_POWERS = np.array([2, 1, 2])  # that make each of the QUICK statistics inversely proportional to the size


@dataclass
class Burstiness:
    """It is learned once for each reference, from at most MATERIAL_DOCUMENTS, and then stays."""

    documents: int = 0  # of the windows' samples so far
    mixed: int = 0  # the windows that were well mixed, less those that were not
    autocorrelations: tuple[float, ...] = ()
    factor: float = 1.0  # so many documents count as one
    factor_from: int = 0  # the documents that had come when it was learned

    @property
    def allowance(self) -> BurstAllowance:
        return BurstAllowance(self.mixed > 0, self.factor)

    def update(self, reference: Reference, window: TextSummary, earlier: Sequence[Documents]) -> None:
        """`earlier` holds the samples of the windows before this one, in order."""
        if self.documents >= MATERIAL_DOCUMENTS:
            return
        population, sample = reference.everything, window.sample.documents
        watching = self.documents < CALM_DOCUMENTS
        self.documents += len(sample)
        if population.bursty:
            if population.by_file_order:
                self.mixed += 1 if _is_well_mixed(reference.baseline, window) else -1
            return
        if watching:
            self.autocorrelations += tuple(local_autocorrelations(sample.vectors).tolist())
        if self._is_bursty and self.documents >= 2 * self.factor_from and len(sample) >= 4 * SMALLEST_DRAWN:
            traffic = Documents.joined([*earlier, sample])
            self.factor = window.profile.count / _effective_size(reference, traffic, len(sample))
            self.factor_from = self.documents

    @property
    def _is_bursty(self) -> bool:
        """Most stretches must show it. A lasting shift raises only the one in which it begins."""
        count = len(self.autocorrelations)
        return count > 1 and median_low(self.autocorrelations) * (2 * count / np.pi) ** 0.5 > SIGNIFICANT


def _is_well_mixed(baseline: Baseline, window: TextSummary) -> bool:
    """If so, the reference's file was grouped by some class or source, and its order is not the traffic's."""
    own, now = baseline.profile.moments, window.profile.moments
    distance = np.square(now.mean - own.mean).sum() / (1 / now.count + 1 / own.count)
    runs = np.median(baseline.draw(baseline.sizes_around(now.count)[0])[:, QUICK.index("l2")]) ** 2
    return bool(MIXED_RATIO * (distance - own.variance) < runs - own.variance)


def _effective_size(reference: Reference, traffic: Documents, window: int) -> float:
    """The number of independent documents that vary as much as a window of this traffic does.

    Runs of the traffic are compared with the rest of it, so whatever all of it shares is not learned.
    """
    known, size = reference.vocabulary.unknown, min(window, len(traffic) // 4)
    runs = Baseline(traffic, Population(np.arange(len(traffic)), len(traffic), bursty=True), known).draw(size)
    null = reference.baseline.null(size, np.ones(len(QUICK), bool))
    factors = ((runs.clip(0) / null.thresholds(RATE)[: len(QUICK)]) ** _POWERS).max(axis=1)
    return size / max(float(np.quantile(factors, 1 - RATE)), 1.0)
