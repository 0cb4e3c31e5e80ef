"""Reading a reference bundle of format 1, which recorded less about its documents."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from monitor.drift.baseline import Population
from monitor.drift.distances import GaussianKernel
from monitor.drift.documents import Documents
from monitor.drift.forms import FORMS
from monitor.drift.reference import Gauge, Reference
from monitor.drift.repeats import Repeats
from monitor.drift.surprise import Surprise
from monitor.text.vectors import EmbeddingTable
from monitor.text.vocabulary import Vocabulary

_DISTINCT_SHARE = 0.9  # of a document's uses of unknown words, in English reviews, abstracts and commits


@dataclass(frozen=True, eq=False)
class _Sample:
    vectors: np.ndarray
    word_counts: np.ndarray  # with the next two, a CSR matrix of documents × vocabulary
    word_indices: np.ndarray
    row_starts: np.ndarray
    surprise: np.ndarray  # only of the held-out documents
    independent: float


@dataclass(frozen=True, eq=False)
class ReferenceFormat1:
    vocabulary: Vocabulary
    table: EmbeddingTable
    kernel: GaussianKernel
    surprise: Surprise
    sample: _Sample

    def upgraded(self) -> Reference:
        """It has no forms, segments or order in time, and does not know which texts it repeats."""
        documents, sample = self._documents(), self.sample
        count = len(documents)
        # Of one that repeats many, any text might be the commonest.
        repetitive = sample.independent < count / 2
        return Reference(
            gauge=Gauge(self.vocabulary, self.surprise, None, self.table, None),
            kernel=self.kernel,
            documents=documents,
            repeats=Repeats(np.zeros(0, np.int64), np.array([float(repetitive)])),
            everything=Population(np.arange(count), sample.independent, bursty=False),
            segments={},
            held_out=len(sample.surprise),
            topic_shares=documents.topics.mean(axis=0),
            empty=0.0,
        )

    def _documents(self) -> Documents:
        sample, unknown = self.sample, self.vocabulary.unknown
        count = len(sample.vectors)
        # A document's unknown words share one cell, which counts their uses.
        copies = np.where(
            sample.word_indices == unknown, np.round(sample.word_counts * _DISTINCT_SHARE), 1
        ).astype(int)
        cells = np.ones(len(copies), np.float32), sample.word_indices, sample.row_starts
        presence = sparse.csr_array(cells, (count, unknown + 1))
        places = {word: index for index, word in enumerate(self.vocabulary.words)}
        topic_words = [places[word] for word in self.surprise.vocabulary.words]
        return Documents(
            identities=np.arange(count),
            vectors=sample.vectors,
            surprise=np.resize(sample.surprise, count),
            forms=np.zeros((count, len(FORMS)), bool),
            topics=self.surprise.topics.active(presence[:, topic_words]),
            lengths=np.diff(np.append(0, np.cumsum(copies))[sample.row_starts]),
            words=np.repeat(sample.word_indices, copies).astype(np.uint16),
        )
