"""The drift paper's rule, U(r) = -C·r - γ·Err(r), made steady enough to act on."""

from dataclasses import dataclass, field
from typing import Literal

from monitor.harm.calibration import Harm

Action = Literal["keep", "retrain", "label"]

SIMILAR_TRAFFIC = 0.25  # the share of documents that may change domain while traffic counts as the same


@dataclass(frozen=True)
class Costs:
    retrain_cost: float
    error_cost: float
    horizon: int


@dataclass(frozen=True)
class Decision:
    action: Action
    utility_keep: float
    utility_retrain: float
    reason: str


@dataclass
class Attempt:
    """The traffic that a job was launched for."""

    gain: float = 0.0
    domain_shares: dict[str, float] = field(default_factory=dict)

    def resembles(self, harm: Harm) -> bool:
        moved = sum(
            max(share - self.domain_shares.get(name, 0), 0) for name, share in harm.domain_shares.items()
        )
        return moved < SIMILAR_TRAFFIC and harm.gain < 2 * self.gain + 0.02


@dataclass
class Ledger:
    """Errors since the last job. The sums are signed and floored at zero, so that noise cancels."""

    recoverable: float = 0.0
    unrecoverable: float = 0.0
    wants_labels: bool = False
    futile: Attempt | None = None  # the last job, if the gate rejected it

    def decide(self, harm: Harm, documents: int, costs: Costs) -> Decision:
        """Retrain when that would pay over the horizon, and would also have paid by now."""
        tried = self.futile is not None and self.futile.resembles(harm)
        gain = min(harm.gain, 0.0) if tried else harm.gain
        beyond_repair = harm.credible_loss - max(gain, 0.0)
        break_even = costs.retrain_cost / costs.error_cost
        self.recoverable = max(self.recoverable + gain * documents, 0.0)
        # Capped, or a loss long past would make one noisy window ask for labels.
        self.unrecoverable = min(max(self.unrecoverable + beyond_repair * documents, 0.0), 2 * break_even + 1)
        # Once labels are wanted, a window that is only a little better does not withdraw the request.
        pressing = beyond_repair > max(gain, break_even / costs.horizon)
        lingering = self.wants_labels and harm.baseline - harm.accuracy.estimate > 2 * max(gain, 0.005)
        self.wants_labels = self.unrecoverable > break_even and (pressing or lingering)

        saving = costs.error_cost * gain * costs.horizon
        missed = costs.error_cost * self.recoverable
        cost = _money(costs.retrain_cost)
        outlook = (
            f"Retraining should add {gain * 100:.1f} points, "
            f"worth {_money(saving)} over the next {costs.horizon:,} documents"
        )
        action: Action = "keep"
        if saving > costs.retrain_cost and missed > costs.retrain_cost:
            action = "retrain"
            why = f"{outlook}. Waiting has already cost {_money(missed)}, and a retrain costs {cost}."
        elif self.wants_labels:
            action = "label"
            why = f"{_no_help(tried, gain)} Label some recent documents and add them to the archive."
        elif saving > costs.retrain_cost:
            why = f"{outlook}, but waiting has cost only {_money(missed)} so far, and a retrain costs {cost}."
        elif gain >= 0.005:
            why = f"{outlook}, which is less than its cost of {cost}."
        else:
            why = _no_help(tried, gain)
        utility_keep = -costs.error_cost * (1 - harm.accuracy.estimate) * costs.horizon
        utility_retrain = utility_keep + saving - costs.retrain_cost
        return Decision(action, utility_keep, utility_retrain, f"{_standing(harm)} {why}")


def _standing(harm: Harm) -> str:
    estimate = harm.accuracy.estimate
    if harm.credible_loss <= 0:
        return f"Accuracy is about {estimate:.0%}, with no clear loss from {harm.baseline:.0%}."
    return f"Accuracy is about {estimate:.0%}, down from {harm.baseline:.0%}."


def _no_help(tried: bool, gain: float) -> str:
    if tried:
        return "The last retrain did not help on traffic like this."
    added = f"only {gain * 100:.1f} points" if gain >= 0.005 else "nothing"
    return f"Retraining on the archive would add {added}."


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.2g}"
