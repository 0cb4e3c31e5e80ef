"""The reader of record batches, against kafka-python's writer."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import calc_crc32c

from adapters.kafka.connection import Partition
from adapters.sources.kafka.batches import split
from adapters.sources.kafka.merge import Lane, take
from adapters.sources.kafka.positions import Position

PARTITION = Partition("topic", 0)


def build(records, offset=0, *, codec=0, version=2, epoch=0):
    builder = MemoryRecordsBuilder(magic=version, compression_type=codec, batch_size=10**7)
    for record in records:
        builder.append(*record)
    builder.close()
    data = bytearray(builder.buffer())
    if version == 2:
        struct.pack_into(">q", data, 0, offset)
        struct.pack_into(">i", data, 12, epoch)
    return bytes(data)


def plain(count, offset=0, **options):
    return build([(5, None, b"private words" * 20)] * count, offset, **options)


def read(data, *, start=0, stop=None, limit=1000):
    lane = Lane(PARTITION, Position(start, 0, None), 0, stored=False)
    lane.confirmed = True
    for chunk in split(PARTITION, lane.fetched, data, [], stop):
        lane.push(chunk)
    taken = take({PARTITION: lane}, limit, horizon=0)
    return [message for *_, message in taken.entries], taken.positions[PARTITION], taken.lost


def offsets(messages):
    return [offset for offset, _, _ in messages]


field = st.none() | st.binary(max_size=5) | st.integers(60, 20_000).map(bytes)
record = st.tuples(
    st.integers(0, 2**41), field, field, st.lists(st.tuples(st.text(max_size=4), field), max_size=2)
)
batches = st.lists(st.tuples(st.lists(record, min_size=1, max_size=4), st.integers(0, 4)), max_size=5)


@given(batches, st.integers(0, 200))
def test_what_was_written_is_read_and_a_cut_batch_is_left(batches, cut):
    data, written = b"", []
    for records, codec in batches:
        data += build(records, len(written), codec=codec)
        written += [(len(written) + n, time, value) for n, (time, _, value, _) in enumerate(records)]
    assert read(data + plain(1, len(written))[:cut]) == (written, Position(len(written), 0, None), 0)


@pytest.mark.parametrize("version", [0, 1])
def test_old_message_formats(version):
    messages, position, _ = read(plain(2, version=version) + plain(1, 2))
    assert (offsets(messages), position.offset) == ([0, 1, 2], 3)


def test_reading_starts_inside_a_batch_and_stops_in_a_gap():
    messages, position, lost = read(plain(3) + plain(3, 10), start=1, stop=8)
    assert (offsets(messages), position.offset, lost) == ([1, 2], 8, 0)


def test_a_position_carries_the_epoch_of_its_own_batch():
    data = plain(2, epoch=3) + plain(2, 2, epoch=4)
    assert [read(data, limit=limit)[1][:2] for limit in (1, 3)] == [(1, 3), (3, 4)]


@pytest.mark.parametrize("version", [1, 2])
def test_a_wrong_checksum_stops_reading(version):
    with pytest.raises(ConnectionError, match="topic/0 is corrupt at offset 0"):
        read(plain(1, version=version).replace(b"private", b"damaged"))


def test_an_unreadable_batch_counts_as_lost(caplog):
    damaged = bytearray(plain(2, 1, codec=1)[:-12] + bytes(12))
    struct.pack_into(">I", damaged, 17, calc_crc32c(bytes(damaged[21:])))
    messages, position, lost = read(plain(1) + bytes(damaged) + plain(1, 3))
    assert (offsets(messages), position.offset, lost) == ([0, 3], 4, 2)
    assert "batch at offset 1 is unreadable" in caplog.text
