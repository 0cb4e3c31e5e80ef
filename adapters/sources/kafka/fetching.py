"""One round of fetches, from every leader at once."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from kafka import errors
from kafka.protocol.consumer import FetchRequest

from adapters.kafka.brokers import Brokers, raise_for
from adapters.kafka.connection import READ_COMMITTED, Partition, Routes, by_leader
from adapters.sources.kafka.batches import split
from adapters.sources.kafka.merge import Chunk, Lane
from adapters.sources.kafka.positions import Position

RESPONSE_BYTES = 8 << 20
FETCH_SECONDS = 30.0
BACKLOG_WAIT_MS = 500


class Reply(NamedTuple):
    lane: Lane
    end: int = -1  # the last stable offset, if the broker gave it
    chunks: Sequence[Chunk] = ()
    out_of_range: bool = False
    diverged: Position | None = None  # the last point shared with a log that was truncated
    dry: bool = False  # nothing came, though the response had room


def fetch(brokers: Brokers, routes: Routes, lanes: list[Lane], share: int, *, once: bool) -> list[Reply]:
    """Ask for about `share` bytes of each lane. With `once`, nothing past a lane's end is kept."""
    # Only the first partition with data may exceed its share, so the emptiest go first.
    wanted = {lane.partition: lane for lane in sorted(lanes, key=lambda lane: (not lane.empty, lane.size))}
    requests = {
        leader: _request(routes, [wanted[partition] for partition in led], share)
        for leader, led in by_leader(routes, wanted).items()
    }
    names = {route.topic_id: partition.topic for partition, route in routes.items()}
    replies = []
    for response in brokers.ask_each(requests, FETCH_SECONDS):
        raise_for(response.error_code, "fetch")
        served = False
        for topic in response.responses:
            for answer in topic.partitions:
                lane = wanted[Partition(topic.topic or names[str(topic.topic_id)], answer.partition_index)]
                served = served or bool(answer.records)
                replies.append(_reply(lane, answer, lane.end if once else None, dry=not served))
    return replies


def _request(routes: Routes, lanes: list[Lane], share: int) -> Any:
    def entry(lane: Lane) -> Any:
        return FetchRequest.FetchTopic.FetchPartition(
            partition=lane.partition.number,
            current_leader_epoch=routes[lane.partition].leader_epoch,
            fetch_offset=lane.fetched.offset,
            last_fetched_epoch=lane.fetched.epoch,
            partition_max_bytes=share,
        )

    runs = groupby(lanes, lambda lane: (lane.partition.topic, routes[lane.partition].topic_id))
    return FetchRequest(
        # No waiting for news: a quiet broker would answer later than a busy one, and skew the mix.
        max_wait_ms=BACKLOG_WAIT_MS if any(lane.fetched.offset < lane.end for lane in lanes) else 0,
        min_bytes=1,
        max_bytes=RESPONSE_BYTES,
        isolation_level=READ_COMMITTED,
        topics=[
            FetchRequest.FetchTopic(
                topic=topic, topic_id=topic_id and UUID(topic_id), partitions=[entry(lane) for lane in run]
            )
            for (topic, topic_id), run in runs
        ],
        forgotten_topics_data=[],
        min_version=4,
        # Version 13 fetches by topic id, so a recreated topic is never read at the old one's offsets.
        max_version=13 if all(route.topic_id for route in routes.values()) else 12,
    )


def _reply(lane: Lane, answer: Any, stop: int | None, *, dry: bool) -> Reply:
    if answer.error_code == errors.OffsetOutOfRangeError.errno:
        return Reply(lane, out_of_range=True)
    raise_for(answer.error_code, f"read {lane.partition}")
    shared = answer.diverging_epoch
    if shared and shared.end_offset >= 0:
        diverged = Position(min(shared.end_offset, lane.fetched.offset), shared.epoch, lane.fetched.topic_id)
        return Reply(lane, answer.last_stable_offset, diverged=diverged)
    chunks = split(
        lane.partition, lane.fetched, answer.records or b"", answer.aborted_transactions or [], stop
    )
    return Reply(lane, answer.last_stable_offset, list(chunks), dry=dry)
