"""The drift paper's made-up shifts, for an archive with too few real ones."""

import numpy as np

from monitor.text.hashing import count
from monitor.text.words import Words

ALPHAS = (0.15, 0.3, 0.45)


def with_words_from(donors: Words, words: Words, alpha: float, rng: np.random.Generator) -> Words:
    """Each word is replaced, with probability α, by a word of its document's one donor.

    The result cannot be spelled out.
    """
    if not len(able := np.flatnonzero(donors.lengths)):
        return words
    donor = rng.choice(able, words.documents)[words.rows]
    starts = np.cumsum(donors.lengths) - donors.lengths
    theirs = donors.running[starts[donor] + rng.integers(donors.lengths[donor])]
    running = np.where(rng.random(len(theirs)) < alpha, theirs, words.running)
    hashes, counts, _ = count(running, words.rows, words.documents)
    return Words(hashes, counts, running, words.rows, b"", np.zeros(len(hashes), np.intp))


def mixed(home: np.ndarray, away: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Equally many of two sets of rows."""
    each = min(len(home), len(away))
    return np.concatenate([rng.permutation(rows)[:each] for rows in (home, away)])
