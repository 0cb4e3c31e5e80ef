"""The `cluster` statistic: the direction in which a window's second moment most exceeds the reference's.

A few percent of new traffic barely moves the mean, and is lost among CORAL's thousands of entries. Along its
own direction it adds much to the second moment, so that is where to look.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from monitor.drift.statistics.distances import Moments, outer

LANCZOS_STEPS = 8


@dataclass(frozen=True, eq=False)
class Cluster:
    strength: np.ndarray
    direction: np.ndarray  # a vector's product with this is higher among the new documents


def whitening(both: Moments) -> np.ndarray:
    """A ridge-regularised whitening matrix. The ridge keeps it from amplifying low-variance noise."""
    covariance = both.covariance.copy()
    variances = np.einsum("ii->i", covariance)  # a view, so this changes `covariance`
    variances += variances.mean() + 1e-9
    factor, _ = scipy.linalg.lapack.spotrf(covariance.T, lower=True, overwrite_a=True)
    return np.asarray(scipy.linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0])


def find_cluster(source: Moments, target: Moments, whiten: np.ndarray) -> Cluster:
    """The largest eigenvalue of the target's excess second moment, over whitened (vector, 1).

    Lanczos's method starts from the gap between the means, and needs only a few steps.

    >>> rng = np.random.default_rng(0)
    >>> before, same, mixed = rng.normal(size=(3, 1000, 30)).astype("f")
    >>> mixed[:30, 7] += 9
    >>> before, same, mixed = map(Moments.of, (before, same, mixed))
    >>> found = [find_cluster(before, now, whitening(before + now)) for now in (same, mixed)]
    >>> [round(float(each.strength), 1) for each in found], int(found[1].direction.argmax())
    ([0.3, 0.8], 7)
    """
    gap = target.mean - source.mean
    excess = outer(gap, gap)
    excess += target.covariance
    excess -= source.covariance
    *stack, dimensions = gap.shape
    basis = np.zeros((*stack, LANCZOS_STEPS, dimensions), np.float32)
    tridiagonal = np.zeros((*stack, LANCZOS_STEPS + 1, LANCZOS_STEPS + 1))
    vector = (gap.astype(np.float32) @ whiten.T)[..., None, :]  # a row, so that stacks multiply pairwise
    for step in range(min(LANCZOS_STEPS, dimensions)):
        length = np.sqrt(vector @ vector.mT)
        length[length < 1e-6] = np.inf  # no direction is left, so the rest of the basis stays zero
        basis[..., step : step + 1, :] = unit = vector / length
        vector = unit @ whiten @ excess @ whiten.T
        parts = vector @ basis.mT
        tridiagonal[..., step + 1, step] = length[..., 0, 0]
        tridiagonal[..., step + 1, step + 1] = parts[..., 0, step]
        vector -= parts @ basis
    tridiagonal[tridiagonal == np.inf] = 0
    values, vectors = np.linalg.eigh(tridiagonal)
    top = vectors[..., None, 1:, -1] * np.copysign(1, vectors[..., None, :1, -1])
    return Cluster(values[..., -1], (top.astype(np.float32) @ basis @ whiten)[..., 0, :])
