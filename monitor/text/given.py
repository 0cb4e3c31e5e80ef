"""Document vectors that come with the records, from their sender or from a sentence-transformer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.records import Record

Encoder = Callable[[list[str]], np.ndarray]

MAX_DIMENSIONS = 256  # the statistics cost the square of this
LONGEST = 3.0  # times the usual length, so that one absurd vector cannot outweigh a window


@dataclass(frozen=True, eq=False)
class Projection:
    """A fixed random one. The reference's principal components would hide what it lacks."""

    matrix: np.ndarray

    @classmethod
    def fit(cls, records: Sequence[Record], rng: np.random.Generator) -> "Projection":
        vectors = _given(records)
        size = vectors.shape[1]
        axes = (
            np.linalg.qr(rng.normal(size=(size, MAX_DIMENSIONS)))[0]
            if size > MAX_DIMENSIONS
            else np.eye(size)
        )
        return cls(axes / (np.median(np.linalg.norm(vectors @ axes, axis=1)) or 1.0))

    @property
    def inputs(self) -> int:
        return len(self.matrix)

    def vectors(self, records: Sequence[Record]) -> np.ndarray:
        vectors = _given(records) @ self.matrix
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True) / LONGEST, 1)
        return np.asarray(vectors, np.float32)


def encoded(records: Sequence[Record], encoder: Encoder) -> list[Record]:
    vectors = encoder([record.text for record in records]).astype(np.float32)
    pairs = zip(records, vectors, strict=True)
    return [msgspec.structs.replace(record, embedding=vector.tobytes()) for record, vector in pairs]


def dimensions(record: Record) -> int:
    return len(record.embedding or b"") // 4


def _given(records: Sequence[Record]) -> np.ndarray:
    joined = b"".join(record.embedding or b"" for record in records)
    return np.frombuffer(joined, np.float32).reshape(len(records), dimensions(records[0]))
