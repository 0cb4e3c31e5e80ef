"""The list of drift statistics, their computation, and how each scales with the sample sizes."""

from collections.abc import Iterable

import numpy as np

from monitor.drift.statistics.answers import answer_statistics
from monitor.drift.statistics.cluster import find_cluster
from monitor.drift.statistics.distances import DISTANCES, distances, empirical_kl
from monitor.drift.statistics.documents import Profile
from monitor.drift.statistics.shares import MIN_RISING_DOCUMENTS, UNSEEN_DOCUMENTS, evidence, rises
from monitor.drift.statistics.subjects import subject_rise

# Stored draws have a column for each, in this order. The quick ones also serve for segments and incidents.
QUICK = ("cluster", "rising", "l2")
ANSWERS = ("low_confidence", "answer_shares", "within_class")  # NaN where they cannot be tested
MEASURED = (*QUICK, "cosine", "mmd", "fld", "coral", "surprise", "kl", "subjects", "neighbours", *ANSWERS)
STATISTICS = (*MEASURED, "mixture", "combined")
DISTANCE_COLUMNS = slice(MEASURED.index("l2"), MEASURED.index("l2") + len(DISTANCES))

# The weights of the mixture of distances (DistanceNet paper, equation 1). The `distance_analysis` benchmark
# chose them, by minimising the paper's z2 (equation 4) on FDU-MTL.
MIXTURE_WEIGHTS = {"l2": 1.0, "cosine": 0.0, "mmd": 0.0, "fld": 0.0, "coral": 0.0}

# The weights of the standardised statistics in `combined`. A small share of a similar domain raises each
# slightly, and their noise is mostly independent, so the sum detects it sooner than any one. They were chosen
# on references that the `detection` benchmark does not test on.
COMBINED_WEIGHTS = {
    "cluster": 1.0,
    "subjects": 0.5,
    "surprise": 0.5,
    "neighbours": 0.5,
    "l2": 0.25,
    "rising": 0.25,
}
# The same for the pool and for segments. Words tell more there, since the samples are large or narrow.
QUICK_WEIGHTS = {"cluster": 1.0, "rising": 1.0, "l2": 0.5}

# The `rising` statistic sums this many of the highest G statistics of words and forms.
RISING_WORDS = 3
VOCABULARY_WORDS = 20_000
KL_DOCUMENTS = 20  # words in fewer reference documents share one count: their own is too noisy


def quick_statistics(
    source: Profile,
    target: Profile,
    whiten: np.ndarray,
    new_words: Iterable[int] = (),
    lacking: int = 0,
    *,
    rises_only: bool = False,
) -> list[np.ndarray]:
    """`new_words` counts the target's documents with each word that `lacking` reference documents lack."""
    # Unless the vocabulary is full, a word that it lacks was in up to two of the reference's documents.
    unseen = UNSEEN_DOCUMENTS if source.words.shape[-1] > VOCABULARY_WORDS else 1
    risen, strengths = rises(source, target, (), unseen=unseen)
    words = np.zeros(risen.shape)
    words[risen] = strengths
    if len(new := np.array([count for count in map(int, new_words) if count >= MIN_RISING_DOCUMENTS])):
        words = np.append(words, evidence(new, target.count, np.full(len(new), unseen), lacking))
    forms = evidence(target.forms, target.count, source.forms, source.count)
    strengths = np.concatenate([words, np.maximum(forms, 0) if rises_only else np.abs(forms)], axis=-1)
    l2 = np.linalg.norm(source.moments.mean - target.moments.mean, axis=-1)
    return [
        find_cluster(source.moments, target.moments, whiten).strength,
        np.sort(strengths)[..., -RISING_WORDS:].sum(axis=-1),
        l2 * np.nan if rises_only else l2,
    ]


def other_statistics(source: Profile, target: Profile, common_words: int) -> list[np.ndarray]:
    """The statistics in MEASURED after QUICK. KL merges all but the first `common_words` into one."""
    before, now = (np.add.reduceat(p.words, np.arange(common_words + 1), axis=-1) for p in (source, target))
    # The share of one occurrence in the smaller sample.
    one_use = max(source.count / target.count, 1) / np.maximum(before.sum(axis=-1, keepdims=True), 1)
    return [
        *distances(source.moments, target.moments)[1:],
        np.asarray(target.surprise / target.count - source.surprise / source.count),
        empirical_kl(before, now, one_use),
        subject_rise(source.subjects, source.count, target.subjects, target.count),
        np.asarray(target.neighbours / target.count - source.neighbours / source.count),
        *answer_statistics(source, target),
    ]


def sampling_units(
    target: float, source: float, *, as_counted: float, surprise_source: float, scatter: float
) -> np.ndarray:
    """The null's scale for each statistic in MEASURED, at effective sizes `target` and `source`.

    `as_counted` is 1/n + 1/N for the plain counts, which the G statistic assumes. `scatter` is the vectors'
    variance over their squared mean, which says how soon the cosine saturates.
    """
    variance = 1 / target + 1 / source
    cosine = 1 - ((1 + scatter / target) * (1 + scatter / source)) ** -0.5
    surprise = (1 / target + 1 / surprise_source) ** 0.5
    deviation = variance**0.5
    rising = variance / as_counted
    text = [deviation, rising, deviation, cosine, *[variance] * 3, surprise, variance, deviation, deviation]
    return np.array([*text, deviation, rising, rising])
