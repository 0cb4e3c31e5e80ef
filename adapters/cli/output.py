"""Printing results. Users' words are printed as plain text, never as markup."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec
from rich.cells import cell_len

from adapters.cli.terminal import harmless
from monitor.errors import InputError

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


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is set left, and the rest right."""
    lines = [[harmless(str(cell)) for cell in row] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")


@contextmanager
def write_out(path: Path | None) -> Iterator[BinaryIO]:
    """That file, which is removed again on a failure, or else standard output."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with path.open("wb") as file:
            try:
                yield file
            except BaseException:
                path.unlink()
                raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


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
