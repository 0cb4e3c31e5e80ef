"""The open window: when its records are scored, and when it closes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.drift.verdict import MIN_WINDOW
from monitor.records import Record
from monitor.service import BLOCK_DOCUMENTS, Summary

BLOCK_CHARACTERS = 1_000_000

BUSY_PERIOD = 60.0
SHORTEST_BUSY_WINDOW = 1.0


@dataclass
class OpenWindow:
    """Records wait until they fill a block, and are then scored together.

    Blocks are cut by content alone, so that every sum is the same to the last bit however the
    records arrived, and whether or not the daemon was restarted among them.
    """

    size: int
    opened_at: float | None = None  # when its first record arrived
    summary: Summary | None = None
    waiting: list[Record] = field(default_factory=list)  # those past its size belong to later windows

    @property
    def scored(self) -> int:
        return self.summary.text.documents if self.summary else 0

    @property
    def documents(self) -> int:
        return self.scored + len(self.waiting)

    @property
    def room(self) -> int:
        """How many more records it takes before some must be scored."""
        return min(self.size - self.scored, BLOCK_DOCUMENTS) - len(self.waiting)

    @property
    def room_ahead(self) -> int:
        """`room`, and as many whole windows after it as can share one pass."""
        return self.room + max(BLOCK_DOCUMENTS // self.size - 1, 0) * self.size

    def add(self, records: Sequence[Record], now: float) -> None:
        if records and self.opened_at is None:
            self.opened_at = now
        self.waiting += records

    def age(self, now: float) -> float:
        return 0.0 if self.opened_at is None else now - self.opened_at

    def close_if_aged(self, now: float, max_age: float) -> None:
        """An old window settles for the documents that it has, once they are enough for a verdict."""
        if self.age(now) >= max_age and self.documents >= MIN_WINDOW:
            self.size = min(self.size, self.documents)

    def blocks(self, next_size: int) -> list[list[Record]]:
        """The complete blocks among the waiting records, given the size of the windows after this one."""
        ends = np.cumsum([0, *(len(record.text) for record in self.waiting)])
        blocks: list[list[Record]] = []
        start, left = 0, self.size - self.scored
        while True:
            by_length = int(np.searchsorted(ends, ends[start] + BLOCK_CHARACTERS))
            left = left or next_size
            stop = min(start + left, start + BLOCK_DOCUMENTS, by_length)
            if stop > len(self.waiting):
                return blocks
            blocks.append(self.waiting[start:stop])
            start, left = stop, left - (stop - start)

    def absorb(self, summary: Summary) -> None:
        """Replace the first block with its summary."""
        self.summary = self.summary + summary if self.summary else summary
        self.waiting = self.waiting[summary.text.documents :]

    def annex(self, summary: Summary, now: float) -> None:
        """Add documents that were scored elsewhere, while none wait. It grows to hold them all."""
        self.absorb(summary)
        self.size = max(self.size, self.scored)
        if self.opened_at is None:
            self.opened_at = now


class Pace:
    """Lets windows grow on a stream that lastingly fills more than one a second.

    Otherwise events, and false incidents, would grow in number with the traffic.
    """

    def __init__(self, size: int, now: float) -> None:
        self._size = size
        self._period_start, self._documents = now, 0
        self._busy = False

    def arrived(self, window: OpenWindow, documents: int, now: float) -> None:
        """Double a window that has just filled too quickly."""
        self._documents += documents
        if (elapsed := now - self._period_start) >= BUSY_PERIOD:
            self._busy = self._documents / elapsed > self._size / SHORTEST_BUSY_WINDOW
            self._period_start, self._documents = now, 0
        while self._busy and window.documents >= window.size and window.age(now) < SHORTEST_BUSY_WINDOW:
            window.size *= 2
