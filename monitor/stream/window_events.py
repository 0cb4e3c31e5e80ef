"""From the findings on a window to its events. The keys of nested objects are declared here."""

from dataclasses import replace
from typing import Any

from monitor.decision.utility import Decision
from monitor.drift.detection.detector import Findings
from monitor.drift.statistics.distances import DISTANCES
from monitor.labels.realised import RealisedFigures
from monitor.labels.window_labels import Realised, WindowLabels
from monitor.performance.answer_shares import AnswerShares
from monitor.performance.confusion import Confusion
from monitor.performance.correction import Estimate
from monitor.performance.estimator import Assessment
from monitor.performance.objective import Objective
from monitor.performance.recent_answers import RecentAnswers
from monitor.performance.score import Quality
from monitor.stream.events import DecisionEvent, IncidentEvent, Json, LabelsEvent, WindowEvent, iso_time
from monitor.stream.figures import (
    MOST_MOVED,
    accuracy_estimate,
    answer_figures,
    class_figures,
    estimates,
    metric_figures,
    notable_classes,
    segment_estimates,
)
from monitor.stream.health_wording import AuditPurpose, audit_sentence, figure_sentence
from monitor.stream.reasons import Reason
from monitor.stream.scorer import BatchScorer, Summary


def window_event(
    labels: WindowLabels,
    summary: Summary,
    scorer: BatchScorer,
    findings: Findings,
    quality: Quality | None,
    performance: Json,
) -> WindowEvent:
    """`performance` holds the fields that `performance_fields` gives."""
    verdict, statistics = findings.verdict, findings.verdict.statistics
    first, last = map(iso_time, summary.time_span) if summary.time_span else (None, None)
    return WindowEvent(
        seq=labels.seq,
        documents=summary.text.documents,
        first_record_time=first,
        last_record_time=last,
        reference_version=scorer.reference_version,
        model_version=scorer.model_version,
        surprise=statistics["surprise"],
        kl=statistics["kl"],
        cluster=statistics["cluster"],
        rising=statistics["rising"],
        subjects=statistics["subjects"],
        neighbours=statistics["neighbours"],
        low_confidence=statistics.get("low_confidence"),
        answer_shares=statistics.get("answer_shares"),
        within_class=statistics.get("within_class"),
        combined=statistics["combined"],
        distances={name: statistics[name] for name in (*DISTANCES, "mixture")},
        thresholds=verdict.thresholds,
        p_value=verdict.p_value,
        drift=verdict.drift,
        terms=findings.terms,
        repeats=round(verdict.repeats, 4),
        repeated=_keys(findings.repeated, "text share") if findings.repeated else None,
        stuck=verdict.stuck,
        **_what_changed(findings),
        **performance,
        score=_with_truth(quality.score, quality.baseline, labels.realised("score")) if quality else None,
        new_classes=summary.new_classes,
    )


def incident_event(seq: int, findings: Findings) -> IncidentEvent:
    if findings.change == "opened":
        return IncidentEvent(seq, "opened", Reason.DRIFT_SUSTAINED, **_what_changed(findings))
    return IncidentEvent(seq, "closed", Reason.DRIFT_ENDED)


def performance_fields(
    objective: Objective,
    shares: AnswerShares | None,
    assessment: Assessment | None,
    own: list[Confusion],
    recent: RecentAnswers,
) -> Json:
    """`own` holds what the window's own labels show, if it has any."""
    fields: Json = {"accuracy": None, "answers": None}
    moved = recent.moved(shares)[:MOST_MOVED] if shares and assessment else []
    if shares:
        lasting = [
            _keys(each, "name share reference_share") | {"documents": recent.documents} for each in moved
        ]
        fields["answers"] = answer_figures(shares, assessment) | {"moved": lasting}
    if assessment is None:
        return fields
    fields["unfamiliar"] = assessment.whole.unfamiliar
    if not assessment.known:
        return fields
    fields |= estimates(objective, assessment) | segment_estimates(assessment)
    listed, whole = {each["name"] for each in fields["classes"]}, assessment.whole
    fields["classes"] += [
        class_figures(each.name, whole.confusion, whole.shares) for each in moved if each.name not in listed
    ]
    for name in ("accuracy", "macro_f1", "cost"):
        realised = replace(objective, metric=name).figure(own[0]).estimate if own else None
        fields[name] |= {"realised": realised, "labels": round(own[0].documents) if own else 0}
    return fields


def decision_event(
    seq: int,
    decision: Decision,
    audit: int,
    purpose: AuditPurpose,
    objective: Objective,
    assessment: Assessment,
    *,
    revised: bool,
) -> DecisionEvent:
    """An `audit` of so many labels comes before anything else that was decided."""
    figures = estimates(objective, assessment) if revised else {"accuracy": accuracy_estimate(assessment)}
    utilities = decision.utility_keep, decision.utility_retrain
    action, why, repair = decision.action, decision.reason, decision.labels
    if audit:
        action, why, repair = (
            "label",
            audit_sentence(audit, purpose, begun=assessment.whole.audit is not None),
            0,
        )
    if not assessment.known:
        return DecisionEvent(seq, action, None, None, why, decision.gain, audit, repair, None)
    reason = f"{figure_sentence(objective.figure(assessment.whole.confusion), objective.metric)} {why}"
    return DecisionEvent(seq, action, *utilities, reason, decision.gain, audit, repair, **figures)


def decision_without_estimate(seq: int, audit: int, purpose: AuditPurpose) -> DecisionEvent:
    asked = f" {audit_sentence(audit, purpose, begun=False)}" if audit else ""
    reason = f"Accuracy is unknown, since the reference has no labels.{asked}"
    return DecisionEvent(seq, "label" if audit else "keep", None, None, reason, 0.0, audit, 0, None)


def labels_event(
    seq: int,
    accuracy: tuple[RealisedFigures, Confusion] | None,
    score: RealisedFigures | None,
    meaning_changed_since: int | None,
    objective: Objective,
) -> LabelsEvent:
    if accuracy is None:
        return LabelsEvent(seq, None, _realised(score), meaning_changed_since)
    found, confusion = accuracy
    own = {"model_labelled": found.model_labelled, **_keys(confusion.accuracy, "low high")}
    figures: Json = metric_figures(objective, confusion) | {"classes": notable_classes(objective, confusion)}
    return LabelsEvent(seq, _realised(found, **own), _realised(score), meaning_changed_since, **figures)


def _what_changed(findings: Findings) -> dict[str, Any]:
    explanation = None
    if found := findings.explanation:
        explanation = _keys(
            found, "since documents segment changed_class new_share rising falling examples"
        ) | {
            "topics": [_keys(topic, "topic words share reference_share") for topic in found.topics],
            "domains": [_keys(domain, "name similarity") for domain in found.domains],
        }
    segments = findings.verdict.segments.items()
    return {
        "form": [_keys(change, "name share reference_share") for change in findings.form],
        "segments": {name: _keys(own, "documents p_value drift") for name, own in segments},
        "explanation": explanation,
    }


def _with_truth(estimate: Estimate, baseline: float, realised: Realised | None) -> Json:
    truth = {"realised": realised and realised.mean, "labels": round(realised.labels) if realised else 0}
    return _keys(estimate, "estimate low high basis") | {"baseline": baseline} | truth


def _realised(figures: RealisedFigures | None, **more: object) -> Json | None:
    if figures is None:
        return None
    return {
        "first_seq": figures.first,
        "last_seq": figures.last,
        "labels": round(figures.realised.labels),
        "estimate": figures.estimate,
        "realised": figures.realised.mean,
        **more,
    }


def _keys(value: object, names: str) -> Json:
    """Renaming a field in Python makes this fail, where `vars` would silently change what users read."""
    return {name: getattr(value, name) for name in names.split()}
