"""Distances between two sets of documents, computed from mergeable sums.

The five between vectors are from Guo, Pasunuru and Bansal (2020), "the DistanceNet paper". The empirical KL
is from Galstyan (2016), "the drift paper".
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import scipy

DISTANCES = ("l2", "cosine", "mmd", "fld", "coral")
FOURIER_FREQUENCIES = 256
FISHER_RIDGE = 0.1  # added to the pooled covariance's diagonal, as a share of its mean variance


@dataclass(frozen=True, eq=False)
class GaussianKernel:
    """exp(-|x - y|² / (2 · bandwidth)), as random Fourier features, so that MMD needs only their sum."""

    bandwidth: float
    frequencies: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, rng: np.random.Generator) -> "GaussianKernel":
        """Set the bandwidth to half the mean squared distance between two of the vectors."""
        bandwidth = max(float(vectors.var(axis=0).sum()), 1e-6)
        frequencies = rng.normal(size=(vectors.shape[1], FOURIER_FREQUENCIES)) / np.sqrt(bandwidth)
        return cls(bandwidth, frequencies.astype(np.float32))

    def features(self, vectors: np.ndarray) -> np.ndarray:
        angles = vectors @ self.frequencies
        features = np.empty((len(angles), 2 * angles.shape[1]), angles.dtype)
        np.cos(angles, out=features[:, : angles.shape[1]])
        np.sin(angles, out=features[:, angles.shape[1] :])
        features *= np.float32(angles.shape[1] ** -0.5)
        return features


@dataclass(frozen=True, eq=False)
class Additive:
    """A dataclass of sums, which are added and subtracted field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) - getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True, eq=False)
class Moments(Additive):
    """Sufficient statistics of a set of vectors, for all five distances.

    Arrays with an extra first axis are a stack of sets of one size. Each statistic then has that axis too.
    """

    count: int
    total: np.ndarray
    outer: np.ndarray  # the sum of x·xᵀ
    fourier: np.ndarray  # the sum of the kernel's features

    @classmethod
    def of(cls, vectors: np.ndarray, features: np.ndarray | None = None) -> "Moments":
        """Sum the vectors. MMD also needs the kernel's `features`."""
        sums = (
            vectors.sum(axis=0),
            vectors.T @ vectors,
            np.zeros(0) if features is None else features.sum(axis=0),
        )
        return cls(len(vectors), *(part.astype(np.float64) for part in sums))

    def without_kernel(self) -> "Moments":
        return Moments(self.count, self.total, self.outer, self.fourier[..., :0])

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self.total / self.count)

    @cached_property
    def covariance(self) -> np.ndarray:
        """In float32, like the vectors."""
        covariance: np.ndarray = self.outer.astype(np.float32)
        covariance -= outer(self.total, self.mean)
        covariance *= 1 / max(self.count - 1, 1)
        return covariance

    @cached_property
    def variance(self) -> float:
        """Of one vector, summed over its dimensions."""
        return float(self.outer.trace() - self.total @ self.mean) / max(self.count - 1, 1)


def outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """np.outer in float32, along the last axes."""
    return np.asarray(np.einsum("...i,...j->...ij", first.astype(np.float32), second.astype(np.float32)))


def distances(source: Moments, target: Moments) -> np.ndarray:
    """L2, cosine, MMD², Fisher and CORAL (DistanceNet paper, sections 3.1 to 3.5), in that order.

    >>> rng = np.random.default_rng(0)
    >>> before, same, moved = rng.normal([[[1.0]], [[1.0]], [[1.5]]], size=(3, 500, 4)).astype("f")
    >>> kernel = GaussianKernel.fit(before, rng)
    >>> before, same, moved = (Moments.of(x, kernel.features(x)) for x in (before, same, moved))
    >>> [f"L2 {distances(before, now)[0]:.1f}" for now in (same, moved)]
    ['L2 0.1', 'L2 1.1']
    """
    gap = source.mean - target.mean
    l2, source_length, target_length = np.linalg.norm([gap, source.mean, target.mean], axis=-1)
    cosine = 1 - np.vecdot(source.mean, target.mean) / np.maximum(source_length * target_length, 1e-12)
    mmd = np.square(source.fourier / source.count - target.fourier / target.count).sum(axis=-1)
    covariance_gap = (source.covariance - target.covariance).reshape(*l2.shape, -1)
    coral = np.vecdot(covariance_gap, covariance_gap) / (4 * gap.shape[-1] ** 2)
    return np.array([l2, np.maximum(cosine, 0), mmd, _fisher(source, target, gap), coral])


def _fisher(source: Moments, target: Moments, gap: np.ndarray) -> np.ndarray:
    """Fisher's linear discriminant (DistanceNet paper, section 3.4), on a ridged pooled covariance.

    The paper's summed scatter would shrink the distance as samples grow, and is singular on small ones.
    """
    share = np.float32((target.count - 1) / (source.count + target.count - 2))
    pooled = (1 - share) * source.covariance + share * target.covariance
    variances = np.einsum("...ii->...i", pooled)  # a view, so this changes `pooled`
    variances += FISHER_RIDGE * variances.mean(axis=-1, keepdims=True) + 1e-6
    solve, solved = scipy.linalg.lapack.sposv, np.empty_like(gap)
    for each in np.ndindex(gap.shape[:-1]):  # Cholesky, with no checks
        _, solved[each], _ = solve(pooled[each].T, gap[each], lower=True, overwrite_a=True)
    return np.asarray(np.vecdot(gap, solved))


def empirical_kl(
    source_counts: np.ndarray, target_counts: np.ndarray, floor: np.ndarray | float
) -> np.ndarray:
    """The drift paper's empirical KL distance (its figure 5): KL(source ‖ target) over words, in nats.

    `floor` is added to every word's share, so that a missing word does not make it infinite.
    """
    source, target = (_shares(_shares(counts) + floor) for counts in (source_counts, target_counts))
    return np.asarray(np.vecdot(source, np.log(source / target)))


def _shares(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12))
