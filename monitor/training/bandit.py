"""Choosing which source domain to learn from next."""

from collections.abc import Sequence

from river import bandit, stats

EXPLORATION = 1.0
MEMORY = 0.2  # the weight of the newest reward: a domain's worth falls as the model learns it


class SourceBandit:
    """UCB, rewarded by the fall in validation loss.

    The paper rewards raw accuracy, whose differences are so small beside the exploration bonus
    that the domains simply take turns. Dividing by the recent size of a change keeps rewards near ±1.
    """

    def __init__(self, domains: Sequence[str], seed: int) -> None:
        self.pulls = dict.fromkeys(domains, 0)
        self._policy = bandit.UCB(delta=EXPLORATION, reward_obj=stats.EWMean(MEMORY), seed=seed)
        self._usual_change = stats.EWMean(MEMORY)

    def pull(self) -> str:
        domain = str(self._policy.pull(list(self.pulls)))
        self.pulls[domain] += 1
        return domain

    def reward(self, domain: str, fall_in_loss: float) -> None:
        self._usual_change.update(abs(fall_in_loss))
        reward = fall_in_loss / max(self._usual_change.get(), 1e-12)
        self._policy.update(domain, reward)  # type: ignore[no-untyped-call]
