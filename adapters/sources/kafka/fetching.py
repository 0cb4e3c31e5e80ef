"""One round of fetches, and the committed messages in what comes back."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from kafka import errors
from kafka.protocol.consumer import FetchRequest
from kafka.record import MemoryRecords

from adapters.kafka.brokers import Brokers, raise_for
from adapters.kafka.connection import NO_EPOCH, READ_COMMITTED, Partition, Routes, by_leader
from adapters.sources.kafka.merge import Chunk, Lane, Message
from adapters.sources.kafka.positions import Position

log = logging.getLogger(__name__)

RESPONSE_BYTES = 8 << 20
FETCH_SECONDS = 30.0
BACKLOG_WAIT_MS = 500
CHUNK_OVERHEAD_BYTES = 600


class Reply(NamedTuple):
    lane: Lane
    end: int = -1  # the last stable offset, if the broker gave it
    chunks: Sequence[Chunk] = ()
    out_of_range: bool = False
    diverged: Position | None = None  # the last point shared with a log that was truncated
    dry: bool = False  # nothing came, though the response had room


def fetch(brokers: Brokers, routes: Routes, lanes: list[Lane], share: int) -> list[Reply]:
    """Ask for about `share` bytes of each lane."""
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
                lane = wanted[Partition(topic.topic or names[topic.topic_id], answer.partition_index)]
                served = served or bool(answer.records)
                replies.append(_reply(lane, answer, dry=not served))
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
            FetchRequest.FetchTopic(topic=topic, topic_id=topic_id, partitions=[entry(lane) for lane in run])
            for (topic, topic_id), run in runs
        ],
        forgotten_topics_data=[],
        min_version=4,
        # Version 13 fetches by topic id, so a recreated topic is never read at the old one's offsets.
        max_version=13 if all(route.topic_id for route in routes.values()) else 12,
    )


def _reply(lane: Lane, answer: Any, *, dry: bool) -> Reply:
    if answer.error_code == errors.OffsetOutOfRangeError.errno:
        return Reply(lane, out_of_range=True)
    raise_for(answer.error_code, f"read {lane.partition}")
    shared = answer.diverging_epoch
    if shared and shared.end_offset >= 0:
        diverged = Position(min(shared.end_offset, lane.fetched.offset), shared.epoch, lane.fetched.topic_id)
        return Reply(lane, answer.last_stable_offset, diverged=diverged)
    chunks = split(lane.partition, lane.fetched, answer.records or b"", answer.aborted_transactions or [])
    return Reply(lane, answer.last_stable_offset, list(chunks), dry=dry)


def split(partition: Partition, start: Position, data: bytes, aborted: list[Any]) -> Iterator[Chunk]:
    """A chunk for each whole batch. Transaction markers and aborted batches only move the position."""
    upcoming = deque(sorted((entry.first_offset, entry.producer_id) for entry in aborted))
    aborting: set[int] = set()
    for batch in MemoryRecords(data):
        if not batch.validate_crc():
            raise ConnectionError(f"Kafka partition {partition} is corrupt at or after offset {start.offset}")
        if batch.magic < 2:  # written before Kafka 0.11, with no offset range in its header
            messages = [(record.offset, record.timestamp or -1, record.value) for record in batch]
            after = Position(messages[-1][0] + 1, NO_EPOCH, start.topic_id)
            yield Chunk(
                after, messages, len(messages), sum(len(value or b"") + 200 for *_, value in messages)
            )
            continue
        while upcoming and upcoming[0][0] <= batch.last_offset:
            aborting.add(upcoming.popleft()[1])
        after = Position(batch.next_offset, batch.leader_epoch, start.topic_id)
        if batch.is_control_batch:
            if any(marker.abort for marker in batch):
                aborting.discard(batch.producer_id)
            yield Chunk(after, size=CHUNK_OVERHEAD_BYTES)
        elif aborting and batch.is_transactional and batch.producer_id in aborting:
            yield Chunk(after, size=CHUNK_OVERHEAD_BYTES)
        else:
            size = batch.size_in_bytes + CHUNK_OVERHEAD_BYTES
            yield Chunk(after, _decode(partition, batch), batch.records_count, size)


def _decode(partition: Partition, batch: Any) -> Iterator[Message]:
    try:
        for record in batch:
            yield record.offset, record.timestamp, record.value
    except Exception as error:  # each codec has its own; the checksum held, so fetching again would not help
        log.warning(
            "Kafka partition %s: messages in offsets %d to %d cannot be decoded (%s) and count as lost",
            *(partition, batch.base_offset, batch.last_offset, type(error).__name__),
        )
