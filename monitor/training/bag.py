"""The light encoders: a weighted bag of words and word pairs, any sentence vector, and a linear head."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adagrad import adagrad

from monitor.training.corpus import Corpus
from monitor.training.network import Network, TrainingSchedule

MIN_WIDTH = 16
ENCODER_RATE = 0.05
HEAD_RATE = 0.02
TERM_DROPOUT = 0.3


class BagNetwork(Network):
    """Runs on the CPU, since its steps are too small to gain from a GPU."""

    schedule = TrainingSchedule(32, 32, 4, epochs=6, min_pulls=100, max_pulls=1500, validation_documents=1000)

    def __init__(self, corpus: Corpus, seed: int, dropout: float | None = None) -> None:
        self._dropout = TERM_DROPOUT if dropout is None else dropout
        self._rng = np.random.default_rng(seed)
        # Drop terms that the sources lack: only the distance loss would train them, which makes them noise.
        self._labelled = corpus.vectors[np.concatenate(list(corpus.sources.values()))].sign().sum(axis=0) >= 2
        self._vectors = corpus.vectors.copy()
        self._vectors.data *= self._labelled[self._vectors.indices]
        self._vectors.eliminate_zeros()
        width = max(MIN_WIDTH, min(len(corpus.classes), 64))
        self._embedding = self._parameter((corpus.vectors.shape[1], width), 0.01)
        self._head = self._parameter((width, len(corpus.classes)), 1.0 / width**0.5)
        self._bias = self._parameter((len(corpus.classes),), 0.0)
        self._rates = {self._embedding: ENCODER_RATE, self._head: HEAD_RATE, self._bias: HEAD_RATE}
        # Their mean is removed, or each step would move every document's logits together.
        sentences = corpus.sentences if corpus.sentences is not None else np.zeros((1, 0), np.float32)
        self._centre = sentences.mean(axis=0)
        self._sentences = torch.from_numpy(sentences - self._centre)
        self._sentence_map = self._parameter((len(self._centre), width), 0.01)
        if len(self._centre):
            self._rates[self._sentence_map] = ENCODER_RATE
        self._squares = {parameter: torch.full_like(parameter, 1e-5) for parameter in self._rates}
        self._rate_share = 1.0

    def forward(self, rows: np.ndarray, *, training: bool) -> tuple[Tensor, Tensor]:
        batch = self._vectors[rows]
        if training:
            batch.data *= (self._rng.random(batch.nnz, np.float32) >= self._dropout) / np.float32(
                1 - self._dropout
            )
            batch.eliminate_zeros()
        hidden = nn.functional.embedding_bag(
            torch.from_numpy(batch.indices.astype(np.int64)),
            self._embedding,
            torch.from_numpy(batch.indptr[:-1].astype(np.int64)),
            mode="sum",
            sparse=True,
            per_sample_weights=torch.from_numpy(batch.data),
        )
        if len(self._centre):
            hidden = hidden + self._sentences[rows] @ self._sentence_map
        return hidden, hidden @ self._head + self._bias

    def optimiser_step(self, loss: Tensor) -> None:
        """An Adagrad step, without the optimiser class, whose imports take a quarter of a job's time."""
        torch.autograd.backward(loss)
        with torch.no_grad(), torch.sparse.check_sparse_tensor_invariants(enable=False):  # type: ignore[no-untyped-call]
            for parameter, rate in self._rates.items():
                gradient, parameter.grad = parameter.grad, None
                assert gradient is not None
                adagrad(
                    [parameter], [gradient], [self._squares[parameter]], [torch.zeros(())],
                    has_sparse_grad=gradient.is_sparse, foreach=False,
                    lr=self._rate_share * rate, weight_decay=0, lr_decay=0, eps=1e-10, maximize=False,
                )  # fmt: skip

    def set_rate(self, share: float) -> None:
        self._rate_share = share

    @torch.no_grad()
    def linear(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoder and head multiplied out into weights and a bias, which is how the daemon runs them."""
        of_terms = (self._embedding @ self._head).numpy() * self._labelled[:, None]
        of_sentences = (self._sentence_map @ self._head).numpy()
        return np.vstack([of_terms, of_sentences]), self._bias.numpy() - self._centre @ of_sentences

    def _parameter(self, shape: tuple[int, ...], scale: float) -> nn.Parameter:
        return nn.Parameter(torch.from_numpy(self._rng.standard_normal(shape, np.float32) * scale))
