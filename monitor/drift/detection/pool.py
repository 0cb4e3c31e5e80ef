"""Tests on recent windows pooled together, which detect a lasting shift too small for any one window."""

import zlib
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from monitor.drift.detection.verdict import MATERIAL_DOCUMENTS, MIN_WINDOW
from monitor.drift.reference.baseline import BurstAllowance
from monitor.drift.reference.reference import Reference
from monitor.drift.reference.summary import TextSummary
from monitor.drift.statistics.cluster import find_cluster, whitening
from monitor.drift.statistics.documents import Documents, Profile

MIN_WINDOWS, LATEST_WINDOWS, MAX_WINDOWS = 3, 4, 64
# The null of bursty traffic rests on a few runs, all far shorter than the pool, so its tail is too thin.
BURSTY_MARGIN = 5
# The test against an enlarged reference is an extra one, and nobody vouched for the windows that it added.
ENLARGED_MARGIN = 10
CALM_SEQ = 0  # of the entry with the sums of the windows that have joined the reference


@dataclass(frozen=True, eq=False)
class Entry:
    """One window's contribution to the pool."""

    seq: int
    offered: int  # the size of the window's sample
    documents: Documents  # the sample, without repeats of texts in earlier windows
    # How many of those use each word that the reference lacks. The pool keeps no text, so keys are hashes.
    new_words: dict[str, float] = field(default_factory=dict)
    calm: Profile | None = None  # only in the entry of CALM_SEQ, which has no documents


@dataclass(frozen=True)
class PooledPValues:
    """P-values for the latest few windows together, and for all of them."""

    latest: float = 1.0
    whole: float = 1.0


class WindowPool:
    """Recent windows' samples, tested as one so that the reference's sampling error counts once.

    A sum of the windows' own scores would count that error again for each, and in time report it as drift.
    """

    def __init__(self, reference: Reference, entries: Iterable[Entry] = ()) -> None:
        self._reference = reference
        self.bursts = BurstAllowance()
        self.entries = deque(entries)
        self._calm = self.entries.popleft() if self.entries and self.entries[0].seq == CALM_SEQ else None
        self.enlarged = self._with_reference(self._calm)
        self._profiles = deque(self._profile(entry.documents) for entry in self.entries)
        self._whole = reduce(add, self._profiles) if self._profiles else None

    @property
    def stored(self) -> list[Entry]:
        """All that a new pool needs to go on from here."""
        return [self._calm, *self.entries] if self._calm else list(self.entries)

    def add(self, seq: int, window: TextSummary) -> Entry:
        documents = window.sample.documents
        while not self._has_room(len(documents)):
            self._remove_oldest()
        counted = self._reference.repeats.counted(self._identities(documents))[-len(documents) :]
        share = int(counted.sum()) / window.profile.count
        entry = Entry(
            seq,
            len(documents),
            documents if counted.all() else documents[np.flatnonzero(counted)],
            {_key(word): count * share for word, count in window.new_words.items()},
        )
        self.entries.append(entry)
        self._profiles.append(profile := self._profile(entry.documents))
        self._whole = self._whole + profile if self._whole else profile
        return entry

    def enlarge_reference(self) -> Entry | None:
        """Call while the pool shows no change. Once it is full, its older windows join the reference.

        A small reference's own sampling error hides a slight shift, however long that lasts. They join only
        once, or a slow drift would be followed and never found.
        """
        wanted, latest = MATERIAL_DOCUMENTS - len(self._reference.documents), self.entries[-1]
        if self._calm or wanted <= 0 or self._bursty or self._has_room(latest.offered):
            return None
        entries, calm = list(self.entries), self._remove_oldest()
        while calm.count < wanted and len(self.entries) > LATEST_WINDOWS:
            calm += self._remove_oldest()
        self._calm = Entry(
            CALM_SEQ, 0, latest.documents[:0], dict(_new_words(entries[: -len(self.entries)])), calm
        )
        self.enlarged = self._with_reference(self._calm)
        return self._calm

    def p_values(self) -> PooledPValues:
        if self._whole is None or self._whole.count < MIN_WINDOW or len(self.entries) < MIN_WINDOWS:
            return PooledPValues()
        n_eff = self._reference.baseline.effective_size(self._identities())
        latest = self._p_value(self.latest(), n_eff, list(self.entries)[-LATEST_WINDOWS:])
        if len(self.entries) <= LATEST_WINDOWS:
            return PooledPValues(latest, latest)
        whole = self._p_value(self._whole, n_eff, self.entries)
        if self.enlarged:
            whole = min(
                whole, ENLARGED_MARGIN * self._p_value(self._whole, n_eff, self.entries, self.enlarged)
            )
        return PooledPValues(latest, whole)

    def uses_of(self, new_words: Iterable[str], entries: Iterable[Entry]) -> dict[str, int]:
        """The documents of those entries that use each word, unless the calm windows used it too."""
        counts, usual = _new_words(entries), self._calm.new_words if self._calm else {}
        return {word: round(counts[key]) for word in new_words if (key := _key(word)) not in usual}

    def discount(self, documents: Documents, seen: Sequence[int]) -> float:
        """The factor by which the p-value rises without the texts `seen` in an earlier window.

        Traffic that is mostly the same texts again has really changed, so its factor is 1.
        """
        identities = np.append(np.array(seen, documents.identities.dtype), documents.identities)
        fresh = np.flatnonzero(self._reference.repeats.counted(identities)[len(seen) :])
        if not len(documents) / 2 < len(fresh) < len(documents):
            return 1.0
        n_eff = self._reference.baseline.effective_size(documents.identities)
        without, whole = (self._p_value(self._profile(each), n_eff) for each in (documents[fresh], documents))
        return max(without / whole, 1.0)

    def since_change(self, p_values: PooledPValues) -> list[Entry]:
        """The windows since the estimated change point, found from projections on the drift's direction."""
        assert self._whole
        source = (self.enlarged or self._reference.baseline.profile).moments.without_kernel()
        target = (self.latest() if p_values.latest < p_values.whole else self._whole).moments
        direction = find_cluster(source, target, whitening(source + target)).direction

        def projection(documents: Documents) -> np.ndarray:
            return np.asarray(np.maximum(documents.vectors @ direction - source.mean @ direction, 0) ** 2)

        usual, newest_first = projection(self._reference.documents).mean(), list(reversed(self.entries))
        excess = np.cumsum([(projection(entry.documents) - usual).sum() for entry in newest_first])
        change_score = excess / np.sqrt(1 + np.cumsum([len(entry.documents) for entry in newest_first]))
        change_score[: MIN_WINDOWS - 1] = -np.inf
        return list(self.entries)[-1 - int(change_score.argmax()) :]

    def latest(self, windows: int = LATEST_WINDOWS) -> Profile:
        return reduce(add, list(self._profiles)[-windows:])

    def _identities(self, *more: Documents) -> np.ndarray:
        return np.concatenate([each.identities for each in (*(e.documents for e in self.entries), *more)])

    @property
    def _bursty(self) -> bool:
        return self._reference.everything.bursty or self.bursts.factor > 1

    def _has_room(self, documents: int) -> bool:
        offered = sum(entry.offered for entry in self.entries)
        return len(self.entries) < MAX_WINDOWS and offered + documents <= MATERIAL_DOCUMENTS

    def _remove_oldest(self) -> Profile:
        assert self._whole
        self.entries.popleft()
        self._whole -= (oldest := self._profiles.popleft())
        return oldest

    def _with_reference(self, entry: Entry | None) -> Profile | None:
        if not (entry and entry.calm):
            return None
        return self._profile(self._reference.documents.without_subjects()) + entry.calm

    def _profile(self, documents: Documents) -> Profile:
        return documents.profile(self._reference.vocabulary.unknown)

    def _p_value(
        self, profile: Profile, n_eff: float, entries: Iterable[Entry] = (), enlarged: Profile | None = None
    ) -> float:
        if profile.count < MIN_WINDOW:
            return 1.0
        baseline = self._reference.baseline
        values = baseline.measure(profile, _new_words(entries), quick=True, enlarged=enlarged)
        count, added = profile.count, enlarged.count - baseline.profile.count if enlarged else 0
        found = baseline.compare(values, count, count, n_eff, MATERIAL_DOCUMENTS, self.bursts, added)
        return min(found.p_value * BURSTY_MARGIN, 1.0) if self._bursty else found.p_value


def _key(word: str) -> str:
    return f"{zlib.crc32(word.encode()):x}"


def _new_words(entries: Iterable[Entry]) -> Counter[str]:
    counts = Counter[str]()
    for entry in entries:
        counts.update(entry.new_words)
    return counts
