"""CorEx topics: fitted by corextopic, scored here with plain arrays."""

import contextlib
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

MAX_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class Topics:
    """corextopic's parameters, under its names. Each topic is on or off in a document."""

    theta: np.ndarray  # [absent|off, absent|on, present|off, present|on] × word × topic, as log p
    alpha: np.ndarray  # topic × word: how much the word informs the topic
    log_p_y: np.ndarray  # log p(topic on)
    word_probability: np.ndarray
    total_correlation: np.ndarray  # by topic, in nats

    @classmethod
    def fit(cls, presence: sparse.csr_array, count: int, seed: int) -> "Topics":
        from corextopic.corextopic import Corex

        # The library prints, and sets NumPy's error handling and legacy seed for the whole process.
        legacy_seed = np.random.get_state()  # noqa: NPY002
        with np.errstate(), contextlib.redirect_stdout(io.StringIO()):
            model = Corex(n_hidden=count, max_iter=MAX_ITERATIONS, seed=seed)
            model.fit(sparse.csr_matrix(presence, dtype=np.float64))
        np.random.set_state(legacy_seed)  # noqa: NPY002
        return cls(model.theta, model.alpha, model.log_p_y, model.word_freq, model.tcs)

    def active(self, presence: sparse.csr_array) -> np.ndarray:
        """Which topics are on in each document."""
        weights, bias = self._evidence
        active: np.ndarray = presence @ weights + bias > 0
        return active

    def log_loss(self, presence: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """-log p(document | its topics), as the part due to words present and the part due to words absent.

        Their sum is the drift paper's surprise.
        """
        owner, cost, all_absent = self._costs
        documents = presence.shape[0]
        active = self.active(presence)
        rows = np.repeat(np.arange(documents), np.diff(presence.indptr))
        words = presence.indices
        state = active[rows, owner[words]].view(np.uint8)
        present = np.bincount(rows, cost[2 + state, words], documents)
        absent = np.where(active, all_absent[1], all_absent[0]).sum(axis=1)
        return present, absent - np.bincount(rows, cost[state, words], documents)

    @cached_property
    def _evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of each topic are linear in the words present."""
        absent = self.alpha.T * (self.theta[1] - self.theta[0])
        present = self.alpha.T * (self.theta[3] - self.theta[2])
        prior = self.log_p_y - np.log(-np.expm1(self.log_p_y))
        return np.ascontiguousarray(present - absent), prior + absent.sum(axis=0)

    @cached_property
    def _costs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each word's own topic, its four costs there, and each topic's cost with every word absent."""
        owner = self.alpha.argmax(axis=0)
        cost = -self.theta[:, np.arange(len(owner)), owner]
        all_absent = np.stack([np.bincount(owner, cost[state], len(self.alpha)) for state in (0, 1)])
        return owner, cost, all_absent
