"""Screens out labels that would harm training: swapped classes, outdated meanings and typos."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import combinations

import numpy as np

from monitor.models.archive import MAX_CLASSES, MIN_DOMAIN_DOCUMENTS, REFERENCE, Archive, is_dated
from monitor.models.linear import feature_space, fit_classifier, fit_weights
from monitor.records import Record

# A domain contradicts another when its model's AUC there is below this. An unrelated domain scores about 0.5,
# and is kept because it may suit later traffic.
CONTRADICTION_AUC = 0.42
COMPARED_DOCUMENTS = 1000  # of each domain, where every pair is compared
MIN_CLASS_DOCUMENTS = 10
SUPERSEDED_AT = 2.0  # standard errors
# In standard errors. To find a swapped pair among all pairs takes more than to tell a domain's side on it.
SWAPPED_AT, SIDE_AT = 4.0, 2.0


@dataclass(frozen=True)
class Sides:
    """Domains whose labels have two opposite meanings."""

    larger: list[str]
    smaller: list[str]
    classes: tuple[str, ...] = ()  # the pair that is swapped, unless they disagree at large


@dataclass(frozen=True)
class _Ranking:
    """How well a model ranks the documents of each class."""

    documents: int = 0
    auc: float = 0.5  # the mean over the classes that both have
    # Of the documents of the classes that it ranks backwards, those that it gives to another such class.
    swapped_share: float = 0.0

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray, learned: np.ndarray) -> "_Ranking":
        from scipy.stats import rankdata

        if len(shared := np.intersect1d(labels, learned)) < 2:
            return cls()
        logits, members = logits[:, shared], labels[:, None] == shared
        counts = members.sum(axis=0)
        # The Mann-Whitney form of the AUC, which does all classes at once. scikit-learn's takes far longer.
        mean_ranks = (rankdata(logits, axis=0) * members).sum(axis=0) / counts
        aucs = (mean_ranks - (counts + 1) / 2) / (len(labels) - counts)
        answers = shared[np.where(aucs < 0.5, logits, -np.inf).argmax(axis=1)]
        swapped = (answers != labels)[members[:, aucs < 0.5].any(axis=1)]
        return cls(len(labels), float(aucs.mean()), float(swapped.sum() / max(len(swapped), 1)))

    def __add__(self, other: "_Ranking") -> "_Ranking":
        if not (total := self.documents + other.documents):
            return self
        means = np.average([astuple(self), astuple(other)], axis=0, weights=[self.documents, other.documents])
        return _Ranking(total, *means[1:])

    @property
    def is_clear(self) -> bool:
        return abs(self.auc - 0.5) > max(0.5 - CONTRADICTION_AUC, 2 / np.sqrt(self.documents or 1))

    @property
    def is_backwards(self) -> bool:
        return self.is_clear and self.auc < 0.5


@dataclass(frozen=True, eq=False)
class _Transfer:
    """How a model that learned one domain's labels does on another's."""

    ranking: _Ranking
    labels: np.ndarray
    answers: np.ndarray

    def agreement(self, pair: tuple[int, int]) -> float:
        """Of labels and answers on two classes, in standard errors. Unequal class shares do not move it."""
        table = np.array([[np.sum(self.answers[self.labels == a] == b) for b in pair] for a in pair], float)
        margins = table.sum(axis=0).prod() * table.sum(axis=1).prod()
        return float(np.linalg.det(table) * np.sqrt(table.sum() / margins)) if margins else 0.0

    def swapped_pairs(self) -> list[tuple[int, int]]:
        """The pairs of classes in which most documents of each are taken for the other."""
        if len(classes := np.unique(self.labels).tolist()) < 3:  # with two, the ranking tells
            return []
        taken_for = {}
        for label in classes:
            counts = np.bincount(self.answers[self.labels == label], minlength=label + 1)
            # On unrelated text, such as another language, a model's answers may lean the wrong way a little.
            if counts.max() > max(counts.sum() / 2, 2 * counts[label]):
                taken_for[label] = int(counts.argmax())
        mutual = [
            (one, other) for one, other in taken_for.items() if one < other and taken_for.get(other) == one
        ]
        return [pair for pair in mutual if self.agreement(pair) < -SWAPPED_AT]


def contradicting(archive: Archive, trusted: str, suspects: list[str]) -> list[str]:
    """The suspects whose model scores below chance on `trusted`, or swaps two of its classes."""
    suspects = [name for name in suspects if name != trusted]
    transfers = _transfers(archive, suspects, [trusted], ~archive.held_out)
    return [name for (name, _), own in transfers.items() if own.ranking.is_backwards or own.swapped_pairs()]


def opposed_sides(archive: Archive) -> list[Sides]:
    """The splits of the domains on their labels at large, and then on each swapped pair of classes.

    Domains that say nothing of each other, such as those in other languages, are on no side.
    """
    names = archive.names
    if len(names) < 2:
        return []
    transfers = _transfers(archive, names, names, archive.hash_sample(~archive.held_out, COMPARED_DOCUMENTS))
    found = [Sides(*split) for split in _splits(names, transfers, _link_at_large)]
    for pair in sorted({pair for each in transfers.values() for pair in each.swapped_pairs()}):
        # Domains on opposite sides agree on every other class, so only this pair may link them.
        splits = _splits(names, transfers, partial(_link_on_pair, pair))
        found += [Sides(*split, tuple(archive.classes[each] for each in pair)) for split in splits]
    return found


def _link_at_large(there: _Transfer, back: _Transfer) -> float:
    both = there.ranking + back.ranking
    # Where a rare class means something else in each domain, it is ranked backwards too. But only
    # swapped names make two domains disagree on most documents.
    return both.auc - 0.5 if both.is_clear and (both.auc > 0.5 or both.swapped_share > 0.5) else 0.0


def _link_on_pair(pair: tuple[int, int], there: _Transfer, back: _Transfer) -> float:
    both = (there.agreement(pair) + back.agreement(pair)) / 2
    return both if abs(both) > SIDE_AT else 0.0


def _splits(
    names: list[str],
    transfers: Mapping[tuple[str, str], _Transfer],
    link: Callable[[_Transfer, _Transfer], float],
) -> Iterator[tuple[list[str], list[str]]]:
    """The larger and the smaller side of each group. `link` is below zero for two domains that disagree."""
    from scipy.sparse.csgraph import connected_components

    links = np.zeros((len(names), len(names)))
    for (row, one), (column, other) in combinations(enumerate(names), 2):
        links[row, column] = links[column, row] = link(transfers[one, other], transfers[other, one])
    count, group_of = connected_components(links != 0)
    for group in (np.flatnonzero(group_of == number) for number in range(count)):
        # The signs of the leading eigenvector give the split that the most links agree with.
        signs = np.linalg.eigh(links[np.ix_(group, group)]).eigenvectors[:, -1] > 0
        sides = ([names[index] for index in group[signs == sign]] for sign in (signs[0], not signs[0]))
        larger, smaller = sorted(sides, key=len, reverse=True)
        if smaller:
            yield larger, smaller


def _transfers(
    archive: Archive, learned: list[str], tested: list[str], tests: np.ndarray
) -> dict[tuple[str, str], _Transfer]:
    """From each domain of `learned` to each other one of `tested`, on its rows in the mask `tests`."""
    if not learned:
        return {}
    training, transfers = ~archive.held_out, {}
    vectors = feature_space(archive, training).vectors(archive.terms)
    test_rows = {name: np.flatnonzero(archive.rows_of(name) & tests) for name in tested}
    for name in learned:
        own = archive.rows_of(name) & training
        weights, bias = fit_weights(vectors, archive.label, len(archive.classes), own, own & archive.held_out)
        for other, rows in test_rows.items():
            if other != name:
                logits, labels = vectors[rows] @ weights + bias, archive.label[rows]
                ranking = _Ranking.of(logits, labels, archive.label[own])
                transfers[name, other] = _Transfer(ranking, labels, logits.argmax(axis=1))
    return transfers


def superseded(archive: Archive, first_new: str) -> list[str]:
    """The domains before `first_new`, if leaving them out clearly improves accuracy on the later ones."""
    old = archive.names[: archive.names.index(first_new)]
    new = ~archive.rows_of(*old)
    test = new & archive.held_out & archive.typical
    anchor = [archive.records[row] for row in np.flatnonzero(test & archive.rows_of(first_new))]
    if any(record.prediction is not None for record in archive.records):
        anchor = [record for record in anchor if record.prediction is not None]
    if len(anchor) < MIN_DOMAIN_DOCUMENTS // 2:  # too few to take over from the reference
        return []
    without, with_all = (
        fit_classifier(archive, rows).probabilities(archive.terms[test]).argmax(axis=1) == archive.label[test]
        for rows in (new, np.ones_like(new))
    )
    gains = without.astype(float) - with_all
    return old if gains.sum() > SUPERSEDED_AT * np.sqrt(np.abs(gains).sum() + 1) else []


def without_stray_classes(domains: Mapping[str, Sequence[Record]]) -> dict[str, Sequence[Record]]:
    """Drop rare classes that only the stream's labels name, since those are likely to be typos."""
    known = {record.label for name, records in domains.items() if not is_dated(name) for record in records}
    if REFERENCE not in domains:  # it has no labels, so the model's answers show which names are classes
        known |= {record.prediction for records in domains.values() for record in records} - {None}
    labels = (record.label for name, records in domains.items() if is_dated(name) for record in records)
    new = Counter(label for label in labels if label not in known).most_common(
        max(MAX_CLASSES - len(known), 0)
    )
    known |= {label for label, count in new if count >= MIN_CLASS_DOCUMENTS}
    kept = {
        name: [record for record in records if record.label in known] for name, records in domains.items()
    }
    return {name: own for name, own in kept.items() if not is_dated(name) or len(own) >= MIN_DOMAIN_DOCUMENTS}
