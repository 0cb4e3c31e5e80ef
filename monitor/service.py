"""What is in service, and the one pass in which it scores a batch of records."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.classifier import Classifier, Predictions
from monitor.drift.reference import Reference
from monitor.drift.summary import TextSummary
from monitor.harm.calibration import Calibration, HarmSummary
from monitor.records import Record
from monitor.text.features import Terms
from monitor.text.words import split_words

MAX_NEW_CLASSES = 10
MAX_CLASS_NAME = 80


@dataclass(frozen=True, eq=False)
class Summary:
    """A window, or any part of one. Its size does not depend on the number of documents."""

    text: TextSummary
    harm: HarmSummary | None
    new_classes: list[str]
    time_span: list[float]  # the earliest and latest record times, or empty

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.text + other.text,
            self.harm + other.harm if self.harm and other.harm else self.harm or other.harm,
            sorted({*self.new_classes, *other.new_classes})[:MAX_NEW_CLASSES],
            _span(self.time_span + other.time_span),
        )


@dataclass(frozen=True, eq=False)
class Service:
    """With a calibration but no model, the watched model is the user's own, known by its recorded answers."""

    reference: Reference
    model: Classifier | None = None
    calibration: Calibration | None = None
    reference_version: int = 1
    model_version: int | None = None

    def predict(self, records: Sequence[Record]) -> Predictions:
        return self.model.predict(Terms.of_records(records)) if self.model else Predictions.recorded(records)

    def score(self, records: Sequence[Record]) -> tuple[Summary, Predictions]:
        words = split_words([record.text for record in records])
        harm, new_classes = None, set[str | None]()
        if self.calibration is None:
            predictions = Predictions.recorded(records)
        else:
            terms = Terms.of(words)
            predictions = self.model.predict(terms) if self.model else Predictions.recorded(records)
            harm = self.calibration.summarise(terms, predictions)
            new_classes = {*predictions.labels, *(record.label for record in records)}
            new_classes -= set(self.calibration.judge.classifier.classes)
        summary = Summary(
            self.reference.summarise(words),
            harm,
            sorted({name[:MAX_CLASS_NAME] for name in new_classes if name})[:MAX_NEW_CLASSES],
            _span([record.time for record in records if record.time is not None]),
        )
        return summary, predictions


def _span(times: list[float]) -> list[float]:
    return [min(times), max(times)] if times else []
