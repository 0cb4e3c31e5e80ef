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
MIN_JUDGED_GAIN = 0.03  # larger, since the judge learned from the same archive as the challenger
MAX_LOSS_ELSEWHERE = 0.03


@dataclass(frozen=True)
class GateResult:
    passed: bool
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

    def judged_gain(opinion: np.ndarray, old: Predictions, new: Predictions) -> np.ndarray:
        before, after = (dissent(class_indices(side, archive.classes), opinion) for side in (old, new))
        return np.asarray(before - after)

    resemblance = domains.mean(axis=0)
    answered = np.array([label is not None for label in incumbent.target.labels])
    on_target = judged_gain(judged, incumbent.target, challenger.target)[answered].sum() / max(
        answered.sum(), 1
    )
    if resemblance[np.unique(archive.domain[rows])].sum() >= 0.5:
        gain, error = mean_and_error(resemblance)
        needed = max(MIN_GAIN, Z_90 * error)
        found = f"{gain * 100:+.1f} ± {Z_90 * error * 100:.1f} points on held-out documents like this traffic"
    else:
        # An outside model has no predictions on those domains. Ask the judge, less its bias where it has.
        opinion = judge.classifier.probabilities(archive.terms)
        claimed = judged_gain(opinion, incumbent.archive.predictions, challenger.archive.predictions)
        gain, needed = on_target - (claimed[rows] - gains).mean(), MIN_JUDGED_GAIN
        found = f"{gain * 100:+.1f} points on this traffic, as the judge sees it"
    overall, _ = mean_and_error(np.ones(len(archive.names)))

    if gain < needed:
        return GateResult(False, f"No clear gain: {found}.")
    if on_target < MIN_GAIN:
        return GateResult(False, f"It scores {found}, but the judge sees no gain on the traffic itself.")
    if overall < -MAX_LOSS_ELSEWHERE:
        return GateResult(False, f"It scores {found}, but loses {-overall * 100:.1f} over the whole archive.")
    return GateResult(True, f"It scores {found}.")
