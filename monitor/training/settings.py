"""What a training run can be told, kept apart so that reading it does not import torch."""

from dataclasses import dataclass
from typing import Literal

Encoder = Literal["fast"]
Distance = Literal["l2", "cosine", "mmd", "fld", "coral", "mixture"]


@dataclass(frozen=True)
class TrainingSettings:
    encoder: Encoder = "fast"
    distance: Distance = "mixture"
    beta: float = 0.01  # the weight of the distance in the loss
    seed: int = 0
