"""What `fit` would put in service, made in memory for the commands that keep no state."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from adapters.datasets import Seeds, Survey, accepted, labelled, named_domains, scored_domains
from adapters.embedding import Vectors
from adapters.reading.embeddings import UNUSED, Embeddings
from adapters.reading.options import ReadOptions
from adapters.references import VectorSource
from monitor.archive import REFERENCE, is_dated
from monitor.classifier import Model
from monitor.drift.fitting import Selection
from monitor.errors import InputError
from monitor.harm.score import Scorer
from monitor.progress import Report, within
from monitor.records import Record
from monitor.service import Service
from monitor.training.pipelines import Calibrated, watch

log = logging.getLogger(__name__)


def named_archive(paths: Iterable[Path]) -> dict[str, Path]:
    archive = named_domains(paths)
    for name, path in archive.items():
        if name == REFERENCE or is_dated(name):
            raise InputError(f"{path} cannot be archived under the name `{name}`; rename it")
    return archive


def read_seeds(
    reference: Path, archive: Mapping[str, Path], options: ReadOptions, vectors: Vectors
) -> tuple[Seeds, dict[str, list[Record]]]:
    """Also each domain's records. Each file is read once, since it may be a pipe."""
    embeddings = Embeddings.of(reference, options) if vectors == "records" else UNUSED
    domains = {REFERENCE: list(accepted(reference, options, embeddings))}
    domains |= {name: list(accepted(path, options)) for name, path in archive.items()}
    surveys = {name: Survey.of(path, domains[name]) for name, path in archive.items()}
    return Seeds.check(Survey.of(reference, domains[REFERENCE]), surveys, embeddings), domains


def fit_service(
    seeds: Seeds, domains: Mapping[str, list[Record]], vectors: Vectors, embedding: str, report: Report
) -> tuple[Service, Calibrated | None]:
    report("Loading the embedding", 0)
    source = VectorSource.load(vectors, embedding)
    reference = source.fit(Selection.of(domains[REFERENCE]), within(report, 0.1, 0.7))
    scorer = (
        Scorer.fit(scored_domains({name: domains[name] for name in seeds.domains})) if seeds.scored else None
    )
    service = Service(reference, encoder=source.transformer, samples=seeds.samples, scorer=scorer)
    if seeds.limitation:
        return service, None
    report("Calibrating the model", 0.7)
    watched = watch({name: labelled(domains[name]) for name in seeds.domains})
    for name in watched.excluded:
        log.warning("the domain `%s` is not used: its labels contradict the reference's", name)
    service = replace(service, calibration=watched.calibration)
    if isinstance(watched.model, Model):
        service = replace(service, model=watched.model.classifier, model_version=1)
    return service, watched
