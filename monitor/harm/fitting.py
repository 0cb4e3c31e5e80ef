"""Making a model's calibration from its backtests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.archive import is_dated
from monitor.harm.backtest import Backtests
from monitor.harm.calibration import Calibration
from monitor.harm.correction import Evidence
from monitor.harm.exam import Exam, Trial
from monitor.harm.formula import Formula, Standing
from monitor.harm.gain import GainMap

# The correlation of a model's mistakes with the judge's: about 0.3 for a transformer, and for another bag
# of words 0.65 when both know one domain, or 0.5 when the judge knows more.
_NO_KINSHIP, _FULL_KINSHIP_ALONE, _FULL_KINSHIP_JUDGED = 0.15, 0.55, 0.45
_LEAST_KINSHIP = 0.3


def calibrate(exam: Exam, trial: Trial, earlier: Calibration | None = None) -> Calibration:
    """`earlier` is the same model's, from before the archive grew. Its baseline stands."""
    backtests = Backtests(exam, trial, earlier.surprise if earlier else None)
    tests = [*backtests.real, *backtests.made_up]
    calibration = Calibration(
        judge=exam.judge,
        confidence=backtests.confidence,
        surprise=backtests.surprise,
        yardstick=backtests.yardstick,
        formula=Formula.fit(standing(backtests), tests, has_confidence=backtests.has_confidence),
        gain=GainMap.fit(exam, trial),
        anchors=[],
        baseline=0.0,
        basis=_basis(backtests),
    )
    calibration = replace(calibration, anchors=list(_anchors(calibration, backtests)))
    if earlier:
        return replace(calibration, baseline=earlier.baseline)
    # Where few of the anchor's documents are a fair test, the formula knows more than they do alone.
    rows = np.flatnonzero(trial.tests(exam.archive.anchor))
    baseline = calibration.forecast(
        calibration.summary(backtests.answers[rows], backtests.surprises(rows))
    ).mean
    return replace(calibration, baseline=min(max(baseline, 0.0), 1.0))


def standing(backtests: Backtests) -> Standing:
    trial, yardstick = backtests.trial, backtests.yardstick
    ignorance = min(2 * float(np.mean(~trial.studied)), 1.0)
    narrowness = 1 / len(np.unique(trial.archive.domain[trial.studied]))
    theirs = yardstick.answers.predicted == yardstick.label
    judges = yardstick.answers.opinion.classes.argmax(axis=1) == yardstick.label
    if trial.model or not theirs.std() * judges.std():
        return Standing(ignorance, narrowness, 1.0)
    full = _FULL_KINSHIP_ALONE + ignorance * (_FULL_KINSHIP_JUDGED - _FULL_KINSHIP_ALONE)
    kinship = (np.corrcoef(theirs, judges)[0, 1] - _NO_KINSHIP) / (full - _NO_KINSHIP)
    return Standing(ignorance, narrowness, float(np.clip(kinship, _LEAST_KINSHIP, 1)))


def _anchors(calibration: Calibration, backtests: Backtests) -> Iterator[Evidence]:
    archive = backtests.trial.archive
    for number, name in enumerate(archive.names, start=1):
        if len(rows := backtests.rows(name)):
            summary = calibration.summary(backtests.answers[rows], backtests.surprises(rows))
            forecast = calibration.forecast(summary)
            if (unseen := rows[archive.held_out[rows]]).size:  # the router has learned from the others
                routed = calibration.summary(backtests.answers[unseen], np.zeros(len(unseen)))
                forecast = replace(forecast, domains=calibration.forecast(routed).domains)
            miss = float(backtests.trial.right[rows].mean()) - forecast.mean
            yield Evidence(forecast, miss, len(rows), number if is_dated(name) else 0)


def _basis(backtests: Backtests) -> str:
    whose = "the built-in model's predictions" if backtests.trial.model else "recorded predictions"
    own = "confidence and " if backtests.has_confidence else "surprise and " if backtests.surprise else ""
    tested = [f"{count} archived domain{'s' * (count > 1)}"] if (count := len(backtests.real)) else []
    tested += ["made-up shifts"] * bool(backtests.made_up)
    return f"{whose}, by {own}a judge; {'backtested on ' + ' and '.join(tested) if tested else 'no backtest'}"
