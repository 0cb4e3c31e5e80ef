"""DistanceNet-Bandit (Guo, Pasunuru and Bansal, 2020, section 4.3): adapt to an unlabelled target."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from monitor.models.archive import sample
from monitor.models.classifier import Classifier
from monitor.performance.objective import Objective
from monitor.progress import Report, silently, within
from monitor.training.bag import BagNetwork
from monitor.training.corpus import Corpus
from monitor.training.heavy import HeavyNetwork
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.operating_point import OperatingPoint, is_accuracy_alone, with_enough_validation
from monitor.training.search import Adapted, remaining, searched
from monitor.training.self_training import (
    MIN_TARGET_DOCUMENTS,
    ROUNDS,
    Linear,
    PseudoLabels,
    pooled_models,
    self_train,
)
from monitor.training.source_weights import reweighted
from monitor.training.trainer import BudgetSpent, Trainer, TrainingPlan, no_time_budget
from monitor.training.training_report import DistanceTrial, TrainingReport

# The prior weights of models' logits in an ensemble, which validation then adjusts.
PRIOR_BLEND = 0.25, 1.7  # the bag network and the SVM
PRIOR_HYBRID_BLEND = 0.25, 1.0, 1.0  # those, and the regression on the sentence vectors
PRIOR_HEAVY_BLEND = 0.7, 0.5  # a heavy network and the fast model
MAX_PSEUDO_LABELS = 3000  # for a heavy network
# The inverse temperature of a heavy network's soft pseudo-labels.
SHARPENING = 1.5
FAST_SHARE = 0.15  # the share of a heavy job's time budget that the fast model gets


def adapt_fast(
    corpus: Corpus, settings: TrainingSettings, spent: BudgetSpent = no_time_budget, report: Report = silently
) -> tuple[Classifier, TrainingReport]:
    corpus = with_enough_validation(corpus, settings.objective)
    adapted = tuned_light(adapt_light(corpus, settings, spent, report), corpus, settings, spent, report)
    return Classifier(corpus.classes, corpus.features, *adapted.model), adapted.report


def tuned_light(
    default: Adapted[Linear], corpus: Corpus, settings: TrainingSettings, spent: BudgetSpent, report: Report
) -> Adapted[Linear]:
    """After any search, and shifted to the objective."""

    def train(tried: TrainingSettings, spent: BudgetSpent) -> Adapted[Linear]:
        return adapt_light(corpus, tried, spent, silently)

    best = searched(default, train, settings, corpus.validation, spent, report)
    if is_accuracy_alone(settings.objective):
        return best
    point = OperatingPoint.of(settings.objective, corpus.classes, corpus.validation, best.validation_logits)
    weights, bias = best.model
    shifted = weights, bias + np.array(point.offsets, bias.dtype)
    return replace(best, model=shifted, report=replace(best.report, operating_point=point))


def adapt_light(
    corpus: Corpus, settings: TrainingSettings, spent: BudgetSpent, report: Report
) -> Adapted[Linear]:
    """Train the bag network, and ensemble it with self-trained linear models, which are often better.

    Those weight each source as the bandit favoured it. With sentence vectors, the model is `hybrid`.
    """
    settings = settings if corpus.sentences is None else _for_dense_network(settings)
    distances = corpus.distances()
    limit = np.quantile(list(distances.values()), settings.mask_quantile, method="nearest")
    masked = [name for name, distance in distances.items() if distance > limit]
    plan = TrainingPlan(corpus, settings, corpus.prior, masked, lambda: spent() / 0.8, within(report, 0, 0.8))
    plain, rival = Trainer.on_trial(plan, lambda: BagNetwork(corpus, settings.seed, settings.tuning.dropout))
    trial = _trial(rival, plain)
    adapted = _finish_light(plan, plain, distances, spent, report)
    # The network's gain may not survive the ensemble, so the two finished models are compared. The sources'
    # own labels seldom show what the target gains, so on those the second run must look worth its time.
    if rival and trial and (corpus.validation.on_target or trial.gain.is_clear) and spent() < 0.5:
        other = _finish_light(plan, rival, distances, spent, report)
        gain = corpus.validation.gain(other.validation_logits, adapted.validation_logits)
        adapted, trial = other if gain.is_clear else adapted, replace(trial, gain=gain, trained_in_full=True)
    return replace(adapted, report=replace(adapted.report, distance_trial=trial))


def _finish_light(
    plan: TrainingPlan,
    trainer: Trainer[BagNetwork],
    distances: dict[str, float],
    spent: BudgetSpent,
    report: Report,
) -> Adapted[Linear]:
    corpus, settings, masked = plan.corpus, plan.settings, plan.masked
    trainer.train_at_full_rate()
    trainer.decay_learning_rate()
    network, validation = trainer.network.linear(), corpus.validation
    favour = dict(zip(trainer.bandit.names, np.minimum(trainer.bandit.favour, 2), strict=True))
    favour, factor = reweighted(corpus, favour) if spent() < 1 else (favour, 1.0)
    encoder, prior = ("fast", PRIOR_BLEND) if corpus.sentences is None else ("hybrid", PRIOR_HYBRID_BLEND)
    prior_blend = factor * prior[0], *prior[1:]  # the network has learned the sources at full weight

    def best_factors(models: list[Linear]) -> np.ndarray:
        return validation.blend(
            [corpus.logits(each, validation.rows) for each in (network, *models)], prior_blend
        )

    def blended(models: list[Linear], factors: np.ndarray) -> Linear:
        weights, bias = (
            sum(map(np.multiply, factors, parts)) for parts in zip(network, *models, strict=True)
        )
        return np.asarray(weights), np.asarray(bias)

    def rounds_within_budget() -> Iterator[float]:
        for number, share in enumerate(ROUNDS, 1):
            if settings.self_training and spent() <= 1:
                report("Self-training", 0.8 + 0.05 * number)
                yield share

    report("Pooling", 0.8)
    models, pseudo_labels = self_train(
        corpus, favour, rounds_within_budget(), lambda models: blended(models, best_factors(models))
    )
    factors = best_factors(models)
    logits = corpus.logits(blended(models, factors), validation.rows)
    if not validation.on_target:  # validation is over, so train on its documents too
        models = pooled_models(corpus, favour, pseudo_labels, with_spare=True)
    training_report = _training_report(
        encoder, trainer, distances, masked, pseudo_labels, validation.accuracy(logits)
    )
    return Adapted(blended(models, factors), training_report, logits)


def adapt_heavy(
    corpus: Corpus,
    settings: TrainingSettings,
    new_network: Callable[[], HeavyNetwork],
    spent: BudgetSpent = no_time_budget,
    report: Report = silently,
) -> tuple[HeavyNetwork, TrainingReport]:
    """Train a BiLSTM or a transformer. A fast model first gives the bandit's prior, then pseudo-labels."""
    corpus = with_enough_validation(corpus, settings.objective)
    fast_settings = replace(settings, beta=settings.beta or 0.0, search=0, objective=Objective())
    fast, ranking = adapt_fast(
        corpus, fast_settings, lambda: spent() / FAST_SHARE, lambda *_: report("Scouting", 0)
    )
    settings = _for_dense_network(settings)

    def train(
        tried: TrainingSettings, spent: BudgetSpent, report: Report = silently
    ) -> Adapted[HeavyNetwork]:
        prior = {name: max(pulls, 1) for name, pulls in ranking.pulls.items()}
        plan = TrainingPlan(corpus, tried, prior, ranking.masked, spent, report)
        return _train_heavy(plan, lambda: _with_dropout(new_network(), tried.tuning.dropout), fast, ranking)

    default = train(settings, remaining(spent, min(spent(), 0.5)), report)
    best = searched(default, train, settings, corpus.validation, spent, within(report, 1, 1))
    if is_accuracy_alone(settings.objective):
        return best.model, best.report
    scores = settings.objective, corpus.classes, corpus.validation, best.validation_logits
    point = OperatingPoint.of(*scores)
    if not best.model.shift_logits(np.array(point.offsets)):
        point = OperatingPoint.unshifted(*scores)
    return best.model, replace(best.report, operating_point=point)


def _for_dense_network(settings: TrainingSettings) -> TrainingSettings:
    """Where every pull moves the same dense weights, a source's summed changes mostly undo the others'.

    The `correlation` bandit would then shun sound sources, so `softmax` takes its place.
    """
    return replace(settings, bandit="softmax") if settings.bandit == "correlation" else settings


def _with_dropout(network: HeavyNetwork, dropout: float | None) -> HeavyNetwork:
    for module in network.model.modules():
        if dropout is not None and isinstance(module, nn.Dropout):
            module.p = dropout
    return network


def _train_heavy(
    plan: TrainingPlan, new_network: Callable[[], HeavyNetwork], fast: Classifier, ranking: TrainingReport
) -> Adapted[HeavyNetwork]:
    corpus, settings, spent = plan.corpus, plan.settings, plan.spent
    trainer, rival = Trainer.on_trial(plan, new_network)
    trial = _trial(rival, trainer)
    if rival and trial and trial.gain.is_clear:
        trainer = rival
    del rival  # its network is large
    trainer.train_at_full_rate()
    network, validation, pseudo_labels = trainer.network, trainer.validation, None

    def both(rows: np.ndarray) -> list[np.ndarray]:
        return [network.logits(rows), corpus.logits((fast.weights, fast.bias), rows)]

    if settings.self_training and len(corpus.novel) >= MIN_TARGET_DOCUMENTS and spent() < 1:
        network.load_average_weights()
        # Label no more documents than the remaining steps can use, which matters under a tight time budget.
        most = min(
            MAX_PSEUDO_LABELS, len(trainer.values) * network.schedule.steps_per_pull * network.schedule.batch
        )
        rows = corpus.novel[sample(np.ones(len(corpus.novel), bool), most)]
        # Fit the weights only on target labels: the fast model was trained on the sources' validation split.
        factors = validation.blend(both(validation.rows), PRIOR_HEAVY_BLEND) if validation.on_target else None
        target = np.stack(both(rows), axis=-1) @ (PRIOR_HEAVY_BLEND if factors is None else factors)
        # Keep every pseudo-label, since the fast model adds most where the network is unsure.
        trainer.add_pseudo_labels(
            pseudo_labels := PseudoLabels.of(rows, SHARPENING * target, 1.0, corpus.class_shares)
        )
    trainer.decay_learning_rate()
    if settings.search or not is_accuracy_alone(settings.objective):  # these need more than its sample
        validation = corpus.validation
    logits = np.concatenate(
        [network.logits(own) for own in np.array_split(validation.rows, -(-len(validation.rows) // 256))]
    )
    accuracy = validation.accuracy(logits)
    training_report = _training_report(
        settings.encoder, trainer, ranking.distances, ranking.masked, pseudo_labels, accuracy
    )
    return Adapted(network, replace(training_report, distance_trial=trial), logits)


def _trial(rival: Trainer[Any] | None, plain: Trainer[Any]) -> DistanceTrial | None:
    return DistanceTrial(rival.distance, rival.beta, rival.gain_over(plain), False) if rival else None


def _training_report(
    encoder: str,
    trainer: Trainer[Any],
    distances: dict[str, float],
    masked: list[str],
    pseudo_labels: PseudoLabels | None,
    accuracy: float,
) -> TrainingReport:
    bandit = trainer.bandit
    return TrainingReport(
        encoder=encoder,
        pulls=dict(zip(bandit.names, bandit.pulls.tolist(), strict=True)),
        values=dict(zip(bandit.names, np.array(trainer.values).T, strict=True)),
        favour=dict(zip(bandit.names, bandit.favour.tolist(), strict=True)),
        distances=distances,
        masked=masked,
        distance=trainer.distance,
        beta=trainer.beta,
        stopped=trainer.stopped,
        pseudo_labels=len(pseudo_labels.rows) if pseudo_labels else 0,
        validation_accuracy=accuracy,
        validated_on="target" if trainer.validation.on_target else "sources",
    )
