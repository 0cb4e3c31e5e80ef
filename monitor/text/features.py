"""TF-IDF over words and word pairs: what every fast classifier reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from monitor.records import Record
from monitor.text.hashing import find, pair_hashes
from monitor.text.words import Words, count_sorted, split_words

MAX_FEATURES = 200_000
_ROW_BITS = np.uint64(24)  # a 64-bit key holds a term's 40-bit hash, then its document
_ROW_MASK = np.uint64((1 << 24) - 1)


@dataclass(frozen=True, eq=False)
class Terms:
    """The words and adjacent pairs of a batch, named by hash so that a model holds no user's words."""

    hashes: np.ndarray  # sorted
    frequency: sparse.csc_array  # 1 + log(count), for each document (row) and hash (column)

    @classmethod
    def of_records(cls, records: Sequence[Record]) -> "Terms":
        return cls.of(split_words([record.text for record in records]))

    @classmethod
    def of(cls, words: Words) -> "Terms":
        running, rows = words.hashes.take(words.codes), words.rows.astype(np.uint64)
        keys = np.concatenate([running, pair_hashes(running[:-1], running[1:])])
        keys &= ~_ROW_MASK
        keys[: len(rows)] |= rows
        keys[len(rows) :] |= rows[1:]
        # A pair that spans two documents is no term: send it to the end, and cut it off.
        spanning = len(rows) + np.flatnonzero(words.rows[1:] != words.rows[:-1])
        keys[spanning] = np.iinfo(np.uint64).max
        keys.sort()
        cells, counts = count_sorted(keys[: len(keys) - len(spanning)])
        hashes, heights = count_sorted((cells >> _ROW_BITS).view(np.int64))
        starts = np.zeros(len(hashes) + 1, np.int32)
        np.cumsum(heights, out=starts[1:])
        parts = (1 + np.log(counts.astype(np.float32)), (cells & _ROW_MASK).astype(np.int32), starts)
        return cls(hashes, sparse.csc_array(parts, shape=(words.documents, len(hashes))))

    @cached_property
    def squares(self) -> sparse.csc_array:
        matrix = self.frequency
        return sparse.csc_array((np.square(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The terms that a classifier knows."""

    hashes: np.ndarray  # sorted
    idf: np.ndarray
    unknown_idf: float

    @classmethod
    def of(cls, terms: Terms, rows: np.ndarray, max_features: int = MAX_FEATURES) -> "FeatureSpace":
        """The commonest terms that two or more of the documents in the mask `rows` share."""
        matrix = terms.frequency
        columns = np.repeat(np.arange(len(terms.hashes)), np.diff(matrix.indptr))
        documents = np.bincount(columns[rows[matrix.indices]], minlength=len(terms.hashes))
        shared = max(np.count_nonzero(documents >= 2), 1)
        kept = np.sort(np.argsort(-documents, kind="stable")[: min(shared, max_features)])
        total = 1 + np.count_nonzero(rows)
        idf = 1 + np.log(total / (1 + documents[kept]))
        return cls(terms.hashes[kept], idf.astype(np.float32), float(1 + np.log(total / 2)))

    def vectors(self, terms: Terms) -> sparse.csr_array:
        """One row for each document, for training."""
        slots, idf, lengths = self._match(terms)
        known = np.flatnonzero(idf)
        matrix = terms.frequency[:, known].tocsr()
        values = matrix.data * idf[known][matrix.indices] / np.repeat(lengths, np.diff(matrix.indptr))
        columns = slots[known][matrix.indices].astype(np.int32)
        return sparse.csr_array((values, columns, matrix.indptr), shape=(len(lengths), len(self.hashes)))

    def project(self, terms: Terms, weights: np.ndarray) -> np.ndarray:
        """`vectors(terms) @ weights`, without building the vectors."""
        slots, idf, lengths = self._match(terms)
        projected: np.ndarray = terms.frequency @ (weights.take(slots, axis=0) * idf[:, None])
        projected /= lengths[:, None]
        return projected

    def _match(self, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each term's slot and IDF (zero if unknown), and each document's length."""
        slots, known = find(self.hashes, terms.hashes)
        idf = self.idf[slots] * known
        # Unknown terms lengthen a document too, so that confidence falls on unfamiliar text.
        squares = np.where(known, idf, np.float32(self.unknown_idf)) ** 2
        return slots, idf, np.sqrt(np.maximum(terms.squares @ squares, 1e-12))
