import random
from dataclasses import replace

import numpy as np
import pytest

from adapters.demo.reviews import reviews
from monitor.archive import Archive
from monitor.classifier import Model
from monitor.harm.exam import Exam, Trial
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.adapt import adapt
from monitor.training.bandit import SourceBandit
from monitor.training.gate import gate
from monitor.training.linear import feature_space, fit_classifier
from monitor.training.network import DistanceNet
from monitor.training.settings import TrainingSettings

CAMERAS = reviews("cameras", 500, seed=1)
TARGET = Terms.of_records(CAMERAS)
SOURCES = {name: reviews(name, 500, seed=0) for name in ("novels", "phones", "groceries")}


def accuracy(classifier):
    return np.mean(np.array(classifier.predict(TARGET).labels) == [record.label for record in CAMERAS])


@pytest.fixture(scope="module")
def archive():
    return Archive.of(SOURCES)


def test_the_bandit_favours_the_better_arm_however_small_the_rewards():
    rng, bandit = random.Random(0), SourceBandit(["good", "bad"], seed=0)
    for _ in range(200):
        arm = bandit.pull()
        bandit.reward(arm, rng.gauss(1e-4 if arm == "good" else -1e-4, 1e-4))
    assert 0 < bandit.pulls["bad"] < bandit.pulls["good"] / 3


def test_training_learns_the_target_from_a_related_source_and_repeats(archive):
    first, again = (adapt(archive, TARGET, TrainingSettings()) for _ in range(2))
    assert accuracy(first.classifier) > 0.88
    assert np.array_equal(first.classifier.weights, again.classifier.weights)


def test_a_source_that_harms_the_target_gets_few_pulls():
    rng = random.Random(0)
    noise = [
        Record(r.text, label=rng.choice(["positive", "negative"])) for r in reviews("kitchen", 500, seed=0)
    ]
    archive = Archive.of({"phones": SOURCES["phones"], "noise": noise})
    pulls = adapt(archive, TARGET, TrainingSettings(), reviews("cameras", 200, seed=2)).pulls
    assert pulls["noise"] < pulls["phones"] / 2


def test_held_out_labels_never_reach_training(archive):
    poisoned = replace(archive, label=np.where(archive.held_out, 1 - archive.label, archive.label))
    clean, other = (adapt(each, TARGET, TrainingSettings()).classifier for each in (archive, poisoned))
    assert np.array_equal(clean.weights, other.weights)


def test_the_distance_loss_brings_source_and_target_together():
    archive = Archive.of({"phones": SOURCES["phones"]})
    features = feature_space(archive, archive.rows_of("phones"))
    source = features.vectors(archive.terms)
    target = features.vectors(Terms.of_records([record for record in CAMERAS if record.label == "positive"]))

    def gap(beta):
        network, rng = DistanceNet(source.shape[1], 2, TrainingSettings(beta=beta)), np.random.default_rng(0)
        for _ in range(400):
            rows = rng.choice(source.shape[0], 32)
            network.step(source[rows], archive.label[rows], target[rng.choice(target.shape[0], 32)])
        here, there = (np.diff(vectors @ network.linear()[0]) for vectors in (source, target))
        return abs(here.mean() - there.mean()) / here.std()

    assert gap(beta=1.0) < gap(beta=0.0) / 2


def test_the_gate_passes_only_a_real_gain_on_the_target(archive):
    exam = Exam.of(archive)

    def contender(*names):
        model = fit_classifier(archive, archive.rows_of(*names))
        return Trial.of(Model(model, list(names)), archive)

    def verdict(old, new):
        return gate(exam, CAMERAS, contender(*old), contender(*new))

    assert verdict(["novels"], ["novels", "phones"]).passed
    assert not verdict(["novels"], ["novels"]).passed
    assert not verdict(["novels", "phones"], ["novels"]).passed
    assert not verdict(["novels", "phones"], ["novels", "phones", "groceries"]).passed
    assert "over the whole archive" in verdict(["novels", "groceries"], ["phones"]).reason
