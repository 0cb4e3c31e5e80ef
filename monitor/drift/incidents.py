"""From verdicts on single windows to sustained drift."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.drift.distances import Moments
from monitor.drift.verdict import Verdict

# A window adds -log(p) - ALLOWANCE to the evidence: about -2 if unchanged, and at most 3.9.
ALLOWANCE = 3.0
SMALLEST_P = 1e-3  # so that one window, however odd, is never an incident
OPENS_AT = 7.0
EVIDENCE_CAP = 8.0  # bounds how long an incident outlives its cause

CHANGE_RATIO = 4.0  # how many times the squared gap expected of sampling marks a new kind of traffic


@dataclass
class Incident:
    """A capped CUSUM of the windows' p-values. It opens high and closes at zero, so it does not flap."""

    open: bool = False
    evidence: float = 0.0

    def update(self, verdict: Verdict) -> Literal["opened", "closed"] | None:
        """
        >>> incident = Incident()
        >>> [incident.update(Verdict({}, {}, p, p < 0.01)) for p in (0.001, 0.001, 0.001, 0.9, 0.9, 0.9)]
        [None, 'opened', None, None, None, 'closed']
        """
        step = -math.log(max(verdict.p_value, SMALLEST_P)) - ALLOWANCE
        self.evidence = min(max(self.evidence + step, 0.0), EVIDENCE_CAP)
        if not self.open and verdict.drift and self.evidence >= OPENS_AT:
            self.open = True
            return "opened"
        if self.open and self.evidence == 0:
            self.open = False
            return "closed"
        return None


@dataclass
class Regime:
    """The run of recent windows that look alike. Jobs learn from these, not from traffic before a change."""

    since: int = 1
    documents: int = 0
    mean: tuple[float, ...] = ()

    def update(self, seq: int, window: Moments, *, changed: bool = False) -> None:
        """`changed` tells of a shift that may be too mild to show in the mean alone."""
        mean = np.array(self.mean) if self.documents else window.mean
        noise = np.trace(window.covariance) * (1 / window.count + 1 / max(self.documents, 1))
        if changed or not self.documents or np.square(window.mean - mean).sum() > CHANGE_RATIO * noise:
            self.since, self.documents = seq, 0
        self.documents += window.count
        self.mean = tuple((mean + (window.mean - mean) * window.count / self.documents).tolist())
