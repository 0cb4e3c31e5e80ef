"""From a window's signals to its accuracy, and to what a retrain would add."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from monitor.classifier import Predictions
from monitor.harm.judge import Judge
from monitor.harm.signals import Signals, class_indices, dissent
from monitor.text.features import Terms

Z_90 = 1.645
BACKING_SLACK = 0.05


@dataclass(frozen=True, eq=False)
class HarmSummary:
    signals: Signals
    recoverable_errors: float
    domain_documents: np.ndarray  # how many documents resemble each archived domain

    def __add__(self, other: "HarmSummary") -> "HarmSummary":
        return HarmSummary(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Accuracy:
    estimate: float
    low: float
    high: float
    basis: str


@dataclass(frozen=True)
class Harm:
    accuracy: Accuracy
    baseline: float
    credible_loss: float  # the fall from the baseline, less what the calibration's own error could explain
    gain: float  # the accuracy that retraining on the archive would add; it may be negative
    domain_shares: dict[str, float]


@dataclass(frozen=True, eq=False)
class ConfidenceMap:
    """A model's stated confidence against how often it is then right."""

    stated: np.ndarray
    right: np.ndarray

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(confidence), np.nan, np.interp(confidence, self.stated, self.right))


@dataclass(frozen=True, eq=False)
class Calibration:
    """What labelled data says about one model. It outlives any change of drift reference."""

    judge: Judge
    confidence: ConfidenceMap
    baseline: float  # accuracy on labelled reference documents that the model never saw
    baseline_documents: int
    baseline_signals: np.ndarray
    signal_weights: np.ndarray
    weights_without_confidence: np.ndarray
    error_floor: float  # the estimate's standard error on any unfamiliar traffic...
    error_slope: float  # ...and what each point of estimated change adds to it
    gain_slope: np.ndarray  # by domain: the real gain for each unit of the judge's dissent...
    gain_offset: np.ndarray  # ...and for each document
    basis: str

    def summarise(
        self, terms: Terms, predictions: Predictions, blocks: Sequence[slice]
    ) -> list[HarmSummary | None]:
        """For each block of rows, a summary of those that have a prediction, or None if none has."""
        judged, domains = self.judge.opinion(terms)
        predicted = class_indices(predictions, self.judge.classifier.classes)
        confidence = self.confidence(predictions.confidence)
        gains = (domains * (dissent(predicted, judged)[:, None] * self.gain_slope + self.gain_offset)).sum(
            axis=1
        )
        answered = np.array([label is not None for label in predictions.labels])

        def summary(rows: np.ndarray) -> HarmSummary | None:
            if not len(rows):
                return None
            signals = Signals.of(predicted[rows], confidence[rows], judged[rows])
            return HarmSummary(signals, float(gains[rows].sum()), domains[rows].sum(axis=0))

        return [summary(block.start + np.flatnonzero(answered[block])) for block in blocks]

    def assess(self, window: HarmSummary) -> Harm:
        documents = window.signals.documents
        unstated = window.signals.unstated / documents
        weights = (1 - unstated) * self.signal_weights + unstated * self.weights_without_confidence
        means = window.signals.means()
        # The judge's mean probability for the model's answers bounds the estimate, whatever the model claims.
        backing, usual_backing = means[1] + means[2], self.baseline_signals[1] + self.baseline_signals[2]
        ceiling = min(self.baseline + backing - usual_backing + BACKING_SLACK, 1.0)
        # Unfamiliar text brings a model down to guessing. It does worse only if the judge says it is wrong.
        floor = min(1 / len(self.judge.classifier.classes), backing, self.baseline)
        estimate = float(max(min(self.baseline + (means - self.baseline_signals) @ weights, ceiling), floor))
        change = estimate - self.baseline
        lasting = self.baseline * (1 - self.baseline) / self.baseline_documents + self.error_floor**2
        variance = lasting + estimate * (1 - estimate) / documents + (self.error_slope * change) ** 2
        margin = Z_90 * variance**0.5
        basis = self.basis + (f"; {unstated:.0%} of these predictions have no confidence" if unstated else "")
        return Harm(
            Accuracy(estimate, max(estimate - margin, 0.0), min(estimate + margin, 1.0), basis),
            self.baseline,
            self.baseline - estimate - Z_90 * lasting**0.5,
            min(max(window.recoverable_errors / documents, -estimate), 1 - estimate),
            dict(zip(self.judge.domains, (window.domain_documents / documents).tolist(), strict=True)),
        )
