"""The words that a reference knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from monitor.text.hashing import find, word_hashes
from monitor.text.words import MAX_WORD_LENGTH, Words


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Known words, commonest first. Every other word shares one more index, `unknown`."""

    words: list[str]
    document_frequency: np.ndarray
    documents: int

    @classmethod
    def of(cls, words: Words, *, min_documents: int, max_words: int) -> "Vocabulary":
        frequency = words.document_frequency
        commonest = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency >= min_documents)]
        spelled = words.spelled(commonest)
        kept = [rank for rank, word in enumerate(spelled) if len(word) <= MAX_WORD_LENGTH][:max_words]
        return cls([spelled[rank] for rank in kept], frequency[commonest[kept]], words.documents)

    @property
    def unknown(self) -> int:
        return len(self.words)

    def indices(self, words: Words) -> np.ndarray:
        """The index of each of a batch's distinct words."""
        hashes, indices = self._by_hash
        places, known = find(hashes, words.hashes)
        return np.where(known, indices[places], np.int32(self.unknown))

    @cached_property
    def _by_hash(self) -> tuple[np.ndarray, np.ndarray]:
        hashes = word_hashes(pa.array(self.words, pa.large_string()))
        order = np.argsort(hashes)
        return hashes[order], order.astype(np.int32)


def regroup(matrix: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Move each column to the one that `columns` names. Cells that meet add up in any product."""
    return sparse.csr_array(
        (matrix.data.copy(), columns[matrix.indices], matrix.indptr.copy()), shape=(matrix.shape[0], width)
    )
