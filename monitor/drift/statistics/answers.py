"""The statistics on the watched model's recorded answers: their confidence, their shares and their texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.drift.statistics.documents import Answers, Profile
from monitor.drift.statistics.shares import evidence
from monitor.drift.statistics.tails import tail_scores
from monitor.records import Record

MAX_CLASSES = 200
# Answers are tested only where this share of the documents has one, since the rest may differ in any way.
ANSWERED_SHARE = 0.9
MIN_CLASS_DOCUMENTS = 3


@dataclass(frozen=True, eq=False)
class RecordedAnswers:
    """What the user's model said of each reference document."""

    model: str | None  # its version, where the records name one
    classes: list[str]  # the commonest
    predicted: np.ndarray  # an index into those, one past the end for any other, or -1 for no answer
    confidence: np.ndarray  # NaN where none was logged

    @classmethod
    def of(cls, records: Sequence[Record]) -> "RecordedAnswers | None":
        [(model, _)] = Counter(record.model for record in records).most_common(1)
        answers = Counter(record.prediction for record in records if record.prediction is not None)
        classes = [name for name, count in answers.most_common(MAX_CLASSES) if count > 1]
        recorded = cls(model, classes, *_read(records, model, classes))
        return recorded if classes and np.mean(recorded.predicted >= 0) >= ANSWERED_SHARE else None

    @property
    def own(self) -> Answers:
        return self._answers(self.predicted, self.confidence)

    def read(self, records: Sequence[Record]) -> Answers:
        return self._answers(*_read(records, self.model, self.classes))

    def _answers(self, predicted: np.ndarray, confidence: np.ndarray) -> Answers:
        stated = np.isfinite(confidence)
        doubt = np.where(stated, tail_scores(-confidence, self._usual_doubt), 0)
        return Answers(np.column_stack([predicted >= 0, stated, doubt]), predicted, len(self.classes))

    @cached_property
    def _usual_doubt(self) -> np.ndarray:
        return np.sort(-self.confidence[np.isfinite(self.confidence)])


def _read(records: Sequence[Record], model: str | None, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Another version of the model has its own scale and habits, so its answers count as missing."""
    index = {None: -1} | {name: number for number, name in enumerate(classes)}
    predicted = np.array([index.get(record.prediction, len(classes)) for record in records], np.int16)
    if model is not None:
        predicted[[record.model not in (None, model) for record in records]] = -1
    return predicted, np.where(predicted >= 0, np.array([each.confidence for each in records], float), np.nan)


def answer_statistics(source: Profile, target: Profile) -> list[np.ndarray]:
    """`low_confidence`, `answer_shares` and `within_class`, each NaN where a side lacks what it needs."""
    stack = target.moments.mean.shape[:-1]
    if not (source.classes.size and target.classes.size):
        return [np.full(stack, np.nan)] * 3
    (answered, stated, doubt), (usually_answered, usually_stated, usual_doubt) = (
        np.moveaxis(each.answers, -1, 0) for each in (target, source)
    )
    low_confidence = doubt / np.maximum(stated, 1) - usual_doubt / np.maximum(usually_stated, 1)

    now, before = target.classes[..., 0], source.classes[..., 0]
    scaled = now * target.count / np.maximum(answered, 1)[..., None]
    usual = before * source.count / np.maximum(usually_answered, 1)[..., None]
    shares = np.abs(evidence(scaled, target.count, usual, source.count)).max(axis=-1)

    # The splits of a reference are all tested, so that the null has no gaps.
    has_answers = bool(stack) or answered >= ANSWERED_SHARE * target.count
    has_confidence = (
        bool(stack) or min(stated / target.count, usually_stated / source.count) >= ANSWERED_SHARE
    )
    return [
        np.where(has_confidence, low_confidence, np.nan),
        np.where(has_answers, shares, np.nan),
        np.where(has_answers, shifts_by_class(source, target).max(axis=-1), np.nan),
    ]


def shifts_by_class(source: Profile, target: Profile) -> np.ndarray:
    """The squared distance between the mean vectors behind each answer, over its sampling variance."""
    now, before = target.classes[..., 0], source.classes[..., 0]
    n, m = np.maximum(now, 1), np.maximum(before, 1)
    gaps = target.classes[..., 1:] / n[..., None] - source.classes[..., 1:] / m[..., None]
    return np.asarray(
        np.vecdot(gaps, gaps) / (1 / n + 1 / m) * (np.minimum(now, before) >= MIN_CLASS_DOCUMENTS)
    )
