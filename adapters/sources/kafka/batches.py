"""From a partition's fetched bytes to its committed messages.

Producers that send at once write a batch per message, and kafka-python's objects for each would cost more
than scoring the document. So batches are walked in place, and keys and headers are stepped over.
"""

import logging
import struct
from collections import deque
from collections.abc import Iterator
from typing import Any

from kafka.codec import gzip_decode, lz4_decode, snappy_decode, zstd_decode
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.legacy_records import LegacyRecordBatch
from kafka.record.util import calc_crc32c, decode_varint

from adapters.kafka.connection import NO_EPOCH, Partition
from adapters.sources.kafka.merge import Chunk, Message
from adapters.sources.kafka.positions import Position

log = logging.getLogger(__name__)

# https://kafka.apache.org/documentation/#recordbatch
FRAME = struct.Struct(">qiib")  # base offset, length of the rest, leader epoch, format version
HEADER = struct.Struct(
    ">Ihiqqq6xi"
)  # checksum, attributes, last offset delta, two timestamps, producer, count
UNCOUNTED_BYTES, CHECKSUM_START, RECORDS_START = 12, 21, FRAME.size + HEADER.size
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20
DECOMPRESS = {1: gzip_decode, 2: snappy_decode, 3: lz4_decode, 4: zstd_decode}

CHUNK_BYTES = 16 << 10
OVERHEAD_BYTES = 300  # what Python needs to keep one more piece

Packed = tuple[int, int, int, int, bytes]  # base offset, attributes, base timestamp, count, records


def split(
    partition: Partition, start: Position, data: bytes, aborted: list[Any], stop: int | None = None
) -> Iterator[Chunk]:
    """Chunks of whole batches, up to offset `stop`. Markers and aborted batches only move the position."""
    upcoming = deque(sorted((entry.first_offset, entry.producer_id) for entry in aborted))
    aborting: set[int] = set()
    offset, epoch, topic_id = start
    packed: list[Packed] = []
    size = 0

    def chunk() -> Chunk:
        expected = sum(batch[3] for batch in packed)
        return Chunk(Position(offset, epoch, topic_id), _unpack(partition, packed), expected, size)

    for base, batch_epoch, version, batch in _frames(data):
        if stop is not None and base >= stop:  # an end always lies between batches
            offset = max(offset, stop)
            break
        if size >= CHUNK_BYTES or (size and (batch_epoch != epoch or version < 2)):
            yield chunk()
            packed, size = [], 0
        if version < 2:
            yield (legacy := _legacy_chunk(partition, Position(offset, epoch, topic_id), batch, version))
            offset, epoch, _ = legacy.after
            continue
        checksum, attributes, last, first_time, max_time, producer, count = HEADER.unpack_from(
            batch, FRAME.size
        )
        if checksum != calc_crc32c(batch[CHECKSUM_START:]):
            raise _corrupt(partition, offset)
        offset, epoch = base + last + 1, batch_epoch
        size += len(batch) + OVERHEAD_BYTES
        while upcoming and upcoming[0][0] < offset:
            aborting.add(upcoming.popleft()[1])
        if attributes & CONTROL:
            if producer in aborting and any(marker.abort for marker in DefaultRecordBatch(batch)):
                aborting.remove(producer)
        elif not (attributes & TRANSACTIONAL and producer in aborting):
            timestamp = max_time if attributes & APPEND_TIME else first_time
            packed.append((base, attributes, timestamp, count, batch[RECORDS_START:]))
    if size or offset != start.offset:
        yield chunk()


def _frames(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Leaves out the last batch if the broker cut it short, as it does to fit a size limit."""
    at = 0
    while at + FRAME.size <= len(data):
        base, length, epoch, version = FRAME.unpack_from(data, at)
        end = at + UNCOUNTED_BYTES + max(length, 0)
        if end > len(data):
            return
        yield base, epoch, version, data[at:end]
        at = end


def _unpack(partition: Partition, packed: list[Packed]) -> Iterator[Message]:
    for base, attributes, timestamp, count, records in packed:
        try:
            data = DECOMPRESS[attributes & CODEC](records) if attributes & CODEC else records
            end = 0
            for _ in range(count):
                length, at = decode_varint(data, end)
                end = at + length
                delay, at = decode_varint(data, at + 1)  # past an unused byte of attributes
                step, at = decode_varint(data, at)
                key_length, at = decode_varint(data, at)
                value_length, at = decode_varint(data, at + key_length if key_length > 0 else at)
                value = data[at : at + value_length] if value_length >= 0 else None
                yield base + step, timestamp if attributes & APPEND_TIME else timestamp + delay, value
        except Exception as error:  # each codec has its own; the checksum held, so a new fetch would not help
            cause = type(error).__name__
            log.warning(
                "Kafka partition %s: the batch at offset %d is unreadable (%s)", partition, base, cause
            )


def _legacy_chunk(partition: Partition, start: Position, data: bytes, version: int) -> Chunk:
    """Messages written before Kafka 0.11."""
    batch = LegacyRecordBatch(data, version)
    if not batch.validate_crc():
        raise _corrupt(partition, start.offset)
    messages = [(record.offset, record.timestamp or -1, record.value) for record in batch]
    size = sum(len(value or b"") + OVERHEAD_BYTES for _, _, value in messages)
    return Chunk(Position(messages[-1][0] + 1, NO_EPOCH, start.topic_id), messages, len(messages), size)


def _corrupt(partition: Partition, offset: int) -> ConnectionError:
    return ConnectionError(f"Kafka partition {partition} is corrupt at offset {offset}")
