"""The labelled documents that reward the bandit, choose β and say when to stop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from monitor.models.classifier import softmax

Z_95 = 1.645  # one-sided


@dataclass(frozen=True)
class Gain:
    """How much better one model is than another, on the same validation documents."""

    accuracy: float
    loss: float  # the fall in cross-entropy, which shows a gain on far fewer documents than accuracy does
    loss_error: float  # its standard error

    @property
    def is_clear(self) -> bool:
        return self.accuracy >= 0 and self.loss > Z_95 * self.loss_error


@dataclass(frozen=True, eq=False)
class Validation:
    """The validation set. Each method takes logits with a row for each of its documents."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # they sum to 1
    on_target: bool

    @property
    def entropy(self) -> float:
        """The loss of knowing only the class shares."""
        return float(scipy.special.entr(np.bincount(self.labels, self.weights)).sum())

    @property
    def by_guessing(self) -> float:
        """The accuracy of always naming the commonest class."""
        return float(np.bincount(self.labels, self.weights).max())

    def accuracy(self, logits: np.ndarray) -> float:
        return float(self.weights @ (logits.argmax(axis=1) == self.labels))

    def loss(self, logits: np.ndarray) -> float:
        """Cross-entropy after temperature scaling, so that a rise in confidence alone does not lower it."""
        return float(self.weights @ self._scaled_losses(logits))

    def gain(self, new: np.ndarray, old: np.ndarray) -> Gain:
        falls = self._scaled_losses(old) - self._scaled_losses(new)
        return Gain(self.accuracy(new) - self.accuracy(old), *self._mean_and_error(falls))

    def correlation(self, logits: np.ndarray) -> tuple[float, float]:
        """Pearson's correlation of the logits with the labels, over all classes, and its standard error.

        Each class's mean is removed, so merely leaning towards the commonest class earns nothing.
        """
        scores, truth = logits - logits.mean(axis=1, keepdims=True), np.eye(logits.shape[1])[self.labels]
        scores, truth = (each - self.weights @ each for each in (scores, truth))
        spread = np.prod([self.weights @ np.square(each).sum(axis=1) for each in (scores, truth)]) ** 0.5
        return self._mean_and_error((scores * truth).sum(axis=1) / (spread + 1e-12))

    def _mean_and_error(self, values: np.ndarray) -> tuple[float, float]:
        mean = float(self.weights @ values)
        return mean, float(np.linalg.norm(self.weights * (values - mean)))

    def _scaled_losses(self, logits: np.ndarray) -> np.ndarray:
        logits = logits - logits.mean(axis=1, keepdims=True)
        logits = logits / (logits.std() + 1e-9)
        truth, scale = logits[np.arange(len(logits)), self.labels], 1.0
        for _ in range(4):  # Newton's method
            chances = softmax(logits * scale)
            mean = (chances * logits).sum(axis=1)
            curvature = self.weights @ ((chances * np.square(logits)).sum(axis=1) - np.square(mean))
            scale -= self.weights @ (mean - truth) / (curvature + 1e-9)
            scale = float(np.clip(scale, 0.2, 8))
        return self._losses(logits * scale)

    def blend(self, models: Sequence[np.ndarray], prior: Sequence[float]) -> np.ndarray:
        """The weights of the models' logits that minimise the log loss, with a Gaussian `prior`."""
        logits, start = np.stack(models, axis=-1), np.array(prior)

        def loss(factors: np.ndarray) -> float:
            penalty = np.square((factors - start) / (0.55 * start)).sum() / 2
            return float(
                self.weights @ self._losses(logits @ factors) + penalty * np.square(self.weights).sum()
            )

        return np.asarray(scipy.optimize.minimize(loss, start, bounds=[(0, None)] * len(start)).x, np.float32)

    def _losses(self, logits: np.ndarray) -> np.ndarray:
        chances = scipy.special.log_softmax(logits, axis=1)
        return np.asarray(-chances[np.arange(len(self.labels)), self.labels])
