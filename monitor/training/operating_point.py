"""Training for the user's objective: an offset on each class's logit, chosen on validation."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.models.split import split_hashes
from monitor.performance.confusion import macro_f1, wilson_bounds
from monitor.performance.objective import ClassMetric, Objective
from monitor.training.corpus import Corpus
from monitor.training.validation import Validation

WANTED_OF_A_CLASS = 100  # validation documents, which measure a recall to about seven points
MOST_VALIDATION_SHARE, MOST_VALIDATION_DOCUMENTS = 0.25, 4000
STRENGTHS = np.linspace(0, 2, 9)  # 1 is Bayes' rule for calibrated logits
MOST_THRESHOLDS = 200


@dataclass(frozen=True)
class FloorReached:
    class_name: str
    metric: ClassMetric
    floor: float
    estimate: float
    low: float  # the lower end of its 90% interval
    documents: int  # that it was measured on


@dataclass(frozen=True)
class OperatingPoint:
    """The objective on validation, without the offsets and with them."""

    metric: str
    before: float
    after: float
    floors: list[FloorReached]
    offsets: list[float]  # for each class

    @classmethod
    def of(
        cls, objective: Objective, classes: list[str], validation: Validation, logits: np.ndarray
    ) -> "OperatingPoint":
        """The offsets that suit the metric best, moved no further than the floors need."""
        scorer = _Scorer(objective, classes, validation, logits)
        offsets = scorer.best_for_metric()
        with_floors = [classes.index(name) for name in objective.floors if name in classes]
        for index in with_floors * min(len(with_floors), 3):  # one class's offset moves the others' figures
            offsets = scorer.best_for_floors(offsets, index)
        values = scorer.value(0 * offsets), scorer.value(offsets)
        return cls(objective.metric, *values, scorer.floors(offsets), offsets.tolist())

    @classmethod
    def unshifted(
        cls, objective: Objective, classes: list[str], validation: Validation, logits: np.ndarray
    ) -> "OperatingPoint":
        """For a model that cannot take offsets."""
        scorer, offsets = _Scorer(objective, classes, validation, logits), np.zeros(len(classes))
        value = scorer.value(offsets)
        return cls(objective.metric, value, value, scorer.floors(offsets), offsets.tolist())


def is_accuracy_alone(objective: Objective) -> bool:
    return objective.metric == "accuracy" and not objective.floors


def with_enough_validation(corpus: Corpus, objective: Objective) -> Corpus:
    """Move more of the sources into validation, where a class that matters would be too rare in it."""
    if corpus.validation.on_target or is_accuracy_alone(objective):
        return corpus
    whole = {name: np.union1d(rows, corpus.spare[name]) for name, rows in corpus.sources.items()}
    labelled, keys = np.concatenate(list(whole.values())), split_hashes(corpus.words)
    counts = np.bincount(corpus.label[labelled], minlength=len(corpus.classes))
    named = np.isin(corpus.classes, objective.named_classes) | (objective.metric != "accuracy")
    rarest = counts[named & (counts > 0)].min(initial=len(labelled))
    share = min(WANTED_OF_A_CLASS / rarest, MOST_VALIDATION_SHARE, MOST_VALIDATION_DOCUMENTS / len(labelled))
    moved = keys <= np.quantile(keys[labelled], share)  # by hash, so that copies of a text stay together

    old = np.bincount(corpus.validation.rows, corpus.validation.weights, len(keys))
    sources, spare, weights = dict(corpus.sources), dict(corpus.spare), old.copy()
    for name, rows in corpus.sources.items():
        if moved[rows].any() and not moved[rows].all():
            sources[name], spare[name] = rows[~moved[rows]], np.union1d(spare[name], rows[moved[rows]])
            weights[spare[name]] = old[whole[name]].sum() / len(spare[name])  # each source keeps its share
    rows = np.flatnonzero(weights)
    validation = Validation(rows, corpus.label[rows], weights[rows], False)
    return replace(corpus, sources=sources, spare=spare, validation=validation)


@dataclass(frozen=True, eq=False)
class _Scorer:
    objective: Objective
    classes: list[str]
    validation: Validation
    logits: np.ndarray

    def value(self, offsets: np.ndarray) -> float:
        size, answers = len(self.classes) + 1, (self.logits + offsets).argmax(axis=1)
        cells = np.bincount(self.validation.labels * size + answers, self.validation.weights, size**2)
        matrix = cells.reshape(size, size)
        if self.objective.metric == "cost":
            return float(np.vdot(matrix, self.objective.cost_matrix(self.classes)))
        return (
            macro_f1(matrix, len(answers)) if self.objective.metric == "macro_f1" else float(matrix.trace())
        )

    def floors(self, offsets: np.ndarray) -> list[FloorReached]:
        labels, answers, found = self.validation.labels, (self.logits + offsets).argmax(axis=1), []
        for name, floors in self.objective.floors.items():
            index = self.classes.index(name) if name in self.classes else -1
            for metric, floor in floors.items():
                rows = (labels if metric == "recall" else answers) == index
                weights = self.validation.weights[rows] / self.validation.weights[rows].sum()
                estimate = float(weights @ (labels == answers)[rows])
                low = float(wilson_bounds(estimate, float(weights @ weights))[0])
                found.append(FloorReached(name, metric, floor, estimate, low, len(weights)))
        return found

    def best_for_metric(self) -> np.ndarray:
        """Logit adjustment (Menon et al., 2021). One strength is fitted, as an offset each would overfit."""
        direction = np.zeros(len(self.classes))
        if self.objective.metric == "macro_f1":
            shares = np.bincount(self.validation.labels, self.validation.weights, len(self.classes))
            direction = -np.log(shares + 1 / len(self.logits))
        elif self.objective.metric == "cost":
            costs = self.objective.cost_matrix(self.classes)[:-1, :-1]
            missed, mistaken = (costs.sum(axis=axis) + 1e-3 * costs.max() + 1e-12 for axis in (1, 0))
            direction = np.log(missed / mistaken) / 2
        options = [strength * (direction - direction.mean()) for strength in STRENGTHS]
        return np.asarray(max(options, key=lambda offsets: self.objective.sign * self.value(offsets)))

    def best_for_floors(self, offsets: np.ndarray, index: int) -> np.ndarray:
        """Move one class's offset until the floors hold, and if it can until their lower bounds do."""
        logits, own = self.logits + offsets, self.validation.labels == index
        if not own.any():
            return offsets
        turns = np.delete(logits, index, axis=1).max(axis=1) - logits[:, index]  # where an answer changes
        levels = np.linspace(0, 1, MOST_THRESHOLDS)
        steps = [0.0, *np.unique(np.quantile(turns[own], levels, method="nearest")) + 1e-3]

        def moved(step: float) -> np.ndarray:
            return np.asarray(offsets + step * (np.arange(len(offsets)) == index))

        def shortfall(step: float) -> tuple[float, float, float]:
            gaps = [(each.floor - each.estimate, each.floor - each.low) for each in self.floors(moved(step))]
            estimated, bounded = np.maximum(gaps, 0).sum(axis=0).round(9)
            return estimated, bounded, abs(step)

        return moved(min(steps, key=shortfall))
