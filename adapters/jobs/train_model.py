"""Running DistanceNet-Bandit with any encoder, against the clock."""

import functools
import math
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.artifacts.bundle_keys import OtherModel
from adapters.artifacts.bundles import write_bundle
from adapters.artifacts.classifier_report import OWN_CLASSIFIER
from adapters.artifacts.pretrained import load_transformer, word_vectors
from adapters.artifacts.torch_install import require_torch
from adapters.config.schema import DEFAULT_EMBEDDING
from adapters.jobs.own_classifier import OwnClassifier
from adapters.jobs.trained import Trained
from adapters.system.environment import heavy_threads
from monitor.models.classifier import SlowModel
from monitor.progress import Report, silently
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import HEAVY_ENCODERS, TrainingSettings

if TYPE_CHECKING:
    from monitor.training.heavy import HeavyModel, HeavyNetwork


def train_model(
    corpus: Corpus,
    settings: TrainingSettings,
    report: Report = silently,
    cache: Path | None = None,
    own: OwnClassifier | None = None,
) -> Trained:
    """This imports torch. `cache` is the file that keeps sentence vectors between jobs.

    With `own`, training goes on from that classifier, whichever encoder the settings name.
    """
    require_torch("training")  # a Kubernetes Job's image may differ from the daemon's
    from adapters.jobs.train_light import train_light
    from monitor.training.adapt import adapt_heavy
    from monitor.training.bilstm import BiLstm
    from monitor.training.heavy import use_threads
    from monitor.training.transformer import TransformerClassifier

    def spent() -> float:
        return (time.monotonic() - started) / (settings.time_budget or math.inf)

    if own:
        settings = replace(settings, encoder="transformer")
    if settings.encoder not in HEAVY_ENCODERS:
        return train_light(corpus, settings, report, cache)

    names = list(dict.fromkeys([*(own.trained_on if own else ()), *corpus.sources]))
    report("Loading the encoder", 0)
    use_threads(heavy_threads())
    new_network = _network_maker(corpus, settings, own)
    started = time.monotonic()  # time spent downloading does not count against the budget
    network, training_report = adapt_heavy(corpus, settings, new_network, spent, report)
    heavy = network.model

    def save(folder: Path) -> None:
        if isinstance(heavy, BiLstm):
            write_bundle(folder, OtherModel("bilstm", heavy.classes, names, heavy.tensors()))
            return
        assert isinstance(heavy, TransformerClassifier)
        with tempfile.TemporaryDirectory(dir=folder) as aside:
            if own:
                own.files.save_retrained(heavy.model, Path(aside))
            else:
                for part in (heavy.model, heavy.tokenizer):
                    part.save_pretrained(aside)
            files = sorted(path.name for path in Path(aside).iterdir())
            for name in files:  # copied, since safetensors writes files that only their owner can read
                shutil.copyfile(Path(aside, name), folder / name)
        write_bundle(folder, OtherModel("transformer", heavy.classes, names, {}, files))

    facts = {OWN_CLASSIFIER: own.facts(corpus.classes)} if own else {}
    return Trained(SlowModel(heavy.predict, names), training_report, save, facts)


def _network_maker(
    corpus: Corpus, settings: TrainingSettings, own: OwnClassifier | None
) -> "Callable[[], HeavyNetwork]":
    from monitor.training.bilstm import BiLstm
    from monitor.training.heavy import HeavyNetwork
    from monitor.training.own_head import OwnHeadNetwork, Rehearsal
    from monitor.training.transformer import TransformerClassifier

    if own:
        copy = own.network.maker(corpus.classes, settings.seed)
        rehearsal = functools.cache(
            functools.partial(Rehearsal.of, own.network, corpus)
        )  # made within the time budget
        return lambda: OwnHeadNetwork(copy(), corpus, rehearsal())
    pretrained = settings.pretrained or DEFAULT_EMBEDDING
    if settings.encoder == "bilstm":
        make: Callable[[], HeavyModel] = BiLstm.maker(corpus, word_vectors(pretrained), settings.seed)
    else:
        load = functools.partial(load_transformer, pretrained, corpus.classes)
        first = TransformerClassifier.with_new_head(load, corpus.classes, settings.seed)
        make = first.maker(corpus.classes, settings.seed)
    return lambda: HeavyNetwork(make(), corpus.texts)
