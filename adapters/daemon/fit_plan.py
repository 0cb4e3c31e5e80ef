"""What must be fitted so that the deployment matches the configured reference and archive."""

from collections.abc import Mapping
from dataclasses import replace

from adapters.artifacts.vector_source import reference_fingerprint
from adapters.config.schema import Config
from adapters.daemon.job_input import classifier_to_calibrate, job_domains
from adapters.formats.datasets import Datasets, DatasetStats, write_records
from adapters.jobs.folder import FitTask, JobFolder, Result
from adapters.store.writer import Store
from monitor.stream.deployment import CALIBRATION_FORMAT, Bundle, Deployment

FIT_TIMEOUT = 6 * 3600.0


class FitPlan:
    """A changed reference or embedding needs a new reference. Any change needs a new calibration."""

    def __init__(self, config: Config, store: Store, datasets: Datasets, *, force: bool) -> None:
        self._config, self._store, self._datasets = config, store, datasets
        self._fingerprint = reference_fingerprint(
            datasets.reference.fingerprint, config.embedding, config.vectors
        )
        self._limitation = None if datasets.needs_audit else datasets.limitation
        self._order = datasets.reference.order_fingerprint
        self._archive = {name: self._copy_into_state(stats) for name, stats in datasets.domains.items()}
        old = store.deployment()
        if old and old.order is None:  # an earlier release did not record it
            store.amend_deployment(old := replace(old, order=self._order))
            store.commit()
        self._old = old = None if force else old
        self.new_reference_file = old is None or old.fingerprint != self._fingerprint
        self._reference = (
            old.reference
            if old and (old.fingerprint, old.order) == (self._fingerprint, self._order)
            else None
        )
        self._recorded_since = None if old is None or self.new_reference_file else old.recorded_since
        self._model = None if old is None or (self.new_reference_file and old.served_by_user) else old.model

    @property
    def cause(self) -> str | None:
        """Why a fit is needed, if it is."""
        if self._old is None:
            return "a first reference is needed"
        if self._reference is None:
            return "the reference or embedding changed"
        if self._old.needs_calibration or self._old.unlabelled_reference != self._datasets.needs_audit:
            return "the calibration is out of date"
        same = (self._old.archive, bool(self._old.score_estimator)) == (self._archive, self._datasets.scored)
        return None if same else "the archive changed"

    def write_input(self, folder: JobFolder) -> None:
        config, datasets, model = self._config, self._datasets, self._model
        task = FitTask(
            config.embedding,
            config.vectors,
            fit_reference=self._reference is None,
            new_classes=self.new_reference_file,
            calibrate=not self._limitation,
            score=datasets.scored,
            timeout=FIT_TIMEOUT,
            doubted_before=None if self.new_reference_file else self._store.state.label_state.doubted_before,
            adopted=bool(model and self._recorded_since),
            unlabelled_reference=datasets.needs_audit,
            pretrained=classifier_to_calibrate(config.retrain) if not self._limitation else None,
            classes=config.stream_options.classes,
        )
        folder.write_input(
            task,
            () if self._reference else datasets.reference.records(config, datasets.embeddings),
            job_domains(config, self._store, self._archive, self._recorded_since, dated=task.calibrate),
            {"model": config.bundle_dir / model.folder} if model else {},
        )

    def deployment(self, made: Mapping[str, Bundle], result: Result) -> Deployment:
        return Deployment(
            reference=self._reference or made["reference"],
            model=self._model if result.kept_model else made.get("model"),
            estimator=made.get("calibration"),
            fingerprint=self._fingerprint,
            archive=self._archive,
            limitation=self._limitation,
            excluded=tuple(result.excluded),
            superseded=tuple(result.superseded),
            score_estimator=made.get("scorer"),
            estimator_format=CALIBRATION_FORMAT,
            recorded_since=self._recorded_since,
            order=self._order,
            unlabelled_reference=self._datasets.needs_audit,
        )

    def _copy_into_state(self, stats: DatasetStats) -> str:
        """So that later changes to the user's file cannot reach a job."""
        name = f"archive/{stats.fingerprint[:32]}.jsonl"
        if not (path := self._config.state_dir / name).exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_records(path, stats.records(self._config), durable=True)
        return name
