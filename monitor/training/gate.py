"""Whether a retrained model may take over. No test uses its confidence, which training can inflate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from monitor.archive import HELD_OUT_SHARE, lots_of
from monitor.classifier import softmax
from monitor.harm.correction import Z_90
from monitor.harm.exam import Exam, Trial
from monitor.records import Record
from monitor.text.features import Terms
from monitor.text.words import split_words
from monitor.training.corpus import Corpus
from monitor.training.paired import Paired
from monitor.training.self_training import self_trained

MIN_GAIN = 0.005
MIN_UNAIDED_GAIN = 0.015  # where the stream has never given a label, so that none may show a mistake
MIN_UNCHECKED_GAIN = 0.03  # where the old model has no answers on domains like the traffic
MAX_LOSS_HERE, MAX_LOSS_ELSEWHERE = 0.01, 0.03
LEVEL = 0.05
ENOUGH_LABELS = 100  # for a model that they find worse to be refused, however slightly
SLOW_DOCUMENTS = 1000


@dataclass(frozen=True)
class Evidence:
    """Gains over the model in service, as shares of documents."""

    paired: Paired  # on the target's own labels
    judged: float  # on the target, as its judge sees it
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
            gain = evidence.judged + evidence.correction
            least = MIN_GAIN if paired.labels or self._exam.archive.dated.any() else MIN_UNAIDED_GAIN
            needed = max(least if evidence.checked else MIN_UNCHECKED_GAIN, evidence.margin - MAX_LOSS_HERE)
            found = f"about {gain * 100:+.1f} ± {evidence.margin * 100:.1f} points on this traffic"
        if gain < needed:
            return GateResult(False, f"No clear gain: {found}.", gain, evidence)
        if evidence.overall + evidence.overall_error < -MAX_LOSS_ELSEWHERE:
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
        answered = np.array([label is not None for label in old.labels])
        backing = opinion.backing(new.indices(archive.classes)) - opinion.backing(
            old.indices(archive.classes)
        )
        judged = float(backing[answered].mean()) if answered.any() else 0.0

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
        return Evidence(paired, judged, correction, Z_90 * error, checked, *overall)


def asked_of_slow_models(target: Sequence[Record]) -> list[Record]:
    return list(compress(target, _for_slow_models(target)))


def _for_slow_models(target: Sequence[Record]) -> np.ndarray:
    """The latest documents, and any earlier ones that the paired test can use."""
    return np.asarray((np.arange(len(target)) >= len(target) - SLOW_DOCUMENTS) | _unseen_labels(target))


def _unseen_labels(target: Sequence[Record]) -> np.ndarray:
    """The held-out split's, which reach neither training nor the bandit."""
    unseen = np.array([record.label is not None for record in target])
    unseen[unseen] = (
        lots_of(split_words([record.text for record in compress(target, unseen)])) < HELD_OUT_SHARE
    )
    return unseen
