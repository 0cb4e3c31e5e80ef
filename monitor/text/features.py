"""TF-IDF over words and word pairs: what every fast classifier reads."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from monitor.records import Record
from monitor.text.words import Words, count_sorted, split_words

MAX_FEATURES = 200_000
_ROW_BITS = np.uint64(24)  # a 64-bit key holds a term's 40-bit hash, then its document
_ROW_MASK = np.uint64((1 << 24) - 1)
_MIX = np.uint64(0x9E3779B97F4A7C15)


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
        checksums = map(zlib.crc32, map(str.encode, words.distinct))
        singles = _mixed(np.fromiter(checksums, np.uint64, len(words.distinct)))[words.codes]
        rows = words.rows.astype(np.uint64)
        adjacent = rows[1:] == rows[:-1]
        pairs = _mixed(singles[:-1] * _MIX + singles[1:])
        keys = np.concatenate([singles & ~_ROW_MASK | rows, (pairs & ~_ROW_MASK | rows[1:])[adjacent]])
        keys.sort()
        cells, counts = count_sorted(keys)
        hashes, heights = count_sorted(cells >> _ROW_BITS)
        frequency = sparse.csc_array(
            (
                1 + np.log(counts.astype(np.float32)),
                (cells & _ROW_MASK).astype(np.int32),
                np.concatenate([[0], np.cumsum(heights)]).astype(np.int32),
            ),
            shape=(words.documents, len(hashes)),
        )
        return cls(hashes.astype(np.int64), frequency)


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
        slots = np.minimum(np.searchsorted(self.hashes, terms.hashes), len(self.hashes) - 1)
        known = self.hashes[slots] == terms.hashes
        idf = self.idf[slots] * known
        # Unknown terms lengthen a document too, so that confidence falls on unfamiliar text.
        squares = np.where(known, idf, np.float32(self.unknown_idf)) ** 2
        return slots, idf, np.sqrt(np.maximum(terms.frequency.power(2) @ squares, 1e-12))


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values + np.uint64(1)) * _MIX
    mixed: np.ndarray = (values ^ (values >> np.uint64(29))) * _MIX
    return mixed
