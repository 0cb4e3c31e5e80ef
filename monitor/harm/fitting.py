"""Making a model's calibration from its backtests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.archive import is_dated
from monitor.harm.backtest import Backtests
from monitor.harm.calibration import Calibration
from monitor.harm.correction import Evidence
from monitor.harm.exam import MIN_TEST_DOCUMENTS, Exam, Trial
from monitor.harm.formula import Backtest, Formula, Standing
from monitor.harm.gain import GainMap
from monitor.harm.stand_in import StandIn


def calibrate(exam: Exam, trial: Trial, earlier: Calibration | None = None) -> Calibration:
    """`earlier` is the same model's, from before the archive grew. Its baseline and its topics stand."""
    stand_in = None if trial.model else StandIn.of(trial)
    surprise = stand_in.surprise_map(earlier.surprise if earlier else None) if stand_in else None
    backtests = Backtests(exam, trial, surprise)
    own = backtests.run()
    tested = {test.domain for test in own} - {None}
    borrowed = (
        [test for test in Backtests(exam, stand_in.ours).run() if test.domain not in tested]
        if stand_in
        else []
    )
    standing = Standing(
        ignorance=min(2 * float(np.mean(~trial.studied)), 1.0),
        narrowness=1 / len(np.unique(exam.archive.domain[trial.studied])),
        kinship=stand_in.kinship() if stand_in else 1.0,
    )
    evidence = "confidence and " if backtests.has_confidence else "surprise and " if surprise else ""
    whose = "the built-in model's predictions"
    if stand_in:
        whose = "the retrained model's predictions" if trial.slow else "recorded predictions"
    calibration = Calibration(
        judge=exam.judge,
        confidence=backtests.confidence,
        surprise=surprise,
        yardstick=backtests.yardstick,
        formula=Formula.fit(standing, own, borrowed, has_confidence=backtests.has_confidence),
        gain=GainMap.fit(exam, trial),
        anchors=[],
        baseline=0.0,
        basis=f"{whose}, by {evidence}a judge; {_tested_on(own, borrowed)}",
    )
    calibration = replace(calibration, anchors=list(_anchors(calibration, trial, backtests)))
    if earlier:
        return replace(calibration, baseline=earlier.baseline)
    # Where few of the anchor's documents are a fair test, the formula knows more than they do alone.
    rows = np.flatnonzero(trial.tests(exam.archive.anchor))
    baseline = calibration.forecast(calibration.summary(backtests.answers[rows], np.zeros(len(rows)))).mean
    return replace(calibration, baseline=min(max(baseline, 0.0), 1.0))


def _anchors(calibration: Calibration, trial: Trial, backtests: Backtests) -> Iterator[Evidence]:
    for number, name in enumerate(trial.archive.names, start=1):
        if len(rows := np.flatnonzero(trial.tests(name))) >= MIN_TEST_DOCUMENTS:
            forecast = calibration.forecast(
                calibration.summary(backtests.answers[rows], backtests.surprises(rows))
            )
            if (unseen := rows[trial.archive.held_out[rows]]).size:  # the router has learned from the others
                routed = calibration.summary(backtests.answers[unseen], np.zeros(len(unseen)))
                forecast = replace(forecast, domains=calibration.forecast(routed).domains)
            miss = float(trial.right[rows].mean()) - forecast.mean
            yield Evidence(forecast, miss, len(rows), number if is_dated(name) else 0)


def _tested_on(own: list[Backtest], borrowed: list[Backtest]) -> str:
    def shifts(tests: list[Backtest]) -> str:
        count = sum(test.domain is not None for test in tests)
        real = [f"{count} archived domain{'s' * (count > 1)}"] * bool(count)
        return " and ".join(real + ["made-up shifts"] * (count < len(tests)))

    parts = [f"backtested on {shifts(own)}"] * bool(own) + [
        f"a stand-in backtested on {shifts(borrowed)}"
    ] * bool(borrowed)
    return ", and ".join(parts) or "no backtest"
