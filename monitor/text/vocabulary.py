"""The words that a reference knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.text.hashing import HashIndex
from monitor.text.words import MAX_WORD_LENGTH, Words


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Known words, commonest first. Every other word shares one more index, `unknown`."""

    words: list[str]
    hashes: np.ndarray
    document_frequency: np.ndarray
    documents: int

    @classmethod
    def of(cls, words: Words, *, min_documents: int, max_words: int) -> "Vocabulary":
        frequency = words.document_frequency
        commonest = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency >= min_documents)]
        spelled = words.spelled(commonest)
        kept = [rank for rank, word in enumerate(spelled) if len(word) <= MAX_WORD_LENGTH][:max_words]
        columns = commonest[kept]
        return cls(
            [spelled[rank] for rank in kept], words.hashes[columns], frequency[columns], words.documents
        )

    @property
    def unknown(self) -> int:
        return len(self.words)

    def indices(self, words: Words) -> np.ndarray:
        """The index of each of a batch's distinct words."""
        index, order = self._by_hash
        return order.take(index.find(words.hashes))

    @cached_property
    def _by_hash(self) -> tuple[HashIndex, np.ndarray]:
        order = np.argsort(self.hashes)
        return HashIndex(self.hashes[order]), np.append(order, self.unknown).astype(np.int32)
