"""Does one job: `python -m adapters.jobs.worker FOLDER`. It never opens the state."""

import math
import os
import signal
import sys
from pathlib import Path

import msgspec

from adapters.bundles import KINDS, publish, read_bundle, write_bundle
from adapters.datasets import labelled, read_records
from adapters.embedding import load_table
from adapters.jobs.folder import JobFolder, Result
from monitor.classifier import Model
from monitor.drift.reference import Reference
from monitor.drift.verdict import with_thresholds
from monitor.errors import InputError
from monitor.harm.calibration import Calibration
from monitor.training.pipelines import retrain, watch


def work(folder: JobFolder) -> tuple[Result, list[Reference | Model | Calibration]]:
    task, documents = folder.task(), read_records(folder.documents)
    domains = {name: labelled(read_records(path)) for name, path in folder.domains().items()}
    model = read_bundle(folder.input / "model", Model) if (folder.input / "model").exists() else None
    result = Result()
    made: list[Reference | Model | Calibration] = []
    if wanted := task.reference:
        if wanted.embedding:
            table = load_table(wanted.embedding)
        else:
            table = read_bundle(folder.input / "reference", Reference).table
        reference = Reference.fit([record.text for record in documents], table)
        made.append(with_thresholds(reference, wanted.window_size, wanted.false_alarm_rate))
    if task.calibrate:
        watched = watch(domains, model, new_reference=task.reference is not None)
        result = Result(excluded=watched.excluded, kept_model=model is not None and watched.model is model)
        made.append(watched.calibration)
        if watched.model and not result.kept_model:
            made.append(watched.model)
    if task.training:
        retrained = retrain(domains, documents, model, task.training)
        result = Result(passed=retrained.gate.passed, reason=retrained.gate.reason, pulls=retrained.pulls)
        made += [retrained.model, retrained.calibration]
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
            write_bundle(aside / KINDS[type(bundle)], bundle)
        (aside / "result.json").write_bytes(msgspec.json.encode(result))

    publish(folder.output, fill)


if __name__ == "__main__":
    main(JobFolder(Path(sys.argv[1])))
