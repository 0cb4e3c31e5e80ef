"""From a window's sums to its confusion matrix, and to what a retrain would add."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from monitor.drift.detection.verdict import MIN_WINDOW
from monitor.drift.reference.reference import MAX_SEGMENT_NAME
from monitor.models.archive import is_dated
from monitor.models.classifier import Predictions
from monitor.performance.anchor import ANCHOR_DOCUMENTS, ConfidenceAnchor, advanced
from monitor.performance.answer_shares import AnswerShares, ClassShare
from monitor.performance.confidence_check import LowConfidence, chance
from monitor.performance.confusion import Baseline, Confusion, Counts, Uncertainty, count_matrix
from monitor.performance.correction import Z_90, Estimate, Evidence, Forecast, correction, finding
from monitor.performance.formula import (
    CLEAR_AT,
    SIGNAL_NOISE,
    Comparison,
    Reading,
    Weights,
    rank_noise,
    read,
    spread,
)
from monitor.performance.gain import GainMap, NewLabels
from monitor.performance.mistakes import MistakePatterns, with_labels
from monitor.performance.proxy import ProxyModel
from monitor.performance.signals import (
    FAMILIARITY,
    MAX_SEGMENTS,
    MAX_VERSIONS,
    Answers,
    PerformanceSums,
    Signal,
    SignalScales,
    SignalSums,
    largest,
    second_choices,
)
from monitor.performance.validation import Match, ValidationSet, mean_where_stated
from monitor.performance.weights import WEIGHTS
from monitor.records import Record
from monitor.text.features import Terms

State = Literal["fine", "unsure", "harmed", "blind"]

CREDIBLE_ERROR = 0.03  # the most of the method's error that the credible loss allows for
NO_BASELINE_ERROR = 0.06  # how far below the proxy model's accuracy a model with no baseline may be
_LEAST_SHARE = 0.01  # a domain or class with less of the traffic is not mentioned


@dataclass(frozen=True)
class LabelEvidence(Evidence):
    """One window's labels, with what they found behind each answer."""

    counts: Counts = field(default_factory=dict)


@dataclass(frozen=True)
class Performance:
    """What the decision needs, all in accuracy."""

    accuracy: Estimate
    baseline: float  # the proxy model's accuracy stands in where the reference's cannot be trusted
    credible_loss: float  # the fall from the baseline that neither class shares nor chance explain
    gain: float  # the accuracy that retraining on the archive would add; it may be negative
    forecast: Forecast  # before the stream's own labels corrected it
    broad_gain: float = 0.0  # on the archive's domains at large
    new_labels: NewLabels = field(default_factory=NewLabels)


@dataclass(frozen=True)
class AuditFinding:
    """What an audit of traffic like this has found so far."""

    state: State
    first: int  # of its windows
    last: int
    labels: int
    model_labels: int  # of those
    accuracy_high: float  # on the audited documents
    floor: tuple[str, str] | None  # the class and metric that are below their floor, or in doubt
    no_baseline: bool
    earlier: bool = False  # whether windows have closed since its last


@dataclass(frozen=True, eq=False)
class TrafficEstimate:
    """For a window, or one segment of it."""

    confusion: Confusion
    shares: AnswerShares
    unfamiliar: float  # the share of the traffic that is unlike anything labelled
    new_traffic: bool  # whether that share is clearly above zero
    changed: bool  # whether any signal has moved by more than sampling and the class mix explain
    own_baseline: bool  # False for a segment that is compared with the whole reference
    audit: AuditFinding | None = None  # with one, the confusion takes in its labels
    vouched: bool = False  # for a segment: whether the audit of all the traffic speaks for it
    ordinary: bool = False  # whether no signal, share of the answers or label sets it apart


@dataclass(frozen=True, kw_only=True)
class Assessment(Performance):
    """All that is estimated for a window."""

    whole: TrafficEstimate
    segments: dict[str, TrafficEstimate]
    routed_to: dict[str, float]  # the share of the unfamiliar traffic that gets each answer, largest first
    labels: float  # of the stream, that corrected the estimate
    moved_with_version: ClassShare | None = None  # the class that an unchecked new version has moved most
    may_be_chance: bool = False  # whether one window's luck, or a run of bad labels, could explain a loss
    unlabelled: bool = False  # no labels stand behind the estimate, so only an audit's figures mean anything

    @property
    def known(self) -> bool:
        """Whether its figures may be shown."""
        return not self.unlabelled or self.whole.audit is not None


@dataclass(frozen=True, eq=False)
class PerformanceEstimator:
    """What labelled data says about one model. It outlives any change of drift reference."""

    proxy: ProxyModel
    scales: SignalScales
    validation: ValidationSet
    segments: dict[str, ValidationSet]  # those that the reference has enough of
    gain: GainMap
    reference_counts: dict[str, dict[str, float]]  # the confusion on the reference, which is the baseline
    reference_version: str | None  # the `model` on the reference's records
    proxy_accuracy: float | None  # on the reference; None unless the answers are those on the records
    trained_on_reference: bool  # as its accuracy there shows by itself
    basis: str
    unlabelled_reference: bool = False  # the model's own answers stand in for the reference's labels
    baseline_from_audit: bool = False  # it then rests on fewer labels than the reference has documents

    @property
    def classes(self) -> list[str]:
        return self.proxy.classifier.classes

    @cached_property
    def configured_domains(self) -> int:
        return max(sum(not is_dated(name) for name in self.proxy.domains), 1)

    @cached_property
    def reference(self) -> Baseline:
        return Baseline.of(count_matrix([self.reference_counts], self.classes))

    @property
    def baseline(self) -> float:
        return self.reference.accuracy

    def has_baseline(self, anchor: ConfidenceAnchor | None) -> bool:
        return not self.unlabelled_reference and not self.learned_reference(anchor)

    def learned_reference(self, anchor: ConfidenceAnchor | None) -> bool:
        """Only a model that is known by its recorded answers may have been trained on the reference."""
        doubted = self.trained_on_reference or bool(anchor and anchor.trained_on_reference)
        return doubted and self.proxy_accuracy is not None

    def summarise(
        self, records: Sequence[Record], terms: Terms, predictions: Predictions, blocks: Sequence[np.ndarray]
    ) -> list[PerformanceSums]:
        """The sums over each set of rows. Of a record it reads `segment`, `probabilities` and `model`."""
        answers = Answers(
            predictions.indices(self.classes), predictions.confidence, self.proxy.proxy_output(terms)
        )
        signals, recoverable = (
            self.scales.signals(answers),
            self.gain(answers.predicted, answers.proxy_output),
        )
        answered = np.array([label is not None for label in predictions.labels])
        side, index = len(self.classes) + 1, {name: n for n, name in enumerate(self.classes)}

        def signal_sums(rows: np.ndarray) -> SignalSums:
            counts = np.bincount(answers.predicted[rows], minlength=side).astype(np.uint32)
            return SignalSums(
                counts, signals[rows].sum(axis=0), answers.proxy_output.domains[rows].sum(axis=0)
            )

        def block_sums(block: np.ndarray) -> PerformanceSums:
            rows = block[answered[block]]
            own, predicted = [records[row] for row in rows.tolist()], answers.predicted[rows]
            doubt = 1 - signals[rows, Signal.LIKELY_RIGHT]
            doubted = rows[doubt > 0.5]
            seconds = second_choices(answers[doubted], [records[row].probabilities for row in doubted], index)
            return PerformanceSums(
                signal_sums(rows),
                {name: signal_sums(rows[places]) for name, places in segment_rows(own).items()},
                np.bincount(predicted, doubt, side).astype(np.float32),
                np.bincount(seconds, minlength=side).astype(np.uint32),
                np.array(
                    [np.bincount(predicted, signals[rows, each], side) for each in FAMILIARITY], np.float32
                ),
                len(block) - len(rows),
                float(recoverable[rows].sum()),
                largest(Counter(r.model[:MAX_SEGMENT_NAME] for r in own if r.model), MAX_VERSIONS),
                LowConfidence.of(predicted, answers.confidence[rows], self.classes),
            )

        return list(map(block_sums, blocks))

    def answer_shares(self, window: PerformanceSums) -> AnswerShares:
        """It needs no estimate, so it also serves a window with few answers or none."""
        if window not in self._shares_of:
            self._shares_of[window] = self._checked_answer_shares(window)
        return self._shares_of[window]

    @cached_property
    def _shares_of(self) -> WeakKeyDictionary[PerformanceSums, AnswerShares]:
        """Most steps of judging a window ask for its shares."""
        return WeakKeyDictionary()

    def _checked_answer_shares(self, window: PerformanceSums) -> AnswerShares:
        counted = self.validation.reference if self.baseline_from_audit else self.reference
        shares = self._answer_shares(window.whole, self.validation, counted, window.unanswered)
        rank = self.scales.confidence_rank
        # Where the reference has no confidence, the window's is not used.
        if len(rank.knots) < 2 or not window.low_confidence.below_chance:
            return shares
        usual = float(np.interp(chance(len(self.classes)), rank.knots, rank.values, left=0))
        counts = shares.answers * window.whole.signals[Signal.HAS_CONFIDENCE] / max(window.documents, 1)
        stated = dict(zip(self.classes, counts.tolist(), strict=False))
        return replace(shares, misread_confidence=window.low_confidence.misread(stated, usual))

    def anchored(self, anchor: ConfidenceAnchor | None, window: PerformanceSums) -> ConfidenceAnchor:
        """The anchor after that window. Call it once for each window, before `assess`."""
        anchor = anchor or ConfidenceAnchor(self.reference_version)
        # A model that has learned the reference makes far fewer mistakes on it than one that has not.
        suspect = self.proxy_accuracy is not None and 1 - self.baseline < (1 - self.proxy_accuracy) / 2
        unchecked = suspect and anchor.familiar_documents < ANCHOR_DOCUMENTS
        if window.documents < MIN_WINDOW or not (window.versions or unchecked):
            return anchor
        match = self.validation.match(window.whole, self.configured_domains)
        lead = match.comparison.confidence - match.confidence_by_proxy
        return advanced(anchor, window, match, lead, suspect=suspect)

    def assess(
        self,
        window: PerformanceSums,
        evidence: Iterable[Evidence] = (),
        anchor: ConfidenceAnchor | None = None,
        weights: Weights = WEIGHTS,
    ) -> Assessment:
        """`evidence` is how this calibration's forecasts for earlier windows turned out.

        Without an anchor, the window is taken to be the stream's first.
        """
        anchor = anchor or self.anchored(None, window)
        trusted = self.has_baseline(anchor)
        offset = anchor.offset_for(window) if trusted else None
        match = self.validation.match(window.whole, self.configured_domains, offset)
        if self.baseline_from_audit:
            noise = self.validation.reference_share(match.weights) ** 2 / self.reference.documents
            match = replace(match, documents=1 / (1 / match.documents + noise))
        reading, baseline = self._read(match, weights, trusted=trusted)
        shares = self.answer_shares(window)
        # The answers that a collapsed class has lost may all be its documents, given to other classes.
        usual = dict(zip(self.classes, self.validation.answer_shares(match.weights).tolist(), strict=False))
        missing = sum(usual[each.name] - each.share for each in shares.moved if each.collapsed)
        reading = reading._replace(down=max(reading.down, missing / Z_90))
        forecast = self._forecast(window, match, reading)
        by_labels = correction(forecast, found := finding(forecast, evidence, spread))
        accuracy, trust = min(max(forecast.mean + by_labels.shift, 0.0), 1.0), by_labels.trust

        patterns = self._patterns(self.validation, window.whole, match, reading, window)
        matrix = patterns.matrix(accuracy, -reading.by_answer_shift)
        used = found.evidence if found else ()
        if counts := [each.counts for each in used if isinstance(each, LabelEvidence) and each.counts]:
            matrix = with_labels(matrix, count_matrix(counts, self.classes), trust, accuracy)
        label_noise = trust**2 * found.noise / forecast.spread if found else 0.0
        labelled_noise = (1 - trust) ** 2 / match.documents + label_noise
        uncertainty = Uncertainty(
            1 / window.documents
            + labelled_noise
            + (1 - trust) ** 2 * SIGNAL_NOISE * match.comparison.noise**2,
            (1 - trust) ** 2 * match.noise_against_reference
            + label_noise
            + trust**2 / self.reference.documents,
            by_labels.error_left(reading.down),
            by_labels.error_left(reading.up),
        )
        slope = patterns.slope(_shifted_share(match, reading))
        reference = self.reference if trusted else None
        confusion = Confusion(self.classes, matrix, window.documents, reference, uncertainty, slope)
        whole = _traffic_estimate(confusion, shares, match.comparison, own_baseline=True)
        whole = replace(whole, ordinary=not (whole.changed or shares.moved or found))

        figure = confusion.accuracy
        doubt = Z_90 * math.hypot(
            min(uncertainty.up, CREDIBLE_ERROR), (forecast.spread * labelled_noise) ** 0.5
        )
        return Assessment(
            Estimate(accuracy, figure.low, figure.high, self._basis(window, found.labels if found else 0)),
            baseline,
            baseline + min(float(reading.by_class_mix), 0.0) - accuracy - doubt,
            min(max(window.recoverable / window.documents, -accuracy), 1 - accuracy),
            forecast,
            self.gain.broad,
            self.gain.new_labels,
            whole=whole,
            segments={
                name: self._segment(name, sums, offset, weights, by_labels.shift)
                for name, sums in window.segments.items()
                if trusted and MIN_WINDOW <= sums.documents < window.documents
            },
            routed_to=self._routed_to(window, match) if whole.new_traffic else {},
            labels=found.labels if found else 0,
            moved_with_version=self._moved_with_version(anchor),
            may_be_chance=whole.ordinary,
            unlabelled=self.unlabelled_reference,
        )

    def _moved_with_version(self, anchor: ConfidenceAnchor) -> ClassShare | None:
        if anchor.version == self.reference_version or len(anchor.first_answers) != len(self.classes) + 1:
            return None
        shares = AnswerShares(self.classes, np.array(anchor.first_answers, float), self.reference.answers)
        return next(iter(shares.moved), None)

    def _read(self, match: Match, weights: Weights, *, trusted: bool) -> tuple[Reading, float]:
        """Also the accuracy that losses are counted from. With no labels it is 0, so that none is claimed."""
        reading = Reading(*map(float, read(match.comparison, weights)))
        if trusted or self.proxy_accuracy is None:
            return reading, self.baseline
        # The truth lies between the proxy model's accuracy, or a little less, and that on the reference.
        excess = max(self.baseline - self.proxy_accuracy, 0) * self.validation.reference_share(match.weights)
        return reading._replace(
            accuracy=max(reading.accuracy - excess, 0.0),
            down=math.hypot(reading.down, NO_BASELINE_ERROR * (excess > 0)),
            up=math.hypot(reading.up, excess / Z_90),
        ), 0.0 if self.unlabelled_reference else min(self.proxy_accuracy, self.baseline)

    def _forecast(self, window: PerformanceSums, match: Match, reading: Reading) -> Forecast:
        variance = float(spread(reading.accuracy))
        shares = zip(self.proxy.domains, (window.whole.domains / window.documents).tolist(), strict=True)
        return Forecast(
            reading.accuracy,
            math.hypot(max(reading.down, reading.up), (variance / match.documents) ** 0.5),
            variance,
            match.comparison.unfamiliar,
            {name: round(share, 3) for name, share in shares if share >= _LEAST_SHARE},
        )

    def _segment(
        self, name: str, sums: SignalSums, offset: float | None, weights: Weights, shift: float
    ) -> TrafficEstimate:
        """`shift` is the labels' correction of the whole window, which may lie in any of its segments."""
        validation = self.segments.get(name, self.validation)
        baseline = validation.reference if name in self.segments else self.reference
        match = validation.match(sums, self.configured_domains, offset)
        reading, _ = self._read(match, weights, trusted=True)
        patterns = self._patterns(validation, sums, match, reading)
        uncertainty = Uncertainty(
            1 / sums.documents + 1 / match.documents + SIGNAL_NOISE * match.comparison.noise**2,
            match.noise_against_reference,
            math.hypot(reading.down, shift),
            math.hypot(reading.up, shift),
        )
        matrix = patterns.matrix(min(max(reading.accuracy + shift, 0.0), 1.0), -reading.by_answer_shift)
        slope = patterns.slope(_shifted_share(match, reading))
        return _traffic_estimate(
            Confusion(self.classes, matrix, sums.documents, baseline, uncertainty, slope),
            self._answer_shares(sums, validation, baseline),
            match.comparison,
            own_baseline=name in self.segments,
        )

    @staticmethod
    def _patterns(
        validation: ValidationSet,
        sums: SignalSums,
        match: Match,
        reading: Reading,
        window: PerformanceSums | None = None,
    ) -> MistakePatterns:
        """A segment has no sums by class but its answers, so its doubts are spread evenly over them."""
        cells = reading.novelty * match.weights + (1 - reading.novelty) * match.weights_at_class_mix
        return MistakePatterns.of(
            validation.matrix(cells),
            validation.answer_shares(match.weights),
            sums.answers / sums.documents,
            window.likely_wrong if window else sums.answers,
            window.second_choices if window else np.zeros(len(sums.answers)),
        )

    def _answer_shares(
        self, sums: SignalSums, validation: ValidationSet, reference: Baseline, unanswered: int = 0
    ) -> AnswerShares:
        return AnswerShares(
            self.classes,
            sums.answers.astype(float),
            reference.answers,
            unanswered,
            mean_where_stated(sums.signals, Signal.CONFIDENCE),
            validation.reference_confidence,
        )

    def _routed_to(self, window: PerformanceSums, match: Match) -> dict[str, float]:
        """By how far each answer's documents are less familiar than labelled ones with that answer."""
        validation = self.validation
        ranks = match.weights * validation.signals[:, FAMILIARITY[match.familiarity]]
        prior = 5 / match.documents
        usual = (validation.answer_shares(ranks) + prior * ranks.sum()) / (
            validation.answer_shares(match.weights) + prior
        )
        excess = (window.whole.answers - window.familiarity[match.familiarity] / (usual + 1e-9)).clip(0)
        shares = (excess / max(excess.sum(), 1e-9))[:-1]
        return {self.classes[n]: float(shares[n]) for n in np.argsort(-shares) if shares[n] >= _LEAST_SHARE}

    def _basis(self, window: PerformanceSums, labels: float) -> str:
        basis = self.basis + (f"; corrected by {labels:,.0f} recent labels" if labels else "")
        unstated = 1 - window.whole.signals[Signal.HAS_CONFIDENCE] / window.documents
        if unstated and self.validation.signals[:, Signal.HAS_CONFIDENCE].any():
            basis += f"; {unstated:.0%} of these predictions have no confidence"
        return basis


def segment_rows(records: Sequence[Record]) -> dict[str, list[int]]:
    """The places of the records of each of the largest segments."""
    rows: dict[str, list[int]] = {}
    for row, record in enumerate(records):
        if record.segment:
            rows.setdefault(record.segment[:MAX_SEGMENT_NAME], []).append(row)
    return {name: rows[name] for name in largest({name: len(rows[name]) for name in rows}, MAX_SEGMENTS)}


def _shifted_share(match: Match, reading: Reading) -> float:
    """Of a loss beyond the estimate, the share that answers which have moved could account for."""
    return float(min(match.comparison.answer_shift / max(Z_90 * reading.down, 0.01), 1))


def _traffic_estimate(
    confusion: Confusion, shares: AnswerShares, comparison: Comparison, *, own_baseline: bool
) -> TrafficEstimate:
    new_traffic = bool(comparison.unfamiliar > CLEAR_AT * rank_noise(comparison.noise))
    noise = comparison.noise * spread(comparison.accuracy) ** 0.5
    fall = -min(comparison.confidence_at_class_mix, comparison.agreement_at_class_mix)
    # The class mix is known only roughly, so a large shift of the answers leaves a small fall behind.
    changed = new_traffic or bool(fall > CLEAR_AT * noise + comparison.answer_shift / 4)
    return TrafficEstimate(confusion, shares, comparison.unfamiliar, new_traffic, changed, own_baseline)
