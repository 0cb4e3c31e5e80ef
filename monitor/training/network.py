"""DistanceNet with the fast encoder: a weighted bag of words and word pairs, then a linear head."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from monitor.training.losses import distance_loss
from monitor.training.settings import TrainingSettings

MIN_WIDTH = 16
ENCODER_RATE = 0.05
HEAD_RATE = 0.02
TERM_DROPOUT = 0.3


class DistanceNet:
    def __init__(self, features: int, classes: int, settings: TrainingSettings) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(settings.seed)
        width = max(MIN_WIDTH, min(classes, 64))
        self._embedding = self._parameter((features, width), 0.01)
        self._head = self._parameter((width, classes), 1.0 / width**0.5)
        self._bias = self._parameter((classes,), 0.0)
        groups: list[dict[str, Any]] = [
            {"params": [self._embedding], "lr": ENCODER_RATE},
            {"params": [self._head, self._bias], "lr": HEAD_RATE},
        ]
        self._optimiser = torch.optim.Adagrad(groups, initial_accumulator_value=1e-5)

    def step(self, source: sparse.csr_array, labels: np.ndarray, target: sparse.csr_array) -> None:
        """Descend on the source's cross-entropy plus β times its distance from the target."""
        encoded = self._encode(sparse.vstack([source, target], format="csr"))
        source_codes, target_codes = encoded[: len(labels)], encoded[len(labels) :]
        loss = nn.functional.cross_entropy(source_codes @ self._head + self._bias, torch.from_numpy(labels))
        if self._settings.beta:
            distance = distance_loss(self._settings.distance, source_codes, target_codes)
            loss = loss + self._settings.beta * distance
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        with torch.sparse.check_sparse_tensor_invariants(enable=False):  # type: ignore[no-untyped-call]
            self._optimiser.step()

    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoder and head multiplied out into weights and a bias, which is how the daemon runs them."""
        with torch.no_grad():
            return (self._embedding @ self._head).numpy(), self._bias.numpy().copy()

    def _encode(self, batch: sparse.csr_array) -> Tensor:
        kept = self._rng.random(batch.nnz, np.float32) >= TERM_DROPOUT
        return nn.functional.embedding_bag(
            torch.from_numpy(batch.indices[kept].astype(np.int64)),
            self._embedding,
            torch.from_numpy(np.concatenate([[0], np.cumsum(kept)])[batch.indptr[:-1]]),
            mode="sum",
            sparse=True,
            per_sample_weights=torch.from_numpy(batch.data[kept] / np.float32(1 - TERM_DROPOUT)),
        )

    def _parameter(self, shape: tuple[int, ...], scale: float) -> nn.Parameter:
        return nn.Parameter(torch.from_numpy(self._rng.standard_normal(shape, np.float32) * scale))
