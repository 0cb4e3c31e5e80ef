"""Multi-armed bandits that choose the source domain to train on next. Each source is an arm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.training.hyperparameters import Policy
from monitor.training.validation import Validation

INVERSE_TEMPERATURE = 2.0
DISCOUNT = 0.9  # the decay of an arm's earlier rewards, since a domain helps less once it is learned
PRIOR_PULLS = 2.0  # every arm starts with this many rewards of zero, which shrinks early estimates
EXP3_EXPLORATION = 0.1  # the share of Exp3's pulls that is uniformly random; not tuned
FAR_BEHIND = 0.5  # a share of the best arm's value
LEAST_FAVOUR = 0.02  # no source is dropped, since it may be the only one to know some words


class ArmStatistics(NamedTuple):
    """The model's loss, accuracy and logits on the validation set."""

    loss: float
    accuracy: float
    logits: np.ndarray


class Bandit(ABC):
    def __init__(self, prior: Mapping[str, float]) -> None:
        """`prior` is proportional to the pulls that each source should get if all prove equally good."""
        self.names = list(prior)
        self.prior = np.array(list(prior.values())) / sum(prior.values())
        self.pulls = np.zeros(len(prior), int)
        self.values = np.zeros(len(prior))

    @abstractmethod
    def choose(self) -> int: ...

    def reward(self, arm: int, before: ArmStatistics, after: ArmStatistics) -> None:
        self._record(arm, after.accuracy)

    def _record(self, arm: int, reward: float) -> None:
        """An arm's value is the running mean of its rewards (DistanceNet paper, section 4.3)."""
        self.pulls[arm] += 1
        self.values[arm] += (reward - self.values[arm]) / self.pulls[arm]

    @property
    def favour(self) -> np.ndarray:
        """Each source's weight relative to its prior, which is 1 where the policy has no preference."""
        return np.ones(len(self.names))


class RoundRobin(Bandit):
    def choose(self) -> int:
        return int(self.pulls.argmin())


class RiverBandit(Bandit):
    """UCB1, Thompson sampling or Exp3, from `river.bandit`.

    UCB1 on validation accuracy is the DistanceNet paper's controller (section 4.3). Its exploration bonus
    dwarfs any difference in accuracy, so it comes close to round robin. The other two are rewarded with 1
    when a pull lowers the validation loss, and 0 otherwise.
    """

    def __init__(self, name: Policy, prior: Mapping[str, float], seed: int) -> None:
        from river import bandit  # about a second and 100 MB, which the default policy does not pay

        super().__init__(prior)
        self._rewards_accuracy = name == "ucb1"
        self._policy = {
            "ucb1": bandit.UCB(delta=1, burn_in=1, seed=seed),
            "thompson": bandit.ThompsonSampling(seed=seed),
            "exp3": bandit.Exp3(gamma=EXP3_EXPLORATION, seed=seed),
        }[name]

    def choose(self) -> int:
        return int(self._policy.pull(range(len(self.names))))

    def reward(self, arm: int, before: ArmStatistics, after: ArmStatistics) -> None:
        reward = after.accuracy if self._rewards_accuracy else float(after.loss < before.loss)
        self._policy.update(arm, reward)
        self._record(arm, reward)


class Proportional(Bandit):
    """A policy that gives each arm a share of the pulls."""

    def __init__(self, prior: Mapping[str, float]) -> None:
        super().__init__(prior)
        self._credit, self._total_shares = np.zeros((2, len(prior)))

    @abstractmethod
    def _preference(self) -> np.ndarray:
        """The factor on each arm's prior."""

    def choose(self) -> int:
        """Smooth weighted round robin, which follows the shares without the noise of sampling."""
        shares = self.prior * self._preference()
        shares /= shares.sum()
        self._total_shares += shares
        self._credit += shares
        arm = int(self._credit.argmax())
        self._credit[arm] -= 1
        return arm


class Correlation(Proportional):
    """The default policy. An arm's value is how well all that it has taught agrees with the labels.

    That is the correlation of the validation labels with the sum of the changes that its pulls made to the
    logits. One pull's fall in loss says far less: it mostly undoes the pull before it.
    """

    def __init__(self, prior: Mapping[str, float], validation: Validation) -> None:
        super().__init__(prior)
        self._validation, self._errors = validation, np.full(len(prior), np.inf)
        self._changes: dict[int, np.ndarray] = {}

    def reward(self, arm: int, before: ArmStatistics, after: ArmStatistics) -> None:
        self.pulls[arm] += 1
        self._changes[arm] = self._changes.get(arm, 0) + after.logits - before.logits
        self.values[arm], self._errors[arm] = self._validation.correlation(self._changes[arm])

    @property
    def favour(self) -> np.ndarray:
        """Each arm's upper confidence bound, as a share of the best value. It is 1 until shown lower."""
        best = self.values.argmax()
        if self.values[best] <= self._errors[best]:
            return np.ones(len(self.names))
        # A smaller source teaches less, though each of its documents may be worth as much.
        smaller = np.maximum(self.prior[best] / self.prior, 1)
        share = np.maximum(self.values + self._errors, 0) * smaller / self.values[best]
        # The square compares explained variance. The sources' own labels show noise, but hardly which sound
        # source suits the target best, so on those only a source far behind the best is lowered.
        weights = share**2 if self._validation.on_target else share / FAR_BEHIND
        return np.asarray(np.clip(weights, LEAST_FAVOUR, 1))

    def _preference(self) -> np.ndarray:
        return self.favour


class Softmax(Proportional):
    """A softmax over each arm's recent drops in validation loss, standardised."""

    def __init__(self, prior: Mapping[str, float]) -> None:
        super().__init__(prior)
        self._sums, self._counts = np.zeros((2, len(prior)))
        self._loss_drops: list[float] = []

    def _preference(self) -> np.ndarray:
        return np.exp(INVERSE_TEMPERATURE * self.values)

    def reward(self, arm: int, before: ArmStatistics, after: ArmStatistics) -> None:
        self.pulls[arm] += 1
        self._loss_drops = [*self._loss_drops[-15:], before.loss - after.loss]
        reward = (self._loss_drops[-1] - np.median(self._loss_drops)) / (np.std(self._loss_drops) + 1e-12)
        self._sums[arm] = DISCOUNT * self._sums[arm] + np.clip(reward, -3, 3)
        self._counts[arm] = DISCOUNT * self._counts[arm] + 1
        self.values[arm] = self._sums[arm] / (self._counts[arm] + PRIOR_PULLS)

    @property
    def favour(self) -> np.ndarray:
        return np.asarray(self._total_shares / self._total_shares.sum() / self.prior)


def new_bandit(policy: Policy, prior: Mapping[str, float], seed: int, validation: Validation) -> Bandit:
    if policy == "correlation":
        return Correlation(prior, validation)
    if policy == "softmax":
        return Softmax(prior)
    return RoundRobin(prior) if policy == "round_robin" else RiverBandit(policy, prior, seed)
