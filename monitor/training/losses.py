"""The distances of Guo, Pasunuru and Bansal (2020), the DistanceNet paper, as differentiable losses."""

from collections.abc import Callable

import torch
from torch import Tensor

from monitor.drift.statistics.distances import FISHER_RIDGE
from monitor.training.hyperparameters import Distance, Tuning


def l2(source: Tensor, target: Tensor) -> Tensor:
    """The distance between the means (DistanceNet paper, section 3.1)."""
    # The constant keeps the gradient finite when the means coincide.
    return ((source.mean(0) - target.mean(0)).square().sum() + 1e-12).sqrt()


def cosine(source: Tensor, target: Tensor) -> Tensor:
    """One minus the cosine of the means (DistanceNet paper, section 3.2)."""
    return 1 - torch.cosine_similarity(source.mean(0), target.mean(0), dim=0)


def mmd(source: Tensor, target: Tensor) -> Tensor:
    """Squared MMD (DistanceNet paper, section 3.3). The bandwidth is 1, as inputs have unit variance."""
    both = torch.cat([source, target])
    squares = both.square().sum(1)
    kernel = torch.exp(both @ both.T - (squares[:, None] + squares[None, :]) / 2)
    signs = torch.cat(
        [torch.ones_like(source[:, 0]) / len(source), -torch.ones_like(target[:, 0]) / len(target)]
    )
    return signs @ kernel @ signs


def fld(source: Tensor, target: Tensor) -> Tensor:
    """Fisher's linear discriminant (DistanceNet paper, section 3.4), on a ridged pooled covariance."""
    gap = source.mean(0) - target.mean(0)
    centred = torch.cat([source - source.mean(0), target - target.mean(0)])
    pooled = centred.T @ centred / (len(centred) - 2)
    ridge = FISHER_RIDGE * pooled.trace() / len(gap) + 1e-6
    solved: Tensor = torch.linalg.solve(pooled + ridge * torch.eye(len(gap), device=gap.device), gap)
    return gap @ solved


def coral(source: Tensor, target: Tensor) -> Tensor:
    """The distance between the covariances (DistanceNet paper, section 3.5)."""
    return (torch.cov(source.T) - torch.cov(target.T)).square().sum() / (4 * source.shape[1] ** 2)


def log_fld(source: Tensor, target: Tensor) -> Tensor:
    """The log tames Fisher's distance on batches with fewer rows than dimensions, which always separate."""
    return torch.log1p(fld(source, target))


def mixture(source: Tensor, target: Tensor, weights: tuple[float, float, float] = Tuning.mixture) -> Tensor:
    """The DistanceNet paper's equation 1, on the three that it found informative."""
    return (
        weights[0] * l2(source, target)
        + weights[1] * mmd(source, target)
        + weights[2] * log_fld(source, target)
    )


def class_conditional(source: Tensor, target: Tensor, classes: Tensor) -> Tensor:
    """The squared distance between each class's two means, weighted by the product of its two shares.

    `classes` holds the probabilities of the source's rows and then the target's. Unlike the paper's
    distances, this does not pull the target's class shares towards the source's.
    """
    ours, theirs = classes[: len(source)], classes[len(source) :]
    here, there = (
        own.T @ rows / (own.sum(0)[:, None] + 1e-3) for own, rows in ((ours, source), (theirs, target))
    )
    shares = ours.mean(0) * theirs.mean(0)
    loss: Tensor = shares @ (here - there).square().sum(1) / (shares.sum() + 1e-12)
    return loss


_LOSSES: dict[Distance, Callable[[Tensor, Tensor], Tensor]] = {
    "l2": l2,
    "cosine": cosine,
    "mmd": mmd,
    "fld": log_fld,
    "coral": coral,
}


def distance_loss(
    name: Distance,
    source: Tensor,
    target: Tensor,
    classes: Tensor | None = None,
    weights: tuple[float, float, float] = Tuning.mixture,
) -> Tensor:
    """The named distance at unit total variance, or the encoder could lower it by shrinking its output."""
    scale = (torch.cat([source, target]).var(0).sum() + 1e-12).sqrt()
    if name == "class_conditional":
        assert classes is not None
        return class_conditional(source / scale, target / scale, classes)
    if name == "mixture":
        return mixture(source / scale, target / scale, weights)
    return _LOSSES[name](source / scale, target / scale)
