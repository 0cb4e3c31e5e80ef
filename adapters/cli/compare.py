"""`compare`: one verdict on two files, from the engine that the daemon uses."""

import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from adapters.cli.facts import window_facts
from adapters.cli.options import ArchiveOption, EmbeddingOption, JsonOption, VectorsOption, reads_files
from adapters.cli.output import print_facts, print_json_lines
from adapters.config.loader import validated
from adapters.config.schema import DEFAULT_EMBEDDING, Decision, Drift
from adapters.datasets import Seeds, Survey, accepted, labelled, named_domains
from adapters.progress import progress_bar
from adapters.reading.embeddings import UNUSED, Embeddings
from adapters.reading.options import ReadOptions
from adapters.references import VectorSource
from adapters.store.writer import stamped
from monitor.archive import REFERENCE
from monitor.drift.fitting import Selection
from monitor.drift.verdict import MIN_WINDOW
from monitor.engine import Engine
from monitor.errors import InputError
from monitor.memory import Memory
from monitor.progress import Report, within
from monitor.records import Record
from monitor.service import Service, Summary
from monitor.training.pipelines import watch
from monitor.window import BLOCK_DOCUMENTS, OpenWindow

log = logging.getLogger(__name__)


@reads_files
def compare(
    options: ReadOptions,
    reference: Annotated[Path, typer.Argument(help="Normal input. With labels, accuracy is estimated too.")],
    current: Annotated[Path, typer.Argument(help="The input to judge, or - for standard input.")],
    as_json: JsonOption = False,
    fail_on_drift: Annotated[
        bool, typer.Option("--fail-on-drift", help="Exit with status 1 on drift.")
    ] = False,
    false_alarm_rate: Annotated[
        float, typer.Option(help="The chance of reporting drift when there is none.")
    ] = Drift().false_alarm_rate,
    archive: ArchiveOption = None,
    embedding: EmbeddingOption = DEFAULT_EMBEDDING,
    vectors: VectorsOption = "table",
) -> None:
    """Say whether one file's text has drifted from another's, and what that costs in accuracy."""
    drift = validated(Drift, {"false_alarm_rate": false_alarm_rate}, "")
    others = named_domains(archive or ())
    if REFERENCE in others:
        raise InputError(f"{others[REFERENCE]} cannot be archived under the name `{REFERENCE}`; rename it")
    with progress_bar() as report:
        report("Reading the reference", 0)
        embeddings = Embeddings.of(reference, options) if vectors == "records" else UNUSED
        domains = {REFERENCE: list(accepted(reference, options, embeddings))}
        domains |= {name: list(accepted(path, options)) for name, path in others.items()}
        records = _enough_for_a_verdict(current, accepted(current, options, embeddings))
        seeds = Seeds.check(
            Survey.of(reference, domains[REFERENCE]),
            {name: Survey.of(path, domains[name]) for name, path in others.items()},
            embeddings,
        )
        report("Loading the embedding", 0.05)
        service = _fit(seeds, domains, VectorSource.load(vectors, embedding), report)
        report("Comparing", 0.7)
        engine = Engine(service, Memory(), Decision().costs(), drift.false_alarm_rate)
        window = engine.close_window(_summarise(service, records)).events[0]
    if as_json:
        print_json_lines([stamped(window, time.time())])
    else:
        print_facts(window_facts(window, window["explanation"]))
        if not window["accuracy"]:
            print_facts([("Accuracy", seeds.limitation or f"Unknown: {current} has too few predictions.")])
    raise typer.Exit(1 if fail_on_drift and window["drift"] else 0)


def _enough_for_a_verdict(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    if len(first := list(islice(records, MIN_WINDOW))) < MIN_WINDOW:
        raise InputError(
            f"too little data for a verdict: {path} has {len(first)} documents of the {MIN_WINDOW} needed"
        )
    return chain(first, records)


def _fit(seeds: Seeds, domains: dict[str, list[Record]], source: VectorSource, report: Report) -> Service:
    reference = source.fit(Selection.of(domains[REFERENCE]), within(report, 0.1, 0.5))
    service = Service(reference, encoder=source.transformer, samples=seeds.samples)
    if seeds.limitation:
        return service
    report("Calibrating the model", 0.5)
    watched = watch({name: labelled(domains[name]) for name in seeds.domains})
    for name in watched.excluded:
        log.warning("the domain `%s` is not used: its labels contradict the reference's", name)
    if watched.model is None:
        return replace(service, calibration=watched.calibration)
    return replace(service, model=watched.model.classifier, calibration=watched.calibration, model_version=1)


def _summarise(service: Service, records: Iterator[Record]) -> Summary:
    """The whole file as one window, in flat memory."""
    window = OpenWindow(size=sys.maxsize)
    while True:
        window.add(arrived := list(islice(records, BLOCK_DOCUMENTS)), now=0)
        if not arrived:
            window.size = window.documents
        for block in window.blocks(next_size=window.size):
            [(summary, _)] = service.score([block])
            window.absorb(summary)
        if not arrived and window.summary:
            return window.summary
