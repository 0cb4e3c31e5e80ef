"""The words that have risen or fallen, spelled as a reader would want them."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.drift.statistics.documents import Profile
from monitor.drift.statistics.shares import CLEAR_EVIDENCE, MIN_RISING_DOCUMENTS, evidence, rises
from monitor.text.lexicon import Lexicon
from monitor.text.vocabulary import Vocabulary
from monitor.text.words import is_unspaced

SHOWN, _FEWEST = 10, 3
_CONSIDERED = 4 * SHOWN
_SOME_EVIDENCE = 4.0  # a G statistic, of two standard errors
MIN_RATIO = 1.2  # the least change in frequency, since a huge window makes any difference significant


def rising(before: Profile, now: Profile, new_words: dict[str, int]) -> np.ndarray:
    """The words that rose, most significant first, as indices into the vocabulary and then `new_words`."""
    risen, strengths = rises(before, now, new_words.values(), MIN_RATIO)
    return _clearest(np.flatnonzero(risen), strengths)


def seen_to_rise(words: np.ndarray, before: Profile, now: Profile) -> np.ndarray:
    """Any documents that are picked for being alike share words, so `now` as a whole must show some rise."""
    strength = evidence(now.words[words], now.count, before.words[words], before.count)
    return np.asarray(words[strength > _SOME_EVIDENCE])


def falling(before: Profile, now: Profile) -> np.ndarray:
    used, usual = now.words[:-1], before.words[:-1]
    expected = usual * (now.count / before.count)
    fallen = np.flatnonzero(expected > MIN_RATIO * used + MIN_RISING_DOCUMENTS)
    return _clearest(fallen, -evidence(used[fallen], now.count, usual[fallen], before.count))


def _clearest(words: np.ndarray, strength: np.ndarray) -> np.ndarray:
    clear = strength > CLEAR_EVIDENCE
    return np.asarray(words[clear][np.argsort(-strength[clear], kind="stable")[:_CONSIDERED]])


def spelled(indices: np.ndarray, vocabulary: Vocabulary, new_words: Iterable[str] = ()) -> list[str]:
    known, others = vocabulary.words, list(new_words)
    return [known[index] if index < len(known) else others[index - len(known)] for index in indices.tolist()]


def readable(
    words: Sequence[str], own: Lexicon, other: Lexicon | None = None, most: int = SHOWN
) -> list[str]:
    """Drop the stray letters of contractions, and give each unspaced character as the word that it is in.

    `own` is of the texts that use these words, and `other` of those that they are compared with. A character
    that is in no usual word says little, so it only fills a list that would be very short.

    >>> hotels = Lexicon.of(["这家酒店很差", "酒店不错", "好酒店"])
    >>> readable(["s", "酒", "差", "hotel", "店", "这"], hotels)
    ['酒店', 'hotel', '差']
    """
    whole = [word for word in words if not (len(word) == 1 and word.isascii())]
    companions, shown, lone = set(whole), list[str](), list[str]()
    for word in dict.fromkeys(whole):
        found = own.word_with(word, companions, other) if is_unspaced(word) and own.counts else word
        if found is None:
            lone.append(word)
        elif found not in shown:
            shown.append(found)
        if len(shown) == most:
            break
    lone = [character for character in lone if not any(character in word for word in shown)]
    return shown + lone[: max(min(_FEWEST, most) - len(shown), 0)]
