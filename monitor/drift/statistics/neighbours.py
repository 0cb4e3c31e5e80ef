"""The `neighbours` statistic: how far documents are from their nearest reference documents.

It sees new traffic that is scattered, such as requests that are out of scope, and so forms no cluster.
"""

import numpy as np

from monitor.drift.statistics.documents import Documents
from monitor.drift.statistics.tails import tail_scores

CANDIDATES = 512  # reference documents to search. Twice as many cost twice as much, for a tenth more signal
LENGTH_BINS, BIN_DOCUMENTS = 8, 100
BURST_SHARE = 1 / 40  # of a bursty reference, the stretch on each side of a document that is its own burst


class Neighbours:
    def __init__(self, reference: Documents, *, bursty: bool) -> None:
        firsts = np.sort(np.unique(reference.identities, return_index=True)[1])
        rows = firsts[np.linspace(0, len(firsts) - 1, min(CANDIDATES, len(firsts)), dtype=int)]
        rows = rows[np.argsort(reference.identities[rows])]
        self._identities, vectors = reference.identities[rows], reference.vectors[rows]
        # With a 1 appended to x, one product gives 2 x·y - |y|² for each candidate y.
        self._candidates = np.vstack([2 * vectors.T, -np.square(vectors).sum(axis=1)])

        # Later traffic has no neighbours from its own burst, so the reference's documents get none either.
        apart = np.abs(np.arange(len(reference))[:, None] - rows) if bursty else None
        distances = self._distances(
            reference, None if apart is None else apart < BURST_SHARE * len(reference)
        )
        # Short texts are far from everything, so distances are compared among texts of a length.
        lengths = np.log1p(reference.lengths)
        bins = np.array_split(
            np.argsort(lengths, kind="stable"), np.clip(len(lengths) // BIN_DOCUMENTS, 1, LENGTH_BINS)
        )
        knots, usual = (np.array([values[own].mean() for own in bins]) for values in (lengths, distances))
        self._trend = knots, usual
        excess = distances - np.interp(lengths, *self._trend)
        self._usual = np.sort(excess)
        self.own_scores = tail_scores(excess, self._usual)

    def scores(self, documents: Documents) -> np.ndarray:
        expected = np.interp(np.log1p(documents.lengths), *self._trend)
        return tail_scores(self._distances(documents) - expected, self._usual)

    def _distances(self, documents: Documents, excluded: np.ndarray | None = None) -> np.ndarray:
        """Squared, to the nearest candidate that is not the same text."""
        vectors = documents.vectors
        nearness = np.hstack([vectors, np.ones_like(vectors[:, :1])]) @ self._candidates
        places = np.searchsorted(self._identities, documents.identities) % len(self._identities)
        same = np.flatnonzero(self._identities[places] == documents.identities)
        nearness[same, places[same]] = -np.inf
        if excluded is not None:
            nearness[excluded] = -np.inf
        nearest = nearness.max(axis=1)
        # A reference of one distinct text has no other candidate.
        return np.where(nearest > -np.inf, np.vecdot(vectors, vectors) - nearest, 0).astype(float)
