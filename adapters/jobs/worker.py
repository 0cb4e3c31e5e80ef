"""Does one job: `python -m adapters.jobs.worker FOLDER`. It never opens the state."""

import math
import os
import signal
import sys
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import msgspec

from adapters.bundles import KINDS, publish, read_bundle, write_bundle
from adapters.datasets import labelled, read_records, scored_domains
from adapters.jobs.folder import JobFolder, ReferenceSettings, Result
from adapters.references import VectorSource
from adapters.transformer import Transformer
from monitor.classifier import Model
from monitor.drift.fitting import Selection, with_thresholds
from monitor.drift.reference import Reference
from monitor.errors import InputError
from monitor.harm.calibration import Calibration
from monitor.harm.exam import Exam, Trial
from monitor.harm.fitting import calibrate
from monitor.harm.score import Scorer
from monitor.progress import Report, within
from monitor.training.pipelines import Challenger, archive_of, watch

Made = Reference | Transformer | Model | Calibration | Scorer


def _reference(folder: JobFolder, wanted: ReferenceSettings, report: Report) -> list[Made]:
    report("Reading the reference", 0)
    selection = Selection.of(read_records(folder.documents), as_arrived=wanted.as_arrived)
    if wanted.embedding:
        report("Loading the embedding", 0.05)
        source = VectorSource.load(wanted.vectors, wanted.embedding)
    else:
        previous = folder.input / "reference"
        source = VectorSource(read_bundle(previous, Reference).gauge.table, Transformer.saved_in(previous))
    reference = source.fit(selection, within(report, 0.1, 0.6))
    reference = with_thresholds(reference, wanted.window_size, within(report, 0.6, 1))
    return [reference, source.transformer] if source.transformer else [reference]


def work(folder: JobFolder) -> tuple[Result, list[Made]]:
    task, result = folder.task(), Result()
    reference_share = 0.0 if not task.reference else 0.7 if task.calibrate or task.score else 1.0
    made = (
        _reference(folder, task.reference, within(folder.report, 0, reference_share))
        if task.reference
        else []
    )
    records = {name: read_records(path) for name, path in folder.domains().items()}
    domains = {name: labelled(own) for name, own in records.items()}
    model = read_bundle(folder.input / "model", Model) if (folder.input / "model").exists() else None
    if task.score:
        folder.report("Relating scores to surprise", reference_share)
        made.append(Scorer.fit(scored_domains(records)))
    if task.calibrate:
        folder.report("Calibrating the model", reference_share)
        new_reference = task.reference is not None
        watched = watch(domains, model, new_reference=new_reference, doubted_before=task.doubted_before)
        result = Result(excluded=watched.excluded, kept_model=model is not None and watched.model is model)
        made.append(watched.calibration)
        if watched.model and not result.kept_model:
            made.append(watched.model)
    if task.recalibrate:
        exam = Exam.of(archive_of(domains, task.doubted_before))
        earlier = read_bundle(folder.input / "calibration", Calibration)
        made.append(calibrate(exam, Trial.of(model, exam.archive), earlier))
    if task.training:
        exam, target = Exam.of(archive_of(domains, task.doubted_before)), read_records(folder.documents)
        challenger = Challenger.train(exam.archive, target, task.training)
        verdict = challenger.against(model, exam, target)
        result = Result(
            passed=verdict.passed, reason=verdict.reason, gain=verdict.gain, pulls=challenger.pulls
        )
        made += [challenger.model, calibrate(exam, challenger.trial)]
    if calibration := next((each for each in made if isinstance(each, Calibration)), None):
        anchor = calibration.judge.domains[0]
        result = replace(result, superseded=list(takewhile(lambda name: name != anchor, domains)))
    return result, made


def main(folder: JobFolder) -> None:
    signal.alarm(math.ceil(folder.task().timeout))  # so that it ends even if its daemon never returns
    os.nice(10)  # intake comes first
    try:
        result, made = work(folder)
    except InputError as error:
        result, made = Result(failure=str(error)), []

    def fill(aside: Path) -> None:
        aside.mkdir()
        for bundle in made:
            if isinstance(bundle, Transformer):
                bundle.save_in(aside / KINDS[Reference])
            else:
                write_bundle(aside / KINDS[type(bundle)], bundle)
        (aside / "result.json").write_bytes(msgspec.json.encode(result))

    publish(folder.output, fill)


if __name__ == "__main__":
    main(JobFolder(Path(sys.argv[1])))
