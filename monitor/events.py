"""The events that the engine emits. Whoever stores them adds `time` and `event_id`."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal

from monitor.decision.utility import Decision
from monitor.drift.distances import DISTANCES
from monitor.drift.explanation import rising_words
from monitor.drift.verdict import Verdict
from monitor.harm.calibration import Harm
from monitor.service import Service, Summary

Event = dict[str, Any]


def window_event(seq: int, summary: Summary, service: Service, verdict: Verdict, harm: Harm | None) -> Event:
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
        "surprise": statistics["surprise"],
        "kl": statistics["kl"],
        "distances": {name: statistics[name] for name in (*DISTANCES, "mixture")},
        "thresholds": _rounded(verdict.thresholds),
        "p_value": verdict.p_value,
        "drift": verdict.drift,
        "terms": rising_words(service.reference.vocabulary, summary.text),
        "accuracy": _rounded(asdict(harm.accuracy) | {"baseline": harm.baseline}) if harm else None,
        "score": None,
        "new_classes": summary.new_classes,
    }


def incident_event(seq: int, state: Literal["opened", "closed"], reason: str) -> Event:
    return {"type": "incident", "seq": seq, "state": state, "reason": reason}


def decision_event(seq: int, decision: Decision) -> Event:
    return {"type": "decision", "seq": seq, **_rounded(asdict(decision))}


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in values.items()
    }
