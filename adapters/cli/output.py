"""Printing results and progress. Users' words are printed as plain text, never as markup."""

import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec
from rich.console import Console
from rich.text import Text

from monitor.events import Event

progress_console = Console(stderr=True, markup=False, highlight=False)
_LABEL_WIDTH = 12


def print_json_lines(values: Iterable[object]) -> None:
    print_lines(map(msgspec.json.encode, values))


def print_lines(lines: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(line + b"\n" for line in lines)
    sys.stdout.buffer.flush()


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, text in facts:
        printable = "".join(character if character.isprintable() else "?" for character in text)
        lines = textwrap.wrap(printable, 88, break_long_words=False, break_on_hyphens=False)
        print(label.ljust(_LABEL_WIDTH) + ("\n" + " " * _LABEL_WIDTH).join(lines))


@contextmanager
def working(message: str) -> Iterator[None]:
    """A spinner, on a terminal only."""
    with progress_console.status(Text(message)):
        yield


def window_facts(window: Event) -> Iterator[tuple[str, str]]:
    verdict = "Drift" if window["drift"] else "No drift"
    yield "Verdict", f"{verdict} in {window['documents']:,} documents (p = {window['p_value']:.2g})"
    values = {"surprise": window["surprise"], "kl": window["kl"], **window["distances"]}
    for number, (name, value) in enumerate(values.items()):
        threshold = window["thresholds"][name]
        row = f"{name:<9}{value:>10.3g}   threshold {threshold:<10.3g}{'over' if value > threshold else ''}"
        yield "" if number else "Statistics", row
    if window["terms"]:
        yield "Rising", ", ".join(window["terms"])
    if window["new_classes"]:
        yield "New classes", ", ".join(window["new_classes"])
    if accuracy := window["accuracy"]:
        interval = f"90% interval {accuracy['low']:.0%} to {accuracy['high']:.0%}"
        yield (
            "Accuracy",
            f"About {accuracy['estimate']:.0%} ({interval}); {accuracy['baseline']:.0%} on the reference",
        )
        yield "", f"From {accuracy['basis']}"


def decision_fact(decision: Event) -> tuple[str, str]:
    return "Decision", f"{decision['action'].capitalize()}. {decision['reason']}"
