"""`replay`: what each retraining policy would have cost on labelled history."""

import logging
import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from adapters.artifacts.torch_install import require_torch
from adapters.cli.offline import fit_scorer, named_archive, read_datasets
from adapters.cli.options import DEFAULT_CONFIG, ArchiveOption, JsonOption, reads_files
from adapters.cli.output import print_json_lines, print_table, write_out
from adapters.cli.report import ReportOption, check_destination, write_report
from adapters.config.loader import load_config, validated
from adapters.config.read_options import ReadOptions
from adapters.config.schema import STANDARD_INPUT, Config, Decision, Window
from adapters.formats.answer_checks import check_labels
from adapters.formats.datasets import accepted, labelled
from adapters.formats.labels import LabelOptions, labels_of
from adapters.formats.named_fields import TrackedOptions
from adapters.formats.stream_check import StreamCheck
from adapters.sources.files import matching_files
from adapters.system.progress_bar import progress_bar
from adapters.views.history import Replay
from adapters.views.history_loader import from_replay
from monitor.errors import InputError
from monitor.models.classifier import Model
from monitor.progress import within
from monitor.records import Record
from monitor.replay.comparison import OURS, Comparison, ReplaySettings, compare_policies, policy_rows
from monitor.replay.training_cache import TrainingCache

log = logging.getLogger(__name__)

COST_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5)  # the default retrain costs, as shares of the window size
CHANCES = 40  # how many windows may start a retrain, unless --every is given
MAX_DOCUMENTS, MAX_COSTS = 300_000, 12
LEAST_LABELLED = 0.1
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@reads_files
def replay(
    options: ReadOptions,
    history: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled records, oldest first. By default, the config's source."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="The config file.")
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labelled reference, in place of a config.")
    ] = None,
    archive: ArchiveOption = None,
    embedding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Word vectors: a hub name or a folder.")
    ] = None,
    window: Annotated[
        int | None, typer.Option(metavar="N", help="The window size, if not the config's.")
    ] = None,
    delay: Annotated[int, typer.Option(min=0, metavar="N", help="How many windows late labels come.")] = 2,
    cost: Annotated[
        list[float] | None, typer.Option(metavar="C", help="A `retrain_cost` to try. Repeatable.")
    ] = None,
    every: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Windows between chances to retrain.")
    ] = None,
    period: Annotated[int, typer.Option(min=1, metavar="N", help="Chances between periodic retrains.")] = 5,
    plot: Annotated[Path, typer.Option(metavar="FILE", help="The plot: .png, .svg or .pdf.")] = Path(
        "replay.png"
    ),
    page: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run labelled history through the engine, and compare retraining policies at each cost."""
    settings = _settings(config, reference, archive or [], embedding, window, options)
    if plot.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot {plot} must end in {', '.join(_PLOT_FORMATS)}")
    if not plot.absolute().parent.is_dir():
        raise InputError(f"--plot {plot} cannot be written: its folder does not exist")
    check_destination(page)
    size, decision = settings.window.size, settings.decision
    amounts = cost or [
        decision.retrain_cost,
        *(round(share * size * decision.error_cost, 6) for share in COST_SHARES),
    ]
    if len(amounts) > MAX_COSTS:
        raise InputError(f"--cost is given {len(amounts)} times, and the limit is {MAX_COSTS}")
    costs = [
        validated(Decision, dict(decision) | {"retrain_cost": each}, "--cost: ").costs(settings.objective)
        for each in sorted(set(amounts))
    ]
    if not isinstance(settings.reference, Path):
        raise InputError("a replay starts from a labelled file as `reference`, and not from `from_stream`")
    require_torch("`replay`")
    with progress_bar() as report:
        report("Reading", 0)
        stream_options = TrackedOptions.of(settings.stream_options if options == ReadOptions() else options)
        files = history or _source_files(settings)
        datasets, domains = read_datasets(settings.reference, settings.archive, settings, settings.vectors)
        history_records = (
            record
            for file in files
            for record in accepted(file, stream_options, datasets.embeddings, classes=datasets.classes)
        )
        check = StreamCheck(datasets, stream_options, labels_come_apart=bool(settings.labels))
        windows = _windows(check.checked(history_records), _late_labels(settings), size)
        if datasets.limitation:
            raise InputError(f"{settings.reference} cannot start a replay. {datasets.limitation}")
        if datasets.reference.predicted:
            log.warning("your own model cannot be retrained here, so the built-in one stands in for it")
        elif settings.retrain.encoder != "fast" or settings.retrain.launcher == "command":
            log.warning("a model is trained at every chance, so the fast encoder stands in for yours")
        domains = {name: list(map(_without_answers, domains[name])) for name in datasets.domains}
        scorer, watched = fit_scorer(
            datasets, domains, settings.vectors, settings.embedding, within(report, 0, 0.05)
        )
        assert watched
        assert isinstance(watched.model, Model)
        if not any(record.label in scorer.classes for own in windows for record in own):
            raise InputError(
                f"no label in the history is a class of the reference, such as {scorer.classes[:3]}"
            )
        check_labels(chain.from_iterable(windows), datasets.label_counts, "the history")
        costs[0].objective.check_classes(scorer.classes)
        usable = {name: labelled(own) for name, own in domains.items() if name not in watched.excluded}
        cache = TrainingCache(
            usable,
            list(map(scorer.with_vectors, windows)),
            delay,
            settings.retrain.training(objective=costs[0].objective),
            costs[0].objective,
        )
        plan = ReplaySettings(
            costs, settings.drift.false_alarm_rate, every or math.ceil(len(windows) / CHANCES), period
        )
        comparisons = compare_policies(cache, scorer, watched.model, plan, within(report, 0.05, 1))
    if as_json:
        print_json_lines(row for comparison in comparisons for row in policy_rows(comparison, size))
    else:
        _print(comparisons, size, f"{len(windows)} windows of {size:,}, with labels {delay} window(s) late")
    from adapters.views.plots import plot_replay  # matplotlib is slow to import

    with write_out(plot) as file:
        plot_replay(comparisons, size, file, plot.suffix.lower().lstrip("."))
    log.info("the plot is in %s", plot)
    if page:
        shown = next(each for each in comparisons if each.costs.retrain_cost == amounts[0])
        subject = f"a replay of {files[0].name}" + f" and {len(files) - 1:,} more" * (len(files) > 1)
        write_report(from_replay(subject, Replay(comparisons, shown, size)), page)


def _settings(
    config: Path | None,
    reference: Path | None,
    archive: list[Path],
    embedding: str | None,
    window: int | None,
    options: ReadOptions,
) -> Config:
    if config and reference:
        raise InputError("give either --config or --reference")
    if reference:
        given = {"reference": reference, "source": {"files": [STANDARD_INPUT]}}
        settings = validated(Config, dict(options) | given, "")
    else:
        settings = load_config(config or DEFAULT_CONFIG)
    changes: dict[str, Any] = {"archive": settings.archive | named_archive(archive)}
    if window is not None:
        changes["window"] = validated(Window, {"size": window}, "--window: ")
    return settings.model_copy(update=changes | {"embedding": embedding or settings.embedding})


def _source_files(config: Config) -> list[Path]:
    patterns = config.source.files
    if not patterns or patterns == [STANDARD_INPUT] or not (files := matching_files(patterns)):
        raise InputError("name the files that hold the labelled history")
    return files


def _late_labels(config: Config) -> dict[str, str]:
    if config.labels and config.labels.kafka:
        log.warning("the labels topic is not read, so only the history's own labels count")
    files = matching_files(config.labels.files or []) if config.labels else []
    rows = (row for file in files for row in accepted(file, LabelOptions.of(config.label_options)))
    return {each.id: each.label for each in labels_of(rows) if each.label is not None}


def _windows(history: Iterable[Record], late: dict[str, str], size: int) -> list[list[Record]]:
    records: list[Record] = []
    for record in history:
        records.append(replace(_without_answers(record), label=late.get(record.id or "", record.label)))
        if len(records) > MAX_DOCUMENTS:
            raise InputError(
                f"the history is over the limit of {MAX_DOCUMENTS:,} documents; give a sample of it"
            )
    if len(records) < 2 * size:
        raise InputError(f"the history has {len(records):,} documents, and two windows need {2 * size:,}")
    if (count := len(labelled(records))) < LEAST_LABELLED * len(records):
        raise InputError(
            f"{count:,} of the history's {len(records):,} documents have a label, and a tenth must; "
            "if the labels have another name, set `fields.label`"
        )
    if all(record.time is not None for record in records):  # exports are as often newest first
        records.sort(key=lambda record: record.time or 0)
    windows = [records[end - size : end] for end in range(size, len(records) + 1, size)]
    while windows and not labelled(windows[-1]):
        windows.pop()
    if len(windows) < 2:
        raise InputError(f"two windows of {size:,} need labels, and those of the history end too soon")
    if left := len(records) - size * len(windows):
        log.info("the last %d documents are left out, as they fill no window that has a label", left)
    return windows


def _without_answers(record: Record) -> Record:
    return replace(record, prediction=None, confidence=None, probabilities=None)


def _print(comparisons: list[Comparison], size: int, about: str) -> None:
    print(f"{about}. Total cost is errors times `error_cost`, plus retrains times `retrain_cost`.")
    for comparison in comparisons:
        print(f"\nretrain_cost {comparison.costs.retrain_cost:,g}")
        print_table(
            ("policy", "retrains", "accuracy", "total cost", "above hindsight"),
            [
                (
                    row["policy"] + " *" * (row["policy"] == OURS),
                    row["retrains"],
                    f"{row['accuracy']:.1%}",
                    f"{row['total_cost']:,.6g}",
                    "" if row["above_hindsight"] is None else f"{row['above_hindsight']:.1%}",
                )
                for row in policy_rows(comparison, size)
            ],
        )
    print("\n* What the daemon would have done.")
