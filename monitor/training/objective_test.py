"""Two models compared under the user's objective, where that is more than accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.performance.objective import METRIC_NAMES, Floor, Objective, Score, score

RESAMPLES = 200


@dataclass(frozen=True)
class ObjectiveTest:
    objective: Objective
    labels: int
    old: float
    new: float
    gain_low: float  # the ends of a 90% interval of the improvement, by a paired bootstrap
    gain_high: float
    broken_floor: Floor | None  # one that the new model clearly breaks, or breaks by more than the old
    mended_floor: Floor | None = None  # the old model's, if it clearly breaks one and the new breaks none

    @classmethod
    def of(
        cls,
        objective: Objective,
        labels: Sequence[str | None],
        old: Sequence[str | None],
        new: Sequence[str | None],
        weights: np.ndarray | None = None,
    ) -> "ObjectiveTest | None":
        """None unless some document has its label and both answers."""
        rows = np.flatnonzero([None not in each for each in zip(labels, old, new, strict=True)])
        if not len(rows):
            return None
        truth, *answers = ([str(each[row]) for row in rows.tolist()] for each in (labels, old, new))
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        before, after = (score(objective, truth, each, weights.tolist()) for each in answers)
        was = {(each.class_name, each.metric): each.figure.estimate for each in before.broken_floors}
        broken = (
            each
            for each in after.broken_floors
            if each.figure.high < each.floor
            or each.figure.estimate < was.get((each.class_name, each.metric), 1)
        )
        # Giving one class every time meets its floor on recall too, so the classes' mean recall must hold.
        sound = not after.broken_floors and _mean_recall(after) >= _mean_recall(before)
        mended = (each for each in before.broken_floors if sound and each.figure.high < each.floor)
        gains = [0.0]
        if objective.metric != "accuracy":
            draws = (weights * np.random.default_rng(0).exponential(size=(RESAMPLES, len(rows)))).tolist()
            values = np.array(
                [[score(objective, truth, each, own).value for each in answers] for own in draws]
            )
            gains = objective.sign * (values[:, 1] - values[:, 0])
        low, high = np.quantile(gains, [0.05, 0.95]).tolist()
        return cls(
            objective, len(rows), before.value, after.value, low, high, next(broken, None), next(mended, None)
        )

    @property
    def gain(self) -> float:
        return self.objective.sign * (self.new - self.old)

    def mended(self, floor: Floor) -> str:
        was = f"its {floor.metric} for `{floor.class_name}` is {floor.figure.estimate:.0%}"
        return f"{was}, below {floor.floor:.0%}, and {self}"

    def __str__(self) -> str:
        style = ".3g" if self.objective.metric == "cost" else ".1%"
        change = f"from {self.old:{style}} to {self.new:{style}}"
        return f"{METRIC_NAMES[self.objective.metric]} goes {change} on {self.labels:,} held-out labels"


def _mean_recall(found: Score) -> float:
    matrix = found.confusion.matrix
    shares = matrix.sum(axis=1)
    return float(np.mean(matrix.diagonal()[shares > 0] / shares[shares > 0]))
