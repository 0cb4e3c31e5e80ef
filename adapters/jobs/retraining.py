"""The retrain job: training a model, and putting it through the promotion gate."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from adapters.artifacts.card import facts_of, write_card
from adapters.artifacts.torch_install import has_torch
from adapters.jobs.command import train_by_command
from adapters.jobs.folder import JobFolder, Result, RetrainTask
from adapters.jobs.model_in_service import classifier_to_retrain
from adapters.jobs.train_model import train_model
from monitor.errors import InputError
from monitor.models.classifier import Model, Predictions, SlowModel
from monitor.performance.calibration import calibrate
from monitor.performance.estimator import PerformanceEstimator
from monitor.performance.evaluation import Evaluation, OutOfFold
from monitor.progress import within
from monitor.records import Record
from monitor.training.corpus import Corpus
from monitor.training.gate import Gate
from monitor.training.missing_answers import with_missing_answers
from monitor.training.pipelines import Domains, archive_of

TRAINING_SHARE = 0.6  # of a job's time; the gate and the calibration need the rest
_ANOTHER_MODEL = "Its starting model does not give the recorded answers; check `retrain.pretrained`."


def retrain(
    folder: JobFolder,
    task: RetrainTask,
    domains: Domains,
    target: list[Record],
    incumbent: Model | SlowModel | None,
) -> tuple[Result, Callable[[Path], None], PerformanceEstimator]:
    """The verdict, a function that saves the model's bundle, and its calibration."""
    if not target:
        raise InputError("the recent documents are no longer kept (see `retention.documents`)")
    deadline = time.monotonic() + task.timeout
    archive = archive_of(domains, task.doubted_before)
    earlier, logged = target[: len(target) - task.logged], target[len(target) - task.logged :]
    folder.report("Loading the model", 0)
    own = classifier_to_retrain(folder, task, archive.records, logged)
    is_another = bool(own and own.agreement and not own.in_service)
    if own and own.in_service and task.adopted:
        incumbent = own.model
    elif own and own.in_service:
        archive = archive_of(with_missing_answers(domains, own.model), task.doubted_before)
    elif is_another:  # nothing here is the model in service, so only its recorded answers stand for it
        incumbent, target = None, [*Predictions.unanswered(len(earlier)).onto(earlier), *logged]
    budget = min(task.training.time_budget or task.timeout, TRAINING_SHARE * task.timeout)
    settings = replace(
        task.training,
        objective=task.objective,
        time_budget=budget,
        encoder="fast" if task.command else task.training.encoder,
    )
    corpus = Corpus.for_gate(archive, target)
    report = within(folder.report, 0, 0.8)
    if task.command:
        ranking = train_model(corpus, settings, report).training_report if has_torch() else None
        seconds = 0.9 * (deadline - time.monotonic())
        trained = train_by_command(
            task.command, folder.path / "command", archive, target, corpus, ranking, seconds
        )
    elif own:  # asking it has used some of the time
        left = min(budget, TRAINING_SHARE * (deadline - time.monotonic()))
        trained = train_model(corpus, replace(settings, time_budget=left), report, own=own)
    else:
        trained = train_model(corpus, settings, report, folder.vector_cache)
    folder.report("Testing the model", 0.8)
    out_of_fold, evaluation = OutOfFold.of(archive), Evaluation.of(trained.model, archive)
    verdict = Gate(out_of_fold, target, corpus).verdict(
        Evaluation.of(incumbent, archive), evaluation, task.objective
    )
    if is_another:
        verdict = replace(verdict, reason=f"{verdict.reason} {_ANOTHER_MODEL}")
    superseded = [name for name in domains if name not in archive.names]
    facts = facts_of(domains, target, settings, trained.training_report, verdict, superseded) | trained.facts
    if task.command:
        facts["encoder"] = "command"

    def save(bundle: Path) -> None:
        trained.save(bundle)
        write_card(bundle, facts, trained.training_report)

    result = Result(passed=verdict.passed, reason=verdict.reason, gain=verdict.gain, pulls=facts["pulls"])
    return result, save, calibrate(out_of_fold, evaluation)
