"""The consumer group's offsets. The source never joins the group, and only copies its positions there."""

import logging
import threading
import time
from contextlib import closing

from kafka import errors
from kafka.protocol.consumer import OffsetCommitRequest, OffsetFetchRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from adapters.kafka.brokers import Brokers, raise_for
from adapters.kafka.connection import Partition, by_topic
from adapters.kafka.settings import KafkaSourceSettings

log = logging.getLogger(__name__)

MIRROR_SECONDS = 2.0
RENEW_SECONDS = 3600.0  # brokers expire the offsets of a group without members
CLOSE_SECONDS = 6.0


def read_group_offsets(brokers: Brokers, group: str, partitions: list[Partition]) -> dict[Partition, int]:
    """The offsets that the group has; a partition without one is left out."""
    topics = [
        OffsetFetchRequest.OffsetFetchRequestTopic(name=topic, partition_indexes=[p.number for p in members])
        for topic, members in by_topic(partitions).items()
    ]
    request = OffsetFetchRequest(group_id=group, topics=topics, min_version=2, max_version=7)
    response = brokers.ask(request, _coordinator(brokers, group))
    raise_for(response.error_code, f"give the offsets of group {group}")
    offsets = {}
    for topic in response.topics:
        for answer in topic.partitions:
            raise_for(answer.error_code, f"give the offsets of group {group}")
            if answer.committed_offset >= 0:
                offsets[Partition(topic.name, answer.partition_index)] = answer.committed_offset
    return offsets


def _write_group_offsets(brokers: Brokers, group: str, offsets: dict[Partition, int]) -> None:
    topic_entry = OffsetCommitRequest.OffsetCommitRequestTopic
    entry = topic_entry.OffsetCommitRequestPartition
    topics = [
        topic_entry(
            name=topic,
            partitions=[entry(partition_index=p.number, committed_offset=offsets[p]) for p in members],
        )
        for topic, members in by_topic(offsets).items()
    ]
    request = OffsetCommitRequest(group_id=group, member_id="", topics=topics, min_version=2, max_version=8)
    for topic in brokers.ask(request, _coordinator(brokers, group)).topics:
        for answer in topic.partitions:
            if answer.error_code == errors.UnknownMemberIdError.errno:
                raise ConnectionError("other consumers are members of that group; choose another group_id")
            if answer.error_code != errors.UnknownTopicOrPartitionError.errno:  # deleted since it was read
                raise_for(answer.error_code, "store them")


def _coordinator(brokers: Brokers, group: str) -> int:
    response = brokers.ask(FindCoordinatorRequest(key=group, key_type=0, max_version=3))
    raise_for(response.error_code, f"name the coordinator of group {group}")
    return int(response.node_id)


class Mirror:
    """Copies offsets to the group from a thread of its own, so a slow coordinator never holds up intake."""

    def __init__(self, settings: KafkaSourceSettings) -> None:
        self._group = settings.group_id
        self._brokers = Brokers(settings)
        self._offered: dict[Partition, int] = {}
        self._written: dict[Partition, int] = {}
        self._written_at = 0.0
        self._failing = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="kafka-mirror", daemon=True)
        self._thread.start()

    def offer(self, offsets: dict[Partition, int]) -> None:
        self._offered = dict(offsets)

    def close(self) -> None:
        """Write the last offer, if the cluster takes it within a few seconds."""
        self._closing.set()
        self._thread.join(CLOSE_SECONDS)

    def _run(self) -> None:
        with closing(self._brokers):
            while not self._closing.wait(MIRROR_SECONDS):
                self._write()
            self._write()

    def _write(self) -> None:
        offsets = self._offered
        if not offsets or (offsets == self._written and time.monotonic() < self._written_at + RENEW_SECONDS):
            return
        try:
            self._brokers.patiently(lambda: _write_group_offsets(self._brokers, self._group, offsets))
        except ConnectionError as error:
            if not self._failing:
                log.warning("cannot mirror offsets to Kafka group %s, for lag tools: %s", self._group, error)
            self._failing = True
        else:
            self._written, self._written_at, self._failing = offsets, time.monotonic(), False
