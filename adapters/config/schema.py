"""Every config key, with its default."""

import glob
from dataclasses import fields, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ByteSize,
    Field,
    NonNegativeFloat,
    PrivateAttr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from adapters.config.kafka import KafkaConnection, KafkaSourceSettings, TopicName
from adapters.config.labeller import LabellerSettings
from adapters.config.read_options import ReadOptions
from adapters.config.settings import (
    ConfigPath,
    DatasetPath,
    NameOrPath,
    Secret,
    Settings,
    config_folder,
    home_expanded,
    url_of,
)
from adapters.config.units import Address, Count, Listen, MonitorName, Program, Seconds
from monitor.decision.utility import Costs
from monitor.drift.detection.verdict import MIN_FALSE_ALARM_RATE, MIN_WINDOW
from monitor.models.archive import DATED, REFERENCE, is_dated
from monitor.performance.objective import ClassMetric, Metric, Objective
from monitor.training.hyperparameters import HEAVY_ENCODERS, Distance, Encoder, Policy, TrainingSettings

DEFAULT_EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
STANDARD_INPUT = "-"
LEAST_FROM_STREAM = 200
# Where the distances' vectors come from: a model's word vectors, the whole model, or each record.
Vectors = Literal["table", "transformer", "records"]


class HttpSourceSettings(Settings):
    token: Secret | None = None  # it can only post, so it is safer to hand out than `http.token`
    max_body: ByteSize = Field(default=ByteSize(8 << 20), ge=1024, le=16 << 20)
    max_rate: Count = Field(default=2000, gt=0)  # posts a second


class SourceSettings(ReadOptions):
    """A reading setting given here overrides the top level's, for the stream alone."""

    files: list[str] | None = Field(default=None, min_length=1)
    kafka: KafkaSourceSettings | None = None
    http: HttpSourceSettings | None = None  # also spelled true

    @field_validator("http", mode="before")
    @classmethod
    def _true_is_the_defaults(cls, http: Any) -> Any:
        return ({} if http else None) if isinstance(http, bool) else http

    @field_validator("files", mode="before")
    @classmethod
    def _one_or_many(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("files")
    @classmethod
    def _absolute(cls, files: list[str] | None, info: ValidationInfo) -> list[str] | None:
        if files is None or files == [STANDARD_INPUT]:
            return files
        if STANDARD_INPUT in files:
            raise ValueError("standard input cannot be mixed with files")
        for pattern in files:
            if url_of(pattern):
                raise ValueError("cannot be followed in an object store; mount it, or sync it to a folder")
            if (config_folder(info) / home_expanded(pattern)).is_dir():
                raise ValueError(
                    f"names the folder {pattern}; name its files, such as {Path(pattern, '*.jsonl')}"
                )
        return [str(glob.escape(str(config_folder(info))) / home_expanded(pattern)) for pattern in files]

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if [self.files, self.kafka, self.http].count(None) != 2:
            raise ValueError("needs either `files` or `kafka`, or else `http: true`")
        return self


class LabelsSettings(SourceSettings):
    labeller: LabellerSettings | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        sources = 3 - [self.files, self.kafka, self.http].count(None)
        if sources > 1 or not (sources or self.labeller):
            raise ValueError("needs either `files` or `kafka`, or else `http: true` or a `labeller`")
        return self


class FromStream(Settings):
    """The reference is the stream's first so many documents."""

    from_stream: Count = Field(ge=LEAST_FROM_STREAM, le=100_000)


class Window(Settings):
    size: Count = Field(default=250, ge=MIN_WINDOW, le=1_000_000)
    max_age: Seconds | None = 600.0  # null: windows close by count alone


class Drift(Settings):
    false_alarm_rate: float = Field(default=0.01, ge=MIN_FALSE_ALARM_RATE, le=0.5)


class Decision(Settings):
    retrain_cost: float = Field(default=1000.0, ge=0)
    error_cost: float = Field(default=1.0, gt=0)
    horizon: Count = Field(default=50_000, gt=0)

    def costs(self, objective: "ObjectiveSettings | None" = None) -> Costs:
        wanted = Objective(error_cost=self.error_cost, **dict(objective or {}))
        return Costs(self.retrain_cost, self.error_cost, self.horizon, wanted)


class ObjectiveSettings(Settings):
    metric: Metric = "accuracy"
    costs: dict[str, dict[str, NonNegativeFloat]] = Field(default_factory=dict)  # true class: {answer: cost}
    floors: dict[str, dict[ClassMetric, Annotated[float, Field(gt=0, le=1)]]] = Field(default_factory=dict)
    material_loss: float = Field(default=Objective.material_loss, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _costs_imply_their_metric(cls, values: Any) -> Any:
        return {"metric": "cost"} | values if isinstance(values, dict) and values.get("costs") else values

    @field_validator("costs")
    @classmethod
    def _only_mistakes_cost(cls, costs: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        if right := [name for name, row in costs.items() if row.get(name)]:
            raise ValueError(f"gives a cost to the right answer for `{right[0]}`; list only mistakes")
        return costs


class Retrain(Settings):
    launcher: Literal["auto", "local", "kubernetes", "command", "none"] = "auto"
    command: Program | None = None
    job_template: ConfigPath | None = None
    on_promotion: Program | None = None
    max_per_day: Count = Field(default=4, gt=0)
    timeout: Seconds = 1800.0
    time_budget: Seconds | None = None
    encoder: Encoder = TrainingSettings.encoder
    pretrained: NameOrPath | None = None
    distance: Distance | None = TrainingSettings.distance
    beta: float | None = Field(default=None, ge=0)
    mask_quantile: float = Field(default=TrainingSettings.mask_quantile, ge=0, le=1)
    bandit: Policy = TrainingSettings.bandit
    self_training: bool = TrainingSettings.self_training
    seed: int = Field(default=TrainingSettings.seed, ge=0, lt=2**63)
    search: Count = Field(default=TrainingSettings.search, ge=0)

    @property
    def on_kubernetes(self) -> bool:
        return self.launcher in ("auto", "kubernetes") and self.job_template is not None

    def launches(self, *, served_by_user: bool) -> bool:
        """By default, nothing is trained for a user who serves a model of their own."""
        return self.launcher != "none" and not (self.launcher == "auto" and served_by_user)

    def training(
        self, embedding: str = DEFAULT_EMBEDDING, objective: Objective | None = None
    ) -> TrainingSettings:
        own = self.model_dump(include={field.name for field in fields(TrainingSettings)})
        own["pretrained"] = None if self.encoder == "fast" else self.pretrained or embedding
        return TrainingSettings(**own, objective=objective or Objective())

    @model_validator(mode="before")
    @classmethod
    def _a_command_is_its_own_launcher(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("command") and values.get("launcher", "auto") == "auto":
            return values | {"launcher": "command"}
        return values

    @model_validator(mode="before")
    @classmethod
    def _a_pretrained_model_is_used(cls, values: Any) -> Any:
        named = isinstance(values, dict) and values.get("pretrained")
        return {"encoder": "auto"} | values if named else values

    @model_validator(mode="after")
    def _launcher_has_what_it_runs(self) -> Self:
        if self.launcher == "command" and self.command is None:
            raise ValueError("`launcher: command` needs `command`, such as [python, train.py]")
        if self.launcher == "kubernetes" and self.job_template is None:
            raise ValueError(
                "`launcher: kubernetes` needs `job_template`, a file with a Job; the chart has one"
            )
        return self


class Workers(Settings):
    slice: Seconds = Field(default=5.0, ge=0.1, le=3600)


class Http(Settings):
    listen: Listen | None = Address("127.0.0.1", 9464)
    # Replaces the token in `state_dir`, and makes / and /status require it on loopback too.
    token: Secret | None = None


class Notify(Settings):
    url: Secret  # a webhook's address is its password
    link: str | None = Field(default=None, pattern=r"^https?://[^\s<>|]+$")  # the daemon, as people reach it


class Retention(Settings):
    documents: Seconds = 30 * 86400.0
    labelled: Seconds = 365 * 86400.0
    max_size: ByteSize = Field(default=ByteSize(10**9), ge=10**7)
    events: Seconds = 365 * 86400.0
    max_events: Count = Field(default=200_000, ge=100)
    dead_letters: Count = Field(default=1000, gt=0)
    bundles: Count = Field(default=5, gt=0)


class Output(Settings):
    file: ConfigPath | None = None
    topic: TopicName | None = None
    kafka: KafkaConnection | None = None  # by default, the source's

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.file is None) == (self.topic is None):
            raise ValueError("needs either `file` or `topic`")
        return self


class OutputsSettings(Settings):
    events: Output | None = None
    predictions: Output | None = None

    def in_use(self) -> dict[str, Output]:
        return {name: output for name, output in self if output}


class Config(ReadOptions):
    name: MonitorName | None = None
    reference: Path | FromStream
    source: SourceSettings
    labels: LabelsSettings | None = None  # late labels and scores, joined by id
    archive: dict[str, DatasetPath] = Field(default_factory=dict)
    state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    bundle_dir: ConfigPath = Field(default=Path("bundles"), validate_default=True)
    embedding: NameOrPath = DEFAULT_EMBEDDING
    vectors: Vectors = "table"
    window: Window = Window()
    drift: Drift = Drift()
    objective: ObjectiveSettings = ObjectiveSettings()
    decision: Decision = Decision()
    retrain: Retrain = Retrain()
    workers: Workers = Workers()
    http: Http = Http()
    notify: Notify | None = None
    retention: Retention = Retention()
    outputs: OutputsSettings = OutputsSettings()
    _file: Path | None = PrivateAttr(None)

    def model_post_init(self, context: Any, /) -> None:
        self._file = (context or {}).get("file")

    @property
    def file(self) -> Path | None:
        """The file that it was read from."""
        return self._file

    @property
    def costs(self) -> Costs:
        fast = self.retrain.launcher in ("local", "kubernetes") and self.retrain.encoder == "fast"
        return replace(self.decision.costs(self.objective), retrains_fast_model=fast)

    @property
    def stream_options(self) -> ReadOptions:
        own = self.source.model_fields_set
        return ReadOptions(
            **{name: getattr(self.source if name in own else self, name) for name in ReadOptions.model_fields}
        )

    @property
    def label_source(self) -> SourceSettings | None:
        return (
            self.labels
            if self.labels and (self.labels.files or self.labels.kafka or self.labels.http)
            else None
        )

    @property
    def labeller(self) -> LabellerSettings | None:
        return self.labels.labeller if self.labels else None

    @property
    def label_options(self) -> ReadOptions:
        """Labels have their own format settings, but by default the stream's field names."""
        assert self.labels
        own = {
            name: getattr(self.labels, name)
            for name in self.labels.model_fields_set & {*ReadOptions.model_fields}
        }
        stream = self.stream_options
        return ReadOptions.model_validate({"fields": stream.fields, "classes": stream.classes} | own)

    @property
    def label_posts(self) -> HttpSourceSettings:
        """POST /labels is served with any source, and `labels.http` only changes its settings."""
        return (self.labels and self.labels.http) or HttpSourceSettings()

    @model_validator(mode="after")
    def _posts_can_arrive(self) -> Self:
        if self.http.listen is None and (self.source.http or (self.labels and self.labels.http)):
            raise ValueError("records or labels cannot be posted while `http.listen` is null")
        return self

    @field_validator("reference", mode="plain")
    @classmethod
    def _file_or_stream(cls, value: Any, info: ValidationInfo) -> Path | FromStream:
        """A union would report the faults of both forms."""
        if isinstance(value, dict | FromStream):
            return FromStream.model_validate(value)
        return TypeAdapter[Path](DatasetPath).validate_python(value, context=info.context)

    @field_validator("labels")
    @classmethod
    def _carries_ids(cls, labels: SourceSettings | None) -> SourceSettings | None:
        if labels and labels.files == [STANDARD_INPUT]:
            raise ValueError("cannot come from standard input; pipe them to `driftwarden labels import -`")
        if labels and (labels.format == "lines" or (labels.kafka and labels.kafka.format == "text")):
            raise ValueError("need an id beside each label, so they cannot be plain text")
        return labels

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A section whose keys are all commented out reads as null, and means its defaults."""
        return {
            key: value for key, value in values.items() if value is not None or key not in cls.model_fields
        }

    @field_validator("archive")
    @classmethod
    def _usable_names(cls, archive: dict[str, Path]) -> dict[str, Path]:
        if REFERENCE in archive:
            raise ValueError(f"the name `{REFERENCE}` is taken by the reference, which is always a source")
        if any(map(is_dated, archive)):
            raise ValueError(f"names that start with `{DATED}` are kept for the stream's own labels")
        return archive

    @model_validator(mode="after")
    def _every_record_can_be_predicted(self) -> Self:
        if self.outputs.predictions and self.retrain.encoder in HEAVY_ENCODERS:
            raise ValueError(
                "outputs.predictions needs `retrain.encoder: fast`, `hybrid` or `auto`: "
                f"a {self.retrain.encoder} model scores only a sample in the daemon. "
                "Serve it with `driftwarden predict`"
            )
        return self

    @model_validator(mode="after")
    def _outputs_lead_elsewhere(self) -> Self:
        source = self.source
        for name, output in self.outputs.in_use().items():
            if output.topic and not (output.kafka or source.kafka):
                raise ValueError(
                    f"outputs.{name}: a topic needs a `kafka` section unless the source is Kafka"
                )
            inputs = [source, self.labels] if self.labels else [source]
            patterns = [pattern for each in inputs for pattern in each.files or ()]
            feeds_files = output.file and any(fnmatch(str(output.file), each) for each in patterns)
            topics = [topic for each in inputs if each.kafka for topic in each.kafka.topics]
            feeds_topic = not output.kafka and output.topic in topics
            if feeds_files or feeds_topic or output.file in (self.reference, *self.archive.values()):
                raise ValueError(f"outputs.{name} is also an input")
        return self
