"""The terminal's layout of the state: pairs of a label and a line. An empty label continues the last."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, get_args

from adapters.views import wording
from adapters.views.commands import command
from adapters.views.history import History
from adapters.views.labeller_status import labeller_lines
from adapters.views.overview import Overview
from adapters.views.status import Status
from monitor.labels.window_labels import Measure
from monitor.stream.events import StoredEvent

Lines = Iterator[tuple[str, str]]

_NOTABLE_REPEATS = 0.05


class Unwrapped(str):
    """A line that must stay whole, such as a command to be copied."""


def lead_lines(overview: Overview) -> Lines:
    yield "Summary", overview.headline.text
    if overview.advice:
        yield "Next", overview.advice.text
        yield from (("", Unwrapped(command)) for command in overview.advice.commands)


def status_lines(history: History, *, details: bool = False) -> Lines:
    """What to do comes first, then the model's figures, then the text's, and last the monitor's own."""
    status, overview = history.status, Overview.of(history)
    assert status
    yield from lead_lines(overview)
    yield from (("Notice", notice) for notice in (*overview.notices, overview.drift) if notice)
    if overview.decision:
        yield "Decision", overview.decision
    yield "Daemon", "Running" if status.running else "Trying to start it" if status.stopped else "Not running"
    if status.reference is None:
        yield "Reference", "Being fitted" if status.job and status.running else "Not fitted yet"
        return
    if window := status.window:
        if not history.model_replaced:
            yield from performance_lines(history)
        yield from realised_lines(status.realised, history.model_since)
        yield from listed("Versions", map(_version, status.versions))
        yield "Incident", "Open" if status.incident_open else "None open"
        if history.reference_replaced:
            yield "Verdict", wording.NEW_REFERENCE
        else:
            yield from drift_lines(window, status.explanation, details=details)
    yield from _bookkeeping_lines(history, status)


def _bookkeeping_lines(history: History, status: Status) -> Lines:
    yield "Documents", f"{status.documents:,} accepted, {status.rejected:,} rejected"
    if counts := wording.label_counts(status.labels):
        yield "Labels", counts
    if status.last_rejection:  # it comes after both counts, because it may be a document or a label
        yield "", f"Last rejected: {wording.rejection(status.last_rejection)}"
    if status.labeller:
        yield from listed("Labeller", labeller_lines(status.labeller))
    filling = f"the next has {status.open_window_documents:,} of {history.window_settings.size:,} documents"
    yield "Windows", f"{status.windows:,} closed, {status.windows_flagged:,} with drift; {filling}"
    if window := status.window:
        replaced = history.model_replaced or history.reference_replaced
        stale = ", before the present reference or model took over" if replaced else ""
        yield "Latest", f"Window {window['seq']}, closed at {window['time'][:19]}Z{stale}"
    if status.job:
        done = f", {status.progress['done']:.0%} done" if status.progress else ""
        yield "Job", f"{status.job} is {'running' if status.running else 'unfinished, and will resume'}{done}"
    if failed := status.jobs.get("failed"):
        yield "Failed jobs", f"{failed:,} so far; `{command(history, 'events --type job')}` says why"
    yield "Reference", f"Version {status.reference_version}, in {status.reference}"
    if status.model:
        yield "Model", f"Version {status.model_version}, in {status.model}"
    elif not status.limitation:
        yield "Model", "Yours, from its recorded predictions"


def drift_lines(window: StoredEvent, explanation: dict[str, Any] | None, *, details: bool = True) -> Lines:
    """Some fields are read with `get`, because a window that an earlier release stored lacks them."""
    yield "Verdict", _verdict(window)
    if window.get("stuck"):
        yield "", wording.STUCK
    if window.get("repeats", 0) >= _NOTABLE_REPEATS:
        yield "Repeats", f"{window['repeats']:.1%} of them only repeat others, and are no evidence of a trend"
    if (repeated := window.get("repeated")) and repeated["text"]:
        yield "", f"- {repeated['share']:.0%} are copies of: {repeated['text']}"
    forms, segments = window.get("form", ()), window.get("segments", {})
    yield from listed("Form", (f"{wording.FORMS[f['name']]}: {wording.share_change(f)}" for f in forms))
    yield from listed("Segments", (f"{name}: {_verdict(own).lower()}" for name, own in segments.items()))
    if explanation and not window.get("stuck"):
        yield from _explanation_lines(explanation, window["seq"], details=details)
    elif window["terms"]:
        yield "Rising", ", ".join(window["terms"])
    if window["new_classes"]:
        yield "New classes", ", ".join(window["new_classes"])
    if details:
        values, thresholds = window | window["distances"], window["thresholds"]
        yield from listed(
            "Statistics", (_statistic(name, values[name], thresholds[name]) for name in thresholds)
        )


def performance_lines(history: History) -> Lines:
    for measure in history.quantities:
        own, name = history.estimate(measure), wording.QUANTITY_NAMES[measure]
        about = f"About {wording.figure(measure, own['estimate'])}{' a document' * (measure == 'cost')}"
        interval = f"90% interval {wording.interval(measure, own)}"
        yield name[0].upper() + name[1:], f"{about} ({interval}); {wording.baseline(measure, own)}"
        if measure in get_args(Measure):
            yield "", f"From {own['basis']}"
        if own.get("realised") is not None:
            realised = wording.figure(measure, own["realised"])
            yield (
                "",
                f"Its own {own['labels']:,} {wording.LABEL_NAMES.get(measure, 'label(s)')} show {realised}",
            )
    window = history.present
    yield from listed("Answers", wording.answer_facts(window))
    yield from listed("Classes", chain.from_iterable(map(_class, window.get("classes", ()))))
    segments = wording.segment_accuracies(window).items()
    yield from listed(
        "By segment",
        (
            f"{name}: accuracy {wording.ratio(own)}; {wording.baseline('accuracy', own)}"
            for name, own in segments
        ),
    )


def realised_lines(event: StoredEvent | None, model_since: int) -> Lines:
    """What the latest `labels` event found."""
    for measure in get_args(Measure):
        if own := event and event[measure]:
            estimate = own["estimate"]
            estimated = "" if estimate is None else f"; the estimate was {wording.figure(measure, estimate)}"
            earlier = ", under an earlier model" if own["last_seq"] < model_since else ""
            yield "Realised", f"{wording.realised(measure, own)}{earlier}{estimated}"


def listed(label: str, lines: Iterable[str]) -> Lines:
    return (("" if number else label, line) for number, line in enumerate(lines))


def _explanation_lines(explanation: dict[str, Any], seq: int, *, details: bool) -> Lines:
    yield "Change", wording.traffic_change(explanation, seq)
    if domains := explanation["domains"]:
        yield "Nearest", ", ".join(f"{each['name']} ({each['similarity']:.2f})" for each in domains)
    for label in ("rising", "falling"):
        if explanation[label]:
            yield label.capitalize(), ", ".join(explanation[label])
    topics = (
        f"{t['topic']} ({', '.join(t['words'])}): {wording.share_change(t)}" for t in explanation["topics"]
    )
    yield from listed("Topics", topics if details else ())
    yield from listed("Examples", (f"- {text}" for text in explanation["examples"]))


def _class(row: dict[str, Any]) -> Iterator[str]:
    share, usual = (wording.percent(row[key]) for key in ("share", "reference_share"))
    yield f"{row['name']}: {share} of the answers, against {usual} on the reference"
    figures = (
        f"{metric} {wording.ratio(own)}"
        + (f", baseline {own['baseline']:.0%}" if own["baseline"] is not None else "")
        for metric in ("precision", "recall")
        if (own := row[metric])
    )
    if line := "; ".join(figures):
        yield f"  {line}"


def _version(version: dict[str, Any]) -> str:
    windows = wording.window_span(version["first_seq"], version["last_seq"])
    line = f"{version['name']}: accuracy about {version['estimate']:.0%} over {windows}"
    if version["realised"] is None:
        return line
    labelled = wording.window_span(*version["labelled_windows"])
    return f"{line}; {version['labels']:,} label(s) of {labelled} show {version['realised']:.0%}"


def _statistic(name: str, value: float, threshold: float) -> str:
    return f"{name:<15}{value:>10.3g}   threshold {threshold:<10.3g}{'over' if value > threshold else ''}"


def _verdict(tested: dict[str, Any]) -> str:
    if tested["drift"] is None:
        return f"{wording.verdict(tested)} ({tested['documents']})"
    return f"{wording.verdict(tested)} in {wording.evidence(tested)}"
