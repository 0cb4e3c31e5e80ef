"""Whether a retrained model may take over. No test uses its confidence, which training can inflate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from monitor.archive import HELD_OUT_SHARE, lots_of
from monitor.classifier import softmax
from monitor.harm.correction import Z_90
from monitor.harm.exam import Exam, Trial
from monitor.harm.judge import Opinion
from monitor.records import Record
from monitor.text.features import Terms
from monitor.text.words import split_words
from monitor.training.corpus import Corpus
from monitor.training.paired import Paired
from monitor.training.self_training import self_trained

MIN_GAIN = 0.005
MIN_UNAIDED_GAIN = 0.02  # where the stream has never given a label, so that none may show a mistake
MIN_UNCHECKED_GAIN = 0.03  # where the old model has no answers on domains like the traffic
MAX_LOSS_HERE = 0.01
FREE_LOSS_ELSEWHERE, COLLAPSE = 0.03, 0.1  # between them, a loss needs half as much gained on the target
ENOUGH_UNSEEN = 150  # target documents, for a judgement on those alone
LEAN_WEIGHT = 0.5
LEVEL = 0.05
ENOUGH_LABELS = 100  # for a model that they find worse to be refused, however slightly
SLOW_DOCUMENTS = 1000


@dataclass(frozen=True)
class Evidence:
    """Gains over the model in service, as shares of documents."""

    paired: Paired  # on the target's own labels
    judged: float  # on the target, as its judge sees it
    lean: float  # for class shares nearer to the judge's, where the stream has never given a label
    correction: float  # how far such a view falls short of the truth on held-out documents like the target
    margin: float  # of that, one-sided at 5%
    checked: bool  # whether there were such documents
    overall: float  # on all held-out domains equally
    overall_error: float


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    gain: float  # on the target, at best guess
    evidence: Evidence


class Gate:
    def __init__(self, exam: Exam, target: Sequence[Record]) -> None:
        """The judge is adapted to the target here, without any part of either model."""
        self._exam, self._target, self._terms = exam, target, Terms.of_records(target)
        self._unseen = unseen_in_training(target)
        self._unaided = not (exam.archive.dated.any() or _unseen_labels(target).any())
        corpus = Corpus.of(exam.archive, target, [])
        weights, bias = self_trained(corpus)
        logits = corpus.vectors @ weights + bias
        [scale] = corpus.validation.blend([logits[corpus.validation.rows]], [2.0])
        self._opinion = replace(
            exam.judge.opinion(self._terms), classes=softmax(scale * logits[corpus.target])
        )

    def verdict(self, incumbent: Trial, challenger: Trial) -> GateResult:
        """Labels on the target decide where they are clear, and the estimate does otherwise."""
        evidence = self._evidence(incumbent, challenger)
        paired = evidence.paired
        if paired.worse(LEVEL) or (paired.labels >= ENOUGH_LABELS and paired.gain < 0):
            return GateResult(False, f"No gain: {paired}.", paired.gain, evidence)
        if paired.better(LEVEL):
            gain, needed, found = paired.gain, MIN_GAIN, str(paired)
        else:
            gain = evidence.judged + evidence.lean + evidence.correction
            least = MIN_UNAIDED_GAIN if self._unaided else MIN_GAIN
            needed = max(least if evidence.checked else MIN_UNCHECKED_GAIN, evidence.margin - MAX_LOSS_HERE)
            found = f"about {gain * 100:+.1f} ± {evidence.margin * 100:.1f} points on this traffic"
        if gain < needed:
            return GateResult(False, f"No clear gain: {found}.", gain, evidence)
        if evidence.overall + evidence.overall_error < -min(FREE_LOSS_ELSEWHERE + 2 * gain, COLLAPSE):
            reason = f"It gains {found}, but loses {-evidence.overall * 100:.1f} over the whole archive."
            return GateResult(False, reason, gain, evidence)
        return GateResult(True, f"It gains {found}.", gain, evidence)

    def _evidence(self, incumbent: Trial, challenger: Trial) -> Evidence:
        archive, target = self._exam.archive, self._target
        asked = _for_slow_models(target) | (not incumbent.slow and not challenger.slow)
        target, terms, opinion = list(compress(target, asked)), self._terms[asked], self._opinion[asked]
        old, new = (trial.answers_on(target, terms) for trial in (incumbent, challenger))
        tests = _unseen_labels(target)
        paired = Paired.of(
            list(compress(target, tests)), old[np.flatnonzero(tests)], new[np.flatnonzero(tests)]
        )
        fair = np.array([label is not None for label in old.labels])
        # On the documents that it learned from, a self-trained model only repeats its pseudo-labels.
        if self._unaided and (unseen := fair & self._unseen[asked]).sum() >= ENOUGH_UNSEEN:
            fair = unseen
        before, after = (answers.indices(archive.classes)[fair] for answers in (old, new))
        judged = lean = 0.0
        if fair.any():
            view = opinion[fair]
            judged = float(np.mean(view.backing(after) - view.backing(before)))
            lean = self._unaided * LEAN_WEIGHT * (_skew(before, view) - _skew(after, view))

        rows = archive.held_out & archive.typical & incumbent.fair & challenger.fair
        gains = (challenger.right.astype(float) - incumbent.right)[rows]
        # A judge favours whichever model is more like itself. Labels show by how much.
        view = self._exam.familiar[rows]
        misjudged = gains - view.backing(challenger.predicted[rows]) + view.backing(incumbent.predicted[rows])

        def mean_and_error(values: np.ndarray, domain_shares: np.ndarray) -> tuple[float, float]:
            weights = archive.weights(rows, domain_shares)
            mean = float(weights @ values)
            return mean, float(np.linalg.norm(weights * (values - mean)))

        resemblance = opinion.domains.mean(axis=0)
        correction, error = mean_and_error(misjudged, resemblance)
        checked = bool(resemblance[np.unique(archive.domain[rows])].sum() >= 0.5)
        overall = mean_and_error(gains, np.ones(len(archive.names)))
        return Evidence(paired, judged, lean, correction, Z_90 * error, checked, *overall)


def _skew(answers: np.ndarray, opinion: Opinion) -> float:
    """How far their class shares are from the judge's, whose soft probabilities make too little of that."""
    expected = opinion.classes.mean(axis=0)
    shares = np.bincount(answers, minlength=len(expected))[: len(expected)] / len(answers)
    return float(np.maximum(expected - shares, 0).sum())


def unseen_in_training(target: Sequence[Record]) -> np.ndarray:
    """The held-out split, which gets neither pseudo-labels nor its own."""
    return np.asarray(lots_of(split_words([record.text for record in target])) < HELD_OUT_SHARE)


def asked_of_slow_models(target: Sequence[Record]) -> list[Record]:
    return list(compress(target, _for_slow_models(target)))


def _for_slow_models(target: Sequence[Record]) -> np.ndarray:
    """The latest documents, and any earlier ones that the paired test can use."""
    return np.asarray((np.arange(len(target)) >= len(target) - SLOW_DOCUMENTS) | _unseen_labels(target))


def _unseen_labels(target: Sequence[Record]) -> np.ndarray:
    return np.asarray(unseen_in_training(target) & [record.label is not None for record in target])
