"""Going on training a classifier with the head that it has, whose outputs may not be the labels' classes."""

import numpy as np
import torch
from torch import Tensor

from monitor.models.archive import sample
from monitor.training.corpus import Corpus
from monitor.training.heavy import HeavyModel, HeavyNetwork

REHEARSED_DOCUMENTS, REHEARSAL_BATCH = 1000, 4
NEIGHBOURS = 10


class OwnHeadNetwork(HeavyNetwork):
    """The trainer sees only the outputs of the corpus's classes, so it teaches nothing against the others.

    Those would still be forgotten as the encoder changes. So each step also distils the first model's
    probabilities for them on a few documents of the target (Li and Hoiem's learning without forgetting).
    """

    def __init__(self, model: HeavyModel, corpus: Corpus, rehearsal: "Rehearsal | None") -> None:
        super().__init__(model, corpus.texts)
        self.outputs = [model.classes.index(name) for name in corpus.classes]
        self._others = [place for place in range(len(model.classes)) if place not in self.outputs]
        self._labelled, self._rehearsal = corpus.label >= 0, rehearsal
        self._rng = np.random.default_rng(torch.initial_seed())
        self._distillation: Tensor | float = 0.0

    def forward(self, rows: np.ndarray, *, training: bool) -> tuple[Tensor, Tensor]:
        if not (training and self._rehearsal):
            return super().forward(rows, training=training)
        rehearsed, wanted = self._rehearsal.draw(self._rng)
        hidden, logits = self._read(np.concatenate([rows, rehearsed]), training=True)
        # The corpus's classes count as one here, which is certain for any document that has a label.
        grouped = torch.column_stack([logits[:, self.outputs].logsumexp(1), logits[:, self._others]])
        own, others = torch.split(grouped.log_softmax(1), [len(rows), len(rehearsed)])
        kept = torch.from_numpy(wanted).to(others) * others
        self._distillation = -(own[self._labelled[rows], 0].sum() + kept.sum()) / self.schedule.batch
        return hidden[: len(rows)], logits[: len(rows), self.outputs]

    def optimiser_step(self, loss: Tensor) -> None:
        super().optimiser_step(loss + self._distillation)


class Rehearsal:
    """What a model answers on the target for its classes that no label names."""

    def __init__(self, rows: np.ndarray, probabilities: np.ndarray, unlike_labelled: np.ndarray) -> None:
        self._rows = rows
        self._wanted = np.column_stack([1 - probabilities.sum(axis=1), probabilities])
        # The model also gives those classes by mistake, above all for a class that is new to it. So the
        # documents that are drawn most are those that it gives them for, and that are unlike any with labels.
        chances = probabilities.sum(axis=1) * unlike_labelled + 1 / len(rows) ** 2
        self._chances = chances / chances.sum()

    @classmethod
    def of(cls, model: HeavyModel, corpus: Corpus) -> "Rehearsal | None":
        others = [place for place, name in enumerate(model.classes) if name not in corpus.classes]
        rows = corpus.novel[sample(np.ones(len(corpus.novel), bool), REHEARSED_DOCUMENTS)]
        if not (others and len(rows)):
            return None
        probabilities = model.probabilities([corpus.texts[row] for row in rows])
        return cls(rows, probabilities[:, others], _unlike_labelled(corpus, rows))

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and for each the probability of the corpus's classes together and then of each other one."""
        drawn = rng.choice(len(self._rows), REHEARSAL_BATCH, p=self._chances)
        return self._rows[drawn], self._wanted[drawn]


def _unlike_labelled(corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """For those rows of the target: 1 where no neighbour has a label, and 0 where the usual share does."""
    labelled = sample(corpus.label >= 0, len(rows))
    likeness = (corpus.vectors[rows] @ corpus.vectors[np.concatenate([rows, labelled])].T).toarray()
    np.fill_diagonal(likeness, -1)
    shares = np.mean(np.argsort(-likeness, axis=1)[:, :NEIGHBOURS] >= len(rows), axis=1)
    return np.asarray(np.maximum(1 - shares * (len(rows) + len(labelled)) / len(labelled), 0))
