"""The report of a training run. It holds no word of any document."""

from dataclasses import dataclass

import numpy as np

from monitor.training.hyperparameters import Tuning
from monitor.training.operating_point import OperatingPoint
from monitor.training.validation import Gain


@dataclass(frozen=True)
class DistanceTrial:
    """The best distance loss that was tried, against β = 0."""

    distance: str
    beta: float
    gain: Gain
    trained_in_full: bool  # or else both were compared after a tenth of their training


@dataclass(frozen=True)
class SearchResult:
    """The best trial of a search, against the defaults. There is none if the time budget allowed none."""

    trials: int
    tuning: Tuning | None = None
    distance: str | None = None
    beta: float = 0.0
    gain: Gain | None = None
    taken: bool = False


@dataclass(frozen=True, eq=False)
class TrainingReport:
    encoder: str  # for `auto`, the one that was chosen
    pulls: dict[str, int]
    values: dict[str, np.ndarray]  # each arm's value after each pull
    favour: dict[str, float]  # each source's weight relative to its prior
    distances: dict[str, float]  # each source's distance from the target
    masked: list[str]  # the sources too far from the target to get the distance loss
    distance: str
    beta: float
    stopped: str
    pseudo_labels: int
    validation_accuracy: float
    validated_on: str  # "target" or "sources"
    distance_trial: DistanceTrial | None = None
    hybrid_gain: Gain | None = None  # over `fast`, where `auto` trained both
    hybrid_skipped: str | None = None  # why `auto` did not
    search_result: SearchResult | None = None
    operating_point: OperatingPoint | None = None  # unless the objective is accuracy alone
