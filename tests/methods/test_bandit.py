import random
import subprocess
import sys

import numpy as np
import pytest

from monitor.training.bandit import ArmStatistics, new_bandit
from monitor.training.validation import Validation

ARMS = {"good": 1, "bad": 1}


def favour(prior, skills, documents=400, lean=0.0):
    """The default policy's, when each pull adds that arm's skill, a lean to the first class, and noise."""
    rng, labels = np.random.default_rng(0), (np.arange(documents) % 4 == 0).astype(int)
    validation = Validation(np.arange(documents), labels, np.full(documents, 1 / documents), True)
    bandit, logits = new_bandit("correlation", prior, 0, validation), np.zeros((documents, 2))
    taught = [skill * np.eye(2)[labels] + rng.normal(size=logits.shape) + [lean, 0] for skill in skills]
    for _ in range(60):
        arm = bandit.choose()
        before, logits = logits, logits + taught[arm]
        bandit.reward(arm, ArmStatistics(0, 0, before), ArmStatistics(0, 0, logits))
    return bandit.favour.tolist()


def test_the_default_bandit_lowers_only_sources_that_are_shown_to_be_worse():
    good, alike, noise, swapped = favour(dict.fromkeys("abcd", 1), [1.5, 1.5, 0, -1.5], lean=3)
    assert min(good, alike) > 0.9
    assert 0 < swapped <= noise < 0.1
    assert favour(ARMS, [0.5, 0.2], documents=12)[1] > 0.5  # too few labels to tell


def test_a_small_source_is_not_blamed_for_teaching_less():
    assert favour(ARMS, [1.5, 0.5])[1] < 0.4
    assert favour({"large": 4, "small": 1}, [1.5, 0.5]) == [1, 1]


def choices(policy, prior, falls, seed=0, pulls=200):
    """The arms chosen when each arm's pull lowers the loss by its entry in `falls`, plus noise."""
    rng, bandit, chosen = random.Random(0), new_bandit(policy, prior, seed, None), []
    for _ in range(pulls):
        chosen.append(arm := bandit.choose())
        fall = rng.gauss(falls[arm], 1e-4)
        bandit.reward(arm, ArmStatistics(0.5, 0.8, None), ArmStatistics(0.5 - fall, 0.8 + fall, None))
    assert bandit.pulls.tolist() == np.bincount(chosen, minlength=len(prior)).tolist()
    return chosen


def test_softmax_selects_however_small_the_rewards_where_the_papers_takes_turns():
    assert 0 < choices("softmax", ARMS, [1e-4, -1e-4]).count(1) < 30
    assert choices("ucb1", ARMS, [1e-4, -1e-4]).count(1) > 95
    assert choices("round_robin", ARMS, [1e-4, -1e-4]) == [0, 1] * 100


def test_equally_good_arms_are_pulled_as_the_prior_says():
    assert 130 < choices("softmax", {"large": 4, "small": 1}, [0, 0]).count(0) < 185


def test_ucb1_pulls_the_arm_with_the_highest_upper_bound():
    rng, bandit = random.Random(0), new_bandit("ucb1", dict.fromkeys("abcd", 1), 0, None)
    rewards = [[] for _ in range(4)]
    for pull in range(400):
        arm = bandit.choose()
        if pull < 4:
            assert arm == pull
        else:
            assert arm == np.argmax([np.mean(own) + np.sqrt(2 * np.log(pull) / len(own)) for own in rewards])
        rewards[arm].append(rng.uniform(0, 0.4 + 0.2 * arm))
        bandit.reward(arm, ArmStatistics(0.5, 0.5, None), ArmStatistics(0.5, rewards[arm][-1], None))
    assert bandit.values == pytest.approx(list(map(np.mean, rewards)))


@pytest.mark.parametrize("policy", ["thompson", "exp3"])
def test_a_random_policy_prefers_the_helpful_arm_and_repeats_with_its_seed(policy):
    assert choices(policy, ARMS, [1e-4, -1e-4]).count(1) < 60
    first, again, other = (choices(policy, ARMS, [0, 0], seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("prior", [{"only": 1}, ARMS])
def test_the_weights_of_exp3_do_not_overflow_in_twice_the_longest_job(prior):
    assert len(set(choices("exp3", prior, [1, 1], pulls=3000)[-500:])) == len(prior)


def test_river_is_imported_only_when_one_of_its_policies_is_chosen():
    program = """
import sys
import adapters.cli.main
from monitor.training.bandit import new_bandit
for policy in ("correlation", "round_robin", "ucb1"):
    new_bandit(policy, {"a": 1}, 0, None)
    print("river" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "False",
        "False",
        "True",
    ]
