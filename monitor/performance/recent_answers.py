"""The answers of recent windows together. One class of many is too rare to be judged in a single window."""

from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from monitor.performance.answer_shares import AnswerShares, ClassShare

PART_DOCUMENTS, DOCUMENTS = 1000, 5000
# The share of references that have some class named by chance. A name raises no alert, so it may be lax.
FALSE_ALARMS = 0.02
OWN_P, MANY_CLASSES = 0.05, 10


@dataclass
class RecentAnswers:
    since: int = 0  # the first window of the model that gave them
    parts: list[dict[str, int]] = field(default_factory=list)  # counts by class, oldest first

    def add(self, window: AnswerShares, model_since: int) -> None:
        if self.since != model_since:
            self.since, self.parts = model_since, []
        if not self.parts or sum(self.parts[-1].values()) >= PART_DOCUMENTS:
            self.parts.append({})
        latest = self.parts[-1]
        for name, count in zip(window.classes, window.answers.tolist(), strict=False):
            if count:
                latest[name] = latest.get(name, 0) + int(count)
        while self.documents - sum(self.parts[0].values()) > DOCUMENTS:
            del self.parts[0]

    @property
    def documents(self) -> int:
        return sum(sum(part.values()) for part in self.parts)

    def moved(self, window: AnswerShares) -> list[ClassShare]:
        """Against the reference of that window, by the largest factor first."""
        counts = sum(
            (np.fromiter(map(part.get, window.classes, repeat(0)), int) for part in self.parts),
            np.zeros(len(window.classes)),
        )
        recent = replace(window, answers=np.append(counts, 0))
        shrunk = window.reference_answers + np.append(
            [_prior(window.reference_answers[:-1])] * len(counts), 0
        )
        clear = {each.name for each in replace(recent, reference_answers=shrunk).moved_at(FALSE_ALARMS)}
        # A class may be unlike the others, so its own counts must show a change too.
        return [each for each in recent.moved_at(OWN_P * len(counts)) if each.name in clear] if clear else []

    def moved_lately(self, window: AnswerShares) -> bool:
        """From the start of any part on, since the older ones would hide a new change."""
        return any(replace(self, parts=self.parts[start:]).moved(window) for start in range(len(self.parts)))


def _prior(counts: np.ndarray) -> float:
    """The count to add to each class (empirical Bayes). It is large where many classes are about as common.

    >>> even, uneven = np.random.default_rng(0).poisson([np.full(150, 7), np.geomspace(1, 50, 150)])
    >>> _prior(even) > 10, _prior(uneven) < 1
    (True, True)
    """
    if len(counts) < MANY_CLASSES:
        return 0.0
    mean, variance = counts.mean(), max(counts.var(ddof=1), counts.mean())
    at_most = variance * (1 + 2 * (2 / len(counts)) ** 0.5)  # two standard errors up
    return float(mean**2 / (at_most - mean + 1e-9))
