"""Interleaves partitions in the order their messages were written, so that a backlog keeps its mix."""

import heapq
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from adapters.kafka.connection import Partition
from adapters.sources.kafka.positions import Position

Message = tuple[int, int, bytes | None]  # offset, timestamp in milliseconds (negative if none), value
Entry = tuple[int, float, Partition, Message]  # sorts by the lane's clock, then by its turn within a tie


class Chunk(NamedTuple):
    """A stretch of a partition: some messages, or with none, a move to another position."""

    after: Position
    messages: Iterable[Message] = ()  # decoded only when reached, so buffers stay compressed
    expected: int = 0  # any of these that do not turn up in `messages` are lost
    size: int = 0  # in bytes


@dataclass
class Taken:
    entries: list[Entry] = field(default_factory=list)
    positions: dict[Partition, Position] = field(default_factory=dict)  # only those that moved
    lost: int = 0


class Lane:
    """One partition's buffer, from `position` (handed over) to `fetched`."""

    def __init__(self, partition: Partition, position: Position, end: int, *, stored: bool) -> None:
        self.partition = partition
        self.position = self.fetched = position
        self.end = end  # as far as is known
        self.confirmed = False  # whether the last round of fetches vouched for `fetched` and `end`
        self.size = 0
        self.entries: deque[Entry] = deque()  # what is left of the chunk in hand
        self._chunks: deque[Chunk] = deque()
        self._after = position
        self._reported = position if stored else None
        self._clock = 0
        self._turn = self._stride = 0.0

    @property
    def behind(self) -> bool:
        """Whether the broker may hold messages older than those in other lanes."""
        return not self.confirmed or self.fetched.offset < self.end

    @property
    def empty(self) -> bool:
        return not self.entries and not self._chunks

    @property
    def finished(self) -> bool:
        """Whether everything up to the end has been handed over, its position included."""
        return self.empty and not self.behind and self._reported is not None

    def push(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self.size += chunk.size
        self.fetched = chunk.after

    def refill(self, taken: Taken, horizon: int) -> None:
        """Open chunks until one has a message to hand over."""
        while not self.entries and self._chunks:
            chunk = self._chunks.popleft()
            self.size -= chunk.size
            messages = list(chunk.messages)
            taken.lost += chunk.expected - len(messages)
            start, self._after = self._after.offset, chunk.after
            self._rank(messages, start, horizon)

    def report(self, taken: Taken) -> None:
        offset, epoch, topic_id = self._after
        if self.entries:
            offset = self.entries[0][3][0]
        self.position = Position(offset, epoch, topic_id)
        if self.position != self._reported:
            self._reported = taken.positions[self.partition] = self.position

    def _rank(self, messages: list[Message], start: int, horizon: int) -> None:
        clock, turn, stride = self._clock, self._turn, self._stride
        for message in messages:
            offset, timestamp, _ = message
            if offset < start:  # a broker sends whole batches
                continue
            # A timestamp from the future would hold the lane back until every other one ran dry.
            later = clock < timestamp <= horizon
            if later or not stride:
                clock = timestamp if later else clock
                # Lanes that tie take turns in proportion to their backlogs, so that they finish together.
                stride = 1 / max(1, self.end - offset)
                turn = stride / 2
            else:
                turn += stride
            self.entries.append((clock, turn, self.partition, message))
        self._clock, self._turn, self._stride = clock, turn, stride


def take(lanes: dict[Partition, Lane], limit: int, horizon: int) -> Taken:
    """The oldest messages, at most `limit`. Timestamps past `horizon` are not believed.

    Stops at an empty lane that is behind, whose next message may be the oldest. An idle one stops nothing.
    """
    taken = Taken()
    for lane in lanes.values():
        lane.refill(taken, horizon)
    if not any(lane.behind and lane.empty for lane in lanes.values()):
        heads = sorted(lane.entries[0] for lane in lanes.values() if lane.entries)
        while heads and len(taken.entries) < limit:
            lane = lanes[heads[0][2]]
            taken.entries.append(lane.entries.popleft())
            if not lane.entries:
                lane.refill(taken, horizon)
            if lane.entries:
                heapq.heapreplace(heads, lane.entries[0])
            elif lane.behind:
                break
            else:
                heapq.heappop(heads)
    for lane in lanes.values():
        lane.report(taken)
    return taken
