"""The words that a reference knows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy import sparse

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
        kept = [code for code in commonest if len(words.distinct[code]) <= MAX_WORD_LENGTH][:max_words]
        return cls([words.distinct[code] for code in kept], frequency[kept], words.documents)

    @property
    def unknown(self) -> int:
        return len(self.words)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def indices(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(self._index.get, words, repeat(self.unknown)), np.int32, len(words))


def regroup(matrix: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Move each column to the one that `columns` names. Cells that meet add up in any product."""
    return sparse.csr_array(
        (matrix.data.copy(), columns[matrix.indices], matrix.indptr.copy()), shape=(matrix.shape[0], width)
    )
