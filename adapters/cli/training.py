"""`train` and `predict`: DistanceNet-Bandit on files, with no daemon."""

import logging
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from adapters.artifacts.bundles import is_by_command, read_model, transformer_files
from adapters.artifacts.card import CARD, facts_of, summary, write_card
from adapters.artifacts.models import as_predictor
from adapters.artifacts.pretrained import require_transformers
from adapters.artifacts.sentence_encoder import FOLDER
from adapters.artifacts.torch_install import require_torch
from adapters.artifacts.vector_cache import CACHE_FILE
from adapters.cli.options import reads_files
from adapters.cli.output import print_json_lines, print_labelled
from adapters.config.loader import section_of, validated
from adapters.config.read_options import ReadOptions
from adapters.config.schema import Decision, ObjectiveSettings, Retrain
from adapters.formats.answer_checks import check_labels
from adapters.formats.datasets import DatasetStats, accepted, check_sources, labelled, named_domains
from adapters.formats.named_fields import TrackedOptions
from adapters.formats.read_file import read_file
from adapters.formats.rejections import Rejection
from adapters.formats.stream_check import require_names
from adapters.jobs.own_classifier import classifier_to_train
from adapters.jobs.train_model import train_model
from adapters.system.progress_bar import progress_bar
from monitor.errors import InputError
from monitor.models.archive import MIN_DOMAIN_DOCUMENTS
from monitor.records import Record
from monitor.training.hyperparameters import Distance, Encoder, Policy, TrainingSettings
from monitor.training.pipelines import corpus_of

log = logging.getLogger(__name__)

_PREDICTED_AT_ONCE = 500
_LEAST_SKILL = 0.03
_PRINTED = "Training", "", "Search", "Validation", "Objective"  # of the card's lines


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
    encoder: Annotated[
        Encoder,
        typer.Option(
            help="fast takes seconds. hybrid adds a sentence encoder, and auto picks one of the two. "
            "The others take minutes, and use a GPU if there is one."
        ),
    ] = "auto",
    pretrained: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A hub model or its folder, by default MiniLM. A classifier keeps its head and class names. "
            "For bilstm, or a GloVe file.",
        ),
    ] = None,
    distance: Annotated[
        Distance | None, typer.Option(help="The distance in the loss. By default, chosen on validation.")
    ] = None,
    beta: Annotated[
        float | None,
        typer.Option(help="The distance's weight in the loss. By default, chosen on validation."),
    ] = None,
    mask_quantile: Annotated[
        float, typer.Option(help="Sources farther from the target than this get no distance loss.")
    ] = TrainingSettings.mask_quantile,
    bandit: Policy = TrainingSettings.bandit,
    self_training: Annotated[
        bool, typer.Option(help="Also learn from the model's surest answers on the target.")
    ] = TrainingSettings.self_training,
    time_budget: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Shorten training to about this, such as 90s or 10m."),
    ] = None,
    search: Annotated[
        int, typer.Option(metavar="N", help="Try this many other settings, and keep one for a clear gain.")
    ] = TrainingSettings.search,
    objective: Annotated[
        str | None,
        typer.Option(metavar="YAML", help="As in a config, such as 'floors: {spam: {recall: 0.9}}'."),
    ] = None,
    seed: int = TrainingSettings.seed,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the texts' sentence vectors here, for the next run."),
    ] = None,
) -> None:
    """Train a classifier for a target domain, with a bandit choosing among labelled source domains."""
    asked = {name: value for name, value in locals().items() if name in Retrain.model_fields}
    wanted = section_of(ObjectiveSettings, objective, "--objective") if objective else None
    settings = validated(Retrain, asked, "").training(objective=Decision().costs(wanted).objective)
    if encoder == "fast" and pretrained:
        raise InputError("--pretrained is for an --encoder other than fast")
    require_torch("`train`")
    if encoder == "transformer":
        require_transformers()
    paths = named_domains([*source, *(more_sources or ())])
    options = TrackedOptions.of(options)
    sources = {name: labelled(accepted(path, options)) for name, path in paths.items()}
    check_sources({name: DatasetStats.of(path, sources[name]) for name, path in paths.items()})
    if not (unlabelled := list(accepted(target, options))):
        raise InputError(f"the target {target} has no documents")
    labelled_target = _validation(validation, options, sources) if validation else []
    require_names(options, "these files")
    own = classifier_to_train(settings, options.classes, [each for part in sources.values() for each in part])
    replaced = _prepare(out, "transformer" if own else encoder)
    corpus, excluded = corpus_of(sources, unlabelled, labelled_target)
    settings.objective.check_classes(corpus.classes)
    for name in excluded:
        log.warning("the source `%s` is not used: its labels contradict the others'", name)
    with progress_bar() as report:
        trained = train_model(corpus, settings, report, cache and cache / CACHE_FILE, own)
    facts = (
        facts_of(sources, unlabelled, settings, trained.training_report, excluded=excluded) | trained.facts
    )
    try:
        trained.save(out)
        for name in set(replaced) - set(transformer_files(out)):
            (shutil.rmtree if (out / name).is_dir() else Path.unlink)(out / name)
        write_card(out, facts, trained.training_report)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}") from None
    assert trained.training_report
    if point := trained.training_report.operating_point:  # accuracy says little where a rare class matters
        for floor in point.floors:
            if floor.estimate < floor.floor:
                log.warning(
                    "the floor on %s for `%s` is not met on validation", floor.metric, floor.class_name
                )
    elif trained.training_report.validation_accuracy < corpus.validation.by_guessing + _LEAST_SKILL:
        log.warning(
            "the model is hardly better than guessing; it needs more time, or sources more like the target"
        )
    print_labelled([
        ("Model", f"{out}, described in {out / CARD}"),
        ("Pulls", ", ".join(f"{name} {count}" for name, count in facts["pulls"].items())),
        *(fact for fact in summary(facts) if fact[0] in _PRINTED),
    ])  # fmt: skip


def _prepare(out: Path, encoder: Encoder) -> list[str]:
    """Fail now, rather than after training. Returns the files of any transformer that is there."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}") from None
    if (parent := out.resolve().parent).name == "models" and (parent.parent / "calibrations").is_dir():
        raise InputError(f"--out {out} is among a daemon's bundles, which never change; name another folder")
    names = transformer_files(out)
    if encoder == "transformer" and not names and (out / "config.json").exists():
        raise InputError(
            f"--out {out} holds a config.json that training would overwrite; name another folder"
        )
    if encoder in ("hybrid", "auto") and FOLDER not in names and (out / FOLDER).exists():
        raise InputError(f"--out {out} holds a `{FOLDER}` that training may overwrite; name another folder")
    return names


def _validation(path: Path, options: ReadOptions, sources: dict[str, list[Record]]) -> list[Record]:
    classes = Counter(record.label for records in sources.values() for record in records if record.label)
    records = list(accepted(path, options))
    usable = [record for record in records if record.label in classes]
    if len(usable) < MIN_DOMAIN_DOCUMENTS:
        raise InputError(
            f"the validation file {path} has {len(usable)} records labelled with a class of the sources, "
            f"and needs at least {MIN_DOMAIN_DOCUMENTS}"
        )
    check_labels(records, classes, path)
    return usable


@reads_files
def predict(
    options: ReadOptions,
    model: Annotated[Path, typer.Argument(help="A model bundle, from `train` or as `status` names it.")],
    file: Annotated[Path, typer.Argument(help="The records to classify, or - for standard input.")],
) -> None:
    """Print one JSON line for each record. A bad record's line has a null prediction, and says why."""
    folder = model.resolve() if model.exists() else model  # a promotion may move the link meanwhile
    if is_by_command(stored := read_model(folder)):
        raise InputError(f"{model} was trained by `retrain.command`, and only your own program can run it")
    classifier = as_predictor(stored, folder)
    options = options.model_copy(update={"fields": options.fields.only("id")})  # so no other rejects a record
    batch: list[Record | Rejection] = []

    def answer() -> None:
        records = [item for item in batch if isinstance(item, Record)]
        lines = iter(classifier.predict(records).lines(records) if records else ())
        print_json_lines(_unanswered(item) if isinstance(item, Rejection) else next(lines) for item in batch)
        batch.clear()

    for item in read_file(file, options, None if file.is_file() else answer):
        batch.append(item)
        if len(batch) >= _PREDICTED_AT_ONCE:
            answer()
    answer()


def _unanswered(rejection: Rejection) -> dict[str, object]:
    return {"id": rejection.position, "prediction": None, "confidence": None, "rejected": rejection.detail}
