"""The training loop: at each pull, the bandit picks a source and a few gradient steps are taken on it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch

from monitor.models.archive import sample
from monitor.progress import Report
from monitor.training.bandit import ArmStatistics, new_bandit
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import BETAS, Distance, TrainingSettings
from monitor.training.losses import distance_loss
from monitor.training.network import Network
from monitor.training.self_training import PseudoLabels
from monitor.training.validation import Gain

BETA_TRIAL_SHARE = 0.1  # the share of the pulls for which each β is tried
DECAY_SHARE = 0.4  # the share of the pulls over which the learning rate decays to zero
PATIENCE = 0.2  # early stopping: the share of the pulls without improvement that starts the decay
MIN_IMPROVEMENT = 0.002  # in validation loss
# No early stop above this share of the label entropy: the network may be slow to start.
MAX_LOSS_TO_STOP = 0.9

N = TypeVar("N", bound=Network)
BudgetSpent = Callable[[], float]  # the share of the time budget that is gone


def no_time_budget() -> float:
    return 0.0


@dataclass(frozen=True)
class TrainingPlan:
    corpus: Corpus
    settings: TrainingSettings
    prior: Mapping[str, float]  # the bandit's prior over the sources
    masked: list[str]  # the sources that get no distance loss
    spent: BudgetSpent
    report: Report


class Trainer(Generic[N]):
    def __init__(self, plan: TrainingPlan, network: N, beta: float, distance: Distance = "mixture") -> None:
        self.network, self.beta, self.distance, self._plan = network, beta, distance, plan
        corpus, schedule = plan.corpus, network.schedule
        self.values: list[np.ndarray] = []  # the arms' values after each pull
        self.stopped = "at the planned end"
        self._rng = np.random.default_rng(plan.settings.seed)
        self._reset_batches(schedule.batch, corpus.target, schedule.target_batch)
        self._weights = (corpus.label >= 0).astype(np.float32)
        self._soft_labels = (corpus.label[:, None] == np.arange(len(corpus.classes))).astype(np.float32)
        self._has_pseudo_labels = False
        documents = sum(len(corpus.sources[name]) for name in plan.prior)
        pulls = schedule.epochs * documents / (schedule.batch * schedule.steps_per_pull)
        self.planned = int(np.clip(pulls, schedule.min_pulls, schedule.max_pulls))

        whole = corpus.validation
        kept = sample(np.ones(len(whole.rows), bool), schedule.validation_documents)
        weights = whole.weights[kept] / whole.weights[kept].sum()
        self.validation = replace(whole, rows=whole.rows[kept], labels=whole.labels[kept], weights=weights)
        self.bandit = new_bandit(plan.settings.bandit, plan.prior, plan.settings.seed, self.validation)
        self._latest = self._validate()
        self._losses: list[float] = []  # on validation, after each pull

    @classmethod
    def on_trial(
        cls, plan: TrainingPlan, new_network: Callable[[], N]
    ) -> "tuple[Trainer[N], Trainer[N] | None]":
        """Train β = 0 and each candidate briefly, from the same weights. Returns it and the best of them.

        Where the settings fix β, or the time budget allows no comparison, there is no second.
        """
        candidates = plan.settings.candidates
        if plan.settings.beta is not None:
            [(distance, beta)] = candidates
            return cls(plan, new_network(), beta, distance), None
        plain, best = cls(plan, new_network(), 0.0), None
        for number, (distance, beta) in enumerate(candidates if plain._trial(0) else (), 1):
            trainer = cls(plan, new_network(), beta, distance)
            if not trainer._trial(number):
                break
            if best is None or trainer._recent_loss(3) < best._recent_loss(3):
                best = trainer
        return plain, best

    def gain_over(self, other: "Trainer[N]") -> Gain:
        return self.validation.gain(*(each.network.logits(self.validation.rows) for each in (self, other)))

    def _trial(self, number: int) -> bool:
        """Whether it ended within its share of the time budget. One that was cut short is not comparable."""
        for _ in range(round(BETA_TRIAL_SHARE * self.planned)):
            self._plan.report("Choosing β", BETA_TRIAL_SHARE * number + self._done)
            self._pull(1.0)
            if self._plan.spent() > BETA_TRIAL_SHARE * (number + 1):
                return False
        return True

    def train_at_full_rate(self) -> None:
        """Train at the full learning rate, until validation stops improving or the decay is due."""
        best, best_at, span = np.inf, 0, max(round(PATIENCE * self.planned), 8)
        while self._done < 1 - DECAY_SHARE:
            if self._plan.spent() > 1 - DECAY_SHARE and self.values:
                self.stopped = "by the time budget"
                return
            self._report("Training", self._done)
            self._pull(1.0)
            if (loss := self._recent_loss(span // 2)) < best - MIN_IMPROVEMENT:
                best, best_at = loss, len(self.values)
            elif len(self.values) - best_at > span and best < MAX_LOSS_TO_STOP * self.validation.entropy:
                self.stopped = "early, as validation had stopped improving"
                return

    def add_pseudo_labels(self, pseudo_labels: PseudoLabels) -> None:
        """Add soft pseudo-labels. From now on, three quarters of each batch come from the target."""
        self._soft_labels[pseudo_labels.rows] = pseudo_labels.probabilities
        self._weights[pseudo_labels.rows] = pseudo_labels.weights
        half, self._has_pseudo_labels = self.network.schedule.batch // 2, True
        self._reset_batches(half, pseudo_labels.rows, 3 * half)

    def decay_learning_rate(self) -> None:
        """Decay the learning rate to zero, so that the model is not biased to the last source pulled."""
        pulls = max(round(len(self.values) * DECAY_SHARE / (1 - DECAY_SHARE)), 1)
        spent_before = self._plan.spent()
        for pull in range(pulls):
            time_used = (self._plan.spent() - spent_before) / max(1 - spent_before, 1e-9)
            if (done := max(pull / pulls, time_used)) >= 1:
                self.stopped = "by the time budget"
                return
            self._report("Settling", 1 - DECAY_SHARE * (1 - done))
            self._pull(1 - done)

    @property
    def _done(self) -> float:
        return len(self.values) / self.planned

    def _report(self, stage: str, done: float) -> None:
        probes = BETA_TRIAL_SHARE * len(BETAS)
        self._plan.report(stage, probes + (1 - probes) * done)

    def _pull(self, rate: float) -> None:
        schedule, arm = self.network.schedule, self.bandit.choose()
        beta = 0.0 if self.bandit.names[arm] in self._plan.masked else self.beta
        warm_up = (len(self.values) + 1) / (schedule.warm_up * self.planned + 1)
        self.network.set_rate(min(rate, warm_up) * self._plan.settings.tuning.rate)
        for _ in range(schedule.steps_per_pull):
            self._step(next(self._sources[arm]), beta)
        before, self._latest = self._latest, self._validate()
        self._losses.append(self._latest.loss)
        self.bandit.reward(arm, before, self._latest)
        self.values.append(self.bandit.values.copy())

    def _step(self, source: np.ndarray, beta: float) -> None:
        """One step on the DistanceNet paper's equation 2: cross-entropy + β · distance(source, target)."""
        rows = np.concatenate([source, next(self._targets)]) if beta or self._has_pseudo_labels else source
        hidden, logits = self.network.forward(rows, training=True)
        soft_labels, weights = (
            torch.from_numpy(own[rows]).to(logits.device) for own in (self._soft_labels, self._weights)
        )
        losses = torch.nn.functional.cross_entropy(logits, soft_labels, reduction="none")
        loss = weights @ losses / self.network.schedule.batch
        if beta:
            count = len(source)
            classes = torch.cat([soft_labels[:count], logits[count:].detach().softmax(1)])
            mixture = self._plan.settings.tuning.mixture
            loss = loss + beta * distance_loss(
                self.distance, hidden[:count], hidden[count:], classes, mixture
            )
        self.network.optimiser_step(loss)

    def _validate(self) -> ArmStatistics:
        logits = self.network.logits(self.validation.rows)
        return ArmStatistics(self.validation.loss(logits), self.validation.accuracy(logits), logits)

    def _recent_loss(self, pulls: int) -> float:
        return float(np.mean(self._losses[-pulls:]))

    def _reset_batches(self, from_source: int, target: np.ndarray, from_target: int) -> None:
        sources = self._plan.corpus.sources
        self._sources = [self._batches(sources[name], from_source) for name in self._plan.prior]
        self._targets = self._batches(target, from_target)

    def _batches(self, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """Full batches without end, reshuffled at each pass."""
        waiting = rows[:0]
        while True:
            while len(waiting) < size:
                waiting = np.concatenate([waiting, self._rng.permutation(rows)])
            yield waiting[:size]
            waiting = waiting[size:]
