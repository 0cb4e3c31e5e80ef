"""Whether a retrained model may take over, judged without any label from the target."""

from dataclasses import dataclass

import numpy as np

from monitor.archive import Archive
from monitor.classifier import Predictions
from monitor.harm.backtest import Trial
from monitor.harm.calibration import Z_90
from monitor.harm.judge import Judge
from monitor.harm.signals import class_indices, dissent
from monitor.text.features import Terms

MIN_GAIN = 0.01
MAX_LOSS_ELSEWHERE = 0.03


@dataclass(frozen=True)
class GateResult:
    passed: bool
    gain: float  # on held-out documents like the target
    reason: str


@dataclass(frozen=True, eq=False)
class Contender:
    archive: Trial
    target: Predictions


def gate(
    archive: Archive, judge: Judge, target: Terms, incumbent: Contender, challenger: Contender
) -> GateResult:
    """Three tests, none of which uses a model's own confidence, which training can inflate."""
    judged, domains = judge.opinion(target)
    rows = archive.held_out & incumbent.archive.fair
    old, new = (archive.is_right(side.archive.predictions.labels)[rows] for side in (incumbent, challenger))
    gains = new.astype(float) - old

    def mean_and_error(domain_shares: np.ndarray) -> tuple[float, float]:
        weights = archive.weights(rows, domain_shares)
        mean = float(weights @ gains)
        return mean, float(np.linalg.norm(weights * (gains - mean)))

    gain, error = mean_and_error(domains.mean(axis=0))
    overall, _ = mean_and_error(np.ones(len(archive.names)))
    old_dissent, new_dissent = (
        dissent(class_indices(side.target, archive.classes), judged).mean()
        for side in (incumbent, challenger)
    )
    measured = f"{gain * 100:+.1f} ± {Z_90 * error * 100:.1f} points on held-out documents like this traffic"
    if gain < max(MIN_GAIN, Z_90 * error):
        return GateResult(False, gain, f"No clear gain: {measured}.")
    if new_dissent > old_dissent:
        return GateResult(False, gain, f"It scores {measured}, but the judge disagrees with it more.")
    if overall < -MAX_LOSS_ELSEWHERE:
        reason = f"It scores {measured}, but loses {-overall * 100:.1f} over the whole archive."
        return GateResult(False, gain, reason)
    return GateResult(True, gain, f"It scores {measured}, and the judge agrees with it more.")
