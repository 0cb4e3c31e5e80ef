"""The open window: when its records are scored, and when it closes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from monitor.drift.verdict import MIN_WINDOW
from monitor.records import Record
from monitor.service import Summary

BLOCK_DOCUMENTS = 1000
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
    waiting: list[Record] = field(default_factory=list)

    @property
    def scored(self) -> int:
        return self.summary.text.documents if self.summary else 0

    @property
    def documents(self) -> int:
        return self.scored + len(self.waiting)

    @property
    def room(self) -> int:
        """How many more records it takes before some must be scored."""
        return self._block_size - len(self.waiting)

    @property
    def _block_size(self) -> int:
        return min(self.size - self.scored, BLOCK_DOCUMENTS)

    def add(self, records: Sequence[Record], now: float) -> None:
        if records and self.opened_at is None:
            self.opened_at = now
        self.waiting += records

    def age(self, now: float) -> float:
        return 0.0 if self.opened_at is None else now - self.opened_at

    def is_due(self, now: float, max_age: float | None) -> bool:
        aged = max_age is not None and self.age(now) >= max_age and self.documents >= MIN_WINDOW
        return aged or self.documents >= self.size

    def take_block(self, *, closing: bool) -> list[Record]:
        """The next block if it is complete or the window is closing, and otherwise nothing."""
        count = characters = 0
        for record in self.waiting[: self._block_size]:
            count, characters = count + 1, characters + len(record.text)
            if characters >= BLOCK_CHARACTERS:
                break
        if not (closing or count == self._block_size or characters >= BLOCK_CHARACTERS):
            return []
        block, self.waiting = self.waiting[:count], self.waiting[count:]
        return block

    def absorb(self, summary: Summary) -> None:
        self.summary = self.summary + summary if self.summary else summary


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
        if self._busy and window.documents == window.size and window.age(now) < SHORTEST_BUSY_WINDOW:
            window.size *= 2
