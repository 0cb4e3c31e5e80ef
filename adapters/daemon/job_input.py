"""What each job is given."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from adapters.config.schema import Config, Retrain
from adapters.jobs.folder import CheckTask, JobFolder, RecalibrateTask, RefitTask, RetrainTask, Task
from adapters.store.reader import Reader
from adapters.store.writer import Store
from monitor.drift.reference.builder import MAX_DOCUMENTS
from monitor.errors import InputError
from monitor.lifecycle import Lifecycle
from monitor.records import Record
from monitor.stream.deployment import Deployment
from monitor.stream.jobs import JOB_DOCUMENTS, CheckJob, Job, RefitJob, RetrainJob
from monitor.stream.reasons import Obstacle, Reason
from monitor.stream.state import LAST_CHECK_LABELS, MonitorState

LABELS_TO_TEST, LABELS_TO_TRAIN = 100, 300  # from the stream, where the reference has none


def write_input(job: Job, config: Config, store: Store, lifecycle: Lifecycle) -> None:
    """For any job but a fit, which FitPlan writes."""
    settings, deployment = config.retrain, lifecycle.deployment
    common: dict[str, Any] = {
        "timeout": settings.timeout,
        "objective": config.costs.objective,
        "doubted_before": store.state.label_state.doubted_before,
        "adopted": deployment.adopted,
        "unlabelled_reference": deployment.unlabelled_reference,
        "classes": config.stream_options.classes,
    }
    task: Task
    bundles = {"model": deployment.model}
    documents: Iterable[Record] = ()
    domains = job_domains(config, store, deployment.archive, deployment.recorded_since)
    match job:
        case RefitJob():
            task, domains = RefitTask(**common), {}
            bundles = {"reference": deployment.reference}
            documents = (record for record, _ in store.documents(job.first_window, MAX_DOCUMENTS))
        case CheckJob():
            task, domains, previous = CheckTask(**common), {}, lifecycle.registry.previous()
            bundles["previous"] = previous.model if previous else None
            documents = store.fairly_labelled(job.first_window, LAST_CHECK_LABELS)
        case RetrainJob():
            command = settings.command if settings.launcher == "command" else None
            task = RetrainTask(
                settings.training(config.embedding),
                command,
                _logged(store, deployment, job),
                pretrained=own_classifier(settings, served_by_user=deployment.served_by_user),
                **common,
            )
            documents = (record for record, _ in store.documents(job.first_window, JOB_DOCUMENTS))
        case _:
            task = RecalibrateTask(pretrained=classifier_to_calibrate(settings), **common)
            bundles["calibration"] = None if deployment.needs_calibration else deployment.estimator
    JobFolder.of(job, config.bundle_dir).write_input(
        task,
        documents,
        {name: own for name, own in domains.items() if name not in deployment.excluded},
        {name: config.bundle_dir / bundle.folder for name, bundle in bundles.items() if bundle},
    )


def own_classifier(settings: Retrain, *, served_by_user: bool) -> str | None:
    """`retrain.pretrained`, where a retrain goes on from it if it proves to be a classifier.

    `auto` gives the daemon only models that it can serve without torch.
    """
    trains = settings.launches(served_by_user=served_by_user) and settings.launcher != "command"
    suits = settings.encoder == "transformer" or (settings.encoder == "auto" and served_by_user)
    return settings.pretrained if trains and suits else None


def classifier_to_calibrate(settings: Retrain) -> str | None:
    """Calibrations run beside the daemon, whose Pod is not sized for a model that Kubernetes Jobs train."""
    return None if settings.on_kubernetes else own_classifier(settings, served_by_user=True)


def _logged(store: Reader, deployment: Deployment, job: RetrainJob) -> int:
    since = max(job.first_window, deployment.recorded_since or 0)
    documents = store.documents(since, JOB_DOCUMENTS) if deployment.served_by_user else ()
    return sum(1 for _ in documents)


def job_domains(
    config: Config,
    store: Reader,
    archive: Mapping[str, str],
    recorded_since: int | None,
    *,
    dated: bool = True,
) -> dict[str, Path | Iterable[Record]]:
    """The state's copies of the configured domains, and then the stream domains."""
    copies = {name: config.state_dir / file for name, file in archive.items()}
    configured = {name: path for name, path in copies.items() if path.stat().st_size}  # `forget` empties them
    streamed = store.monitor_state().label_state.stream_domains.usable if dated else []
    return {**configured, **{domain.name: store.archived(domain, recorded_since) for domain in streamed}}


def lack_of_labels(deployment: Deployment, state: MonitorState, *, by_command: bool) -> Obstacle | None:
    """A user's program has its own training set, so it needs only the labels that test its model."""
    least = LABELS_TO_TEST if by_command else LABELS_TO_TRAIN
    labels = sum(domain.labels for domain in state.label_state.stream_domains.usable)
    return (
        Obstacle(Reason.TOO_FEW_LABELS, least) if deployment.unlabelled_reference and labels < least else None
    )


def check_can_test_a_model(reader: Reader) -> None:
    """The gate needs labels, and recent documents."""
    deployment, state = reader.deployment(), reader.monitor_state()
    if deployment and deployment.limitation:
        raise InputError(f"there is no classifier to improve on. {deployment.limitation}")
    if deployment is None or not state.seq:
        raise InputError("no window has closed yet, so there is no traffic; `driftwarden run` reads it")
    if obstacle := lack_of_labels(deployment, state, by_command=True):
        raise InputError(f"no model can be tested yet. {obstacle}")
    if deployment.needs_calibration:
        raise InputError("the model must first be calibrated again, which `driftwarden fit` or `run` does")
    if next(reader.documents(state.regime.since, 1), None) is None:
        raise InputError("the recent documents are no longer kept (see `retention.documents`)")
