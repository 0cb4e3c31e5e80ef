"""Two models compared on the same labelled documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import scipy

from monitor.models.classifier import Predictions
from monitor.performance.objective import Objective
from monitor.records import Record
from monitor.training.objective_test import ObjectiveTest

CHECK_LEVEL = 0.005  # the significance level of each of up to seven post-promotion checks
MIN_ROLLBACK_LOSS = 0.01


@dataclass(frozen=True)
class Paired:
    labels: int
    wins: int  # documents that the new model alone gets right
    losses: int

    @classmethod
    def of(cls, records: Sequence[Record], old: Predictions, new: Predictions) -> "Paired":
        """Copies of a text count once, and a document that lacks its label or an answer not at all."""
        rows = zip(records, old.labels, new.labels, strict=True)
        gains = {
            record.text: (ours == record.label) - (theirs == record.label)
            for record, theirs, ours in rows
            if None not in (record.label, theirs, ours)
        }
        return cls(len(gains), *map(list(gains.values()).count, (1, -1)))

    @property
    def gain(self) -> float:
        return (self.wins - self.losses) / max(self.labels, 1)

    def better(self, level: float) -> bool:
        """Whether the new model is better, by McNemar's exact test, one-sided.

        >>> Paired(100, wins=9, losses=2).better(0.05), Paired(100, wins=9, losses=3).better(0.05)
        (True, False)
        """
        return bool(scipy.special.bdtr(self.losses, self.wins + self.losses, 0.5) < level)

    def worse(self, level: float) -> bool:
        return Paired(self.labels, self.losses, self.wins).better(level)

    @property
    def clearly_worse(self) -> bool:
        return self.worse(CHECK_LEVEL) and self.gain < -MIN_ROLLBACK_LOSS

    @property
    def counts(self) -> str:
        return (
            f"{self.wins} answers mended and {self.losses} spoiled, "
            f"on {self.labels:,} labels of this traffic that it never saw"
        )

    def __str__(self) -> str:
        return (
            f"{self.gain * 100:+.1f} points on {self.labels:,} labels of this traffic that it never saw "
            f"({self.wins} answers mended, {self.losses} spoiled)"
        )


def post_promotion_check(
    records: Sequence[Record], old: Predictions, new: Predictions, objective: Objective
) -> tuple[bool, str]:
    """Whether the promoted model may stay, and why. Less accuracy is no fault if the objective gains."""
    paired = Paired.of(records, old, new)
    labels = [record.label for record in records]
    test = ObjectiveTest.of(objective, labels, old.labels, new.labels)
    if test and (floor := test.mended_floor):
        return True, f"It meets a floor that the model before it breaks: {test.mended(floor)}."
    if objective.metric == "accuracy":
        return not paired.clearly_worse, f"It scores {paired}."
    if test is None:
        return True, ""
    # The bootstrap's interval is stretched to about the level of the test on accuracy.
    return test.gain + 1.6 * (test.gain_high - test.gain) >= 0, f"Against the model before it, {test}."
