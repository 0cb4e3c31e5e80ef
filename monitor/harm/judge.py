"""A second opinion on each document, from everything that the archive knows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.classifier import Classifier, softmax
from monitor.text.features import Terms


@dataclass(frozen=True, eq=False)
class Judge:
    """A classifier pooled over all domains, which also stands in for what a retrain could deliver."""

    classifier: Classifier
    domains: list[str]
    router_weights: np.ndarray  # feature × domain: which domain a document resembles
    router_bias: np.ndarray

    def opinion(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """For each document, the probability of each class and of each domain."""
        project, bias = self._both
        logits = project(terms) + bias
        classes = len(self.classifier.classes)
        return softmax(logits[:, :classes]), softmax(logits[:, classes:])

    @cached_property
    def _both(self) -> tuple[Callable[[Terms], np.ndarray], np.ndarray]:
        own = self.classifier
        weights = np.hstack([own.weights, self.router_weights])
        return own.features.projection(weights), np.hstack([own.bias, self.router_bias])
