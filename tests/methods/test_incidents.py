import random
from itertools import pairwise

import pytest

from adapters.demo.reviews import reviews
from monitor.drift.detection.incidents import Incident, Regime
from monitor.drift.detection.pool import PooledPValues, WindowPool
from monitor.drift.detection.verdict import MATERIAL_DOCUMENTS
from tests.methods.streams import watched, windows_of
from tests.methods.summaries import reference_of, summary_of


def changes(p_values):
    incident = Incident()
    return [change for p in p_values if (change := incident.update(p, PooledPValues()))]


def test_one_odd_window_is_no_incident():
    assert changes([0.5, 1e-6, 0.5, 0.5]) == []


def test_a_change_that_is_flagged_only_now_and_then_is_one_incident():
    assert changes([1e-5] * 2 + [0.001, 0.03, 0.002, 0.2, 0.004, 0.08] * 20 + [0.5] * 5) == [
        "opened",
        "closed",
    ]


def test_chance_opens_few_incidents():
    rng = random.Random(0)
    assert changes([1 - rng.random() for _ in range(100_000)]).count("opened") < 20


def test_a_slight_lasting_shift_is_one_incident_that_ends_with_it(table, fdu):
    rng, books, foreign = random.Random(0), fdu("books"), iter(fdu("baby"))
    reference = reference_of(rng.choices(books, k=1600), table)
    windows = [rng.choices(books, k=250) for _ in range(50)]
    for window in windows[10:30]:
        window[:12] = [next(foreign) for _ in range(12)]
    findings, is_open = zip(*watched(reference, windows), strict=True)

    [opened, closed] = [number for number, each in enumerate(findings) if each.change]
    assert 10 < opened < 30 <= closed
    assert sum(each.verdict.drift for each in findings[10:30]) < 10  # too slight for most single windows
    explanation = findings[opened].explanation
    assert explanation.since == pytest.approx(11, abs=3)
    assert "baby" in explanation.rising
    assert not is_open[-1]
    assert any(each.explanation.examples for each in findings[opened:30] if each.explanation)
    assert not any(each.explanation.examples for each in findings[30:] if each.explanation)


def test_a_small_references_own_error_never_adds_up_to_an_incident(table):
    for seed in range(3):
        reference = reference_of(reviews("novels", 100, seed), table)
        stream = windows_of(reviews("novels", 10_000, seed + 10), 250)
        assert not any(is_open for _, is_open in watched(reference, stream))


def test_a_trivial_difference_in_very_large_windows_opens_no_incident(novels_reference):
    windows = (reviews("novels", 10_000, seed) + reviews("films", 10, seed) for seed in range(1, 5))
    assert not any(is_open for _, is_open in watched(novels_reference, windows))


def test_the_same_few_strangers_in_every_window_are_no_trend(kitchen_reference, kitchen, fdu):
    strangers = fdu("books")[:2]
    windows = [window + strangers for window in windows_of(kitchen[1200:], 25)]
    assert not any(is_open for _, is_open in watched(kitchen_reference, windows))


def test_traffic_that_has_become_one_new_batch_over_and_over_is_an_incident(novels_reference):
    windows = [reviews("cameras", 100, seed=1)] * 2
    assert [is_open for _, is_open in watched(novels_reference, windows)] == [False, True]


def test_an_abrupt_change_is_one_incident_that_closes_soon_after_it(novels_reference):
    products = ["novels"] * 5 + ["cameras"] * 5 + ["phones"] * 5 + ["novels"] * 6
    windows = [reviews(product, 100, seed) for seed, product in enumerate(products, 1)]
    states = [is_open for _, is_open in watched(novels_reference, windows)]
    [opened, closed] = [seq for seq, (before, now) in enumerate(pairwise(states), 2) if before != now]
    assert opened == 7
    assert closed <= 20


def test_the_pool_is_bounded_and_goes_on_from_its_entries(novels_reference):
    pool = WindowPool(novels_reference)
    for seq in range(1, 25):
        pool.add(seq, summary_of(novels_reference, reviews("novels", 250, seq)))
    assert sum(len(entry.documents) for entry in pool.entries) <= MATERIAL_DOCUMENTS
    assert WindowPool(novels_reference, pool.entries).p_values() == pool.p_values() != PooledPValues()


def test_calm_windows_enlarge_a_small_reference_once(novels_reference):
    windows = [reviews("novels", 250, seed) for seed in range(1, 41)]
    added = [entry for findings, _ in watched(novels_reference, windows) for entry in findings.pooled]
    [calm] = [entry for entry in added if entry.calm]
    assert 0 < calm.calm.count <= MATERIAL_DOCUMENTS - len(novels_reference.documents) + 250

    pool = WindowPool(novels_reference, [calm, *added[-16:]])
    assert WindowPool(novels_reference, pool.stored).enlarged.count == pool.enlarged.count > calm.calm.count


def test_the_end_of_a_shift_that_joined_the_reference_is_no_drift(novels_reference):
    pool = WindowPool(novels_reference)
    for seq in range(1, 33):
        window = reviews("novels", 230, seq) + reviews("cameras" if seq <= 16 else "novels", 20, 100 + seq)
        pool.add(seq, summary_of(novels_reference, window))
        pool.enlarge_reference()
    assert pool.enlarged
    assert pool.p_values().whole > 0.05


def test_windows_with_a_lasting_shift_never_join_the_reference(novels_reference):
    windows = [reviews("novels", 240, seed) + reviews("cameras", 10, seed) for seed in range(1, 25)]
    findings, is_open = zip(*watched(novels_reference, windows), strict=True)
    assert is_open[-1]
    assert not any(entry.calm for each in findings for entry in each.pooled)


def test_a_regime_starts_at_the_latest_change(novels_reference):
    regime, starts = Regime(), []
    for seq, product in enumerate(["novels"] * 3 + ["films"] * 2 + ["cameras"] * 2, 1):
        regime.update(seq, summary_of(novels_reference, reviews(product, 100, seq)).profile.moments)
        starts.append(regime.since)
    assert (starts, regime.documents) == ([1, 1, 1, 4, 4, 6, 6], 200)
