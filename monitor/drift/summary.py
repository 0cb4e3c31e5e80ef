"""What is remembered of a window's text: sums and bounded counts, which add up across batches."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from monitor.drift.distances import Moments

MAX_NEW_WORDS = 200
MIN_RISING_DOCUMENTS = 3


@dataclass(frozen=True, eq=False)
class TextSummary:
    moments: Moments
    surprise: float  # summed over documents
    word_counts: np.ndarray  # by vocabulary index, unknown words last
    document_frequency: np.ndarray  # by vocabulary index
    new_words: dict[str, int]  # the commonest unknown words, and the documents that use each

    @property
    def documents(self) -> int:
        return self.moments.count

    def __add__(self, other: "TextSummary") -> "TextSummary":
        return TextSummary(
            self.moments + other.moments,
            self.surprise + other.surprise,
            self.word_counts + other.word_counts,
            self.document_frequency + other.document_frequency,
            dict((Counter(self.new_words) + Counter(other.new_words)).most_common(MAX_NEW_WORDS)),
        )
