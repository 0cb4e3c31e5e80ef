import random
from dataclasses import replace

import pytest

from monitor.decision.utility import Attempt, Costs, Ledger, TrackRecord
from monitor.harm.calibration import Harm
from monitor.harm.correction import Estimate, Forecast

COSTS = Costs(retrain_cost=100, error_cost=1, horizon=50_000)


def harm(estimate=0.7, gain=0.0, domain="phones"):
    return Harm(
        Estimate(estimate, 0, 1, ""), 0.85, 0.81 - estimate, gain, Forecast(estimate, 0, 0, 0, {domain: 1.0})
    )


def actions(windows, costs=COSTS, ledger=None):
    ledger = ledger or Ledger()
    return [ledger.decide(window, 250, costs).action for window in windows]


def test_utilities_follow_the_papers_rule():
    decision = Ledger().decide(harm(0.7, gain=0.1), 250, Costs(1000, 2, 10_000))
    assert decision.utility_keep == pytest.approx(-2 * 0.3 * 10_000)
    assert decision.utility_retrain == pytest.approx(-1000 - 2 * 0.2 * 10_000)
    assert "about 70%, down from 85%" in decision.reason
    assert "10.0 points" in decision.reason


def test_a_retrain_waits_until_waiting_has_cost_a_good_part_of_one():
    assert actions([harm(0.76, gain=0.09)] * 3) == ["keep", "keep", "retrain"]


def test_a_short_horizon_never_pays():
    assert set(actions([harm(gain=0.15)] * 50, Costs(100, 1, horizon=500))) == {"keep"}


def test_noise_cancels():
    rng = random.Random(0)
    assert set(actions([harm(rng.gauss(0.85, 0.02), rng.gauss(-0.002, 0.01)) for _ in range(2000)])) == {
        "keep"
    }


def test_a_gain_pays_even_with_no_loss():
    assert actions([harm(0.85, gain=0.05)] * 5)[-1] == "retrain"


def test_a_loss_that_the_archive_cannot_repair_asks_for_labels_until_it_passes():
    assert actions([harm(0.6), harm(0.6), harm(0.82), harm(0.85)]) == ["keep", "label", "label", "keep"]


def test_a_small_gain_does_not_hide_a_large_loss():
    assert actions([harm(0.5, gain=0.01)] * 2)[-1] == "label"


def test_a_rejected_job_is_not_repeated_until_the_traffic_changes():
    ledger = Ledger(futile=Attempt(0.15, {"phones": 1.0}))
    assert set(actions([harm(gain=0.15)] * 10, ledger=ledger)) == {"keep", "label"}
    assert actions([harm(gain=0.15, domain="food")] * 3, ledger=ledger)[-1] == "retrain"


def test_jobs_that_fall_short_lower_the_gain_that_is_expected_of_the_next():
    record = TrackRecord()
    assert record.share == 1
    for _ in range(3):
        record.add(promised=0.1, delivered=0.02)
    assert Ledger().decide(harm(gain=0.1), 250, COSTS, record.share).gain == pytest.approx(0.035, abs=0.01)
    for _ in range(6):
        record.add(promised=0.1, delivered=0.1)
    assert record.share > 0.85


def test_labels_are_not_asked_for_while_they_flow():
    ledger = Ledger()
    assert {ledger.decide(harm(0.6), 250, COSTS, labels_flow=True).action for _ in range(9)} == {"keep"}


def test_the_labels_that_were_asked_for_start_a_retrain_with_no_more_waiting():
    ledger = Ledger()
    assert actions([harm(0.6)] * 4, ledger=ledger)[-1] == "label"
    ledger.revise(harm(0.6, gain=0.15), documents=0, labels=300)
    assert ledger.decide(harm(0.6, gain=0.15), 0, COSTS).action == "retrain"


@pytest.mark.parametrize(("labels", "repeated"), [(1000, False), (1200, True)])
def test_a_rejected_job_is_repeated_for_new_labels_but_not_for_a_judge_that_caught_up(labels, repeated):
    ledger = Ledger(futile=Attempt(0.05, {"phones": 1.0}, labels=1000), tried=True)
    ledger.revise(later := harm(gain=0.15, domain="dated"), 250, labels)
    assert ("retrain" in actions([later] * 10, ledger=ledger)) == repeated


@pytest.mark.parametrize(("drift", "windows"), [("none", 7), ("sudden", 11), ("lasting", 2)])
def test_the_wait_is_short_only_for_a_gain_across_the_archive_on_lasting_drift(drift, windows):
    ledger, broad = Ledger(), replace(harm(0.82, gain=0.039), broad_gain=0.08)
    taken = [ledger.decide(broad, 250, COSTS, drift=drift).action for _ in range(12)]
    assert taken.index("retrain") + 1 == windows
