"""Where reading resumes in a partition, and how that is stored."""

from typing import NamedTuple
from uuid import UUID

from adapters.kafka.connection import Partition
from adapters.sources.base import Positions

PREFIX = "kafka:"


class Position(NamedTuple):
    offset: int  # of the next message
    epoch: int  # the leader epoch of the last one read, by which a broker detects truncation
    topic_id: UUID | None  # differs once the topic is recreated


def dump_positions(positions: dict[Partition, Position]) -> Positions:
    """The stored form, which later releases must go on reading.

    >>> dump_positions({Partition("reviews", 2): Position(17, 0, UUID(int=1))})
    {'kafka:reviews/2': {'offset': 17, 'epoch': 0, 'topic_id': '00000000-0000-0000-0000-000000000001'}}
    """
    return {
        f"{PREFIX}{partition}": {"offset": offset, "epoch": epoch, "topic_id": topic_id and str(topic_id)}
        for partition, (offset, epoch, topic_id) in positions.items()
    }


def load_positions(stored: Positions, topics: list[str]) -> dict[Partition, Position]:
    """Those of `topics`. Positions in other topics, and in files, are left alone."""
    positions = {}
    for key, value in stored.items():
        topic, _, number = key.removeprefix(PREFIX).partition("/")
        if key.startswith(PREFIX) and topic in topics and value:
            topic_id = UUID(value["topic_id"]) if value["topic_id"] else None
            positions[Partition(topic, int(number))] = Position(value["offset"], value["epoch"], topic_id)
    return positions
