"""Words and terms as 64-bit hashes, so that looking them up is array work.

Stored models depend on these exact functions, so changing them changes the bundle formats.
"""

import numpy as np
import pyarrow as pa

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_PLACES = 64


def mixed(values: np.ndarray) -> np.ndarray:
    """Spread every bit of each value over its high bits."""
    bits: np.ndarray = (values + np.uint64(1)) * _GOLDEN
    bits ^= bits >> np.uint64(29)
    bits *= _GOLDEN
    return bits


_PLACE_FACTORS = mixed(np.arange(_PLACES, dtype=np.uint64)) | np.uint64(1)


def word_hashes(words: pa.LargeStringArray) -> np.ndarray:
    """The sum of each non-empty word's bytes, each times a factor for its place.

    >>> word_hashes(pa.array(["tea", "eat"], pa.large_string())).tolist()
    [7378149320642834502, 17107539572356067780]
    """
    if not len(words):
        return np.zeros(0, np.uint64)
    _, offsets, data = words.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(words) + 1)
    starts, text = bounds[:-1], np.frombuffer(data, np.uint8, bounds[-1])
    places = (np.arange(len(text)) - np.repeat(starts, np.diff(bounds))) & (_PLACES - 1)
    return mixed(np.add.reduceat(_PLACE_FACTORS[places] * text, starts))


def pair_hashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return mixed(first * _GOLDEN + second)


def find(table: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each hash, a place in the sorted, non-empty `table`, and whether the hash is there."""
    places = np.minimum(np.searchsorted(table, hashes), len(table) - 1)
    return places, table[places] == hashes
