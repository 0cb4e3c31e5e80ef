"""Where reading resumes in a partition, and how that is stored."""

from typing import NamedTuple

from adapters.kafka.connection import Partition
from adapters.sources.base import Positions

PREFIX = "kafka:"


class Position(NamedTuple):
    offset: int  # of the next message
    epoch: int  # the leader epoch of the last one read, by which a broker detects truncation
    topic_id: str | None  # differs once the topic is recreated


def dump_positions(positions: dict[Partition, Position]) -> Positions:
    """The stored form, which later releases must go on reading.

    >>> dump_positions({Partition("reviews", 2): Position(17, 0, "5b0e7c1a-93d4-4f6e-8a21-c7d09e3f4b58")})
    {'kafka:reviews/2': {'offset': 17, 'epoch': 0, 'topic_id': '5b0e7c1a-93d4-4f6e-8a21-c7d09e3f4b58'}}
    """
    return {
        f"{PREFIX}{partition}": {"offset": offset, "epoch": epoch, "topic_id": topic_id}
        for partition, (offset, epoch, topic_id) in positions.items()
    }


def load_positions(stored: Positions, topics: list[str]) -> dict[Partition, Position]:
    """Those of `topics`. Positions in other topics, and in files, are left alone."""
    positions = {}
    for key, value in stored.items():
        topic, _, number = key.removeprefix(PREFIX).partition("/")
        if key.startswith(PREFIX) and topic in topics and value:
            positions[Partition(topic, int(number))] = Position(
                value["offset"], value["epoch"], value["topic_id"]
            )
    return positions
