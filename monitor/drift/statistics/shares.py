"""G-tests for a change in the share of documents that have a word, a form or a topic."""

from collections.abc import Iterable

import numpy as np

from monitor.drift.statistics.documents import Profile

CLEAR_EVIDENCE = 16.0  # a G statistic that chance reaches about once in 15,000
MIN_ODDS_RATIO = 1.5
MIN_RISING_DOCUMENTS = 3
UNSEEN_DOCUMENTS = 2  # a word that the reference does not know may have been in this many of its documents


def evidence(now: np.ndarray, documents: float, before: np.ndarray, earlier: float) -> np.ndarray:
    """The G statistic for `now` of `documents` against `before` of `earlier`, negative for a fall.

    >>> evidence(np.array([30, 10, 0]), 100, np.array([100, 100, 100]), 1000).round().tolist()
    [27.0, 0.0, -20.0]
    """
    seen = np.array([[now, documents - now], [before, earlier - before]], float) + 1e-9
    expected = np.multiply.outer(np.array([documents, earlier]) / (documents + earlier), seen.sum(axis=0))
    g = 2 * (seen * np.log(seen / expected)).sum(axis=(0, 1))
    return np.asarray(np.copysign(g, now * earlier - before * documents))


def rises(
    before: Profile,
    now: Profile,
    new_words: Iterable[int],
    ratio: float = 1,
    unseen: int = UNSEEN_DOCUMENTS,
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the words that have risen by over `ratio` and by over a standard error, and their evidence.

    `new_words` gives the documents that use each word outside the vocabulary, and is numbered after it.
    Every word that is as rare as those in `before` counts as having been in `unseen` documents.
    """
    used, usual = now.words[..., :-1], before.words[..., :-1]
    if len(unknown := np.fromiter(new_words, np.int64)):
        used, usual = np.append(used, unknown), np.append(usual, 0 * unknown)
    risen = used >= MIN_RISING_DOCUMENTS
    candidates = np.nonzero(risen)
    used, usual = used[candidates], usual[candidates]
    expected = usual * (now.count / before.count)
    least = np.maximum(ratio * expected, expected + np.sqrt(expected * (1 - usual / before.count)))
    risen[candidates] = clear = used > least
    earlier = np.where(usual[clear] <= UNSEEN_DOCUMENTS, unseen, usual[clear])
    return risen, evidence(used[clear], now.count, earlier, before.count)


def changed(
    now: np.ndarray, documents: float, before: np.ndarray, earlier: float, bar: float = CLEAR_EVIDENCE
) -> list[int]:
    """The indices of the shares whose change is both significant and large, most significant first."""
    strength = np.abs(evidence(now, documents, before, earlier))
    if not (strength > bar).any():
        return []
    odds = (now + 0.5) / (documents - now + 0.5) * (earlier - before + 0.5) / (before + 0.5)
    clear = np.flatnonzero((strength > bar) & (np.maximum(odds, 1 / odds) > MIN_ODDS_RATIO))
    return list(map(int, clear[np.argsort(-strength[clear], kind="stable")]))
