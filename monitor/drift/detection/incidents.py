"""From verdicts on single windows to sustained drift."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.drift.detection.pool import PooledPValues
from monitor.drift.statistics.distances import Moments

# A pooled p-value this low opens an incident. It is strict because the reference is a sample too: one
# reference in 1 / POOLED_P differs this much from its own traffic by chance, and permanently.
POOLED_P = 1e-3
DECISIVE_P = 2e-4  # a window with a p-value this low needs no pooling
# A pooled p-value above this lets an incident close.
CALM_P = 0.05

# The CUSUM: each window adds -log(p) less an allowance, clipped so that one window never opens an incident.
# The `false_alarms` and `lasting_shift` benchmarks measure the result.
ALLOWANCE, ALLOWANCE_WHILE_OPEN = 5.0, 3.0
MIN_STEP, MAX_STEP = -2.0, 4.0
OPENS_AT = 6.0  # the CUSUM's threshold and its cap, which bounds how long an incident outlasts the drift

CHANGE_RATIO = 4.0  # a new regime starts when the mean's squared shift is this many times its noise


@dataclass
class Incident:
    """Sustained drift. A large shift opens it by a CUSUM of windows' p-values, a small one by the pool.

    It closes only when neither shows drift, so that it does not flap.
    """

    open: bool = False
    evidence: float = 0.0
    pooled: bool = False  # whether the pool has shown the change
    # Before the incident opens, the text hashes of the last window that raised the CUSUM.
    witnesses: tuple[int, ...] = ()

    @property
    def suspected(self) -> bool:
        return self.open or self.evidence > 0

    def update(self, p_value: float, pool: PooledPValues) -> Literal["opened", "closed"] | None:
        """
        >>> incident = Incident()
        >>> [incident.update(p, PooledPValues()) for p in (1e-5, 1e-5, 1e-5, 0.9, 0.9, 0.9)]
        [None, 'opened', None, None, None, 'closed']
        """
        step = -math.log(p_value) - (ALLOWANCE_WHILE_OPEN if self.open else ALLOWANCE)
        self.evidence = min(max(self.evidence + min(max(step, MIN_STEP), MAX_STEP), 0.0), OPENS_AT)
        if min(pool.latest, pool.whole) <= POOLED_P:
            self.evidence, self.pooled = OPENS_AT, True
        if not self.open and self.evidence >= OPENS_AT:
            self.open = True
            return "opened"
        calm = self.evidence == 0 and pool.latest > CALM_P and (pool.whole > CALM_P or not self.pooled)
        if self.open and calm:
            self.open = self.pooled = False
            return "closed"
        return None


@dataclass
class Regime:
    """The run of recent windows that look alike. Jobs learn from these, not from traffic before a change."""

    since: int = 1
    documents: int = 0
    mean: tuple[float, ...] = ()

    def update(self, seq: int, window: Moments, *, changed: bool = False) -> None:
        """Extend the regime or start a new one. `changed` forces a new one, for shifts the mean hides."""
        mean = np.array(self.mean) if self.documents else window.mean
        noise = window.variance * (1 / window.count + 1 / max(self.documents, 1))
        if changed or not self.documents or np.square(window.mean - mean).sum() > CHANGE_RATIO * noise:
            self.since, self.documents = seq, 0
        self.documents += window.count
        self.mean = tuple((mean + (window.mean - mean) * window.count / self.documents).tolist())
