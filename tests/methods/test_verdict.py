import math
import random

import numpy as np
import pytest

from adapters.demo.reviews import reviews
from monitor.drift.explanation import rising_words
from monitor.drift.incidents import Incident, Regime
from monitor.drift.reference import Reference
from monitor.drift.verdict import Detector, Verdict, with_thresholds
from monitor.errors import InputError
from tests.methods.summaries import summary_of


def summary(reference, product, count, seed=1):
    return summary_of(reference, [record.text for record in reviews(product, count, seed)])


@pytest.fixture(scope="module")
def detector(novels_reference):
    return Detector(novels_reference, false_alarm_rate=0.05)


@pytest.mark.parametrize(("size", "windows"), [(20, 300), (200, 150)])
def test_unchanged_windows_are_flagged_within_the_budget(novels_reference, detector, size, windows):
    verdicts = [detector.judge(summary(novels_reference, "novels", size, seed)) for seed in range(1, windows)]
    assert np.mean([verdict.drift for verdict in verdicts]) < 0.1
    assert 0.3 < np.median([verdict.p_value for verdict in verdicts]) < 0.7
    for verdict in verdicts:
        over = any(verdict.statistics[name] > limit for name, limit in verdict.thresholds.items())
        assert verdict.drift == over == (verdict.p_value <= 0.05)


def test_a_window_far_larger_than_the_reference_is_not_drift(novels_reference, detector):
    assert not detector.judge(summary(novels_reference, "novels", 10_000)).drift


def test_a_trivial_difference_in_very_large_windows_opens_no_incident(novels_reference):
    detector, incident = Detector(novels_reference, 0.01), Incident()
    for seed in range(1, 5):
        records = reviews("novels", 10_000, seed) + reviews("films", 10, seed)
        verdict = detector.judge(summary_of(novels_reference, [record.text for record in records]))
        assert incident.update(verdict) is None


def test_real_reviews_stay_quiet_and_a_fifth_of_intruders_is_caught(table, fdu):
    domains = ("apparel", "baby", "electronics", "kitchen_housewares", "toys_games")
    pool = list(dict.fromkeys(record.text for name in domains for record in fdu(name)))
    books = [record.text for record in fdu("books")]
    rng = random.Random(0)
    rng.shuffle(pool)
    reference = Reference.fit(pool[:1000], table)
    detector = Detector(reference, 0.01)

    def flagged(intruders, windows):
        texts = (
            rng.sample(pool[1000:], 250 - intruders) + rng.sample(books, intruders) for _ in range(windows)
        )
        return np.mean([detector.judge(summary_of(reference, window)).drift for window in texts])

    assert flagged(0, windows=200) <= 0.03
    assert flagged(50, windows=20) >= 0.9


@pytest.mark.parametrize("copies", [2, 5])
def test_repeated_rows_in_the_reference_cause_no_drift(table, kitchen, copies):
    reference = Reference.fit(kitchen[:500] * copies, table)
    detector = Detector(reference, 0.01)
    windows = (kitchen[start : start + 200] for start in range(500, 1500, 200))
    assert not any(detector.judge(summary_of(reference, texts)).drift for texts in windows)


def test_drift_has_a_p_value_above_zero_and_names_its_words(novels_reference, detector):
    window = summary(novels_reference, "cameras", 200)
    verdict = detector.judge(window)
    assert verdict.drift
    assert verdict.p_value == 1 / 1001
    assert {"lens", "zoom"} <= set(rising_words(novels_reference.vocabulary, window))
    assert rising_words(novels_reference.vocabulary, summary(novels_reference, "novels", 200)) == []


@pytest.mark.parametrize("text", ["the same text", "?!"])
def test_a_window_of_one_repeated_text_gives_finite_statistics(novels_reference, detector, text):
    verdict = detector.judge(summary_of(novels_reference, [text] * 20))
    assert verdict.drift
    assert all(map(math.isfinite, verdict.statistics.values()))


def test_stored_thresholds_equal_those_drawn_on_demand(novels_reference, detector):
    window = summary(novels_reference, "novels", 20)
    assert Detector(with_thresholds(novels_reference, 20, 0.05), 0.05).judge(window) == detector.judge(window)


def test_a_reference_of_ids_is_refused(table):
    with pytest.raises(InputError, match=r"share only 0 words.*fields\.text"):
        Reference.fit([f"id{number}" for number in range(300)], table)


def changes(p_values):
    incident = Incident()
    return [change for p in p_values if (change := incident.update(Verdict({}, {}, p, p <= 0.01)))]


def test_one_odd_window_is_no_incident():
    assert changes([0.5, 1e-9, 0.5, 0.5]) == []


def test_a_change_that_is_flagged_only_now_and_then_is_one_incident():
    assert changes([0.001, 0.03, 0.002, 0.2, 0.004, 0.08] * 20 + [0.5] * 5) == ["opened", "closed"]


def test_chance_opens_few_incidents():
    rng = random.Random(0)
    assert changes([1 - rng.random() for _ in range(100_000)]).count("opened") < 20


def test_a_regime_starts_at_the_latest_change(novels_reference):
    regime, starts = Regime(), []
    for seq, product in enumerate(["novels"] * 3 + ["films"] * 2 + ["cameras"] * 2, 1):
        regime.update(seq, summary(novels_reference, product, 100, seq).moments)
        starts.append(regime.since)
    assert (starts, regime.documents) == ([1, 1, 1, 4, 4, 6, 6], 200)
