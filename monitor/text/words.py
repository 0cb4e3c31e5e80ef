"""Splitting a batch of texts into words, once, for every method to share."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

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
    """The words of a batch of documents."""

    distinct: list[str]
    codes: np.ndarray  # for each running word, its index in `distinct`
    rows: np.ndarray  # for each running word, its document
    documents: int

    @cached_property
    def counts(self) -> sparse.csr_array:
        """How often each document (row) uses each distinct word (column)."""
        width = max(len(self.distinct), 1)
        cells, counts = count_sorted(np.sort(self.rows * width + self.codes))
        starts = np.searchsorted(cells, np.arange(self.documents + 1) * width)
        shape = (self.documents, len(self.distinct))
        return sparse.csr_array((counts.astype(np.float32), cells % width, starts), shape=shape)

    @cached_property
    def presence(self) -> sparse.csr_array:
        """Like `counts`, with 1 for any count."""
        counts = self.counts
        return sparse.csr_array((np.ones_like(counts.data), counts.indices, counts.indptr), counts.shape)

    @cached_property
    def document_frequency(self) -> np.ndarray:
        return np.bincount(self.counts.indices, minlength=len(self.distinct))


def count_sorted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct items of a sorted array, and how often each occurs."""
    is_first = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    return values[starts], np.diff(starts, append=len(values))


def split_words(texts: Sequence[str]) -> Words:
    """A word is a case-folded run of letters, digits and marks, or one emoji or unspaced character.

    Stored vocabularies depend on this rule, so changing it changes the bundle formats.

    >>> split_words(["Don't STOP, don’t!", "Straße 好书👍"]).distinct
    ['don', 't', 'stop', 'strasse', '好', '书', '👍']
    """
    spaced = [
        (text if text.isascii() else _fold(text)).encode().translate(_ASCII_SPELLING).strip()
        for text in texts
    ]
    # Arrow splits an empty string into one empty word, and a null into none.
    lists = pc.ascii_split_whitespace(pa.array([text or None for text in spaced], pa.large_string()))
    encoded = lists.flatten().dictionary_encode()
    rows = np.repeat(np.arange(len(texts)), np.diff(lists.offsets.to_numpy()))
    return Words(encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), rows, len(texts))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPELLING)
