"""The model card: how a model was trained, and the gate's result. It holds no document text."""

from __future__ import annotations

import hashlib
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from adapters.artifacts.classifier_report import classifier_lines
from adapters.artifacts.gate_report import Facts, Table, gate_lines, gate_tables
from monitor.performance.objective import METRIC_NAMES
from monitor.records import Record
from monitor.stream.events import iso_time

if TYPE_CHECKING:  # `status` reads cards, and the training code would slow it
    from monitor.training.gate import GateResult
    from monitor.training.hyperparameters import TrainingSettings
    from monitor.training.training_report import TrainingReport

CARD, FACTS, PLOT = "card.md", "training.json", "arms.svg"


def facts_of(
    sources: Mapping[str, Sequence[Record]],
    target: Sequence[Record] = (),
    settings: TrainingSettings | None = None,
    training_report: TrainingReport | None = None,
    verdict: GateResult | None = None,
    excluded: Sequence[str] = (),
) -> Facts:
    facts: Facts = {
        "created": iso_time(time.time()),
        "driftwarden": metadata.version("driftwarden"),
        "encoder": "fast",
        "sources": {name: _described(records) for name, records in sources.items()},
        "target": _described([Record(record.text) for record in target]) if target else None,
        "pulls": dict.fromkeys(sources, 0) | (training_report.pulls if training_report else {}),
        "excluded": list(excluded),
        "gate": verdict and asdict(verdict),
    }
    if settings:
        facts |= asdict(settings) | {"config_fingerprint": _fingerprint([settings])}
    if training_report:
        facts |= {
            name: value for name, value in asdict(training_report).items() if name not in ("pulls", "values")
        }
    return facts


def write_card(folder: Path, facts: Facts, training_report: TrainingReport | None = None) -> None:
    (folder / FACTS).write_bytes(msgspec.json.format(msgspec.json.encode(facts), indent=1) + b"\n")
    (folder / CARD).write_text(
        "\n".join(_markdown(facts, plotted=training_report is not None)) + "\n", "utf-8"
    )
    if training_report:
        from adapters.artifacts.bandit_plot import plot_arms

        # about missing glyphs, which the SVG viewer supplies
        with warnings.catch_warnings(action="ignore"):
            plot_arms(training_report, folder / PLOT)


def read_facts(folder: Path) -> Facts:
    """The facts in training.json, or none for a bundle of an earlier release."""
    try:
        return msgspec.json.decode((folder / FACTS).read_bytes(), type=Facts)
    except (OSError, msgspec.DecodeError):
        return {}


def summary(facts: Facts) -> Iterator[tuple[str, str]]:
    """The card's labelled lines. Any user-given name in them is already safe as Markdown."""
    yield "Made", f"At {facts['created'][:19]}Z by driftwarden {facts['driftwarden']}"
    if target := facts["target"]:
        yield "Target", f"{target['documents']:,} documents, fingerprint {target['fingerprint']}"
    if facts["encoder"] == "command":
        yield "Training", "By `retrain.command`, whose output is in the folder `files`"
    elif "beta" in facts:
        yield "Training", "The {encoder} encoder and the {bandit} bandit, with seed {seed}".format_map(facts)
        yield from classifier_lines(facts)
        if gain := facts.get("hybrid_gain"):
            verdict = "a clear gain" if facts["encoder"] == "hybrid" else "no clear gain"
            yield "", f"`auto` tried `hybrid` against `fast`, and found {verdict}: {_gained(gain)}"
        if reason := facts.get("hybrid_skipped"):
            yield "", f"`auto` did not try `hybrid`, since {reason}"
        weight = "The distance `{distance}` had the weight β = {beta:g}".format_map(facts)
        yield "", weight if facts["beta"] else "It had no distance loss (β = 0)"
        if trial := facts.get("distance_trial"):
            tried = "`{distance}` at β = {beta:g}".format_map(trial)
            when = "trained in full" if trial["trained_in_full"] else "in a short trial"
            yield "", f"The best distance loss against none, {when}, was {tried}: {_gained(trial['gain'])}"
        yield "", "It stopped {stopped}, and learned from {pseudo_labels:,} pseudo-labels".format_map(facts)
        if result := facts.get("search_result"):
            yield "Search", _searched(result, facts["search"])
        point = facts.get("operating_point")
        when = ", before the thresholds were set for the objective" if point else ""
        yield "Validation", f"{facts['validation_accuracy']:.1%} on the {facts['validated_on']}{when}"
        if point:
            yield from _objective_lines(point)
        yield "Config", f"Fingerprint {facts['config_fingerprint']}"
    else:
        yield "Training", "A first model, on the reference alone"
    if gate := facts["gate"]:
        yield from gate_lines(gate)


def _searched(result: Facts, asked: int) -> str:
    if not result["trials"]:
        return "The time budget left no room for a trial"
    tuning, loss = result["tuning"], "no distance loss"
    if result["beta"]:
        loss = "`{distance}` at β = {beta:.2g}".format_map(result)
        if result["distance"] == "mixture":
            loss += " (L2 {:.2f}, MMD {:.2f}, Fisher {:.2f})".format(*tuning["mixture"])
    best = f"{tuning['rate']:.2f} times the learning rate, dropout {tuning['dropout']:.2f} and {loss}"
    verdict = "It was taken" if result["taken"] else "That is no clear gain, so the defaults were kept"
    ran = f"{result['trials']} trials" + (f" (time ran out before {asked})" * (result["trials"] < asked))
    return f"The best of {ran} had {best}: {_gained(result['gain'])}. {verdict}"


def _objective_lines(point: Facts) -> Iterator[tuple[str, str]]:
    style, name = ".3g" if point["metric"] == "cost" else ".1%", METRIC_NAMES[point["metric"]]
    change = f"goes from {point['before']:{style}} to {point['after']:{style}}"
    yield "Objective", f"With the classes' thresholds set for it, {name} {change} on validation"
    if point["floors"] and point["metric"] != "cost" and point["after"] < point["before"] - 0.1:
        yield (
            "",
            "The floors cost over ten points. Lower them, or give more validation labels of their classes",
        )
    for floor in point["floors"]:
        named = (
            f"The floor of {floor['floor']:.0%} on {floor['metric']} for `{_as_code(floor['class_name'])}`"
        )
        verdict = (
            "met"
            if floor["low"] >= floor["floor"]
            else "reached, but more validation labels are needed to be sure"
        )
        verdict = "not met" if floor["estimate"] < floor["floor"] else verdict
        found = f"is {verdict}: {floor['estimate']:.0%} of {floor['documents']:,} documents"
        yield "", f"{named} {found if floor['documents'] else 'has no validation document to be set by'}"


def _as_code(name: str) -> str:
    """Between backticks, Markdown reads nothing else as markup."""
    return " ".join("".join(filter(str.isprintable, name)).replace("`", "'").split())


def _gained(gain: Facts) -> str:
    loss = f"{-gain['loss']:+.3f} ± {gain['loss_error']:.3f} in log loss"
    return f"{gain['accuracy'] * 100:+.1f} points and {loss} on validation"


def source_table(facts: Facts) -> Table:
    def row(name: str, source: Facts) -> list[str]:
        distance = facts.get("distances", {}).get(name)
        shown = "" if distance is None else f"{distance:.3f}{' (masked)' * (name in facts['masked'])}"
        pulls = "left out" if name in facts["excluded"] else str(facts["pulls"][name])
        by_model = f" ({source['model_labelled']:,} model-labelled)" if "model_labelled" in source else ""
        weight = f"{facts['favour'][name]:.2f}" if name in facts.get("favour", ()) else ""
        return [name, f"{source['documents']:,}{by_model}", pulls, weight, shown, source["fingerprint"]]

    header = ["source", "documents", "pulls", "weight", "distance", "fingerprint"]
    return header, [row(*each) for each in facts["sources"].items()]


def _markdown(facts: Facts, *, plotted: bool) -> Iterator[str]:
    yield "# Model card\n"
    yield from (f"- **{label}:** {text}" if label else f"  - {text}" for label, text in summary(facts))
    for header, rows in (source_table(facts), *gate_tables(facts["gate"])):
        yield f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|"
        yield from (f"| {' | '.join([_as_text(name), *cells])} |" for name, *cells in rows)
    if plotted:
        yield f"\n![Each source's value to the bandit, over time]({PLOT})"


def _as_text(name: str) -> str:
    r"""
    >>> print(_as_text("<b>a|b</b>\n[c]"))
    \<b\>a\|b\<\/b\> \[c\]
    """
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(name.split()))


def _described(records: Sequence[Record]) -> Facts:
    facts = {"documents": len(records), "fingerprint": _fingerprint((r.text, r.label) for r in records)}
    by_model = sum(record.model_labelled for record in records)
    return facts | {"model_labelled": by_model} if by_model else facts


def _fingerprint(values: Iterable[object]) -> str:
    return hashlib.sha256(msgspec.json.encode(list(values))).hexdigest()[:16]
