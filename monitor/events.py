"""The events that the engine emits. Whoever stores them adds `time` and `event_id`."""

from dataclasses import asdict, is_dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from monitor.decision.utility import Decision
from monitor.drift.distances import DISTANCES
from monitor.drift.watch import Findings
from monitor.harm.calibration import Harm
from monitor.service import Service, Summary

Event = dict[str, Any]

_WORDLESS = ("since", "documents", "segment", "new_share", "domains")


def window_event(
    seq: int, summary: Summary, service: Service, findings: Findings, harm: Harm | None
) -> Event:
    verdict = findings.verdict
    statistics = _rounded(verdict.statistics)
    first, last = map(iso_time, summary.time_span) if summary.time_span else (None, None)
    return {
        "type": "window",
        "seq": seq,
        "documents": summary.text.documents,
        "first_record_time": first,
        "last_record_time": last,
        "reference_version": service.reference_version,
        "model_version": service.model_version,
        **{
            name: statistics[name] for name in ("surprise", "kl", "cluster", "rising", "subjects", "combined")
        },
        "distances": {name: statistics[name] for name in (*DISTANCES, "mixture")},
        "thresholds": _rounded(verdict.thresholds),
        "p_value": _rounded(verdict.p_value),
        "drift": verdict.drift,
        "terms": findings.terms,
        "form": _rounded(findings.form),
        "repeats": round(verdict.repeats, 4),
        "repeated": _rounded(findings.repeated),
        "stuck": verdict.stuck,
        "segments": _rounded(verdict.segments),
        "explanation": _rounded(findings.explanation),
        "accuracy": _rounded(asdict(harm.accuracy) | {"baseline": harm.baseline}) if harm else None,
        "score": None,
        "new_classes": summary.new_classes,
    }


def incident_event(
    seq: int, state: Literal["opened", "closed"], reason: str, cause: Findings | None = None
) -> Event:
    return {
        "type": "incident",
        "seq": seq,
        "state": state,
        "reason": reason,
        "form": _rounded(cause.form) if cause else [],
        "segments": _rounded(cause.verdict.segments) if cause else {},
        "explanation": _rounded(cause.explanation) if cause else None,
    }


def decision_event(seq: int, decision: Decision) -> Event:
    return {"type": "decision", "seq": seq, **_rounded(decision)}


def without_words(event: Event) -> Event:
    """For outputs, since users' documents and words stay in the private state."""
    public = {key: value for key, value in event.items() if key not in ("terms", "repeated")}
    if explanation := event.get("explanation"):
        public["explanation"] = {key: explanation[key] for key in _WORDLESS}
    return public


def without_quotes(event: Event) -> Event:
    """Quotations must not outlive their documents."""
    blanks: Event = {"explanation": {"examples": []}, "repeated": {"text": None}}
    return event | {key: event[key] | blank for key, blank in blanks.items() if event.get(key)}


def quotes_documents(event: Event) -> bool:
    return without_quotes(event) != event


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _rounded(value: Any) -> Any:
    """As JSON values, with numbers to six digits."""
    if isinstance(value, float):
        return float(f"{value:.6g}")
    if isinstance(value, list):
        return list(map(_rounded, value))
    if isinstance(value, dict):
        return {key: _rounded(part) for key, part in value.items()}
    return _rounded(vars(value)) if is_dataclass(value) else value
