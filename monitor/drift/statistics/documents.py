"""Per-document features, and their sums, from which the drift statistics are computed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import scipy

from monitor.drift.statistics.distances import Additive, Moments


@dataclass(frozen=True, eq=False)
class Profile(Additive):
    """Sums over a set of documents, so that sets can be joined and split."""

    moments: Moments
    surprise: float
    words: np.ndarray  # each known word's document frequency, then the total for unknown words
    forms: np.ndarray  # the documents that have each form
    topics: np.ndarray  # the documents in which each topic is on
    subjects: np.ndarray  # the sum of each subject's weights, and of their squares
    # The rest is summed only for a test of all the statistics.
    neighbours: float  # the sum of the scores for distance from the reference's documents
    answers: np.ndarray  # the sums of `Answers.scores`
    classes: np.ndarray  # for each predicted class, its documents and then the sum of their vectors

    @property
    def count(self) -> int:
        return self.moments.count


@dataclass(frozen=True, eq=False)
class Answers:
    """The watched model's recorded answers, with a row for each document."""

    scores: np.ndarray  # whether it has an answer, whether it has a confidence, and how low that is
    predicted: np.ndarray  # a class's index. Any other number is left out of the sums by class
    classes: int

    def class_sums(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`Profile.classes` for each list of `rows`."""
        predicted = self.predicted[rows]
        lists, places = np.nonzero((predicted >= 0) & (predicted < self.classes))
        cells, shape = lists * self.classes + predicted[lists, places], (len(rows) * self.classes, len(lists))
        members = scipy.sparse.csc_array(
            (np.ones(len(cells), np.float32), cells, np.arange(len(cells) + 1)), shape
        )
        totals = members @ vectors.take(rows[lists, places], axis=0)
        sums = np.column_stack([np.bincount(cells, minlength=shape[0]).astype(np.float32), totals])
        return sums.reshape(len(rows), self.classes, -1)


@dataclass(frozen=True, eq=False)
class Extras:
    """The features that only a test of all the statistics needs. They are never stored."""

    fourier: np.ndarray  # the kernel's features
    neighbours: np.ndarray
    answers: Answers | None


@dataclass(frozen=True, eq=False)
class Documents:
    """Features with a row for each document. No text is kept."""

    identities: np.ndarray  # text hashes, equal for copies of one text
    vectors: np.ndarray
    surprise: np.ndarray
    forms: np.ndarray
    topics: np.ndarray
    subjects: np.ndarray  # with no columns where they are unknown or unneeded
    lengths: np.ndarray  # in distinct words
    words: np.ndarray  # the vocabulary index of each document's distinct words, concatenated

    def __len__(self) -> int:
        return len(self.identities)

    def __getitem__(self, rows: slice | np.ndarray) -> "Documents":
        by_row = {f.name: getattr(self, f.name)[rows] for f in fields(self) if f.name != "words"}
        return Documents(**by_row, words=self.words[self.word_places(rows)])

    @classmethod
    def joined(cls, parts: Sequence["Documents"]) -> "Documents":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def without_subjects(self) -> "Documents":
        return replace(self, subjects=np.zeros((len(self), 0), np.float32))

    def word_places(self, rows: slice | np.ndarray) -> slice | np.ndarray:
        """The positions in `words` that belong to those rows."""
        if isinstance(rows, slice):
            return slice(self.lengths[: rows.start or 0].sum(), self.lengths[: rows.stop].sum())
        lengths = self.lengths[rows]
        shifts = np.cumsum(self.lengths)[rows] - np.cumsum(lengths)
        return np.asarray(np.repeat(shifts, lengths) + np.arange(lengths.sum()))

    def profile(self, known_words: int, extras: Extras | None = None) -> Profile:
        answers = extras.answers if extras else None
        return Profile(
            Moments.of(self.vectors, extras.fourier if extras else None),
            float(self.surprise.sum()),
            np.bincount(self.words, minlength=known_words + 1),
            self.forms.sum(axis=0),
            self.topics.sum(axis=0),
            np.array([self.subjects.sum(axis=0), np.einsum("ij,ij->j", self.subjects, self.subjects)], float),
            float(extras.neighbours.sum()) if extras else 0.0,
            answers.scores.sum(axis=0) if answers else np.zeros(0),
            answers.class_sums(self.vectors, np.arange(len(self))[None])[0] if answers else np.zeros(0),
        )
