"""Records piped to the daemon. A pipe cannot be read twice, so there is no position to resume from."""

import os
import select
import sys

from adapters.reading.builder import RecordBuilder
from adapters.reading.lines import Ending
from adapters.reading.options import ReadOptions
from adapters.reading.rejections import Rejection
from adapters.reading.scanner import Scanner
from adapters.sources.base import Batch, Health
from monitor.errors import InputError

_IDLE_WAIT_SECONDS = 0.1


class StdinSource:
    def __init__(self, options: ReadOptions, *, once: bool) -> None:
        """With or without `once`, the input ends when the writer closes it."""
        if options.format == "parquet":
            raise InputError("Parquet cannot be streamed; set `format` to jsonl, csv, tsv or lines")
        if sys.stdin is None:
            raise InputError("standard input is closed")
        self._descriptor = sys.stdin.fileno()
        self._scanner = Scanner(self._read, "stdin", options.format or "jsonl", RecordBuilder(options))
        self._closed = False
        self._exhausted = False

    def poll(self, limit: int, *, wait: bool = True) -> Batch:
        if self._exhausted:
            return Batch()
        if self._scanner.starved:
            self._readable(wait * _IDLE_WAIT_SECONDS)
        items = self._scanner.take(limit, Ending.OPEN)
        if self._scanner.starved and (self._closed or self._scanner.broken):
            items += self._scanner.take(limit - len(items), Ending.CLOSED)
            self._exhausted = self._scanner.starved
        batch = Batch()
        batch.extend(items)
        if self._exhausted and self._scanner.lines.content.unfinished and not self._scanner.broken:
            detail = "the input stops in the middle of its gzip data or of a character"
            batch.rejected.append(Rejection("damaged_file", "stdin", detail, b""))
        return batch

    def committed(self) -> None:
        """A pipe takes no acknowledgement."""

    def exhausted(self) -> bool:
        return self._exhausted

    def health(self) -> Health:
        return Health(caught_up=self._scanner.starved)

    def close(self) -> None:
        """The descriptor belongs to the process."""

    def _read(self, size: int) -> bytes:
        if self._closed or not self._readable(0):
            return b""
        data = os.read(self._descriptor, size)
        self._closed = not data
        return data

    def _readable(self, wait_seconds: float) -> bool:
        return bool(select.select([self._descriptor], [], [], wait_seconds)[0])
