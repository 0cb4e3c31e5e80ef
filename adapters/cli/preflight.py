"""Trying everything that a config names, without changing any state."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from adapters.artifacts.classifier_report import agreement_sentence
from adapters.artifacts.deployments import load_scorer
from adapters.artifacts.embedding_table import load_table
from adapters.artifacts.frozen_encoder import FrozenEncoder
from adapters.artifacts.pretrained import require_transformers
from adapters.artifacts.sentence_encoder import Transformer
from adapters.artifacts.torch_install import has_torch, require_torch
from adapters.artifacts.vector_source import reference_fingerprint
from adapters.cli.output import print_labelled
from adapters.cli.source_check import field_lines, source_lines
from adapters.config.labeller import LabellerSettings
from adapters.config.monitors import check_side_by_side, shared_http
from adapters.config.schema import Config, Retrain
from adapters.config.units import Command, is_loopback
from adapters.daemon.job_input import own_classifier
from adapters.daemon.notifications import webhook_url
from adapters.daemon.stream_reference import AWAITED, configured_datasets
from adapters.daemon.torch_need import torch_need
from adapters.formats.datasets import Datasets
from adapters.jobs.launchers.choice import sample_manifest
from adapters.jobs.own_classifier import classifier_to_train
from adapters.store.database import LOCK
from adapters.system.files import is_locked
from adapters.views.status import open_reader, read_deployment, read_status
from adapters.web.serving import try_listening
from monitor.errors import InputError
from monitor.models.archive import REFERENCE
from monitor.stream.deployment import Deployment


def check_monitors(monitors: Mapping[str, Config | InputError]) -> None:
    """Print each monitor's findings. One that fails does not keep the others from being tried."""
    configs = [each for each in monitors.values() if isinstance(each, Config)]
    running = any(is_locked(each.state_dir / LOCK) for each in configs)
    http, failed = shared_http(configs), []
    for name, config in monitors.items():
        lines = [("Monitor", name)]
        try:
            if isinstance(config, InputError):
                raise config
            check_side_by_side(config, configs[: configs.index(config)], http)
            at_the_port = config.http.model_copy(update={"listen": http.listen})
            for line in preflight(config.model_copy(update={"http": at_the_port}), port_is_held=running):
                lines.append(line)
        except InputError as error:
            lines.append(("Error", str(error)))
            failed.append(name)
        print_labelled(lines)
        print()
    if failed:
        raise InputError(f"{', '.join(failed)} cannot be run; see each `Error` above")


def preflight(config: Config, *, port_is_held: bool = False) -> Iterator[tuple[str, str]]:
    """What each check found. The first that fails raises InputError."""
    with open_reader(config) as reader:
        datasets = configured_datasets(config, reader)
    if progress := read_status(config).collecting:
        yield (
            "Reference",
            "To be taken from the stream, with {documents:,} of {needed:,} so far".format(**progress),
        )
    else:
        yield from _dataset_lines(config, datasets)
    deployment = read_deployment(config)
    sources = config.model_copy(update={"labels": config.label_source})  # a labeller is tried below
    yield from source_lines(sources, datasets, has_run=bool(deployment and read_status(config).windows))
    yield from _try_outputs(config)
    yield "Torch", _try_torch(config, deployment, datasets)
    yield from _try_retraining(config.retrain)
    if classifier := list(_try_own_classifier(config, datasets)):
        yield from classifier
    elif config.retrain.encoder in ("hybrid", "auto") and not config.retrain.on_kubernetes:
        yield "Encoder", _try_sentence_encoder(config)
    if config.retrain.on_kubernetes:
        from adapters.jobs.launchers.kubernetes import try_launcher

        yield "Kubernetes", f"Jobs can be run in the namespace {try_launcher(sample_manifest(config))}"

    for key, folder in (("state_dir", config.state_dir), ("bundle_dir", config.bundle_dir)):
        _require_writable(key, folder)
    classes = datasets.classes
    if deployment and deployment.fingerprint == reference_fingerprint(
        datasets.reference.fingerprint, config.embedding, config.vectors
    ):
        classes.update(load_scorer(deployment, config.bundle_dir, {}).classes)  # labels may have added some
        yield "State", f"{config.state_dir} holds a fitted reference"
    else:
        if deployment:
            yield "State", "The reference or embedding has changed, so the next start fits a new reference"
        yield "Embedding", _try_vectors(config, datasets)
    if datasets is not AWAITED:
        estimated = datasets.needs_audit or not datasets.limitation
        config.costs.objective.check_classes(sorted(classes) if estimated else [])
    if config.labeller:
        unused = f"Not used, since it is checked on a labelled reference. {datasets.limitation}"
        yield "Labeller", unused if datasets.limitation else _try_labeller(config.labeller, classes)

    if config.notify:
        yield "Notify", f"Messages go to a webhook at {urlsplit(webhook_url(config.notify)).hostname}"

    if config.http.listen and (port_is_held or is_locked(config.state_dir / LOCK)):
        yield "HTTP", "Not tried, since the daemon is running"
    elif config.http.listen:
        try_listening(config.http.listen, config)
        yield "HTTP", f"{config.http.listen} is free"


def _dataset_lines(config: Config, datasets: Datasets) -> Iterator[tuple[str, str]]:
    yield "Reference", f"{datasets.reference.documents:,} documents, {datasets.reference.labelled:,} labelled"
    yield from field_lines(
        datasets.reference, config.stream_options if datasets.reference.from_stream else config
    )
    whose = (
        "Yours, from its recorded predictions" if datasets.reference.predicted else "The built-in classifier"
    )
    audited = (
        "Yours, from its recorded predictions. Its accuracy is unknown until an audit gives the baseline"
    )
    limitation = None if datasets.needs_audit else datasets.limitation
    yield "Model", audited if datasets.needs_audit else limitation or whose
    others = [f"{name} ({stats.labelled:,})" for name, stats in datasets.domains.items() if name != REFERENCE]
    if not limitation:
        yield "Archive", ", ".join(others) or "None, so a retrain waits for labels from the stream"
    if datasets.scored:
        yield "Score", f"Estimated, from {datasets.reference.scored:,} scored documents"


def _try_vectors(config: Config, datasets: Datasets) -> str:
    if config.vectors == "records":
        return "The records' own" + f", of {datasets.embeddings.size} numbers" * (datasets is not AWAITED)
    if config.vectors == "transformer":
        model = Transformer(config.embedding)
        return f"{config.embedding} gives {model(['a']).shape[1]} numbers for a text, on {model.runtime}"
    return f"{config.embedding} has {len(load_table(config.embedding).pieces):,} word pieces"


def _try_torch(config: Config, deployment: Deployment | None, datasets: Datasets) -> str:
    if need := torch_need(config, deployment, datasets):
        require_torch(*need)
        return f"Needed for {need.needed_by}, and installed"
    if config.retrain.on_kubernetes:
        return "Needed only in the image of the retraining Jobs"
    if config.retrain.launcher == "command" and not has_torch():
        return "Not needed. Without it, `retrain.command` is given its sources by distance and size alone"
    if datasets is AWAITED and config.retrain.launcher == "auto":
        return "Needed only if the stream's records have labels and no predictions, for the built-in model"
    return "Not needed"


def _try_retraining(settings: Retrain) -> Iterator[tuple[str, str]]:
    if settings.encoder == "transformer":
        require_transformers()
    if settings.pretrained and settings.encoder == "fast":
        yield "Encoder", "`retrain.pretrained` is not used, since `retrain.encoder` is `fast`"
    for key, command in (("command", settings.command), ("on_promotion", settings.on_promotion)):
        if command:
            yield "Program", f"`retrain.{key}` runs {_find_program(f'retrain.{key}', command)}"


def _try_own_classifier(config: Config, datasets: Datasets) -> Iterator[tuple[str, str]]:
    name = own_classifier(config.retrain, served_by_user=bool(datasets.reference.predicted))
    if name is None or config.retrain.on_kubernetes or datasets is AWAITED:
        return
    reference = list(datasets.reference.records(config))
    settings, classes = config.retrain.training(), config.stream_options.classes
    if own := classifier_to_train(settings, classes, reference, reference):
        facts = own.facts(())
        outputs = (each if each == read else f"{each} as {read}" for each, read in facts["outputs"].items())
        yield "Classifier", f"A retrain goes on from {name}, with its classes {', '.join(outputs)}"
        if facts["agreement"]:
            yield "", agreement_sentence(facts["agreement"], "that answered the reference")


def _try_sentence_encoder(config: Config) -> str:
    name = config.retrain.pretrained or config.embedding
    try:
        return f"{name} gives {FrozenEncoder(name).vectors(['a']).shape[1]} numbers for a text"
    except InputError as error:
        if config.retrain.encoder == "hybrid":
            raise
        return f"`auto` will train `fast` models, since {error}"


def _try_labeller(settings: LabellerSettings, classes: set[str]) -> str:
    """Nothing is sent, since that may cost money."""
    if unknown := sorted(settings.descriptions.keys() - classes):
        raise InputError(f"`labels.labeller.descriptions` names `{unknown[0]}`, which is no known class")
    sent = f"The text of up to {settings.daily_budget:,} documents a day, from the stream and the reference,"
    if settings.command:
        program = " ".join(
            [_find_program("labels.labeller.command", settings.command), *settings.command.arguments[1:2]]
        )
        return f"{sent} is given to {program}, and leaves this machine if that program sends it on"
    if settings.api_key:
        settings.api_key.read("labels.labeller.api_key")
    url = urlsplit(settings.endpoint)
    server = f"{settings.model} at {url.scheme}://{url.netloc}{url.path}"
    if is_loopback(url.hostname or ""):
        return f"{sent} is sent to {server}, and leaves this machine if that server sends it on"
    return f"{sent} will leave this machine{', unencrypted,' * (url.scheme == 'http')} for {server}"


def _find_program(key: str, command: Command) -> str:
    program = command.arguments[0]
    if not (found := shutil.which(Path(command.folder, program) if "/" in program else program)):
        raise InputError(f"`{key}` names {program}, which is no program that can be run")
    return str(found)


def _try_outputs(config: Config) -> Iterator[tuple[str, str]]:
    for name, output in config.outputs.in_use().items():
        if output.file:
            _require_writable(f"outputs.{name}", output.file.parent)
            yield "Output", f"{name} go to {output.file}"
        elif output.topic and (connection := output.kafka or config.source.kafka):
            from adapters.kafka.metadata import check_topics

            yield "Output", f"{name} go to {check_topics(connection, [output.topic])}"


def _require_writable(key: str, folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise InputError(f"`{key}` cannot be written: {existing} is not a writable folder")
