"""From a window's signals to its accuracy, and to what a retrain would add."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from monitor.classifier import Predictions
from monitor.harm.correction import Z_90, Estimate, Evidence, Forecast, corrected, finding
from monitor.harm.curve import Curve, SurpriseMap
from monitor.harm.formula import Formula
from monitor.harm.gain import GainMap
from monitor.harm.judge import Judge
from monitor.harm.signals import Answers, Yardstick
from monitor.text.features import Terms
from monitor.text.words import Words

LEAST_SPREAD = 0.05
_LEAST_SHARE = 0.01  # a domain with less of the traffic is not mentioned


@dataclass(frozen=True, eq=False)
class HarmSummary:
    """Sums over documents, so that blocks add up to a window."""

    documents: int
    unstated: int  # those with no confidence
    right: float  # as estimated
    error: float
    usual: float  # those that would be right if only the class shares had changed
    strangeness: float
    recoverable: float
    domains: np.ndarray  # how many resemble each archived domain

    def __add__(self, other: "HarmSummary") -> "HarmSummary":
        return HarmSummary(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Harm:
    accuracy: Estimate
    baseline: float
    credible_loss: (
        float  # the fall from the baseline that neither class shares nor the method's error explain
    )
    gain: float  # the accuracy that retraining on the archive would add; it may be negative
    forecast: Forecast  # before the stream's own labels corrected it
    broad_gain: float = 0.0  # on the archive's domains at large


@dataclass(frozen=True, eq=False)
class Calibration:
    """What labelled data says about one model. It outlives any change of drift reference."""

    judge: Judge
    confidence: Curve  # from what the model states to how often it is then right
    surprise: SurpriseMap | None  # for a model that may state none
    yardstick: Yardstick
    formula: Formula
    gain: GainMap
    anchors: list[Evidence]  # how far off the formula is on each archived domain
    baseline: float  # accuracy on labelled reference documents that the model never saw
    basis: str

    def summarise(
        self, words: Words, terms: Terms, predictions: Predictions, blocks: Sequence[np.ndarray]
    ) -> list[HarmSummary | None]:
        """For each set of rows, a summary of those that have a prediction, or None if none has."""
        predicted = predictions.indices(self.judge.classifier.classes)
        answers = Answers(predicted, self.confidence(predictions.confidence), self.judge.opinion(terms))
        answered = np.array([label is not None for label in predictions.labels])
        surprise = np.zeros(len(predicted))
        if self.surprise and np.isnan(answers.confidence[answered]).any():
            surprise = self.surprise.surprise.scores(words)
        blocks = [rows[answered[rows]] for rows in blocks]
        return [self.summary(answers[rows], surprise[rows]) if len(rows) else None for rows in blocks]

    def summary(self, answers: Answers, surprise: np.ndarray) -> HarmSummary:
        documents, unstated = len(surprise), int(np.isnan(answers.confidence).sum())
        reading = self.yardstick.read(answers, self.surprise.at(surprise) if self.surprise else 0.0)
        accuracy = self.formula.accuracy(reading, unstated / documents, len(self.judge.classifier.classes))
        return HarmSummary(
            documents,
            unstated,
            right=accuracy * documents,
            error=self.formula.error(reading, accuracy) * documents,
            usual=reading.usual * documents,
            strangeness=reading.strangeness * documents,
            recoverable=float(self.gain(answers.predicted, answers.opinion).sum()),
            domains=answers.opinion.domains.sum(axis=0),
        )

    def forecast(self, window: HarmSummary) -> Forecast:
        """From all that was known when the calibration was made."""
        accuracy = window.right / window.documents
        shares = zip(self.judge.domains, (window.domains / window.documents).tolist(), strict=True)
        forecast = Forecast(
            accuracy,
            math.hypot(window.error / window.documents, self.formula.luck**0.5 * self.yardstick.error),
            max(self.formula.luck * accuracy * (1 - accuracy), LEAST_SPREAD),
            window.strangeness / window.documents,
            {name: round(share, 3) for name, share in shares if share >= _LEAST_SHARE},
        )
        return corrected(forecast, finding(forecast, self.anchors))

    def assess(self, window: HarmSummary, evidence: Iterable[Evidence] = ()) -> Harm:
        """`evidence` is how this calibration's forecasts for earlier windows turned out."""
        forecast, basis = self.forecast(window), self.basis
        best = corrected(forecast, found := finding(forecast, evidence))
        basis += f"; corrected by {found.labels:,.0f} recent labels" if found else ""
        if window.unstated and np.isfinite(self.yardstick.answers.confidence).any():
            basis += f"; {window.unstated / window.documents:.0%} of these predictions have no confidence"
        accuracy = best.interval(window.documents, basis, 0.0, 1.0)
        by_shares = min(window.usual / window.documents - self.yardstick.accuracy, 0.0)
        doubt = Z_90 * min(best.error, math.hypot(self.formula.error_floor, self.yardstick.error))
        gain = min(max(window.recoverable / window.documents, -accuracy.estimate), 1 - accuracy.estimate)
        return Harm(
            accuracy,
            self.baseline,
            self.baseline + by_shares - accuracy.estimate - doubt,
            gain,
            forecast,
            self.gain.broad,
        )
