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
    pooled = (now + before)[rising] / (window.documents + vocabulary.documents)
    evidence = sum(
        2 * (rel_entr(used, size * pooled) + rel_entr(size - used, size * (1 - pooled)))
        for used, size in ((now[rising], window.documents), (before[rising], vocabulary.documents))
    )
    strongest = np.argsort(-np.asarray(evidence), kind="stable")[:SHOWN]
    known = len(vocabulary.words)
    return [
        vocabulary.words[index] if index < known else new_words[index - known]
        for index in rising[strongest[np.asarray(evidence)[strongest] > MIN_EVIDENCE]]
    ]
