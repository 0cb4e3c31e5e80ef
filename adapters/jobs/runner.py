"""Does one job: `python -m adapters.jobs.runner FOLDER`. It never opens the state."""

import math
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import msgspec

from adapters.artifacts.bundles import KINDS, read_bundle, write_bundle
from adapters.artifacts.card import facts_of, write_card
from adapters.artifacts.models import load_model
from adapters.artifacts.sentence_encoder import Transformer
from adapters.artifacts.vector_source import VectorSource
from adapters.formats.datasets import labelled, read_records, scored_domains
from adapters.jobs.folder import (
    CheckTask,
    FitTask,
    JobFolder,
    RecalibrateTask,
    RefitTask,
    Result,
    RetrainTask,
)
from adapters.jobs.model_in_service import with_its_answers
from adapters.jobs.retraining import retrain
from adapters.system.files import publish
from adapters.system.garbage import skip_collection_at_exit
from monitor.drift.reference.builder import Selection, with_thresholds
from monitor.drift.reference.reference import Reference
from monitor.errors import InputError
from monitor.models.archive import MIN_DOMAIN_DOCUMENTS, REFERENCE, is_dated
from monitor.models.classifier import Model, SlowModel
from monitor.performance.calibration import calibrate
from monitor.performance.estimator import PerformanceEstimator
from monitor.performance.evaluation import Evaluation, OutOfFold
from monitor.performance.score import ScoreEstimator
from monitor.progress import Report, within
from monitor.records import Record
from monitor.training.paired import post_promotion_check
from monitor.training.pipelines import Domains, archive_of, calibrate_model, with_answers_as_labels

# What a job makes. A model comes as the function that saves it.
Made = Reference | Transformer | PerformanceEstimator | ScoreEstimator | Callable[[Path], None]


def work(folder: JobFolder) -> tuple[Result, list[Made]]:
    task = folder.task()
    records = {name: read_records(path) for name, path in folder.domains().items()}
    domains = labelled_domains(records, adopted=task.adopted, unlabelled_reference=task.unlabelled_reference)
    if task.answers_as_labels and REFERENCE in records:
        domains = {REFERENCE: with_answers_as_labels(records[REFERENCE]), **domains}
    model, previous = (
        load_model(path) if (path := folder.input / name).exists() else None for name in ("model", "previous")
    )
    if isinstance(task, FitTask | RecalibrateTask) and not task.adopted:
        domains = with_its_answers(task, domains)
    result, made = Result(), list[Made]()
    match task:
        case FitTask():
            result, made = _fit(folder, task, records, domains, model)
        case RefitTask():
            earlier = folder.input / "reference"
            source = VectorSource(
                read_bundle(earlier, Reference).featuriser.table, Transformer.saved_in(earlier)
            )
            selection = Selection.of(read_records(folder.documents), as_arrived=True)
            made = _fit_reference(source, selection, folder.report)
        case RetrainTask():
            result, save_model, its_estimator = retrain(
                folder, task, domains, read_records(folder.documents), model
            )
            made = [save_model, its_estimator]
        case RecalibrateTask():
            made = [_recalibrate(folder, task, domains, model)]
        case CheckTask() if previous and model:
            documents = read_records(folder.documents)
            answers = previous.predict(documents), model.predict(documents)
            passed, reason = post_promotion_check(documents, *answers, task.objective)
            result = Result(passed=passed, reason=reason)
        case CheckTask():
            result = Result(passed=True)
    if estimator := next((each for each in made if isinstance(each, PerformanceEstimator)), None):
        first_used = estimator.proxy.domains[0]
        result = replace(result, superseded=list(takewhile(lambda name: name != first_used, domains)))
    return result, made


def labelled_domains(records: Domains, *, adopted: bool, unlabelled_reference: bool) -> Domains:
    """Those with true labels."""
    domains = {name: labelled(own) for name, own in records.items()}
    if unlabelled_reference:  # a domain may be there for its scores alone
        domains = {
            name: own
            for name, own in domains.items()
            if name != REFERENCE and len(own) >= MIN_DOMAIN_DOCUMENTS
        }
    if adopted:
        domains |= {name: _without_predictions(own) for name, own in domains.items() if not is_dated(name)}
    return domains


def _recalibrate(
    folder: JobFolder, task: RecalibrateTask, domains: Domains, model: Model | SlowModel | None
) -> PerformanceEstimator:
    path = folder.input / "calibration"
    earlier = read_bundle(path, PerformanceEstimator) if path.exists() else None
    anchor = earlier.proxy.domains[earlier.validation.reference_domain] if earlier else None
    archive = archive_of(domains, task.doubted_before, anchor)
    out_of_fold = OutOfFold.of(archive)
    evaluation = Evaluation.of(model, archive, out_of_fold)
    return calibrate(out_of_fold, evaluation, earlier, unlabelled_reference=task.answers_as_labels)


def _fit(
    folder: JobFolder, task: FitTask, records: Domains, domains: Domains, model: Model | SlowModel | None
) -> tuple[Result, list[Made]]:
    made, done = list[Made](), 0.0
    if task.fit_reference:
        done = 0.7 if task.calibrate or task.score else 1.0
        folder.report("Reading the reference", 0)
        selection = Selection.of(read_records(folder.documents))
        folder.report("Loading the embedding", 0.05 * done)
        source = VectorSource.load(task.vectors, task.embedding)
        made += _fit_reference(source, selection, within(folder.report, 0, done))
    if task.score:
        folder.report("Relating scores to surprise", done)
        made.append(ScoreEstimator.fit(scored_domains(records)))
    if not task.calibrate:
        return Result(), made
    folder.report("Calibrating the model", done)
    watched = calibrate_model(
        domains,
        model,
        new_reference=task.new_classes,
        doubted_before=task.doubted_before,
        unlabelled_reference=task.answers_as_labels,
    )
    made.append(watched.estimator)
    if isinstance(watched.model, Model) and watched.model is not model:
        made.append(partial(_save_first_model, watched.model, domains))
    return Result(excluded=watched.excluded, kept_model=model is not None and watched.model is model), made


def _fit_reference(source: VectorSource, selection: Selection, report: Report) -> list[Made]:
    reference = source.fit(selection, within(report, 0.1, 0.6))
    reference = with_thresholds(reference, within(report, 0.6, 1))
    # The transformer is saved first, so that the reference's checksums cover its files.
    return [source.transformer, reference] if source.transformer else [reference]


def _save_first_model(model: Model, domains: Domains, bundle: Path) -> None:
    write_bundle(bundle, model)
    write_card(bundle, facts_of({name: domains[name] for name in model.trained_on}))


def _without_predictions(records: list[Record]) -> list[Record]:
    return [Record(record.text, label=record.label) for record in records]


def main(folder: JobFolder) -> None:
    signal.alarm(math.ceil(folder.task().timeout))  # so that it ends even if its daemon never returns
    os.nice(10)  # intake comes first
    skip_collection_at_exit()
    do_job(folder)


def do_job(folder: JobFolder) -> None:
    try:
        result, made = work(folder)
    except InputError as error:
        result, made = Result(failure=str(error)), []

    def fill(aside: Path) -> None:
        aside.mkdir()
        for bundle in made:
            if isinstance(bundle, Transformer):
                bundle.save_in(aside / KINDS[Reference])
            elif callable(bundle):
                (aside / KINDS[Model]).mkdir()
                bundle(aside / KINDS[Model])
            else:
                write_bundle(aside / KINDS[type(bundle)], bundle)
        (aside / "result.json").write_bytes(msgspec.json.encode(result))

    publish(folder.output, fill)


if __name__ == "__main__":
    main(JobFolder(Path(sys.argv[1])))
