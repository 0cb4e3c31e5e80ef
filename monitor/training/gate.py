"""Whether a retrained model may take over. It needs no labels from the target."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.harm.correction import Z_90
from monitor.harm.exam import Exam, Trial
from monitor.harm.gain import GainMap
from monitor.records import Record
from monitor.text.features import Terms

MIN_GAIN = 0.005
MIN_JUDGED_GAIN = 0.03  # larger, since the judge learned from the same archive as the challenger
MAX_LOSS_HERE, MAX_LOSS_ELSEWHERE = 0.01, 0.03
JUDGED_ERROR_FLOOR, JUDGED_ERROR_SLOPE = 0.02, 0.25


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    gain: float  # on the target, at best guess


def gate(exam: Exam, target: list[Record], incumbent: Trial, challenger: Trial) -> GateResult:
    """None of its tests uses a model's own confidence, which training can inflate."""
    archive = exam.archive
    target = [record for record in target if incumbent.model or record.prediction is not None] or target
    terms = Terms.of_records(target)
    opinion = exam.judge.opinion(terms)
    old, new = (trial.answers_on(target, terms) for trial in (incumbent, challenger))
    backing = float(np.mean(opinion.backing(new) - opinion.backing(old)))
    # What each model leaves for the judge to mend, as far as backtests bear the judge out.
    left = [
        GainMap.fit(exam, trial)(own, opinion).mean() for trial, own in ((incumbent, old), (challenger, new))
    ]
    judged = float(left[0] - max(left[1], 0))

    rows = archive.held_out & archive.typical & incumbent.fair
    gains = (challenger.right.astype(float) - incumbent.right)[rows]

    def mean_and_error(domain_shares: np.ndarray) -> tuple[float, float]:
        weights = archive.weights(rows, domain_shares)
        mean = float(weights @ gains)
        return mean, max(float(np.linalg.norm(weights * (gains - mean))), 1e-4)

    resemblance = opinion.domains.mean(axis=0)
    if resemblance[np.unique(archive.domain[rows])].sum() >= 0.5:
        measured, error = mean_and_error(resemblance)
        judged_error = JUDGED_ERROR_FLOOR + JUDGED_ERROR_SLOPE * abs(judged)
        share = error**2 / (error**2 + judged_error**2)
        gain, margin = measured + share * (judged - measured), Z_90 * error * math.sqrt(1 - share)
        needed = max(MIN_GAIN, margin - MAX_LOSS_HERE)
        found = f"{gain * 100:+.1f} ± {margin * 100:.1f} points on documents like this traffic"
    else:  # an outside model has no recorded answers on those domains
        gain, needed = judged, MIN_JUDGED_GAIN
        found = f"{gain * 100:+.1f} points on this traffic, as the judge sees it"
    overall, overall_error = mean_and_error(np.ones(len(archive.names)))

    if gain < needed:
        return GateResult(False, f"No clear gain: {found}.", gain)
    if backing < MIN_GAIN:
        return GateResult(
            False, f"It scores {found}, but the judge sees no gain on the traffic itself.", backing
        )
    if overall + overall_error < -MAX_LOSS_ELSEWHERE:
        return GateResult(
            False, f"It scores {found}, but loses {-overall * 100:.1f} over the whole archive.", gain
        )
    return GateResult(True, f"It scores {found}.", gain)
