"""The promotion gate: whether a retrained model may replace the one in service.

No test uses the new model's confidence, which training can inflate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import msgspec
import numpy as np

from monitor.models.archive import Archive
from monitor.models.classifier import Predictions, softmax
from monitor.models.screening import MIN_CLASS_DOCUMENTS
from monitor.performance.correction import Z_90
from monitor.performance.evaluation import Evaluation, OutOfFold, questions
from monitor.performance.objective import Objective
from monitor.performance.proxy import ProxyOutput
from monitor.records import Record
from monitor.text.features import Terms
from monitor.training.breakdown import Breakdown, Results, common_tests
from monitor.training.calibrated_proxy import CalibratedProxy, variance_of_mean
from monitor.training.corpus import Corpus, unseen_in_training
from monitor.training.objective_test import ObjectiveTest
from monitor.training.paired import Paired
from monitor.training.self_training import self_trained

# The least gains in accuracy that promote a model. The `promotions` benchmark chose the gate's constants,
# with the scenes of seeds 0 to 2.
MIN_GAIN = 0.005
MIN_GAIN_WITHOUT_LABELS = 0.02  # where the stream has never had a label that could reveal a mistake
MIN_UNCHECKED_GAIN = 0.03  # where the old model has no answers on domains like the traffic
MIN_BROAD_GAIN = 0.02  # on all domains, which makes up for a gain on the target that is only likely
# How far below zero the gain's lower confidence bound may lie.
MAX_LOSS_ON_TARGET = 0.01
# A loss on the archive between these two is allowed if half of its excess over the first is gained on the
# target.
FREE_LOSS_ELSEWHERE, MAX_LOSS_ELSEWHERE = 0.03, 0.1
ENOUGH_UNSEEN = 150  # held-out target documents; with fewer, the margin widens
CLASS_SHARE_WEIGHT = 0.5
LEAST_OBJECTIVE_LABELS = 30  # of the target, for the objective to be measured on those alone
LEVEL = 0.05
ENOUGH_LABELS = 100  # with this many labels, a model that scores worse on them is refused, however slightly
LEAST_CALIBRATION_LABELS, MOST_CALIBRATION_LABELS = 50, 4000
LEAST_FOUND = 3  # held-out target documents of a new class, for it to count
NEAR = 0.5  # a domain's distance from the target, as a share of the reference's


@dataclass(frozen=True)
class NewClassEvidence:
    """A rare class has too few held-out labels to show a gain, so it is counted on the unlabelled target."""

    found: float  # the share of the target that both the new model and the proxy model give to a new class
    labels: int  # held-out ones of the other classes
    elsewhere: float  # the gain on those

    @property
    def gain(self) -> float:
        return self.found + (1 - self.found) * self.elsewhere

    def __str__(self) -> str:
        return (
            f"it finds a new class in {self.found:.1%} of the documents, and scores "
            f"{self.elsewhere * 100:+.1f} points on {self.labels:,} held-out labels of the other classes"
        )


@dataclass(frozen=True)
class GateEvidence:
    """Gains over the model in service, as shares of documents."""

    paired: Paired  # on the target's own labels
    documents: int  # the target's held-out ones that both models answered
    judged: float = 0.0  # on those documents, as the proxy model estimates it
    lean: float = 0.0  # without labels, a bonus for class shares nearer to the proxy model's
    correction: float = 0.0  # the proxy model's bias, as labels on documents like the target show it
    margin: float = 0.0  # of the gain, one-sided at 5%
    checked: bool = False  # whether there were such documents
    overall: float = 0.0  # on all held-out domains equally
    overall_error: float = 0.0
    new_class: NewClassEvidence | None = None
    unjudged: float = (
        0.0  # the share that the models answer differently, if the proxy model cannot judge them
    )

    @property
    def broadly_better(self) -> bool:
        return self.checked and self.overall - Z_90 * self.overall_error >= MIN_BROAD_GAIN


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    gain: float  # on the target, at best guess
    evidence: GateEvidence
    breakdown: Breakdown = field(default_factory=Breakdown)


class Gate:
    def __init__(
        self, out_of_fold: OutOfFold, target: Sequence[Record], corpus: Corpus | None = None
    ) -> None:
        """Adapt the proxy model to the target, independently of both models under test.

        Only the target's held-out split is scored. A job and the proxy model learn from the rest,
        which is the `corpus`, where the caller has made it already.
        """
        archive, corpus = out_of_fold.archive, corpus or Corpus.for_gate(out_of_fold.archive, target)
        self._out_of_fold, self._unseen = out_of_fold, scored_by_gate(target)
        self._terms = Terms.of_records(self._unseen)
        self._never_labelled = not archive.dated.any() and all(
            record.label is None for record in self._unseen
        )
        weights, bias = self_trained(corpus)
        [scale] = corpus.validation.blend([corpus.vectors[corpus.validation.rows] @ weights + bias], [2.0])
        logits = corpus.features.vectors(self._terms) @ weights + bias
        self._proxy_output = replace(
            out_of_fold.proxy.proxy_output(self._terms), classes=softmax(scale * logits)
        )
        self._calibrated = None
        if len(rows := _labels_like(target, archive, corpus)) >= LEAST_CALIBRATION_LABELS:
            self._calibrated = CalibratedProxy.of(archive, rows, corpus, self._terms)

    def verdict(
        self, incumbent: Evaluation, challenger: Evaluation, objective: Objective | None = None
    ) -> GateResult:
        objective = objective or Objective()
        old, new = (each.answers_on(self._unseen, self._terms) for each in (incumbent, challenger))
        result = self._verdict_on_accuracy(self._evidence(incumbent, challenger, old, new))
        traffic = Results.of(objective, self._unseen, old, new)
        result = replace(result, breakdown=Breakdown.of(objective, traffic, incumbent, challenger))
        if objective.metric != "accuracy" or objective.floors:
            result = self._verdict_on_objective(result, incumbent, challenger, old, new, objective)
        return result

    def _verdict_on_objective(
        self,
        result: GateResult,
        incumbent: Evaluation,
        challenger: Evaluation,
        old: Predictions,
        new: Predictions,
        objective: Objective,
    ) -> GateResult:
        """The objective overrules accuracy wherever held-out labels disagree with it.

        It is measured on the target's own labels, or with too few on the domains like the target.
        """
        labels = [record.label for record in self._unseen]
        if on_target := len(labels) - labels.count(None) >= LEAST_OBJECTIVE_LABELS:
            test = ObjectiveTest.of(objective, labels, old.labels, new.labels)
        else:
            test = self._test_on_archive(incumbent, challenger, objective, everywhere=False)
        tests = [test]
        # The target's few labels may miss a rare class, whose floor must hold all the same.
        rare = {
            name: own for name, own in objective.floors.items() if labels.count(name) < MIN_CLASS_DOCUMENTS
        }
        if on_target and rare:
            tests.append(
                self._test_on_archive(incumbent, challenger, Objective(floors=rare), everywhere=False)
            )
        for each in tests:
            if each and (floor := each.broken_floor):
                found = f"Its {floor.metric} for `{floor.class_name}` is {floor.figure.estimate:.0%}"
                reason = f"{found} on {each.labels:,} held-out labels, below the floor of {floor.floor:.0%}."
                return replace(result, passed=False, reason=reason)
        # A floor may cost accuracy, so the archive is judged by the classes' mean recall.
        if (
            on_target
            and test
            and (floor := test.mended_floor)
            and _balanced_gain(result.breakdown.archive) >= -MAX_LOSS_ELSEWHERE
        ):
            reason = f"It meets a floor that the old model breaks: {test.mended(floor)}."
            return replace(result, passed=True, reason=reason)
        if test is None or objective.metric == "accuracy":
            return result
        if test.gain < 0 and (on_target or test.gain_high < 0):
            return replace(result, passed=False, reason=f"No gain: {test}.")
        if on_target and test.gain_low > 0:
            elsewhere = self._test_on_archive(incumbent, challenger, objective, everywhere=True)
            if (
                elsewhere is None or elsewhere.gain_high > -test.gain
            ):  # it loses less there than it gains here
                return replace(result, passed=True, reason=f"It gains: {test}.")
        return replace(result, reason=f"{result.reason} And {test}.")

    def _test_on_archive(
        self, incumbent: Evaluation, challenger: Evaluation, objective: Objective, *, everywhere: bool
    ) -> ObjectiveTest | None:
        """With the domains weighted alike, or else by how much of the target resembles each."""
        archive, shares = self._out_of_fold.archive, self._proxy_output.domains.mean(axis=0)
        rows = common_tests(incumbent, challenger)
        old, new = (each.predictions[np.flatnonzero(rows)].labels for each in (incumbent, challenger))
        labels = [record.label for record in compress(archive.records, rows)]
        weights = archive.weights(rows, np.ones_like(shares) if everywhere else shares)
        return ObjectiveTest.of(objective, labels, old, new, weights)

    def _verdict_on_accuracy(self, evidence: GateEvidence) -> GateResult:
        """Labels on the target decide where they are clear, and the estimate does otherwise."""
        paired, gain = evidence.paired, evidence.judged + evidence.lean + evidence.correction
        if not evidence.documents:
            reason = "It cannot be compared: no held-out document of this traffic has the old model's answer."
            return GateResult(False, reason, 0.0, evidence)
        new_class = evidence.new_class if evidence.new_class and evidence.new_class.gain >= MIN_GAIN else None
        if paired.worse(LEVEL) or (paired.labels >= ENOUGH_LABELS and paired.gain < 0 and not new_class):
            return GateResult(False, f"No gain: {paired}.", min(gain, 0.0), evidence)
        # A significant result on few labels shows a gain but overstates it, so the estimate is reported.
        if shown := paired.better(LEVEL) and paired.gain >= MIN_GAIN:
            gain = max(gain, MIN_GAIN)
        found = f"about {gain * 100:+.1f} ± {evidence.margin * 100:.1f} points on this traffic"
        if shown:
            found += f" ({paired.counts})"
        least = MIN_GAIN_WITHOUT_LABELS if self._never_labelled else MIN_GAIN
        needed = max(least if evidence.checked else MIN_UNCHECKED_GAIN, evidence.margin - MAX_LOSS_ON_TARGET)
        if gain < needed and not shown:
            if new_class:
                gain = new_class.gain
                found = f"about {gain * 100:+.1f} points on this traffic: {new_class}"
            elif gain > 0 and paired.labels >= LEAST_OBJECTIVE_LABELS and evidence.broadly_better:
                # The job is paid for, so a likely gain here and a clear one elsewhere are worth taking.
                found += f", and {evidence.overall * 100:.1f} over the whole archive"
            elif evidence.unjudged > max(needed, 2 * evidence.margin):
                reason = (
                    f"It cannot be judged yet: the models differ on {evidence.unjudged:.0%} of this traffic, "
                    f"and only {paired.labels} of its held-out documents have labels. "
                    "`driftwarden labels export --budget 500` picks enough to settle it."
                )
                return GateResult(False, reason, gain, evidence)
            else:
                return GateResult(False, f"No clear gain: {found}.", gain, evidence)
        allowed_loss = min(FREE_LOSS_ELSEWHERE + 2 * gain, MAX_LOSS_ELSEWHERE)
        if evidence.overall + evidence.overall_error < -allowed_loss:
            reason = f"It gains {found}, but loses {-evidence.overall * 100:.1f} over the whole archive."
            return GateResult(False, reason, gain, evidence)
        return GateResult(True, f"It gains {found}.", gain, evidence)

    def _evidence(
        self, incumbent: Evaluation, challenger: Evaluation, old: Predictions, new: Predictions
    ) -> GateEvidence:
        """`old` and `new` are their answers on the target's held-out documents."""
        archive = self._out_of_fold.archive
        paired = Paired.of(self._unseen, old, new)
        answered = np.array([label is not None for label in old.labels], bool)
        if not answered.any():
            return GateEvidence(paired, documents=0)
        before, after = (answers.indices(archive.classes)[answered] for answers in (old, new))
        view = self._proxy_output[answered]
        seen_gains = view.proxy_support(after) - view.proxy_support(before)
        judged = float(seen_gains.mean())
        lean = (
            self._never_labelled
            * CLASS_SHARE_WEIGHT
            * (_class_share_gap(before, view) - _class_share_gap(after, view))
        )

        rows = common_tests(incumbent, challenger)
        gains = (challenger.right.astype(float) - incumbent.right)[rows]

        def mean_and_error(values: np.ndarray, domain_shares: np.ndarray) -> tuple[float, float]:
            weights = archive.weights(rows, domain_shares)
            mean = float(weights @ values)
            return mean, float(np.linalg.norm(weights * (values - mean)))

        if self._calibrated:
            gain, error = self._calibrated.gain(incumbent, challenger, before, after, answered)
            checked = True
        else:
            # The proxy model favours whichever model is more like itself. Labels measure that bias.
            view = self._out_of_fold.familiar[rows]
            favour = view.proxy_support(challenger.predicted[rows]) - view.proxy_support(
                incumbent.predicted[rows]
            )
            resemblance = self._proxy_output.domains.mean(axis=0)
            correction, error = mean_and_error(gains - favour, resemblance)
            gain, error = judged + correction, float(np.hypot(error, _error_of_few(seen_gains)))
            checked = bool(resemblance[np.unique(archive.domain[rows])].sum() >= 0.5)
        if paired.labels:  # keep the estimate within the held-out labels' confidence interval
            reach = Z_90 * np.sqrt(max(np.mean(before != after), 1 / paired.labels) / paired.labels)
            gain = float(np.clip(gain, paired.gain - reach, paired.gain + reach))
        # A model from outside may know what the archive does not, which only labels can show.
        measured = paired.labels >= LEAST_CALIBRATION_LABELS
        unjudged = float(np.mean(before != after)) if challenger.slow and not measured else 0.0
        if challenger.slow and measured and paired.better(LEVEL):
            gain, error = paired.gain, float(reach / Z_90)
        overall = mean_and_error(gains, np.ones(len(archive.names)))
        new_class = _new_class_evidence(incumbent, challenger, after, self._proxy_output[answered])
        return GateEvidence(
            paired,
            len(before),
            judged,
            lean,
            gain - judged,
            Z_90 * error,
            checked,
            *overall,
            new_class,
            unjudged,
        )


def scored_by_gate(target: Sequence[Record]) -> list[Record]:
    """Labels that were picked for their text, such as a cluster's, are no sample, so they are left off."""
    unseen = compress(target, unseen_in_training(target))
    return [msgspec.structs.replace(each, label=None) if each.chosen else each for each in unseen]


def texts_to_answer(archive: Archive, target: Sequence[Record]) -> list[str]:
    """The test set of a model that is known only by its predictions. It is sorted, to hide their origin."""
    asked = compress(archive.records, questions(archive, np.ones(len(archive.records), bool)))
    return sorted({record.text for record in (*asked, *scored_by_gate(target))})


def _new_class_evidence(
    incumbent: Evaluation, challenger: Evaluation, answers: np.ndarray, proxy_output: ProxyOutput
) -> NewClassEvidence | None:
    """`answers` are the new model's, on the same documents of the target as the proxy model's output."""
    lacking = incumbent.lacking_classes
    found = np.isin(answers, lacking) & (answers == proxy_output.classes.argmax(axis=1))
    others = common_tests(incumbent, challenger) & ~np.isin(incumbent.archive.label, lacking)
    if found.sum() < LEAST_FOUND or others.sum() < LEAST_CALIBRATION_LABELS:
        return None
    elsewhere = challenger.right[others].mean() - incumbent.right[others].mean()
    return NewClassEvidence(float(found.mean()), int(others.sum()), float(elsewhere))


def _labels_like(target: Sequence[Record], archive: Archive, corpus: Corpus) -> np.ndarray:
    """The latest rows of the stream's labels that are in the target, or in a domain that is near to it.

    On a busy stream, the exported documents are no longer among the latest when their labels come back.
    """
    if not archive.dated.any():
        return np.zeros(0, int)
    distances, texts = corpus.distances(), {record.text for record in target if record.label is not None}
    near = [name for name, own in distances.items() if own < NEAR * distances.get(archive.anchor, 0)]
    alike = archive.rows_of(*near) | [record.text in texts for record in archive.records]
    return np.flatnonzero(archive.dated & alike)[-MOST_CALIBRATION_LABELS:]


def _balanced_gain(results: Results | None) -> float:
    """The gain in the classes' mean recall."""
    recalls = [each.recall for each in results.classes.values()] if results else []
    return sum((each.new or 0) - (each.old or 0) for each in recalls) / max(len(recalls), 1)


def _error_of_few(gains: np.ndarray) -> float:
    """The sampling error of their mean, beyond what the least gains allow for."""
    return float(np.sqrt(variance_of_mean(gains) * max(1 - len(gains) / ENOUGH_UNSEEN, 0)))


def _class_share_gap(answers: np.ndarray, proxy_output: ProxyOutput) -> float:
    """The total variation distance between the answers' class shares and the proxy model's."""
    expected = proxy_output.classes.mean(axis=0)
    shares = np.bincount(answers, minlength=len(expected))[: len(expected)] / len(answers)
    return float(np.maximum(expected - shares, 0).sum())
