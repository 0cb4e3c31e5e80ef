"""Word vectors from a transformer's embedding table, and document vectors from those."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse
from tokenizers import Tokenizer

from monitor.text.hashing import HASH_BITS
from monitor.text.words import Words

DIMENSIONS = 128
CACHED_WORDS = 100_000
_TOKENISED_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class EmbeddingTable:
    tokenizer: str  # the contents of tokenizer.json
    unknown_piece: int | None
    pieces: np.ndarray  # one row for each word piece

    @classmethod
    def reduced(cls, tokenizer: str, unknown_piece: int | None, pieces: np.ndarray) -> "EmbeddingTable":
        """Keep the table's own principal components. The reference's would hide what it lacks."""
        centred = pieces.astype(np.float32) - pieces.mean(axis=0, dtype=np.float32)
        _, axes = np.linalg.eigh(centred.T @ centred)
        kept = centred @ axes[:, ::-1][:, :DIMENSIONS]
        return cls(tokenizer, unknown_piece, (kept / kept.std()).astype(np.float16))

    @property
    def dimensions(self) -> int:
        return int(self.pieces.shape[1])

    @cached_property
    def _splitter(self) -> Tokenizer:
        splitter = Tokenizer.from_str(self.tokenizer)
        splitter.no_padding()
        splitter.no_truncation()
        return splitter

    def word_vectors(self, words: list[str]) -> np.ndarray:
        """The mean of each word's pieces, or a fixed random vector where the table has none."""
        encodings = self._splitter.encode_batch_fast(words, add_special_tokens=False)
        pieces = [encoding.ids or [0] for encoding in encodings]
        lengths = np.fromiter(map(len, pieces), np.int32, len(pieces))
        rows = self.pieces[list(chain.from_iterable(pieces))].astype(np.float32)
        shares = np.repeat(1 / lengths, lengths).astype(np.float32)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        vectors: np.ndarray = sparse.csr_array((shares, np.arange(len(rows)), starts)) @ rows
        for row, (word, ids) in enumerate(zip(words, pieces, strict=True)):
            if ids == [0] or self.unknown_piece in ids:
                bits = np.unpackbits(np.frombuffer(hashlib.shake_128(word.encode()).digest(16), np.uint8))
                vectors[row] = 2.0 * bits[: self.dimensions] - 1
        return vectors


class Embedder:
    """Makes document vectors, running the tokenizer once for each new word rather than each document."""

    _hashes: np.ndarray  # sorted
    _slots: np.ndarray  # for each hash, its row in _vectors
    _vectors: np.ndarray

    def __init__(self, table: EmbeddingTable, capacity: int = CACHED_WORDS) -> None:
        self._table = table
        self._capacity = capacity
        self._forget(room_for=0)

    def document_vectors(self, words: Words, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of each document's distinct words, scaled to unit length."""
        slots = self._slots_of(words)
        weighted = words.by_document(np.repeat(weights, words.document_frequency), slots, len(self._vectors))
        sums = weighted @ self._vectors
        vectors: np.ndarray = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
        return vectors

    def _slots_of(self, words: Words) -> np.ndarray:
        places = np.searchsorted(self._hashes, words.hashes)
        new = np.flatnonzero(self._hashes.take(places) != words.hashes)
        if len(self._hashes) + len(new) > len(self._vectors):
            self._forget(room_for=len(words.hashes))  # the common words are back after one batch
            return self._slots_of(words)
        slots: np.ndarray = self._slots.take(places)
        if len(new):
            slots[new] = np.arange(len(new)) + len(self._hashes)
            for start in range(0, len(new), _TOKENISED_AT_ONCE):
                part = new[start : start + _TOKENISED_AT_ONCE]
                self._vectors[slots[part]] = self._table.word_vectors(words.spelled(part))
            self._hashes = np.insert(self._hashes, places[new], words.hashes[new])
            self._slots = np.insert(self._slots, places[new], slots[new])
        return slots

    def _forget(self, room_for: int) -> None:
        """Leaves one entry, larger than any hash, at which every search can end."""
        self._hashes, self._slots = np.array([1 << HASH_BITS]), np.zeros(1, np.int32)
        self._vectors = np.zeros((max(self._capacity, room_for + 1), self._table.dimensions), np.float32)
