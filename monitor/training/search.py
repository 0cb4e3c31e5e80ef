"""The DistanceNet paper's search over the learning rate, dropout, β and the mixture's weights, on Optuna."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np
import scipy

from monitor.progress import Report
from monitor.training.hyperparameters import CANDIDATES, Distance, TrainingSettings, Tuning
from monitor.training.trainer import BudgetSpent
from monitor.training.training_report import SearchResult, TrainingReport
from monitor.training.validation import Validation

if TYPE_CHECKING:
    from optuna import Trial

LEVEL = 0.05
RANDOM_TRIALS = 5  # before the sampler follows the results

M = TypeVar("M")


@dataclass(frozen=True, eq=False)
class Adapted(Generic[M]):
    model: M
    report: TrainingReport
    validation_logits: np.ndarray  # from before the model learned from the validation documents


def searched(
    default: Adapted[M],
    train: Callable[[TrainingSettings, BudgetSpent], Adapted[M]],
    settings: TrainingSettings,
    validation: Validation,
    spent: BudgetSpent,
    report: Report,
) -> Adapted[M]:
    """Train up to `settings.search` more models in full. The best replaces `default` for a clear gain."""
    if not settings.search:
        return default
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=settings.seed % 2**32)
    study, best, trials = optuna.create_study(sampler=sampler), None, 0
    longest = spent() / 2
    # A trial needs twice its time, since training starts to shorten itself at half of what is left.
    while trials < settings.search and 1 - (start := spent()) > 2 * longest:
        report("Searching", trials / settings.search)
        tried = _suggested(trial := study.ask(), settings)
        adapted = train(tried, remaining(spent, start))
        loss = float(np.nan_to_num(validation.loss(adapted.validation_logits), nan=np.inf))
        study.tell(trial, loss)
        if best is None or loss < best[0]:
            best = loss, tried, adapted
        trials, longest = trials + 1, max(longest, spent() - start)
    if best is None:
        return replace(default, report=replace(default.report, search_result=SearchResult(0)))

    _, tried, adapted = best
    gain = validation.gain(adapted.validation_logits, default.validation_logits)
    # The best of many looks better than it is, so the level is shared among the trials (Bonferroni).
    taken = gain.is_clear and bool(gain.loss > scipy.special.ndtri(1 - LEVEL / trials) * gain.loss_error)
    result = SearchResult(trials, tried.tuning, adapted.report.distance, adapted.report.beta, gain, taken)
    chosen = adapted if taken else default
    of_auto = {name: getattr(default.report, name) for name in ("hybrid_gain", "hybrid_skipped")}
    return replace(chosen, report=replace(chosen.report, search_result=result, **of_auto))


def remaining(spent: BudgetSpent, start: float) -> BudgetSpent:
    """What is left of a time budget after the share `start`, as a budget of its own."""
    return lambda: (spent() - start) / (1 - start)


def _suggested(trial: "Trial", settings: TrainingSettings) -> TrainingSettings:
    """A distance or a β that the user has set is kept."""
    tuning = Tuning(trial.suggest_float("rate", 0.2, 5, log=True), trial.suggest_float("dropout", 0, 0.7))
    distance, beta = settings.distance, settings.beta
    if beta is None and trial.suggest_categorical("distance loss", [False, True]):
        beta = trial.suggest_float("beta", 1e-3, 1, log=True)
        names = [name for name, _ in CANDIDATES]
        distance = distance or cast(Distance, trial.suggest_categorical("distance", names))
    if beta and distance in (None, "mixture"):
        l2, mmd, fld = (trial.suggest_float(name, 0, 2) for name in ("l2", "mmd", "fld"))
        tuning = replace(tuning, mixture=(l2, mmd, fld))
    return replace(settings, distance=distance, beta=beta or 0.0, tuning=tuning)
