"""Keeps a lane filled for every partition, through new partitions, retention, truncation and recreation."""

import logging
import threading
import time

from adapters.kafka.brokers import Brokers
from adapters.kafka.connection import EARLIEST, LATEST, NO_EPOCH, Partition, Routes, find_routes, list_offsets
from adapters.kafka.settings import KafkaSourceSettings
from adapters.sources.kafka.fetching import Reply, fetch
from adapters.sources.kafka.group import read_group_offsets
from adapters.sources.kafka.merge import Chunk, Lane, Taken, take
from adapters.sources.kafka.positions import Position

log = logging.getLogger(__name__)

SURVEY_SECONDS = 1.0
REST_SECONDS = 0.2  # between fetches, unless a lane is behind and has room
BUFFER_BYTES = 32 << 20  # shared among the lanes; each may hold twice its share
MIN_SHARE_BYTES, MAX_SHARE_BYTES = 64 << 10, 1 << 20
CLOCK_SKEW_SECONDS = 60
DRY_SECONDS = 10.0


class Intake:
    """One thread calls `step`, which does all the I/O, and another takes from the lanes."""

    def __init__(
        self, settings: KafkaSourceSettings, saved: dict[Partition, Position], *, once: bool
    ) -> None:
        self.brokers = Brokers(settings)
        self._settings = settings
        self._saved = saved
        self._once = once
        self._lanes: dict[Partition, Lane] = {}
        self._changed = threading.Condition()  # guards the lanes, and is never held during I/O
        self._routes: Routes = {}
        self._survey_at = 0.0
        self._share = MAX_SHARE_BYTES
        self._dry_since: dict[Partition, float] = {}

    def take(self, limit: int, seconds: float) -> Taken:
        """Waits up to `seconds` if there is nothing to hand over."""
        with self._changed:
            taken = self._take(limit)
            if taken == Taken():
                self._changed.wait(seconds)
                taken = self._take(limit)
            return taken

    def lag(self) -> int | None:
        with self._changed:
            lags = [max(0, lane.end - lane.position.offset) for lane in self._lanes.values()]
        return sum(lags) if lags else None

    def fetched_all(self) -> bool:
        with self._changed:
            return not any(lane.behind for lane in self._lanes.values())

    def taken_all(self) -> bool:
        with self._changed:
            return all(lane.finished for lane in self._lanes.values())

    def step(self) -> None:
        """Survey the topics when that is due, then fetch once."""
        due, self._survey_at = self._survey_at, 0.0  # any failure makes it due
        if time.monotonic() >= due:
            self.survey()
            due = time.monotonic() + SURVEY_SECONDS
        self._fetch()
        self._survey_at = due

    def survey(self) -> None:
        """Find every partition and its leader, and give a lane to each that is new or was recreated."""
        routes = self._routes = find_routes(self.brokers, self._settings.topics)
        self._share = min(MAX_SHARE_BYTES, max(MIN_SHARE_BYTES, BUFFER_BYTES // len(routes)))
        known = self._saved | {partition: lane.fetched for partition, lane in self._lanes.items()}
        recreated = [
            partition
            for partition, route in routes.items()
            if partition in known
            and route.topic_id
            and known[partition].topic_id not in (route.topic_id, None)
        ]
        fresh = [partition for partition in routes if partition not in known] + recreated
        starts = self._starts(fresh, {partition.topic for partition in known})
        opening = [partition for partition in routes if partition not in self._lanes or partition in starts]
        # A fetch brings its partition's end along, but a full lane is not fetched.
        full = [
            p
            for p, lane in self._lanes.items()
            if p in routes and not self._once and not self._has_room(lane)
        ]
        ends = list_offsets(self.brokers, routes, {*opening, *full}, LATEST)

        for topic in sorted({partition.topic for partition in recreated}):
            log.warning(
                "Kafka topic %s was recreated: its unread messages are gone; reading the new one", topic
            )
        with self._changed:
            for partition in opening:
                offset, epoch = (starts[partition], NO_EPOCH) if partition in starts else known[partition][:2]
                self._open(partition, Position(offset, epoch, routes[partition].topic_id))
            for partition, lane in self._lanes.items():
                if partition in routes:
                    lane.end = ends.get(partition, lane.end)
                elif lane.behind:  # its topic came back with fewer partitions
                    self._abandon(lane, lane.fetched)

    def _starts(self, partitions: list[Partition], known_topics: set[str]) -> dict[Partition, int]:
        """The `start` setting is for a topic never seen before; later partitions are read whole."""
        starts = list_offsets(self.brokers, self._routes, partitions, EARLIEST)
        unseen = [partition for partition in partitions if partition.topic not in known_topics]
        if unseen and self._settings.start == "latest":
            starts |= list_offsets(self.brokers, self._routes, unseen, LATEST)
        if unseen and self._settings.start == "group":
            starts |= read_group_offsets(self.brokers, self._settings.group_id, unseen)
        return starts

    def _open(self, partition: Partition, start: Position) -> None:
        if partition in self._lanes:
            self._abandon(self._lanes[partition], start)
        else:
            self._lanes[partition] = Lane(partition, start, 0, stored=self._saved.get(partition) == start)

    def _abandon(self, lane: Lane, start: Position) -> None:
        lane.push(Chunk(start, expected=max(0, lane.end - lane.fetched.offset)))
        lane.end, lane.confirmed = start.offset, True

    def _take(self, limit: int) -> Taken:
        taken = take(self._lanes, limit, horizon=int((time.time() + CLOCK_SKEW_SECONDS) * 1000))
        if self._hungry():
            self._changed.notify_all()
        return taken

    def _has_room(self, lane: Lane) -> bool:
        return lane.size < self._share

    def _hungry(self) -> bool:
        return any(lane.behind and self._has_room(lane) for lane in self._lanes.values())

    def _fetch(self) -> None:
        with self._changed:
            self._changed.wait_for(self._hungry, REST_SECONDS)
            lanes = [self._lanes[p] for p in self._routes if self._lanes[p].behind or not self._once]
            wanted = [lane for lane in lanes if self._has_room(lane)]
        replies = fetch(self.brokers, self._routes, wanted, self._share, once=self._once)
        strays = [reply.lane.partition for reply in replies if reply.out_of_range]
        starts = list_offsets(self.brokers, self._routes, strays, EARLIEST)
        ends = list_offsets(self.brokers, self._routes, strays, LATEST, committed=False)
        with self._changed:  # all at once, or the merge would run ahead on the first lane
            for lane in lanes:
                lane.confirmed = False  # one that was left out may have news as old as the others'
            for reply in replies:
                partition = reply.lane.partition
                if reply.out_of_range:
                    self._return_to_range(reply.lane, starts[partition], ends[partition])
                elif reply.diverged:
                    self._rewind(reply.lane, reply.diverged, reply.end)
                else:
                    self._accept(reply)
            self._changed.notify_all()

    def _accept(self, reply: Reply) -> None:
        lane = reply.lane
        lane.confirmed = True
        if not self._once:
            lane.end = max(reply.end, lane.fetched.offset)
        for chunk in reply.chunks:
            lane.push(chunk)
        # Compaction on older brokers can leave a gap at the very end, which no fetch ever crosses.
        if not (reply.dry and lane.behind):
            self._dry_since.pop(lane.partition, None)
        elif time.monotonic() > self._dry_since.setdefault(lane.partition, time.monotonic()) + DRY_SECONDS:
            lane.end = lane.fetched.offset

    def _return_to_range(self, lane: Lane, start: int, end: int) -> None:
        offset, _, topic_id = lane.fetched
        if offset < start:
            log.warning(
                "Kafka partition %s: %d offsets (%d to %d) were deleted before they could be read",
                *(lane.partition, start - offset, offset, start - 1),
            )
            lane.push(Chunk(Position(start, NO_EPOCH, topic_id), expected=start - offset))
        elif offset > end:  # nothing tells where old messages stop and new ones begin
            self._rewind(lane, Position(start, NO_EPOCH, topic_id), end)
        else:  # the broker has no record of the epoch
            lane.push(Chunk(Position(offset, NO_EPOCH, topic_id)))

    def _rewind(self, lane: Lane, position: Position, end: int) -> None:
        if position.offset < lane.fetched.offset:
            log.warning(
                "Kafka partition %s was truncated: going back from offset %d to %d",
                *(lane.partition, lane.fetched.offset, position.offset),
            )
        lane.push(Chunk(position))
        if end >= 0:
            lane.end = min(lane.end, end)
