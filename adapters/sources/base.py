"""What the daemon asks of a source."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from adapters.reading.rejections import Rejection
from monitor.records import Record

# A resume point for each file or partition, as JSON values. The daemon stores them without looking inside.
Positions = dict[str, Any]


@dataclass
class Batch:
    """Input that the daemon commits in one transaction, together with the positions just past it."""

    records: list[Record] = field(default_factory=list)  # each has an id: its own, or its position
    rejected: list[Rejection] = field(default_factory=list)
    positions: Positions = field(default_factory=dict)  # only those that moved; None forgets one
    lost: int = 0  # records known to have vanished before they could be read


@dataclass(frozen=True)
class Health:
    problem: str | None = None  # why the source cannot be read now; fails /readyz
    caught_up: bool = True  # false while far behind the input
    lag: int | None = None  # unread records, where the source can count them


class Source(Protocol):
    """Built from saved positions, so that it goes on just past the last committed record."""

    def poll(self, limit: int) -> Batch:
        """Take at most `limit` records, and a bounded number of rejections, waiting under a second."""

    def committed(self) -> None:
        """Learn that every batch polled so far is safely stored."""

    def exhausted(self) -> bool:
        """Whether the input has ended: with `once`, at the end it had when the source was opened."""

    def health(self) -> Health:
        """Answer at once, from what is already known."""

    def close(self) -> None: ...
