"""A job's folder: all that the daemon and the process that does the job share."""

import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from adapters.artifacts.bundles import USERS_FILES
from adapters.artifacts.vector_cache import cache_file
from adapters.config.schema import Vectors
from adapters.config.units import Command
from adapters.formats.datasets import write_records
from adapters.system.files import publish, write_atomically
from monitor.performance.objective import Objective
from monitor.records import Record
from monitor.stream.jobs import Job
from monitor.training.hyperparameters import TrainingSettings


class _Task(msgspec.Struct, tag=True, kw_only=True):
    timeout: float
    objective: Objective = msgspec.field(default_factory=Objective)
    doubted_before: str | None = None  # the stream domain from which labels may mean something else
    adopted: bool = False  # the user now serves the input's model, so their files' predictions are another's
    unlabelled_reference: bool = False
    pretrained: str | None = None  # `retrain.pretrained`, where it may be the user's own classifier
    classes: tuple[str, ...] | None = None  # the config's, which name such a classifier's outputs

    @property
    def answers_as_labels(self) -> bool:
        """Only a calibration of the model that answered the reference may take its answers for labels."""
        calibrating = isinstance(self, FitTask | RecalibrateTask)
        return self.unlabelled_reference and calibrating and not self.adopted


class FitTask(_Task):
    embedding: str
    vectors: Vectors
    fit_reference: bool  # on the documents; not where only the archive has changed
    new_classes: bool  # whether the reference's labels have changed, so that the model may no longer suit
    calibrate: bool  # the input's model if it still suits, or else a first one
    score: bool  # whether to fit a score estimator


class RefitTask(_Task):
    """On the documents, which are recent traffic, with the vectors of the input's reference."""


class RetrainTask(_Task):
    """With the documents as the target."""

    training: TrainingSettings
    command: Command | None  # the user's program, which trains in place of ours
    logged: int = 0  # how many of the latest documents have the answers of a model that the user now serves


class RecalibrateTask(_Task):
    """Of the input's model, or the user's own, on an archive that has grown."""


class CheckTask(_Task):
    """Compares the input's model with the previous one, on the documents."""


Task = FitTask | RefitTask | RetrainTask | RecalibrateTask | CheckTask


@dataclass(frozen=True)
class Result:
    failure: str | None = None
    excluded: list[str] = field(default_factory=list)
    kept_model: bool = False  # whether a fit keeps the input's model
    passed: bool = False  # whether the model passed the gate, or the post-promotion check
    reason: str = ""
    gain: float = 0.0  # as the gate found it
    superseded: list[str] = field(default_factory=list)  # domains whose labels have an old meaning
    pulls: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class JobFolder:
    """`input` and `output` each appear whole or not at all, and never change."""

    path: Path

    @classmethod
    def of(cls, job: Job, bundle_dir: Path) -> "JobFolder":
        return cls(bundle_dir / "jobs" / job.id)

    @property
    def input(self) -> Path:
        return self.path / "input"

    @property
    def output(self) -> Path:
        return self.path / "output"

    @property
    def documents(self) -> Path:
        return self.input / "documents.jsonl"

    @property
    def log(self) -> Path:
        """The job's output. A traceback may quote users' text, so it goes to no other log."""
        return self.path / "log"

    @property
    def lock(self) -> Path:
        """Held by a local job's process for as long as it lives."""
        return self.path / "pid"

    @property
    def manifest(self) -> Path:
        """Of a job that runs on Kubernetes."""
        return self.path / "job.json"

    @property
    def vector_cache(self) -> Path:
        """It outlasts the job, for the next of the same state, whose identity ends each job's id."""
        return cache_file(self.path.parent.parent, self.path.name.rpartition("-")[2])

    def write_input(
        self,
        task: Task,
        documents: Iterable[Record],
        domains: Mapping[str, Path | Iterable[Record]],
        bundles: Mapping[str, Path],
    ) -> None:
        def fill(aside: Path) -> None:
            aside.mkdir()
            (aside / "task.json").write_bytes(msgspec.json.encode(task))
            write_records(aside / self.documents.name, documents)
            # Numbered, since a domain's name may be anything.
            files = {name: f"domain-{number}.jsonl" for number, name in enumerate(domains)}
            (aside / "domains.json").write_bytes(msgspec.json.encode(files))
            for name, source in domains.items():
                if isinstance(source, Path):
                    shutil.copyfile(source, aside / files[name])
                else:
                    write_records(aside / files[name], source)
            for kind, source in bundles.items():
                shutil.copytree(source, aside / kind, ignore=shutil.ignore_patterns(USERS_FILES))

        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(mode=0o700, parents=True)  # it holds users' text
        publish(self.input, fill)

    def task(self) -> Task:
        task: Task = msgspec.json.decode((self.input / "task.json").read_bytes(), type=Task)
        return task

    def has_input(self) -> bool:
        """An input that another release wrote does not count, so its job starts again."""
        try:
            return self.task() is not None
        except (OSError, msgspec.ValidationError):
            return False

    def domains(self) -> dict[str, Path]:
        files = msgspec.json.decode((self.input / "domains.json").read_bytes(), type=dict[str, str])
        return {name: self.input / file for name, file in files.items()}

    def report(self, stage: str, done: float) -> None:
        write_atomically(self.path / "progress", msgspec.json.encode((stage, done)), durable=False)

    def progress(self) -> tuple[str, float]:
        """What the job last reported."""
        try:
            return msgspec.json.decode((self.path / "progress").read_bytes(), type=tuple[str, float])
        except FileNotFoundError:
            return "Starting", 0.0

    def crash(self) -> str | None:
        """The type of the error that the job ended with, if any. Its message may quote a document."""
        output = self.log.read_text(errors="replace") if self.log.exists() else ""
        if not (errors := re.findall(r"^Traceback .*\n(?: .*\n)+([\w.]+)", output, re.MULTILINE)):
            return None
        return f"it crashed: {errors[-1]}; see failed-job.log in `state_dir`"

    def result(self) -> Result | None:
        if not self.output.exists():
            return None
        try:
            return msgspec.json.decode((self.output / "result.json").read_bytes(), type=Result)
        except (OSError, msgspec.DecodeError) as error:
            return Result(failure=f"its result cannot be read: {error}")
