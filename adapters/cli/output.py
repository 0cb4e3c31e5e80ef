"""Printing results. Users' words are printed as plain text, never as markup."""

import sys
import textwrap
from collections.abc import Iterable

import msgspec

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
        print((label.ljust(_LABEL_WIDTH) + ("\n" + " " * _LABEL_WIDTH).join(lines)).rstrip())
