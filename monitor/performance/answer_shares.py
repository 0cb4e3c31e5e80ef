"""What a window's answers show with no estimate at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from monitor.drift.statistics.shares import evidence

FALSE_ALARMS = 0.002  # the chance that an unchanged window has a class whose share seems to have moved
COLLAPSED_AT = 0.3  # of the share that the class has in the reference
MOVED_AT = 1.25  # the least factor between the odds of two shares that is worth telling
MOSTLY_UNKNOWN = 0.9
UNKNOWN_RISE = 0.03  # an estimate takes such answers for mistakes, so more would look like a material loss
RENAMED_AT = 0.3  # of the answers that a collapsed class has lost, the share that unknown names make up for


@dataclass(frozen=True)
class ClassShare:
    name: str
    share: float  # of the answers
    reference_share: float

    @property
    def collapsed(self) -> bool:
        return self.share < COLLAPSED_AT * self.reference_share


@dataclass(frozen=True, eq=False)
class AnswerShares:
    classes: Sequence[str]
    answers: np.ndarray  # the count of each class, and last of any other answer
    reference_answers: np.ndarray
    unanswered: int = 0
    confidence: float | None = None  # the mean, where any was logged
    reference_confidence: float | None = None
    misread_confidence: tuple[str, float] | None = None  # an answer, and its share of impossible confidences

    @property
    def unanswered_share(self) -> float:
        return self.unanswered / max(self.unanswered + int(self.answers.sum()), 1)

    @property
    def unknown_share(self) -> float:
        """Of the answers, those that name no known class."""
        return float(self.answers[-1] / max(self.answers.sum(), 1))

    @cached_property
    def misnamed(self) -> bool:
        """Whether some or all of the classes seem to have other names than in the reference."""
        now, before = self.answers, self.reference_answers
        rise = self.unknown_share - before[-1] / max(before.sum(), 1)
        if self.unknown_share > MOSTLY_UNKNOWN:
            return True
        if rise <= 0:
            return False
        if any(rise >= RENAMED_AT * (each.reference_share - each.share) for each in self.collapsed):
            return True
        clear = (
            evidence(now[-1:], now.sum(), before[-1:], before.sum())[0]
            > scipy.special.ndtri(FALSE_ALARMS) ** 2
        )
        return bool(clear and rise >= UNKNOWN_RISE)

    @property
    def collapsed(self) -> list[ClassShare]:
        return [each for each in self.moved if each.collapsed]

    def of_class(self, name: str) -> ClassShare:
        index = self.classes.index(name)
        shares = (float(each[index] / max(each.sum(), 1)) for each in (self.answers, self.reference_answers))
        return ClassShare(name, *shares)

    @cached_property
    def moved(self) -> list[ClassShare]:
        """The classes whose shares have clearly changed, by the largest factor first."""
        return self.moved_at(FALSE_ALARMS)

    def moved_at(self, false_alarms: float) -> list[ClassShare]:
        now, before = self.answers[:-1], self.reference_answers[:-1]
        documents, earlier = float(self.answers.sum()), float(self.reference_answers.sum())
        if not documents:
            return []
        clear = (
            np.abs(evidence(now, documents, before, earlier))
            > scipy.special.ndtri(false_alarms / 2 / len(now)) ** 2
        )
        if not clear.any():
            return []
        factor = np.abs(np.log((now + 0.5) / documents * earlier / (before + 0.5)))
        odds = (now + 0.5) / (documents - now + 0.5) * (earlier - before + 0.5) / (before + 0.5)
        moved = np.flatnonzero(clear & (np.maximum(odds, 1 / odds) > MOVED_AT))
        return [self.of_class(self.classes[index]) for index in moved[np.argsort(-factor[moved])]]
