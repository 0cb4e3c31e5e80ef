"""The named, labelled source domains, and the fixed split that no training ever sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.errors import InputError
from monitor.records import Record
from monitor.text.features import Terms
from monitor.text.hashing import HASH_BITS
from monitor.text.words import split_words

REFERENCE = "reference"  # the labelled reference is a domain too
HELD_OUT_SHARE = 0.2
MAX_DOCUMENTS = 60_000  # shared equally among domains; a larger one is sampled
MIN_DOMAIN_DOCUMENTS = 20
MAX_CLASSES = 200


@dataclass(frozen=True, eq=False)
class Archive:
    """Every domain's documents in one run of rows."""

    names: list[str]
    classes: list[str]
    records: list[Record]
    domain: np.ndarray  # for each row, an index into `names`
    label: np.ndarray  # for each row, an index into `classes`
    lots: np.ndarray
    held_out: np.ndarray
    terms: Terms

    @classmethod
    def of(cls, domains: Mapping[str, Sequence[Record]], held_out_share: float = HELD_OUT_SHARE) -> "Archive":
        """Every record must have a label."""
        rng = np.random.default_rng(0)
        most = MAX_DOCUMENTS // len(domains)
        samples = [
            [records[row] for row in np.sort(rng.permutation(len(records))[:most])]
            for records in domains.values()
        ]
        records = [record for sample in samples for record in sample]
        classes, label = np.unique(np.array([r.label for r in records], dtype=object), return_inverse=True)
        domain = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
        words = split_words([record.text for record in records])
        lots = words.identities / 2**HASH_BITS  # copies fall on one side of any split
        return cls(
            list(domains),
            classes.tolist(),
            records,
            domain,
            label,
            lots,
            lots < held_out_share,
            Terms.of(words),
        )

    def rows_of(self, *names: str) -> np.ndarray:
        return np.isin(self.domain, [index for index, name in enumerate(self.names) if name in names])

    def folds(self, count: int) -> np.ndarray:
        """Each row's fold for cross-validation, independent of the held-out split."""
        return np.asarray(self.lots * 2**24 % count, dtype=np.int64)

    def weights(self, rows: np.ndarray, domain_shares: np.ndarray) -> np.ndarray:
        """Weights for the mask `rows` that sum to 1 and give each domain the share asked for."""
        domain = self.domain[rows]
        weights: np.ndarray = (domain_shares[domain] + 1e-9) / np.bincount(domain)[domain]
        weights /= weights.sum()
        return weights

    def is_right(self, labels: Sequence[str | None]) -> np.ndarray:
        """Compare one prediction for each row with the truth."""
        return np.array([label == record.label for label, record in zip(labels, self.records, strict=True)])


def check_domains(classes: Mapping[str, set[str]]) -> None:
    """Refuse domains whose labels cannot describe one task, given each domain's classes."""
    first, *_ = classes
    every_class = set().union(*classes.values())
    if len(every_class) < 2:
        raise InputError(f"every label in {', '.join(classes)} is the same; a classifier needs two classes")
    if len(every_class) > MAX_CLASSES:
        raise InputError(
            f"the labels name {len(every_class)} classes, and the limit is {MAX_CLASSES}; "
            "check that `fields.label` names the field that holds the class"
        )
    for name, own in classes.items():
        others = set().union(*(theirs for other, theirs in classes.items() if other != name))
        if name != first and len(own) > 1 and own.isdisjoint(others):
            raise InputError(
                f"domain {name} shares no class with {first}: its labels include {sorted(own)[:3]}, "
                f"against {sorted(classes[first])[:3]}; spell them the same way"
            )
