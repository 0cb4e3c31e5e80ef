"""Phrases and number formats that the terminal, the page, the demo and the log share."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from monitor.labels.window_labels import LabelOutcome, Measure
from monitor.stream.events import StoredEvent

Quantity = Literal["accuracy", "macro_f1", "cost", "score"]
QUANTITY_NAMES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "cost": "cost", "score": "score"}
LABEL_NAMES = {"accuracy": "label(s)", "score": "score(s)"}

NO_PREDICTIONS = "Accuracy is unknown: too few of the latest records carry your model's `prediction`."
CHANGED_MEANING = (
    "Labels seem to have changed meaning: since window {since} they contradict the model far more often, "
    "although the text is as it was."
)
NEW_REFERENCE = "No window has closed under the new reference"
STUCK = "The input is stuck on a few texts"
FORMS = {
    "short": "Short texts",
    "long": "Long texts",
    "wordless": "Texts with no words",
    "lower_case": "All lower case",
    "upper_case": "All upper case",
    "markup": "HTML or XML markup",
    "links": "Links",
    "garbled": "Wrongly decoded characters",
    "empty": "Empty texts (rejected)",
}


def figure(measure: Quantity, value: float) -> str:
    return f"{value:.4g}" if measure == "score" else f"{value:.3g}" if measure == "cost" else f"{value:.0%}"


def interval(measure: Quantity, estimate: Mapping[str, Any]) -> str:
    return f"{figure(measure, estimate['low'])} to {figure(measure, estimate['high'])}"


def baseline(measure: Quantity, estimate: Mapping[str, Any]) -> str:
    if estimate["baseline"] is None:
        return "the reference gives no baseline"
    return f"the baseline is {figure(measure, estimate['baseline'])}"


def ratio(estimate: Mapping[str, Any] | None) -> str:
    """
    >>> ratio({"estimate": 0.5, "low": 0.4, "high": 0.62}), ratio(None)
    ('50% (40 to 62)', 'unknown')
    """
    if estimate is None:
        return "unknown"
    return f"{estimate['estimate']:.0%} ({100 * estimate['low']:.0f} to {100 * estimate['high']:.0f})"


def answer_facts(window: StoredEvent) -> Iterator[str]:
    """What the model's answers show with no estimate, apart from each class's share."""
    if not (answers := window.get("answers")):
        return
    if (confidence := answers["confidence"]) is not None:
        usual = answers["reference_confidence"]
        against = "" if usual is None else f", against {usual:.0%} on the reference"
        yield f"Mean confidence is {confidence:.0%}{against}"
    if answers["missing"]:
        yield f"{percent(answers['missing'])} of the documents have no answer"
    if answers["unknown"]:
        yield f"{percent(answers['unknown'])} of the answers name no known class"
    if moved := answers.get("moved"):
        shares = (
            f"`{each['name']}` {each['share']:.1%} (was {each['reference_share']:.1%})" for each in moved
        )
        yield f"Of the last {moved[0]['documents']:,} answers, these have moved: {', '.join(shares)}"
    if routes := ", ".join(f"`{name}` {share:.0%}" for name, share in answers["routed_to"].items()):
        share = f"{window['unfamiliar']:.0%}"
        yield f"About {share} of the traffic is unlike anything labelled, and its answers are {routes}"


def segment_accuracies(window: StoredEvent) -> dict[str, dict[str, Any]]:
    """The worst first."""
    segments = window.get("segment_accuracy", {}) | window.get("new_segment_accuracy", {})
    return dict(sorted(segments.items(), key=lambda each: each[1]["estimate"]))


def window_span(first: int, last: int) -> str:
    return f"window {last}" if first == last else f"windows {first} to {last}"


def verdict(tested: Mapping[str, Any]) -> str:
    """The drift verdict on a window or on one of its segments."""
    return "Too few documents" if tested["drift"] is None else "Drift" if tested["drift"] else "No drift"


def evidence(tested: Mapping[str, Any]) -> str:
    p_value = "< 0.0001" if tested["p_value"] < 0.0001 else f"= {tested['p_value']:.2g}"
    return f"{tested['documents']:,} documents (p {p_value})"


def traffic_change(explanation: Mapping[str, Any], seq: int) -> str:
    traffic = f"the segment {explanation['segment']}" if explanation["segment"] else "the traffic"
    traffic += f" since window {explanation['since']}" if explanation["since"] != seq else ""
    name = explanation.get("changed_class")
    most = f"; the texts that are answered `{name}` changed most" if name else ""
    if share := explanation["new_share"]:
        return f"About {max(share, 0.01):.0%} of {traffic} is of a new kind{most}"
    return f"No group of documents stands out in {traffic}{most}"


def share_change(change: Mapping[str, Any]) -> str:
    now, before = change["share"], change["reference_share"]
    return f"{percent(now)} of documents, {'up' if now > before else 'down'} from {percent(before)}"


def label_counts(counts: Mapping[LabelOutcome, int]) -> str:
    names = {"on_record": "on the record"}
    return ", ".join(f"{counts[k]:,} {names.get(k, k)}" for k in get_args(LabelOutcome) if counts.get(k))


def rejection(last: Mapping[str, Any]) -> str:
    """The public page has no `detail`, because that may quote the record."""
    return f"{last['position']}: {last['detail']}" if last["detail"] else str(last["position"])


def because(cause: str | None) -> str:
    """The public page has no cause, because that may end with a program's own error message."""
    return f": {cause.rstrip('.')}" if cause else ""


def how_often(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def verdicts_on(published: int | None) -> tuple[str, str]:
    return f"models promote {published}", f"models reject {published}"


def realised(measure: Measure, own: Mapping[str, Any]) -> str:
    """What a `labels` event found."""
    spread = f" ({interval(measure, own)})" if "low" in own else ""
    found = f"{figure(measure, own['realised'])}{spread} on {own['labels']:,} {LABEL_NAMES[measure]}"
    found += f" ({count:,} model-labelled)" if (count := own.get("model_labelled")) else ""
    return f"{measure.capitalize()} {found} of {window_span(own['first_seq'], own['last_seq'])}"


def model_state(model: Mapping[str, Any]) -> str:
    if model["in_service"] or model["previous"]:
        return "in service" if model["in_service"] else "previous"
    return "replaced" if model["state"] == "promoted" else str(model["state"]).replace("_", " ")


def minute(iso_time: str | None) -> str:
    return (iso_time or "")[:16].replace("T", " ")


def event_title(event: StoredEvent) -> str:
    """
    >>> event_title({"type": "model", "version": 2, "state": "rolled_back"})
    'Model 2 rolled back'
    """
    match event["type"], event.get("state"):
        case "decision", _:
            return "Retraining pays" if event["action"] == "retrain" else "Labels wanted"
        case "job", state:
            return f"Retrain {'finished' if state == 'succeeded' else state}"
        case "health", state:
            return f"Health: {state}"
        case "labels", _:
            return "Labels came"
        case "version", _:
            return "New version"
        case "reference", "failed":
            return "Refit failed"
    parts = event["type"].capitalize(), event.get("version"), event["state"].replace("_", " ")
    return " ".join(str(part) for part in parts if part)


def event_detail(event: StoredEvent) -> str:
    if event["type"] == "version":
        return f"The records' `model` changed from `{event['previous']}` to `{event['model']}`."
    if event["type"] == "decision" and event.get("audit"):
        return f"An audit asks for {event['audit']:,} labels."
    if event["type"] == "labels":
        return " ".join(f"{realised(each, event[each])}." for each in get_args(Measure) if event[each])
    return str(event.get("reason") or event.get("id") or "")


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def being_fitted(stage: str, done: float) -> str:
    return f"The reference is being fitted: {done:.0%} ({stage.lower()})."


def collecting(documents: int, needed: int) -> str:
    so_far = f"{min(documents, needed):,} of {needed:,} documents"
    return f"the reference is being taken from the stream: it has {so_far}"
