"""What is in service, and the one pass in which it scores a batch of records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise

from monitor.classifier import Classifier, Predictions
from monitor.drift.landmarks import Landmarks
from monitor.drift.reference import Reference
from monitor.drift.summary import TextSummary
from monitor.harm.calibration import Calibration, HarmSummary
from monitor.records import Record
from monitor.text.features import Terms
from monitor.text.given import Encoder, encoded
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
    encoder: Encoder | None = None  # for a reference that was fitted on a transformer's vectors
    samples: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each archived domain

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.reference, self.samples)

    def predict(self, records: Sequence[Record]) -> Predictions:
        return self.model.predict(Terms.of_records(records)) if self.model else Predictions.recorded(records)

    def score(self, blocks: Sequence[Sequence[Record]]) -> list[tuple[Summary, Predictions]]:
        """Blocks share one pass, which is quicker and gives each the result that it would get alone."""
        if not blocks:
            return []
        if self.encoder:  # block by block, since padding makes its results depend a little on the batch
            blocks = [encoded(block, self.encoder) for block in blocks]
        records = list(chain.from_iterable(blocks))
        slices = [slice(*ends) for ends in pairwise(accumulate(map(len, blocks), initial=0))]
        words = split_words([record.text for record in records])
        harms: Sequence[HarmSummary | None] = [None] * len(blocks)
        if self.calibration is None:
            predictions = Predictions.recorded(records)
        else:
            terms = Terms.of(words)
            predictions = self.model.predict(terms) if self.model else Predictions.recorded(records)
            harms = self.calibration.summarise(terms, predictions, slices)
        scored = []
        for block, rows, text, harm in zip(
            blocks, slices, self.reference.summarise(records, words, slices), harms, strict=True
        ):
            times = _span([record.time for record in block if record.time is not None])
            scored.append(
                (Summary(text, harm, self._new_classes(block, predictions[rows]), times), predictions[rows])
            )
        return scored

    def _new_classes(self, records: Sequence[Record], predictions: Predictions) -> list[str]:
        if self.calibration is None:
            return []
        seen = {*predictions.labels, *(record.label for record in records)}
        new = seen.difference(self.calibration.judge.classifier.classes)
        return sorted({name[:MAX_CLASS_NAME] for name in new if name})[:MAX_NEW_CLASSES]


def _span(times: list[float]) -> list[float]:
    return [min(times), max(times)] if times else []
