"""The answers of the user's model on archived domains whose files record none."""

from collections.abc import Sequence

import numpy as np

from monitor.models.archive import REFERENCE, Archive, is_dated
from monitor.models.classifier import SlowModel
from monitor.performance.evaluation import LEAST_QUESTIONS, SLOW_QUESTIONS
from monitor.records import Record
from monitor.training.pipelines import Domains


def unanswered_domains(domains: Domains) -> list[str]:
    configured = (name for name in domains if not is_dated(name))
    return [name for name in configured if all(record.prediction is None for record in domains[name])]


def with_missing_answers(domains: Domains, model: SlowModel, *, unless_learned: bool = False) -> Domains:
    """A sample of each such domain gets the model's answers. It starts with the held-out documents.

    Users archive what their model was trained on, where its accuracy says nothing of new text. With
    `unless_learned`, a domain on which it makes fewer mistakes than on the reference is left as it is.
    """
    completed = dict(domains)
    for name in unanswered_domains(domains):
        archive = Archive.of({name: domains[name]})
        asked = archive.hash_sample(
            archive.rows_of(name), max(SLOW_QUESTIONS // len(domains), LEAST_QUESTIONS)
        )
        answers = model.predict(archive.only(asked).records).spread(np.flatnonzero(asked), len(asked))
        answered = answers.onto(archive.records)
        if not (unless_learned and _error_rate(answered) < _error_rate(domains[REFERENCE])):
            completed[name] = answered
    return completed


def _error_rate(records: Sequence[Record]) -> float:
    return float(np.mean([each.prediction != each.label for each in records if each.prediction is not None]))
