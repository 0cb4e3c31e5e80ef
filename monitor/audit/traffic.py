"""Whether a window is like the traffic that an audit sampled, as far as can be seen without labels."""

from dataclasses import dataclass, field
from statistics import median

import numpy as np

from monitor.drift.detection.incidents import CHANGE_RATIO
from monitor.drift.statistics.distances import Moments
from monitor.drift.statistics.shares import evidence
from monitor.performance.signals import Signal, SignalSums

CHANGED_AT = 4.0  # standard errors, of a class's share of the answers or of the mean confidence
# Bursty traffic differs from itself, so a window may differ by this many times the usual step between two.
USUAL_STEPS, REMEMBERED_STEPS = 3.0, 5


@dataclass(frozen=True)
class TrafficProfile:
    """Sums over some documents. No recalibration changes their meaning."""

    texts: int = 0
    mean: tuple[float, ...] = ()  # of the text vectors
    variance: float = 0.0  # of one vector, summed over its dimensions
    answers: dict[str, int] = field(default_factory=dict)
    confidences: float = 0.0  # the answers that have one
    confidence_rank: float = 0.0

    @classmethod
    def of(cls, text: Moments, sums: SignalSums, names: list[str]) -> "TrafficProfile":
        answers = {name: count for name, count in zip(names, sums.answers.tolist(), strict=True) if count}
        stated, rank = sums.signals[[Signal.HAS_CONFIDENCE, Signal.CONFIDENCE_RANK]].tolist()
        return cls(int(text.count), tuple(text.mean.tolist()), text.variance, answers, stated, rank)

    def __add__(self, other: "TrafficProfile") -> "TrafficProfile":
        share = other.texts / (self.texts + other.texts)
        return TrafficProfile(
            self.texts + other.texts,
            tuple(((1 - share) * np.array(self.mean) + share * np.array(other.mean)).tolist()),
            (1 - share) * self.variance + share * other.variance,
            {
                name: self.answers.get(name, 0) + other.answers.get(name, 0)
                for name in self.answers | other.answers
            },
            self.confidences + other.confidences,
            self.confidence_rank + other.confidence_rank,
        )

    def difference(self, other: "TrafficProfile") -> float:
        """Above 1 where the text, the answers or the confidence differ by more than sampling explains."""
        if not self.texts or len(self.mean) != len(other.mean):
            return 1e9
        noise = other.variance * (1 / self.texts + 1 / other.texts) + 1e-12
        by_text = np.square(np.subtract(self.mean, other.mean)).sum() / (CHANGE_RATIO * noise)
        names = list(self.answers | other.answers)
        own, theirs = (
            np.array([each.answers.get(name, 0) for name in names], float) for each in (self, other)
        )
        by_answers = np.abs(evidence(own, own.sum(), theirs, theirs.sum())).max()
        by_confidence = 0.0
        if self.confidences and other.confidences:  # a rank has a variance of a twelfth
            step = self.confidence_rank / self.confidences - other.confidence_rank / other.confidences
            by_confidence = 12 * step**2 / (1 / self.confidences + 1 / other.confidences)
        return float(max(by_text, max(by_answers, by_confidence) / CHANGED_AT**2))


@dataclass
class RecentTraffic:
    """The latest run of windows that are alike. An audit samples these."""

    since: int = 0
    latest: int = 0
    run: TrafficProfile = field(default_factory=TrafficProfile)
    last: TrafficProfile = field(default_factory=TrafficProfile)  # the latest window
    steps: tuple[float, ...] = (0.0,) * REMEMBERED_STEPS  # the differences between consecutive windows
    in_doubt: bool = False  # whether the estimate left the latest window's health in doubt, or found harm
    began_with_change: bool = (
        True  # False if the run is like the windows before it, and only the doubt is new
    )

    def add(self, seq: int, window: TrafficProfile, *, restart: bool, in_doubt: bool) -> None:
        """A change too slight to see here may still have started the doubt, so that starts a run too."""
        step, self.latest, self.last = self.last.difference(window), seq, window
        if (changed := restart or not self.resembles(self.run)) or in_doubt > self.in_doubt:
            self.since, self.run, self.began_with_change = seq, window, changed
        else:
            self.run += window
        self.steps, self.in_doubt = (*self.steps[1:], step if step < 1e9 else 0.0), in_doubt

    def resembles(self, other: TrafficProfile) -> bool:
        """Whether the latest window is like that traffic."""
        return other.difference(self.last) <= max(USUAL_STEPS * median(self.steps), 1)
