"""DistanceNet: an encoder and a head, whatever they are made of."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Recipe:
    batch: int
    target_batch: int  # until the target has pseudo-labels
    steps_per_pull: int
    epochs: float
    least_pulls: int
    most_pulls: int
    validation_documents: int
    warm_up: float = 0.0  # the share of the pulls in which the rate rises


class Network(ABC):
    """It reads the rows of one corpus."""

    recipe: Recipe

    @abstractmethod
    def forward(self, rows: np.ndarray, *, training: bool) -> tuple[Tensor, Tensor]:
        """Each row's representation, on which the distances are measured, and its logits."""

    @abstractmethod
    def descend(self, loss: Tensor) -> None: ...

    @abstractmethod
    def set_rate(self, share: float) -> None:
        """Of the full learning rate."""

    @torch.no_grad()
    def logits(self, rows: np.ndarray) -> np.ndarray:
        return self.forward(rows, training=False)[1].cpu().numpy()
