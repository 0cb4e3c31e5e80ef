from dataclasses import replace

import numpy as np
import pytest

from adapters.demo.reviews import reviews
from monitor.progress import silently
from monitor.training.adapt import adapt_fast
from monitor.training.bag import BagNetwork
from monitor.training.hyperparameters import TrainingSettings, Tuning
from monitor.training.pipelines import corpus_of
from monitor.training.search import Adapted, searched
from monitor.training.training_report import TrainingReport
from monitor.training.validation import Validation

LABELS = np.arange(200) % 2
VALIDATION = Validation(np.arange(200), LABELS, np.full(200, 1 / 200), True)


def search(skill, seconds=0.0, **settings):
    """Each model takes `seconds` of a budget of 1, and is as good as `skill` says of its settings."""
    settings, tried = TrainingSettings(**settings), []
    rng = np.random.default_rng(settings.seed)

    def train(own, _):
        tried.append(own)
        report = TrainingReport("fast", {}, {}, {}, {}, [], own.distance, own.beta, "", 0, 0, "target")
        return Adapted(own, report, skill(own) * np.eye(2)[LABELS] + rng.normal(size=(200, 2)))

    default = train(settings, None)
    return searched(default, train, settings, VALIDATION, lambda: seconds * len(tried), silently), tried[1:]


def test_a_search_finds_a_clearly_better_setting():
    best, tried = search(lambda own: 1 + 3 * (own.tuning.dropout or 0), search=12)
    assert best.report.search_result.taken
    assert best.model.tuning == best.report.search_result.tuning
    assert best.model.tuning.dropout > 0.45
    assert {bool(own.beta) for own in tried} == {False, True}


def test_the_luckiest_of_equal_trials_seldom_replaces_the_defaults():
    assert sum(search(lambda _: 1, search=5, seed=n)[0].model.tuning != Tuning() for n in range(40)) <= 4


def test_a_search_keeps_what_the_user_set():
    _, tried = search(lambda _: 1, search=3, beta=0.3)
    assert {(own.distance, own.beta) for own in tried} == {(None, 0.3)}
    assert len({own.tuning.mixture for own in tried}) == 3


@pytest.mark.parametrize(("seconds", "trials"), [(0.11, 7), (0.6, 0)])
def test_a_search_keeps_to_the_time_budget(seconds, trials):
    best, tried = search(lambda _: 1, seconds, search=50)
    assert best.report.search_result.trials == len(tried) == trials


def test_each_searched_setting_reaches_training(monkeypatch):
    monkeypatch.setattr(BagNetwork, "schedule", replace(BagNetwork.schedule, min_pulls=5))
    corpus, _ = corpus_of({"phones": reviews("phones", 100, seed=0)}, reviews("cameras", 50, seed=1), [])
    settings = TrainingSettings(beta=0.1)
    tunings = Tuning(), Tuning(rate=2), Tuning(dropout=0.1), Tuning(mixture=(0, 1, 0))
    assert (
        len({adapt_fast(corpus, replace(settings, tuning=own))[0].weights.tobytes() for own in tunings}) == 4
    )
