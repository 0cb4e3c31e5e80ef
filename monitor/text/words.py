"""Splitting a batch of texts into words, once, for every method to share."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from monitor.text.hashing import word_hashes

MAX_WORD_LENGTH = 48  # longer runs are hashes or encoded data: they count, but are never stored or shown

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, kana, and the Han blocks.
_UNSPACED = (
    range(0x0E00, 0x0F00),
    range(0x1000, 0x10A0),
    range(0x1780, 0x1800),
    range(0x3040, 0x3100),
    range(0x3400, 0xA000),
    range(0xF900, 0xFB00),
    range(0x20000, 0x32400),
)
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)
_ZERO_WIDTH_SPACE = 0x200B

# Lower-cases ASCII and blanks its punctuation, leaving the bytes of other characters alone.
_ASCII_SPELLING = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() else " ") for byte in range(256)
)


class _Spelling(dict[int, str]):
    """A table for str.translate that puts spaces between words, filled in as characters are met."""

    def __missing__(self, point: int) -> str:
        character = chr(point)
        category = unicodedata.category(character)
        if point in _VARIATION_SELECTORS or (category == "Cf" and point != _ZERO_WIDTH_SPACE):
            spelling = ""
        elif category == "So":
            spelling = f" {character} "
        elif category[0] in "LMN":
            spelling = f" {character} " if any(point in block for block in _UNSPACED) else character
        else:
            spelling = " "
        self[point] = spelling
        return spelling


_SPELLING = _Spelling()


@dataclass(frozen=True, eq=False)
class Words:
    """The words of a batch of documents. Each distinct word has a code, in the order of their hashes."""

    spellings: pa.LargeStringArray
    hashes: np.ndarray
    codes: np.ndarray  # for each running word
    rows: np.ndarray  # for each running word, its document
    documents: int

    def spelled(self, codes: np.ndarray) -> list[str]:
        """Words over MAX_WORD_LENGTH come back cut to one character more."""
        cut = pc.utf8_slice_codeunits(self.spellings.take(codes), 0, MAX_WORD_LENGTH + 1)
        return list(cut.to_pylist())

    @cached_property
    def counts(self) -> sparse.csr_array:
        """How often each document (row) uses each distinct word (column)."""
        bits = len(self.hashes).bit_length()
        kind: Any = np.int32 if self.documents << bits < 2**31 else np.int64  # the narrower sorts faster
        cells, counts = count_sorted(np.sort(self.rows.astype(kind) << bits | self.codes))
        starts = np.searchsorted(cells, np.arange(self.documents + 1, dtype=kind) << bits).astype(kind)
        parts = (counts.astype(np.float32), cells & ((1 << bits) - 1), starts)
        return sparse.csr_array(parts, shape=(self.documents, len(self.hashes)))

    def present(self, columns: np.ndarray, width: int, weights: np.ndarray | None = None) -> sparse.csr_array:
        """Documents by `width` columns: each word that a document uses adds its weight to its column."""
        counts = self.counts
        values = np.ones(counts.nnz, np.float32) if weights is None else weights[counts.indices]
        return sparse.csr_array((values, columns[counts.indices], counts.indptr), (self.documents, width))

    @cached_property
    def document_frequency(self) -> np.ndarray:
        return np.bincount(self.counts.indices, minlength=len(self.hashes))


def count_sorted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct items of a sorted array, and how often each occurs."""
    is_edge = np.ones(len(values) + 1, dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    return values[edges[:-1]], np.diff(edges)


def split_words(texts: Sequence[str]) -> Words:
    """A word is a case-folded run of letters, digits and marks, or one emoji or unspaced character.

    Stored vocabularies depend on this rule, so changing it changes the bundle formats.

    >>> words = split_words(["Don't STOP, don’t!", "Straße 好书👍"])
    >>> words.spelled(words.codes)
    ['don', 't', 'stop', 'don', 't', 'strasse', '好', '书', '👍']
    """
    spaced = [
        (text if text.isascii() else _fold(text)).encode().translate(_ASCII_SPELLING).strip()
        for text in texts
    ]
    # Arrow splits an empty string into one empty word, and a null into none.
    lists = pc.ascii_split_whitespace(pa.array([text or None for text in spaced], pa.large_string()))
    encoded = lists.flatten().dictionary_encode()
    hashes = word_hashes(encoded.dictionary)
    order = np.argsort(hashes)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(lists.offsets.to_numpy()))
    codes = ranks.take(encoded.indices.to_numpy())
    return Words(encoded.dictionary.take(order), hashes[order], codes, rows, len(texts))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPELLING)
