"""Builds the explanation of a drift: words, topics, examples and similar domains."""

import unicodedata
from dataclasses import dataclass, field

import numpy as np

from monitor.drift.explanation import terms
from monitor.drift.explanation.domains import DomainCentroids, Neighbour
from monitor.drift.explanation.novelty import find_novelty
from monitor.drift.reference.baseline import Baseline
from monitor.drift.reference.reference import Reference
from monitor.drift.reference.summary import EXCERPT_CHARACTERS, Sample, TextSummary
from monitor.drift.statistics.documents import Documents, Profile
from monitor.drift.statistics.forms import FORMS
from monitor.drift.statistics.shares import changed
from monitor.text.lexicon import Lexicon

EXAMPLES = 3
TOPICS_SHOWN, TOPIC_WORDS = 3, 6
TOPIC_EVIDENCE = 8.0  # the G statistic that a topic needs; lower than a word's, as there are fewer tests
INDICATOR_WORDS = 3
MIN_SAMPLE = 10
MIN_REPEATED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class DriftedTraffic:
    """What is to be explained: a window, one segment of it, or the pool since a change."""

    since: int
    profile: Profile
    sample: Documents
    new_words: dict[str, int] = field(default_factory=dict)
    segment: str | None = None
    pooled: bool = False
    usual: Profile | None = None  # the reference with the calm windows that have joined it
    changed_class: str | None = None  # the answer whose texts changed most, if `within_class` shows drift


@dataclass(frozen=True)
class FormChange:
    name: str
    share: float
    reference_share: float


@dataclass(frozen=True)
class Repeated:
    text: str
    share: float  # the share of the window's documents that are excess copies of the text


@dataclass(frozen=True)
class TopicChange:
    topic: int  # as `topics` numbers them
    words: list[str]
    share: float
    reference_share: float


@dataclass(frozen=True)
class Explanation:
    since: int
    documents: int
    segment: str | None
    changed_class: str | None
    new_share: float | None
    rising: list[str]
    falling: list[str]
    topics: list[TopicChange]
    examples: list[str]
    domains: list[Neighbour]


def rising_terms(reference: Reference, window: TextSummary) -> list[str]:
    risen = terms.rising(reference.baseline.profile, window.profile, window.new_words)
    words = terms.spelled(risen, reference.vocabulary, window.new_words)
    return terms.readable(words, window.sample.lexicon, reference.lexicon) if words else []


def changes_of_form(reference: Reference, window: TextSummary) -> list[FormChange]:
    before, now = reference.baseline.profile, window.profile
    changes = [
        FormChange(FORMS[form], float(now.forms[form] / now.count), float(before.forms[form] / before.count))
        for form in changed(now.forms, now.count, before.forms, before.count)
    ]
    if shares := reference.change_in_empty_texts(window):
        changes.append(FormChange("empty", *shares))
    return changes


def most_repeated(window: TextSummary) -> Repeated | None:
    share = window.flood.surplus / window.documents
    return Repeated(_tidied(window.flood.excerpt), share) if share >= MIN_REPEATED_SHARE else None


def explain(
    reference: Reference, traffic: DriftedTraffic, latest: Sample, domain_centroids: DomainCentroids
) -> Explanation:
    """The examples come from the `latest` window, since the pool holds no text."""
    baseline = reference.segment_baselines[traffic.segment] if traffic.segment else reference.baseline
    before, vocabulary, sample = traffic.usual or baseline.profile, reference.vocabulary, traffic.sample
    risen = terms.rising(before, traffic.profile, traffic.new_words)
    rising = terms.spelled(risen, vocabulary, traffic.new_words)
    falling = terms.spelled(terms.falling(before, traffic.profile), vocabulary)
    novelty, indicators = None, risen[risen < vocabulary.unknown][:INDICATOR_WORDS]
    if len(sample) >= MIN_SAMPLE:
        novelty = find_novelty(baseline, traffic.profile.moments, sample, indicators)
    new = sample[novelty.rows] if novelty else sample
    new_profile = new.profile(vocabulary.unknown) if novelty else traffic.profile
    if novelty and len(rising) < terms.SHOWN:  # a few new documents barely move the whole traffic's words
        among_new = terms.rising(before, new_profile, {})
        rising += terms.spelled(terms.seen_to_rise(among_new, before, traffic.profile), vocabulary)
    # In a pool, the new documents may all be in earlier windows, so allow for false positives in this one.
    by_chance = novelty.usual * len(latest.sampling_keys) if novelty and traffic.pooled else 0.0
    usual_words = reference.lexicon if reference.lexicon.counts else latest.lexicon  # an older one has none
    return Explanation(
        since=traffic.since,
        documents=traffic.profile.count,
        segment=traffic.segment,
        changed_class=traffic.changed_class,
        new_share=novelty.share if novelty else None,
        rising=terms.readable(rising, latest.lexicon, reference.lexicon),
        falling=terms.readable(falling, usual_words, latest.lexicon if reference.lexicon.counts else None),
        topics=_moved_topics(
            reference, baseline, traffic.profile, (rising, latest.lexicon), (falling, usual_words)
        ),
        # Give no examples unless the new documents were identified, or ordinary ones would be shown as new.
        examples=_examples(new, before, latest, by_chance) if novelty or len(sample) < MIN_SAMPLE else [],
        domains=domain_centroids.nearest(
            new_profile.words * (traffic.profile.count / len(sample)), traffic.new_words
        )
        if novelty
        else [],
    )


def _moved_topics(
    reference: Reference,
    baseline: Baseline,
    now: Profile,
    rising: tuple[list[str], Lexicon],
    falling: tuple[list[str], Lexicon],
) -> list[TopicChange]:
    """The words that moved each way come with the lexicon of the texts that use them."""
    # Topics are active more often in their training documents, so rescale to the held-out shares.
    whole, own = reference.baseline.profile, baseline.profile
    usual = np.minimum(
        own.topics / own.count * reference.topic_shares * whole.count / np.maximum(whole.topics, 1), 1
    )
    earlier = reference.held_out * own.count / whole.count
    surprise = reference.featuriser.surprise

    def moved_words_first(topic: int) -> list[str]:
        moved, lexicon = rising if now.topics[topic] / now.count > usual[topic] else falling
        words = (surprise.vocabulary.words[word] for word in surprise.topics.members(topic))
        return terms.readable(sorted(words, key=lambda word: word not in moved), lexicon, most=TOPIC_WORDS)

    return [
        TopicChange(
            topic + 1, moved_words_first(topic), float(now.topics[topic] / now.count), float(usual[topic])
        )
        for topic in changed(now.topics, now.count, usual * earlier, earlier, TOPIC_EVIDENCE)[:TOPICS_SHOWN]
    ]


def _examples(new: Documents, before: Profile, latest: Sample, by_chance: float) -> list[str]:
    """Excerpts of the latest documents that lie furthest in the direction of the drift.

    There are none if chance alone would flag as many documents, as it does once a shift has passed.
    """
    _, rows = np.unique(latest.documents.identities, return_index=True)
    rows = rows[np.isin(latest.documents.identities[rows], new.identities)]
    if len(rows) <= by_chance + 2 * by_chance**0.5:
        return []
    along = latest.documents.vectors[rows] @ (new.vectors.mean(axis=0) - before.moments.mean)
    return [_tidied(latest.excerpts[row]) for row in rows[np.argsort(-along, kind="stable")[:EXAMPLES]]]


def _tidied(excerpt: str) -> str:
    return " ".join(unicodedata.normalize("NFC", excerpt).split()) + "…" * (
        len(excerpt) == EXCERPT_CHARACTERS
    )
