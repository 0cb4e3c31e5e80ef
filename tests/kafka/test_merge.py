"""The merge, without a broker."""

from hypothesis import given
from hypothesis import strategies as st

from adapters.kafka.connection import Partition
from adapters.kafka.settings import KafkaSourceSettings
from adapters.sources.kafka import intake
from adapters.sources.kafka.fetching import Reply
from adapters.sources.kafka.merge import Chunk, Lane, take
from adapters.sources.kafka.positions import Position

HORIZON = 10**6
START = Position(0, 0, None)


def new_lane(number, end):
    lane = Lane(Partition("topic", number), START, end, stored=True)
    lane.confirmed = True
    return lane


def feed(lane, timestamps, count):
    start = lane.fetched.offset
    messages = [(offset, stamp, b"") for offset, stamp in enumerate(timestamps)][start : start + count]
    lane.push(Chunk(START._replace(offset=start + len(messages)), messages, len(messages)))


def take_from(lanes, limit):
    return take({lane.partition: lane for lane in lanes}, limit, HORIZON)


def order(taken):
    return [(partition.number, offset) for _, _, partition, (offset, _, _) in taken.entries]


def merged(logs):
    lanes = [new_lane(number, len(log)) for number, log in enumerate(logs)]
    for lane, log in zip(lanes, logs, strict=True):
        feed(lane, log, len(log))
    return order(take_from(lanes, 10**6))


logs = st.lists(st.lists(st.integers(-1, 12) | st.just(HORIZON + 1), max_size=25), min_size=1, max_size=4)


@given(logs, st.randoms(use_true_random=True))
def test_arrival_and_limits_never_change_the_order_or_the_positions(logs, random):
    lanes = [new_lane(number, len(log)) for number, log in enumerate(logs)]
    read, offsets = [], [0] * len(logs)
    while any(lane.behind or not lane.empty for lane in lanes):
        number, limit = random.randrange(len(logs)), random.randint(1, 7)
        feed(lanes[number], logs[number], random.randint(1, 5))
        taken = take_from(lanes, limit)
        read += order(taken)
        for partition, position in taken.positions.items():
            offsets[partition.number] = position.offset
        assert len(taken.entries) <= limit
        for number, offset in enumerate(offsets):
            assert [at for lane, at in read if lane == number] == list(range(offset))
    assert offsets == [len(log) for log in logs]
    assert read == merged(logs)


@given(st.lists(st.lists(st.integers(0, 50), max_size=25).map(sorted), max_size=4))
def test_ordered_partitions_merge_in_time_order(logs):
    assert [logs[number][offset] for number, offset in merged(logs)] == sorted(t for log in logs for t in log)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=4), st.sampled_from([-1, 5]))
def test_tied_partitions_advance_in_proportion(sizes, timestamp):
    numbers = [number for number, _ in merged([[timestamp] * size for size in sizes])]
    for count in range(len(numbers)):
        for number, size in enumerate(sizes):
            assert abs(numbers[:count].count(number) - count * size / sum(sizes)) <= len(sizes) / 2


def test_a_timestamp_from_the_future_holds_nothing_back():
    assert merged([[1, HORIZON + 1, 3], [2, 4]]) == [(0, 0), (0, 1), (1, 0), (0, 2), (1, 1)]


def test_a_gap_at_the_end_of_a_partition_stops_blocking(monkeypatch):
    settings = KafkaSourceSettings(bootstrap_servers=["127.0.0.1:9092"], topics=["topic"])
    filler, lane = intake.Intake(settings, {}, once=False), new_lane(0, 5)
    filler._accept(Reply(lane, end=5, dry=True))
    assert lane.behind
    monkeypatch.setattr(intake, "DRY_SECONDS", -1)
    filler._accept(Reply(lane, end=5, dry=True))
    assert (lane.behind, lane.fetched) == (False, START)
