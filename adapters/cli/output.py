"""Printing results. Users' words are printed as plain text, never as markup."""

import sys
import textwrap
from collections.abc import Iterable

import msgspec
from rich.cells import cell_len

from adapters.cli.terminal import harmless

_LABEL_WIDTH, _TEXT_WIDTH = 12, 88


def print_json_lines(values: Iterable[object]) -> None:
    print_lines(map(msgspec.json.encode, values))


def print_lines(lines: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(line + b"\n" for line in lines)
    sys.stdout.buffer.flush()


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for label, text in facts:
        lines = _wrapped(harmless(text))
        print((label.ljust(_LABEL_WIDTH) + ("\n" + " " * _LABEL_WIDTH).join(lines)).rstrip())


def _wrapped(text: str) -> list[str]:
    """A long path stays whole, to be copied. Chinese and Japanese are wide, and may break anywhere."""
    cells_each = cell_len(text) / len(text) if text else 1
    return textwrap.wrap(
        text,
        int(_TEXT_WIDTH / max(cells_each, 1)),
        subsequent_indent="  " if text.startswith("- ") else "",
        break_long_words=cells_each > 1.25,
        break_on_hyphens=False,
    )
