"""The model's recorded answers as evidence of drift. The text never changes here, unless a test says so."""

import random

import pytest
from msgspec.structs import replace

from adapters.config.schema import Decision
from adapters.demo.reviews import reviews
from monitor.drift.statistics.measures import ANSWERS
from monitor.labels.realised import RealisedPerformance
from monitor.labels.window_labels import WindowLabels
from monitor.stream.engine import Engine
from monitor.stream.scorer import BatchScorer
from monitor.stream.state import MonitorState
from monitor.training.pipelines import calibrate_model
from tests.methods.summaries import reference_of


def answered(count, seed, rare=0.04):
    """Reviews of novels, of which the model takes a few for `rare`, whatever they say."""
    rng, records = random.Random(seed), reviews("novels", count, seed)
    for record in records:
        record.label = "rare" if rng.random() < rare else record.label
        record.prediction = record.label if rng.random() < 0.85 else rng.choice(["positive", "negative"])
        record.confidence, record.model = rng.uniform(0.6, 1), "v1"
    return records


def unsure(records):
    return [replace(r, confidence=0.55) if n % 5 == 0 else r for n, r in enumerate(records)]


def scorer_of(reference, table):
    return BatchScorer(
        reference_of(reference, table), estimator=calibrate_model({"reference": reference}).estimator
    )


@pytest.fixture(scope="module")
def scorer(table):
    return scorer_of(answered(1000, 0), table)


def observed(scorer, *windows, **state):
    state = MonitorState(**state)
    engine = Engine(scorer, state, RealisedPerformance(state.label_state), Decision().costs(), 0.01)
    summaries = (scorer.summarise([replace(each, label=None) for each in own])[0] for own in windows)
    return [engine.observe(summary, WindowLabels(state.seq + 1)) for summary in summaries]


def test_unchanged_answers_are_tested_and_show_nothing(scorer):
    for seen in observed(scorer, *(answered(250, seed) for seed in range(1, 9))):
        assert seen.findings.verdict.thresholds.keys() >= set(ANSWERS)
        assert not seen.findings.verdict.drift
        assert seen.events[0].answers["moved"] == []


def test_a_fifth_of_answers_with_low_confidence_is_drift(scorer):
    [seen] = observed(scorer, unsure(answered(250, 1)))
    assert seen.findings.verdict.over == ["low_confidence"]
    assert seen.events[0].low_confidence > seen.events[0].thresholds["low_confidence"]


def test_a_changed_share_of_the_answers_is_drift(scorer):
    [seen] = observed(scorer, answered(250, 1, rare=0.2))
    assert seen.findings.verdict.over == ["answer_shares"]


def test_other_texts_behind_one_answer_are_drift(scorer):
    window, others = answered(250, 1), iter(reviews("cameras", 250, 0))
    window = [replace(r, text=next(others).text) if r.prediction == "rare" else r for r in window]
    [seen] = observed(scorer, window)
    assert "within_class" in seen.findings.verdict.over
    assert seen.events[0].explanation["changed_class"] == "rare"


@pytest.mark.parametrize(
    ("change", "tested"),
    [
        ({"confidence": None}, {"answer_shares", "within_class"}),
        ({"prediction": None}, set()),
        ({"prediction": "LABEL_0"}, set()),
        ({"model": "v2"}, set()),
    ],
)
def test_answers_that_cannot_be_compared_are_no_drift(scorer, change, tested):
    [seen] = observed(scorer, [replace(record, **change) for record in unsure(answered(250, 1))])
    assert seen.findings.verdict.thresholds.keys() & set(ANSWERS) == tested
    assert not seen.findings.verdict.drift
    assert seen.events[0].low_confidence is None


@pytest.mark.parametrize(("answers_since", "drift"), [(None, False), (4, False), (5, True)])
def test_a_later_model_is_compared_only_with_a_reference_that_it_answered(scorer, answers_since, drift):
    [seen] = observed(scorer, unsure(answered(250, 1)), seq=9, model_since=5, answers_since=answers_since)
    assert seen.findings.verdict.drift is drift


def test_the_confidence_on_a_models_own_training_set_is_no_standard(table):
    learned = [replace(r, prediction=r.label, confidence=0.9 + r.confidence / 10) for r in answered(600, 0)]
    seen = observed(scorer_of(learned, table), answered(250, 1), answered(250, 2))
    assert not any(each.findings.verdict.drift for each in seen)


def test_a_rare_class_that_stays_away_is_named_though_no_window_shows_it(scorer):
    windows = [answered(50, seed, rare=0.004) for seed in range(1, 21)]
    first, *_, last = (each.events[0] for each in observed(scorer, *windows))
    assert first.answers["moved"] == []
    [moved] = last.answers["moved"]
    assert (moved["name"], moved["documents"]) == ("rare", 1000)
    assert moved["share"] < moved["reference_share"] / 3
