"""What normal input looks like, and how a batch of text is measured against it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.drift.distances import GaussianKernel, Moments
from monitor.drift.summary import MAX_NEW_WORDS, MIN_RISING_DOCUMENTS, TextSummary
from monitor.drift.surprise import Surprise
from monitor.errors import InputError
from monitor.text.vectors import Embedder, EmbeddingTable
from monitor.text.vocabulary import Vocabulary
from monitor.text.words import MAX_WORD_LENGTH, Words, split_words

MIN_DOCUMENTS = 100
MAX_DOCUMENTS = 12_000  # a larger reference is sampled, which bounds memory and the time to fit
MAX_TOPIC_DOCUMENTS = 5000
MIN_SHARED_WORDS = 10
HELD_OUT_SHARE = 0.3
MAX_ACCIDENTAL_COPIES = 4
VOCABULARY_WORDS = 20_000
SHARED_BY = 3  # documents that must use a word for it to be known


@dataclass(frozen=True, eq=False)
class Sample:
    """The reference's own documents, as measured, for drawing unchanged windows from."""

    vectors: np.ndarray
    word_counts: np.ndarray  # with the next two, a CSR matrix of documents × vocabulary
    word_indices: np.ndarray
    row_starts: np.ndarray
    surprise: np.ndarray  # only of those that the topics never saw
    independent: float  # how many independent documents they are worth


@dataclass(frozen=True, eq=False)
class NullDraws:
    size: int
    statistics: np.ndarray  # a row for each unchanged window of that size


@dataclass(frozen=True, eq=False)
class Reference:
    vocabulary: Vocabulary
    table: EmbeddingTable
    kernel: GaussianKernel
    surprise: Surprise
    sample: Sample
    null: NullDraws | None = None  # for the window size in use when it was fitted; others are drawn on demand

    @classmethod
    def fit(cls, texts: Sequence[str], table: EmbeddingTable, seed: int = 0) -> "Reference":
        if (distinct := len(set(texts))) < MIN_DOCUMENTS:
            raise InputError(
                f"a reference needs {MIN_DOCUMENTS} distinct documents, and there are {distinct}"
            )
        rng = np.random.default_rng(seed)
        texts = [texts[index] for index in rng.permutation(len(texts))[:MAX_DOCUMENTS]]
        words = split_words(texts)
        vocabulary = Vocabulary.of(words, min_documents=SHARED_BY, max_words=VOCABULARY_WORDS)
        if len(vocabulary.words) < MIN_SHARED_WORDS:
            raise InputError(
                f"the reference's documents share only {len(vocabulary.words)} words, too few to find "
                "topics in; check that `fields.text` names the field that holds the text"
            )
        # The least repeated texts are held out, with every copy, so that the topics have seen none of them.
        copies = Counter(texts)
        cut = max(round(len(copies) * HELD_OUT_SHARE), len(copies) - MAX_TOPIC_DOCUMENTS)
        held_out = dict.fromkeys(sorted(copies, key=copies.__getitem__)[:cut])
        surprise = Surprise.fit([text for text in texts if text not in held_out], list(held_out), seed)

        indices = vocabulary.indices(words)
        # Leave each document out of its own words' frequency, as any later document is.
        vectors = Embedder(table).document_vectors(words, _idf(vocabulary, own=1)[indices])
        counts = words.by_document(words.counts.data, indices, vocabulary.unknown + 1).tocsr()
        held_out_surprise = surprise.scores(split_words(list(held_out)))
        sample = Sample(
            vectors, counts.data, counts.indices, counts.indptr, held_out_surprise, _independent(copies)
        )
        return cls(vocabulary, table, GaussianKernel.fit(vectors, rng), surprise, sample)

    def summarise(self, words: Words, blocks: Sequence[slice]) -> list[TextSummary]:
        """One summary for each block of rows. None depends on what else is in the batch."""
        unknown = self.vocabulary.unknown
        indices = self.vocabulary.indices(words)
        vectors = self._embedder.document_vectors(words, self._word_weights[indices])
        surprise = self.surprise.scores(words)
        summaries = []
        for rows, uses, frequency in zip(blocks, *words.totals(blocks), strict=True):
            new = np.flatnonzero((indices == unknown) & (frequency >= MIN_RISING_DOCUMENTS))
            commonest = new[np.argsort(-frequency[new], kind="stable")[:MAX_NEW_WORDS]]
            new_words = zip(words.spelled(commonest), frequency[commonest].tolist(), strict=True)
            summary = TextSummary(
                Moments.of(vectors[rows], self.kernel.features(vectors[rows])),
                float(surprise[rows].sum()),
                np.bincount(indices, uses, unknown + 1),
                np.bincount(indices, frequency, unknown + 1)[:unknown],
                {word: documents for word, documents in new_words if len(word) <= MAX_WORD_LENGTH},
            )
            summaries.append(summary)
        return summaries

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.sample.vectors, self.kernel.features(self.sample.vectors))

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self.table)

    @cached_property
    def _word_weights(self) -> np.ndarray:
        return _idf(self.vocabulary, own=0)


def _independent(copies: Counter[str]) -> float:
    """A few copies of a text may be overlapping exports, and add nothing. Many more are real traffic."""
    counts = np.array(list(copies.values()))
    most = max(MAX_ACCIDENTAL_COPIES, float(np.median(counts)))
    return float(counts.sum() ** 2 / (counts @ np.minimum(counts, most)))


def _idf(vocabulary: Vocabulary, own: int) -> np.ndarray:
    """Each word's weight, with unknown words weighed like the rarest known ones."""
    frequency = np.append(vocabulary.document_frequency - own, 0)
    floor = vocabulary.document_frequency[-1]
    weights: np.ndarray = np.log((vocabulary.documents + 1 - own) / np.maximum(frequency, floor))
    return weights.astype(np.float32)
