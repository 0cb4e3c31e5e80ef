"""Training hyperparameters, in a module of their own so that reading them does not import torch."""

from dataclasses import dataclass, field
from typing import Literal

from monitor.performance.objective import Objective

Encoder = Literal["fast", "hybrid", "auto", "bilstm", "transformer"]
HEAVY_ENCODERS = ("bilstm", "transformer")  # they need torch in service too
Distance = Literal["l2", "cosine", "mmd", "fld", "coral", "mixture", "class_conditional"]
Policy = Literal["correlation", "softmax", "ucb1", "thompson", "exp3", "round_robin"]

BETAS = (0.01, 0.1, 1.0)  # the candidates for β in the DistanceNet paper's equation 2
# What is tried against β = 0 where the settings name neither a distance nor β. Each did best at this β in
# the `far_domains` benchmark, which has none of the paper's five targets.
CANDIDATES: tuple[tuple[Distance, float], ...] = (("mixture", 0.01), ("mmd", 0.1), ("class_conditional", 0.1))


@dataclass(frozen=True)
class Tuning:
    """What only a search changes."""

    rate: float = 1.0  # a factor on the encoder's own learning rate
    dropout: float | None = None  # by default, the encoder's own
    mixture: tuple[float, float, float] = (1.0, 1.0, 1.0)  # the weights of L2, MMD and Fisher's distance


@dataclass(frozen=True)
class TrainingSettings:
    encoder: Encoder = "fast"
    distance: Distance | None = None
    beta: float | None = None  # the weight of the distance in the loss; by default, chosen on validation
    seed: int = 0
    bandit: Policy = "correlation"
    mask_quantile: float = 0.75  # sources farther from the target than this get no distance loss
    self_training: bool = True
    pretrained: str | None = None  # the sentence encoder, the transformer, or the BiLSTM's word vectors
    time_budget: float | None = None  # seconds
    search: int = 0  # how many other settings to try
    tuning: Tuning = Tuning()
    objective: Objective = field(default_factory=Objective)

    @property
    def candidates(self) -> list[tuple[Distance, float]]:
        """The distances and weights that the settings leave open, other than β = 0."""
        if self.beta is not None:
            return [(self.distance or "mixture", self.beta)]
        return [(self.distance, beta) for beta in BETAS] if self.distance else list(CANDIDATES)
