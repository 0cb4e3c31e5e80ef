"""Word vectors from a transformer's embedding table, and document vectors from those."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
import scipy
from tokenizers import Tokenizer
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from monitor.text.hashing import HASH_BITS
from monitor.text.words import Words

DIMENSIONS = 128
CACHED_WORDS = 100_000
_TOKENISED_AT_ONCE = 2000
_NEAR_TIE = 1e-4  # between two cosines, and far above the rounding of float32
_NEAREST = np.dtype([("centre", np.int32), ("cosine", np.float32)])


@dataclass(frozen=True, eq=False)
class EmbeddingTable:
    tokenizer: str  # the contents of tokenizer.json
    unknown_piece: int | None
    pieces: np.ndarray  # one row for each word piece

    @classmethod
    def reduced(cls, tokenizer: str, unknown_piece: int | None, pieces: np.ndarray) -> "EmbeddingTable":
        """Reduce the table by its own PCA. The reference's would drop the directions that drift takes."""
        centred = pieces.astype(np.float32) - pieces.mean(axis=0, dtype=np.float32)
        _, axes = np.linalg.eigh(centred.T @ centred)
        kept = centred @ axes[:, ::-1][:, :DIMENSIONS]
        return cls(tokenizer, unknown_piece, (kept / kept.std()).astype(np.float16))

    def whitened(self) -> "EmbeddingTable":
        """With equal variance on each axis, which tells near subjects apart better."""
        spread = self.pieces.std(axis=0, dtype=np.float32)
        scale = np.round(1 / np.maximum(spread, 0.1), 2)  # rounded, so that a second call changes nothing
        return replace(self, pieces=(self.pieces * scale).astype(np.float16))

    @property
    def dimensions(self) -> int:
        return int(self.pieces.shape[1])

    @cached_property
    def _splitter(self) -> Tokenizer:
        splitter = Tokenizer.from_str(self.tokenizer)
        splitter.no_padding()
        splitter.no_truncation()
        return splitter

    def _split(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Every word's pieces, and each word's bounds among them."""
        splitter = self._splitter
        # The steps before the model take four fifths of the time, and BERT's leave an ASCII word as it is.
        model_suffices = (
            isinstance(splitter.normalizer, BertNormalizer)
            and isinstance(splitter.pre_tokenizer, BertPreTokenizer)
            and not any(token.content.isalnum() for token in splitter.get_added_tokens_decoder().values())
        )
        tokenize, number, pieces, bounds = splitter.model.tokenize, attrgetter("id"), list[int](), [0]
        for word in words:
            if model_suffices and word.isascii():
                pieces += map(number, tokenize(word))
            else:
                pieces += splitter.encode(word, add_special_tokens=False).ids
            bounds.append(len(pieces))
        return np.array(pieces, int), np.array(bounds)

    def word_vectors(self, words: list[str]) -> np.ndarray:
        """For words from `split_words`: the mean of each one's pieces, or else a fixed random vector."""
        pieces, bounds = self._split(words)
        lengths, (used, rows) = np.diff(bounds), np.unique_inverse(pieces)
        owners = np.repeat(np.arange(len(words)), lengths)
        cells = (1 / lengths[owners]).astype(np.float32), rows, bounds
        means = scipy.sparse.csr_array(cells, (len(words), len(used)))
        vectors: np.ndarray = means @ self.pieces.take(used, axis=0).astype(np.float32)
        for row in {*np.flatnonzero(lengths == 0), *owners[pieces == self.unknown_piece]}:
            bits = np.unpackbits(np.frombuffer(hashlib.shake_128(words[row].encode()).digest(16), np.uint8))
            vectors[row] = 2.0 * bits[: self.dimensions] - 1
        return vectors


class Embedder:
    """Makes document vectors, running the tokenizer once for each new word rather than each document."""

    capacity = CACHED_WORDS  # a process with many lowers it, which changes no result

    def __init__(
        self, table: EmbeddingTable, centres: np.ndarray | None = None, capacity: int | None = None
    ) -> None:
        capacity = capacity or self.capacity
        self._table = table
        self._centres = np.zeros((1, table.dimensions), np.float32) if centres is None else centres
        self._hashes = np.array([1 << HASH_BITS])  # sorted, with a sentinel at the end
        self._slots = np.zeros(1, np.int32)  # for each hash, its row in the three cache arrays below
        self._vectors = np.zeros((capacity, table.dimensions), np.float32)
        self._nearest = np.zeros(capacity, _NEAREST)
        self._last_reused = np.zeros(capacity, np.int64)  # a batch number, or 0 for a word seen once
        self._free = np.arange(1, capacity, dtype=np.int32)
        self._batches = 0

    def embed(
        self, words: Words, weights: np.ndarray, *, each_use: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each document's weighted sum of word vectors at unit length, and each word's nearest centroid."""
        slots = self._slots_of(words)
        counts, cells = words.counts, np.repeat(weights, words.document_frequency)
        if each_use:
            cells *= counts.data
        uses = scipy.sparse.csc_array((cells, counts.indices, counts.indptr), counts.shape)
        sums = uses @ self._vectors.take(slots, axis=0)
        return unit_rows(sums), self._nearest.take(slots)

    def _slots_of(self, words: Words) -> np.ndarray:
        self._batches += 1
        places = np.searchsorted(self._hashes, words.hashes)
        slots: np.ndarray = self._slots.take(places)
        cached = self._hashes.take(places) == words.hashes
        self._last_reused[slots[cached]] = self._batches
        if len(new := np.flatnonzero(~cached)):
            if len(new) > len(self._free):
                self._evict(len(new))
            slots[new], self._free = self._free[: len(new)], self._free[len(new) :]
            self._last_reused[slots[new]] = 0
            for start in range(0, len(new), _TOKENISED_AT_ONCE):
                part = new[start : start + _TOKENISED_AT_ONCE]
                self._cache(slots[part], self._table.word_vectors(words.spelled(part)))
            before = np.searchsorted(self._hashes, words.hashes[new])
            self._hashes = np.insert(self._hashes, before, words.hashes[new])
            self._slots = np.insert(self._slots, before, slots[new])
        return slots

    def _cache(self, slots: np.ndarray, vectors: np.ndarray) -> None:
        self._vectors[slots] = vectors
        directions = unit_rows(vectors)
        cosines = directions @ self._centres.T
        nearest = cosines.argmax(axis=1)
        # The rounding of a float32 product varies with the batch, so it must decide nothing.
        own = np.arange(len(nearest)), nearest
        least, cosines[own] = cosines[own] - _NEAR_TIE, -1
        tied = np.flatnonzero(cosines.max(axis=1) > least)
        nearest[tied] = (vectors[tied].astype(float) @ self._centres.T).argmax(axis=1)
        self._nearest["centre"][slots] = nearest
        self._nearest["cosine"][slots] = np.vecdot(directions, self._centres.take(nearest, axis=0))

    def _evict(self, needed: int) -> None:
        """Evict half of the cache, words seen once first, so that unique ids do not push out real words."""
        last_reused = self._last_reused[self._slots[:-1]]
        stalest = np.argsort(last_reused, kind="stable")[: max(needed, len(last_reused) // 2)]
        stalest = stalest[last_reused[stalest] < self._batches]
        self._free = np.concatenate([self._free, self._slots[stalest]])
        self._hashes, self._slots = np.delete(self._hashes, stalest), np.delete(self._slots, stalest)
        if (lacking := needed - len(self._free)) > 0:  # one batch has more words than the cache holds
            self._free = np.concatenate([self._free, len(self._vectors) + np.arange(lacking, dtype=np.int32)])
            self._vectors = np.pad(self._vectors, ((0, lacking), (0, 0)))
            self._nearest = np.append(self._nearest, np.zeros(lacking, _NEAREST))
            self._last_reused = np.pad(self._last_reused, (0, lacking))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-12)[:, None])
