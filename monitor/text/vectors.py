"""Word vectors from a transformer's embedding table, and document vectors from those."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat

import numpy as np
from tokenizers import Tokenizer

from monitor.text.words import MAX_WORD_LENGTH, Words

DIMENSIONS = 128
CACHED_WORDS = 60_000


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
        vectors: np.ndarray = np.add.reduceat(rows, np.cumsum(lengths) - lengths)
        vectors /= lengths[:, None]
        for row, (word, ids) in enumerate(zip(words, pieces, strict=True)):
            if ids == [0] or self.unknown_piece in ids:
                bits = np.unpackbits(np.frombuffer(hashlib.shake_128(word.encode()).digest(16), np.uint8))
                vectors[row] = 2.0 * bits[: self.dimensions] - 1
        return vectors


class Embedder:
    """Makes document vectors, running the tokenizer once for each new word rather than each document."""

    def __init__(self, table: EmbeddingTable, capacity: int = CACHED_WORDS) -> None:
        self._table = table
        self._slots: dict[str, int] = {}
        self._cache = np.empty((capacity, table.dimensions), np.float32)

    def document_vectors(self, words: Words, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of each document's distinct words, scaled to unit length."""
        sums = np.zeros((words.documents, self._table.dimensions), np.float32)
        step = len(self._cache)
        for start in range(0, len(words.distinct), step):
            part = slice(start, start + step)
            presence = words.presence if len(words.distinct) <= step else words.presence[:, part]
            sums += presence @ (self._word_vectors(words.distinct[part]) * weights[part, None])
        vectors: np.ndarray = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
        return vectors

    def _word_vectors(self, words: list[str]) -> np.ndarray:
        if len(self._slots) + len(words) > len(self._cache):
            self._slots.clear()  # the common words are back after one batch
        slots = self._find(words)
        if len(missing := np.flatnonzero(slots < 0)):
            keys = [words[index][:MAX_WORD_LENGTH] for index in missing]
            if new := [key for key in dict.fromkeys(keys) if key not in self._slots]:
                first = len(self._slots)
                self._cache[first : first + len(new)] = self._table.word_vectors(new)
                self._slots.update(zip(new, range(first, first + len(new)), strict=True))
            slots[missing] = self._find(keys)
        vectors: np.ndarray = self._cache[slots]
        return vectors

    def _find(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(self._slots.get, words, repeat(-1)), np.intp, len(words))
