"""Answers for each closed window: has the text changed, what does that cost, and what pays best?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from monitor.audit.auditor import ROUND
from monitor.audit.traffic import TrafficProfile
from monitor.decision.utility import Attempt, Costs, Decision
from monitor.drift.detection.detector import DriftDetector, Findings
from monitor.drift.detection.pool import Entry
from monitor.drift.detection.verdict import MIN_WINDOW
from monitor.labels.realised import RealisedPerformance
from monitor.labels.window_labels import Expectation, WindowLabels
from monitor.performance.answer_shares import AnswerShares
from monitor.performance.confusion import OTHER
from monitor.performance.estimator import Assessment, Performance
from monitor.performance.health import Cause, Health, HealthReason, health, unreadable_answers
from monitor.performance.score import Quality
from monitor.stream.assessor import Assessor
from monitor.stream.events import DecisionEvent, Event, HealthEvent, LabelsEvent, VersionEvent, iso_time
from monitor.stream.health_wording import AuditPurpose, health_sentence, names_sentence, unanswered_sentence
from monitor.stream.reasons import Obstacle, Reason
from monitor.stream.retrain_decision import retrain_decision
from monitor.stream.scorer import BatchScorer, Summary
from monitor.stream.state import DecidingFigure, HealthStatus, MonitorState, Version
from monitor.stream.window_events import (
    decision_event,
    decision_without_estimate,
    incident_event,
    labels_event,
    performance_fields,
    window_event,
)

# From this share of repeated texts, a window's labels say little about its estimate, which ignores repeats.
FLOODED_SHARE = 0.2
KEPT_VERSIONS = 10
BLINDING_LABELS = 5  # of a window's own, that are not counted because of their names


@dataclass(frozen=True)
class Observation:
    events: list[Event]  # the window's own comes first
    findings: Findings
    performance: Assessment | None
    documents: int  # that the estimate stands for


class Engine:
    def __init__(
        self,
        scorer: BatchScorer,
        state: MonitorState,
        realised: RealisedPerformance,
        costs: Costs,
        false_alarm_rate: float,
        pooled: Iterable[Entry] = (),
    ) -> None:
        self.scorer, self._state, self._realised = scorer, state, realised
        self._costs, self._objective = costs, costs.objective
        self._health: Health | None = None
        self.detector = DriftDetector(scorer.reference, scorer.domain_centroids, false_alarm_rate, pooled)
        if estimator := scorer.estimator:
            shares = estimator.reference.matrix.sum(axis=1).tolist()
            realised.class_shares = dict(zip(estimator.classes, shares, strict=False))

    def observe(self, summary: Summary, labels: WindowLabels, *, other_model: bool = False) -> Observation:
        """`labels` holds those that the window's documents have already. Its estimates are added here.

        With `other_model`, the answers are from a model whose own calibration is about to take over. This
        one takes its corrections for mistakes, so the estimate goes no further than the window's event.
        """
        state = self._state
        state.seq += 1
        fault = self._unreadable_answers(summary)
        labels.answers_misnamed = fault is Cause.UNKNOWN_CLASS_NAMES
        version_events = [] if fault else self._anchor_to_version(summary)
        findings = self.detector.observe(
            state.seq,
            summary.text,
            state.incident,
            state.regime,
            state.burstiness,
            same_model=not fault and self._answers_match_reference,
        )
        performance, quality = self.assess(summary), self._assess_score(summary)
        misjudged = other_model and performance is not None
        if performance and misjudged:
            basis = f"{performance.accuracy.basis}; calibrated for the model before, so it may be far off"
            performance = replace(performance, accuracy=replace(performance.accuracy, basis=basis))
        estimated = None if misjudged or (performance and performance.unlabelled) else performance
        self._record_estimates(labels, summary, findings, estimated, quality)
        self._count_for_version(summary, estimated)
        health_events = [] if misjudged else self.update_health(summary, performance, new_window=True)
        own_labels = assessor.labelled_confusions(since=state.seq) if (assessor := self.assessor) else []
        if (shares := self._answer_shares(summary)) and not fault:
            state.recent_answers.add(shares, state.model_since)
        fields = performance_fields(self._objective, shares, performance, own_labels, state.recent_answers)
        fields |= {"health": state.health and state.health.state, "model": _main_version(summary)}
        events: list[Event] = [window_event(labels, summary, self.scorer, findings, quality, fields)]
        if findings.change:
            events.append(incident_event(state.seq, findings))
        events += [*version_events, *self.report_labels(), *health_events]
        if misjudged:
            return Observation(events, findings, None, 0)
        documents = 0
        if performance and summary.performance:
            documents = summary.text.profile.count if self.scorer.sampled else summary.performance.documents
            state.label_state.window_closed(documents, performance.credible_loss, drift=findings.drifting)
        return Observation(events, findings, performance, documents)

    @property
    def _answers_match_reference(self) -> bool:
        """Whether the recorded answers are from the reference's model, which was not trained on it."""
        scorer, state = self.scorer, self._state
        if (
            scorer.model
            or scorer.sampled
            or state.model_since > (state.answers_since or state.reference_since)
        ):
            return False
        from_file = state.answers_since is None
        return not (
            from_file and scorer.estimator and scorer.estimator.learned_reference(state.confidence_anchor)
        )

    def report_labels(self) -> list[LabelsEvent]:
        """An event for the labels and scores that none has told of, if there are any."""
        if not self._realised.take_news():
            return []
        label_state = self._state.label_state
        since = label_state.misled_since if label_state.meaning_changed else None
        accuracy = assessor.latest_labels() if (assessor := self.assessor) else None
        score = self._realised.realised_figures("score", self._state.model_since)
        return [labels_event(self._state.seq, accuracy, score, since, self._objective)]

    def update_health(
        self, summary: Summary | None, performance: Assessment | None, *, new_window: bool = False
    ) -> list[HealthEvent]:
        """Of the last window, with every label so far. There is an event only if the state has changed."""
        state, shares = self._state, self._answer_shares(summary) if summary else None
        pools = assessor.pools_for_health() if (assessor := self.assessor) else []
        self._health = health(self._objective, shares, performance, pools)
        if self._labels_misnamed(new_window) and not (self._health and self._health.state == "blind"):
            self._health = Health("blind", HealthReason(Cause.UNKNOWN_LABEL_NAMES))
        if self._health is None:
            if performance:  # what was known was about other traffic
                state.health = None
            return []
        note = ""
        if self._health.reason.cause in (Cause.UNKNOWN_CLASS_NAMES, Cause.UNKNOWN_LABEL_NAMES):
            note = names_sentence(self.scorer.classes, summary.new_classes if summary else [])
        elif shares and self._health.state != "blind":
            note = unanswered_sentence(shares.unanswered_share)
        return self.set_health(self._health, state.seq, note)

    def _labels_misnamed(self, new_window: bool) -> bool:
        """Only the labels that a window closes with count, since later ones are for older windows too."""
        state = self._state
        already = bool(state.health and state.health.cause is Cause.UNKNOWN_LABEL_NAMES)
        ignored = self._realised.ignored_labels(state.seq) if self.scorer.estimator else 0
        return (new_window or already) and ignored >= BLINDING_LABELS

    def set_health(self, found: Health, window: int, note: str = "") -> list[HealthEvent]:
        old, estimator = self._state.health, self.scorer.estimator
        reason = f"{health_sentence(found, estimator.segments if estimator else ())} {note}".strip()
        since = old.since if old and old.state == found.state else window
        self._state.health = HealthStatus(
            found.state, since, reason, found.reason.cause, DecidingFigure.of(found.reason)
        )
        if old and old.state == found.state:
            return []
        return [HealthEvent(self._state.seq, found.state, since, reason, found.reason.cause)]

    @property
    def assessor(self) -> Assessor | None:
        if (estimator := self.scorer.estimator) is None:
            return None
        return Assessor(
            estimator, self.scorer.estimator_version, self._state, self._realised, self._objective
        )

    @property
    def doubted_segment(self) -> str | None:
        """The segment that decided the latest health, if one did."""
        return self._health.reason.segment if self._health else None

    def assess(self, summary: Summary) -> Assessment | None:
        """Of the last window."""
        assessor, sums, state = self.assessor, summary.performance, self._state
        if assessor is None or sums is None or sums.documents < MIN_WINDOW:
            return None
        if self._unreadable_answers(summary):
            return None
        if self.scorer.sampled:
            basis = f"{assessor.calibrated.basis}; on a sample of {sums.documents:,} recent documents"
            assessor = replace(assessor, calibrated=replace(assessor.calibrated, basis=basis))
        estimate = assessor.estimate(sums)
        if state.traffic.latest < state.seq:
            found = health(self._objective, estimate.whole.shares, estimate)
            profile = TrafficProfile.of(
                summary.text.profile.moments, sums.whole, [*assessor.estimator.classes, OTHER]
            )
            restart, in_doubt = state.traffic.since < state.model_since, not found or found.state != "fine"
            # An audit must not draw from windows whose answers had other names.
            restart |= bool(state.health and state.health.cause is Cause.UNKNOWN_CLASS_NAMES)
            state.traffic.add(state.seq, profile, restart=restart, in_doubt=in_doubt)
            assessor.note_window(sums, estimate)
        if assessor.update_baseline():
            assessor = replace(assessor)
            estimate = assessor.estimate(sums)
        return assessor.conclude(estimate)

    def decide(
        self, performance: Assessment, documents: int, obstacle: Obstacle | None
    ) -> tuple[DecisionEvent, Attempt | None]:
        """Also returns the traffic to retrain for, if a retrain should start now."""
        state = self._state
        state.decision_outdated = False
        decision, attempt = retrain_decision(state, self._costs, performance, documents, obstacle)
        audit = 0 if attempt else self._audit_wanted(decision, performance, obstacle)
        if not (performance.known or attempt):
            return decision_without_estimate(state.seq, audit, self._audit_purpose()), None
        event = decision_event(
            state.seq,
            decision,
            audit,
            self._audit_purpose(),
            self._objective,
            performance,
            revised=not documents,
        )
        return event, attempt

    def _audit_wanted(self, decision: Decision, performance: Assessment, obstacle: Obstacle | None) -> int:
        """An audit that has begun goes on. None begins where a new model or other labels are coming."""
        assert self.assessor
        auditor = self.assessor.auditor
        new_model = decision.action == "retrain" or (obstacle and obstacle.reason is Reason.MODEL_ON_ITS_WAY)
        if (new_model or self._state.label_state.flowing) and not auditor.applying(self.doubted_segment):
            return 0
        by_labels = self._health and self._health.reason.cause is Cause.LABELS
        if by_labels and decision.action == "keep" and self.assessor.earlier_harm():
            return ROUND  # the harm was found on traffic that has changed since
        harmed = self._health and self._health.state == "harmed"
        if (baseline_audit := self.assessor.baseline_audit) and not harmed:
            return baseline_audit.wanted()
        unknown = None if performance.known else Health("unsure", HealthReason(Cause.AUDIT))
        return auditor.wanted(self._health or unknown, performance)

    def _audit_purpose(self) -> AuditPurpose:
        assert self.assessor
        if self.assessor.has_baseline:
            return "health"
        if (audit := self.assessor.baseline_audit) is None:
            return "accuracy"
        return "baseline" if audit.normal.traffic.latest == self._state.seq else "earlier baseline"

    def _answer_shares(self, summary: Summary) -> AnswerShares | None:
        assessor, sums = self.assessor, summary.performance
        return assessor.estimator.answer_shares(sums) if assessor and sums else None

    def _unreadable_answers(self, summary: Summary) -> Cause | None:
        reason = unreadable_answers(shares) if (shares := self._answer_shares(summary)) else None
        return reason.cause if reason else None

    def _anchor_to_version(self, summary: Summary) -> list[VersionEvent]:
        """Another version of the user's model states its confidence on another scale."""
        state, estimator = self._state, self.scorer.estimator
        if not (estimator and summary.performance):
            return []
        old = state.confidence_anchor
        state.confidence_anchor = new = estimator.anchored(old, summary.performance)
        if not (old and old.version and new.version and new.version != old.version):
            return []
        state.model_since = state.seq
        return [VersionEvent(state.seq, new.version, old.version)]

    def _count_for_version(self, summary: Summary, performance: Assessment | None) -> None:
        anchor, versions, seq = self._state.confidence_anchor, self._state.versions, self._state.seq
        if not (performance and summary.performance and anchor and anchor.version == _main_version(summary)):
            return
        if anchor.version is None:
            return
        if not versions or versions[-1].name != anchor.version:
            versions[:] = [*versions[1 - KEPT_VERSIONS :], Version(anchor.version, seq, seq)]
        versions[-1].last = seq
        versions[-1].documents += summary.performance.documents
        versions[-1].right += summary.performance.documents * performance.accuracy.estimate

    def _assess_score(self, summary: Summary) -> Quality | None:
        estimator, version = self.scorer.score_estimator, self.scorer.score_estimator_version
        if estimator is None or summary.score is None:
            return None
        return estimator.assess(summary.score, self._realised.evidence("score", version))

    def _record_estimates(
        self,
        labels: WindowLabels,
        summary: Summary,
        findings: Findings,
        performance: Performance | None,
        quality: Quality | None,
    ) -> None:
        """So that labels, whenever they come, can be compared with what was estimated."""
        labels.day = iso_time(summary.time_span[0])[:10] if summary.time_span else labels.day
        labels.regime, labels.drift = self._state.regime.since, findings.verdict.drift
        labels.flooded = summary.text.repeats > FLOODED_SHARE * summary.text.documents
        if performance:
            version, shown = self.scorer.estimator_version, performance.accuracy.estimate
            labels.expected["accuracy"] = Expectation(
                version, performance.forecast, shown, performance.baseline
            )
        if quality:
            version, shown = self.scorer.score_estimator_version, quality.score.estimate
            labels.expected["score"] = Expectation(version, quality.forecast, shown, quality.baseline)
        self._realised.learn(labels, labels.labels)


def _main_version(summary: Summary) -> str | None:
    """The `model` that most of the records name."""
    return next(iter(summary.performance.versions), None) if summary.performance else None
