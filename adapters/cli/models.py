"""`train` and `predict`: DistanceNet-Bandit on files, with no daemon."""

import json
import logging
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from adapters.bundles import read_bundle, write_bundle
from adapters.cli.options import reads_files
from adapters.cli.output import print_facts, print_json_lines
from adapters.config.loader import validated
from adapters.config.schema import Retrain
from adapters.datasets import Survey, accepted, check_sources, labelled, named_domains
from adapters.progress import console
from adapters.reading.files import read_file
from adapters.reading.options import ReadOptions
from adapters.reading.rejections import Rejection
from monitor.archive import MIN_DOMAIN_DOCUMENTS
from monitor.classifier import Model
from monitor.errors import InputError
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.pipelines import train_on_sources
from monitor.training.settings import Distance, Encoder, TrainingSettings

log = logging.getLogger(__name__)

_PREDICTED_AT_ONCE = 500


@reads_files
def train(
    options: ReadOptions,
    source: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE", help="A labelled domain, named by its file up to the first dot. Repeatable."
        ),
    ],
    target: Annotated[
        Path, typer.Option(metavar="FILE", help="The text to adapt to. Its labels are ignored.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the model goes, replacing any there.")],
    more_sources: Annotated[
        list[Path] | None, typer.Argument(hidden=True, metavar="")
    ] = None,  # --source *.csv
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labelled target text, to reward the bandit with.")
    ] = None,
    encoder: Encoder = TrainingSettings.encoder,
    distance: Distance = TrainingSettings.distance,
    beta: Annotated[float, typer.Option(help="The distance's weight in the loss.")] = TrainingSettings.beta,
    seed: int = TrainingSettings.seed,
) -> None:
    """Train a classifier for a target domain, with a bandit choosing among labelled source domains."""
    asked = {"encoder": encoder, "distance": distance, "beta": beta, "seed": seed}
    settings = validated(Retrain, asked, "").training()
    paths = named_domains([*source, *(more_sources or ())])
    sources = {name: labelled(accepted(path, options)) for name, path in paths.items()}
    check_sources({name: Survey.of(path, sources[name]) for name, path in paths.items()})
    if not (unlabelled := list(accepted(target, options))):
        raise InputError(f"the target {target} has no documents")
    labelled_target = _validation(validation, options, sources) if validation else []
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()  # fail now, rather than after training
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}") from None

    def progress(pulls: range) -> Iterable[int]:
        return track(pulls, "Training", console=console, transient=True)

    adapted, excluded = train_on_sources(sources, unlabelled, labelled_target, settings, progress)
    for name in excluded:
        log.warning("the source `%s` is not used: its labels contradict the others'", name)
    pulls = dict.fromkeys(sources, 0) | adapted.pulls
    report = {
        "pulls": pulls,
        "excluded": excluded,
        "validated_on": "target" if validation else "sources",
        "validation_accuracy": round(adapted.validation_accuracy, 4),
        **asdict(settings),
    }
    write_bundle(out, Model(adapted.classifier, list(adapted.pulls)))
    (out / "training.json").write_text(json.dumps(report, indent=1) + "\n")
    print_facts([
        ("Model", str(out)),
        ("Pulls", ", ".join(f"{name} {count}" for name, count in pulls.items())),
        ("Validation", f"{adapted.validation_accuracy:.1%} on the {report['validated_on']}"),
    ])  # fmt: skip


def _validation(path: Path, options: ReadOptions, sources: dict[str, list[Record]]) -> list[Record]:
    classes = {record.label for records in sources.values() for record in records}
    usable = [record for record in accepted(path, options) if record.label in classes]
    if len(usable) < MIN_DOMAIN_DOCUMENTS:
        raise InputError(
            f"the validation file {path} has {len(usable)} records labelled with a class of the sources, "
            f"and needs at least {MIN_DOMAIN_DOCUMENTS}"
        )
    return usable


@reads_files
def predict(
    options: ReadOptions,
    model: Annotated[Path, typer.Argument(help="A model bundle, from `train` or as `status` names it.")],
    file: Annotated[Path, typer.Argument(help="The records to classify, or - for standard input.")],
) -> None:
    """Print one JSON line for each record. A bad record's line has a null prediction, and says why."""
    classifier = read_bundle(model, Model).classifier
    unused = {name: None for name, _ in options.fields if name not in ("text", "id")}  # they cannot be wrong
    items = read_file(file, options.model_copy(update={"fields": options.fields.model_copy(update=unused)}))
    while batch := list(islice(items, _PREDICTED_AT_ONCE)):
        records = [item for item in batch if isinstance(item, Record)]
        lines = iter(classifier.predict(Terms.of_records(records)).lines(records) if records else ())
        print_json_lines(_unanswered(item) if isinstance(item, Rejection) else next(lines) for item in batch)


def _unanswered(rejection: Rejection) -> dict[str, object]:
    return {"id": rejection.position, "prediction": None, "confidence": None, "rejected": rejection.detail}
