"""Which words a window uses more than the reference does."""

import numpy as np
from scipy.special import rel_entr

from monitor.drift.summary import MIN_RISING_DOCUMENTS, TextSummary
from monitor.text.vocabulary import Vocabulary

SHOWN = 10
MIN_EVIDENCE = 16.0  # a G statistic that chance reaches for about one word in 30,000


def rising_words(vocabulary: Vocabulary, window: TextSummary) -> list[str]:
    """Strongest evidence first. Each word counts once in a document, however often it is repeated."""
    new_words = list(window.new_words)
    just_too_rare = vocabulary.document_frequency[-1] - 1
    now = np.concatenate([window.document_frequency, list(window.new_words.values())])
    before = np.concatenate([vocabulary.document_frequency, np.full(len(new_words), just_too_rare)])
    rising = np.flatnonzero(
        (now >= MIN_RISING_DOCUMENTS) & (now * vocabulary.documents > 1.2 * before * window.documents)
    )
    now, before = now[rising], before[rising]
    pooled = (now + before) / (window.documents + vocabulary.documents)
    evidence = _g(now, window.documents, pooled) + _g(before, vocabulary.documents, pooled)
    strongest = np.argsort(-evidence, kind="stable")[:SHOWN]
    known = len(vocabulary.words)
    return [
        vocabulary.words[index] if index < known else new_words[index - known]
        for index in rising[strongest[evidence[strongest] > MIN_EVIDENCE]]
    ]


def _g(used: np.ndarray, documents: int, share: np.ndarray) -> np.ndarray:
    """One sample's part of the G statistic, were `share` of all documents to use each word."""
    return np.asarray(
        2 * (rel_entr(used, documents * share) + rel_entr(documents - used, documents * (1 - share)))
    )
