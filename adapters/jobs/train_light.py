"""Training a `fast` or a `hybrid` model, and choosing between them for `auto`. This imports torch."""

import logging
import math
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from adapters.artifacts.bundle_keys import OtherModel
from adapters.artifacts.bundles import write_bundle
from adapters.artifacts.frozen_encoder import FrozenEncoder
from adapters.artifacts.sentence_encoder import FOLDER
from adapters.artifacts.vector_cache import VectorCache
from adapters.config.schema import DEFAULT_EMBEDDING
from adapters.jobs.trained import Trained
from monitor.errors import InputError
from monitor.models.classifier import Classifier, Model, SlowModel
from monitor.models.hybrid import HybridClassifier
from monitor.progress import Report, within
from monitor.training.adapt import adapt_light, tuned_light
from monitor.training.corpus import Corpus
from monitor.training.hyperparameters import TrainingSettings
from monitor.training.operating_point import with_enough_validation
from monitor.training.search import Adapted
from monitor.training.self_training import Linear
from monitor.training.trainer import BudgetSpent

log = logging.getLogger(__name__)

# Without a time budget, `auto` encodes only texts that average at most so many characters. Longer ones
# take minutes for each few thousand, and have enough words for a `fast` model.
SHORT_TEXTS = 200
ENCODING_SHARE = 0.7  # of the time budget; the rest is kept for training
_ENCODED_AT_ONCE, _SAVE_SECONDS = 256, 30


@dataclass(frozen=True)
class _Light:
    corpus: Corpus
    adapted: Adapted[Linear]
    encoder: FrozenEncoder | None = None  # for `hybrid`

    def reporting(self, **facts: Any) -> "_Light":
        return replace(self, adapted=replace(self.adapted, report=replace(self.adapted.report, **facts)))


def train_light(corpus: Corpus, settings: TrainingSettings, report: Report, cache: Path | None) -> Trained:
    """`auto` chooses with the default settings, so that any search is spent on one encoder."""
    spent, searching = _clock(settings.time_budget or math.inf), settings.search / (settings.search + 2)
    corpus = with_enough_validation(corpus, settings.objective)
    chosen = _with_defaults(corpus, settings, within(report, 0, 1 - searching), cache)
    adapted = tuned_light(chosen.adapted, chosen.corpus, settings, spent, within(report, 1 - searching, 1))
    (of_terms, of_sentences), bias = np.split(adapted.model[0], [corpus.vectors.shape[1]]), adapted.model[1]
    words, names = Classifier(corpus.classes, corpus.features, of_terms, bias), list(corpus.sources)
    if (encoder := chosen.encoder) is None:
        model = Model(words, names)
        return Trained(model, adapted.report, partial(write_bundle, value=model))
    classifier = HybridClassifier(words, of_sentences)

    def save(folder: Path) -> None:
        encoder.save_in(folder)
        write_bundle(folder, OtherModel("hybrid", corpus.classes, names, classifier.tensors(), [FOLDER]))

    return Trained(SlowModel(partial(classifier.predict, encoder.vectors), names), adapted.report, save)


def _with_defaults(corpus: Corpus, settings: TrainingSettings, report: Report, cache: Path | None) -> _Light:
    budget, name = settings.time_budget or math.inf, settings.pretrained or DEFAULT_EMBEDDING
    deadline = time.monotonic() + budget
    if settings.encoder == "fast":
        return _Light(corpus, adapt_light(corpus, settings, _clock(budget), report))
    if settings.encoder == "hybrid":
        report("Loading the encoder", 0)
        return _hybrid(corpus, settings, FrozenEncoder(name, cache), deadline, report)

    worth_encoding = settings.time_budget or np.mean(list(map(len, corpus.texts))) <= SHORT_TEXTS
    first_part = within(report, 0, 0.2 if worth_encoding else 1)
    fast = _Light(corpus, adapt_light(corpus, settings, _clock(budget), first_part))
    if not worth_encoding:
        return fast.reporting(
            hybrid_skipped="the texts are long, and no time budget allows for encoding them"
        )
    report("Loading the encoder", 0.2)
    try:
        encoder = FrozenEncoder(name, cache)
    except InputError as error:
        log.warning("the `fast` encoder is used, since %s", error)
        return fast.reporting(hybrid_skipped="the sentence encoder could not be loaded")
    if not _encode(
        encoder.vectors, corpus.texts, within(report, 0.2, 0.7), deadline - (1 - ENCODING_SHARE) * budget
    ):
        return fast.reporting(hybrid_skipped="encoding the texts would overrun the time budget")
    hybrid = _hybrid(corpus, settings, encoder, deadline, within(report, 0.7, 1))
    gain = corpus.validation.gain(hybrid.adapted.validation_logits, fast.adapted.validation_logits)
    return (hybrid if gain.is_clear else fast).reporting(hybrid_gain=gain)


def _hybrid(
    corpus: Corpus, settings: TrainingSettings, encoder: FrozenEncoder, deadline: float, report: Report
) -> _Light:
    _encode(encoder.vectors, corpus.texts, within(report, 0, 0.6))
    seconds = max(deadline - time.monotonic(), (1 - ENCODING_SHARE) * (settings.time_budget or math.inf))
    corpus = replace(corpus, sentences=encoder.vectors(corpus.texts))
    return _Light(corpus, adapt_light(corpus, settings, _clock(seconds), within(report, 0.6, 1)), encoder)


def _encode(vectors: VectorCache, texts: list[str], report: Report, deadline: float = math.inf) -> bool:
    """Fill the cache, unless the pace shows that this would pass the deadline.

    The cache is saved on the way, so that a job that is stopped or gives up leaves less for the next.
    """
    vectors.keep_only(texts)
    missing = vectors.missing(texts)
    parts = math.ceil(len(missing) / _ENCODED_AT_ONCE)
    started = saved = time.monotonic()
    try:
        for part in range(parts):
            now = time.monotonic()
            if started + (now - started) * parts / max(part, 1) > deadline:
                return False
            if now - saved > _SAVE_SECONDS:
                vectors.save()
                saved = now
            report("Encoding", part / parts)
            vectors(missing[part::parts])  # each part is drawn from every source, so that the pace is typical
        return True
    finally:
        vectors.save()


def _clock(seconds: float) -> BudgetSpent:
    started = time.monotonic()
    return lambda: (time.monotonic() - started) / seconds
