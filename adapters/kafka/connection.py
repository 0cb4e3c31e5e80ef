"""What a connection can learn about topics: their partitions, who leads each, and where each ends."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from kafka import errors
from kafka.protocol.consumer import ListOffsetsRequest

from adapters.kafka.brokers import Brokers, TransientError, raise_for
from adapters.kafka.settings import KafkaConnection
from monitor.errors import InputError

READ_COMMITTED = 1
EARLIEST, LATEST = -2, -1  # the protocol's stand-ins for a timestamp
NO_EPOCH = -1


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"


class Route(NamedTuple):
    leader: int  # negative while there is none
    leader_epoch: int
    topic_id: str | None  # brokers before 2.8 have none


Routes = dict[Partition, Route]


def find_routes(brokers: Brokers, topics: list[str]) -> Routes:
    routes = {}
    for topic in brokers.metadata(topics).topics:
        if topic.error_code == errors.UnknownTopicOrPartitionError.errno:
            raise ConnectionError(f"Kafka has no topic named {topic.name}")
        raise_for(topic.error_code, f"describe topic {topic.name}")
        for entry in topic.partitions:
            partition = Partition(topic.name, entry.partition_index)
            routes[partition] = Route(
                entry.leader_id, entry.leader_epoch, topic.topic_id and str(topic.topic_id)
            )
    return dict(sorted(routes.items()))


def by_leader(routes: Routes, partitions: Iterable[Partition]) -> dict[int, list[Partition]]:
    led: dict[int, list[Partition]] = {}
    for partition in partitions:
        if routes[partition].leader < 0:
            raise TransientError(f"Kafka partition {partition} has no leader")
        led.setdefault(routes[partition].leader, []).append(partition)
    return led


def by_topic(partitions: Iterable[Partition]) -> dict[str, list[Partition]]:
    topics: dict[str, list[Partition]] = {}
    for partition in partitions:
        topics.setdefault(partition.topic, []).append(partition)
    return topics


def list_offsets(
    brokers: Brokers, routes: Routes, partitions: Iterable[Partition], which: int, *, committed: bool = True
) -> dict[Partition, int]:
    """Each partition's EARLIEST or LATEST offset. A committed end stops at the first open transaction."""
    topic_entry = ListOffsetsRequest.ListOffsetsTopic

    def entry(partition: Partition) -> object:
        return topic_entry.ListOffsetsPartition(
            partition_index=partition.number,
            current_leader_epoch=routes[partition].leader_epoch,
            timestamp=which,
        )

    requests = {
        leader: ListOffsetsRequest(
            replica_id=-1,
            isolation_level=READ_COMMITTED if committed else 0,
            topics=[
                topic_entry(name=topic, partitions=[entry(partition) for partition in members])
                for topic, members in by_topic(led).items()
            ],
            min_version=2,
            max_version=7,
        )
        for leader, led in by_leader(routes, partitions).items()
    }
    offsets = {}
    for response in brokers.ask_each(requests):
        for topic in response.topics:
            for answer in topic.partitions:
                partition = Partition(topic.name, answer.partition_index)
                raise_for(answer.error_code, f"give the offsets of {partition}")
                offsets[partition] = answer.offset
    return offsets


def check_topics(connection: KafkaConnection, topics: list[str]) -> str:
    """Log in and reach the leader of every partition. Returns one line on what was found."""
    brokers = Brokers(connection)

    def summarise() -> str:
        routes = find_routes(brokers, topics)
        starts, ends = (list_offsets(brokers, routes, routes, which) for which in (EARLIEST, LATEST))
        found = (
            f"{topic} (partitions: {len(members)}, offsets: {sum(ends[p] - starts[p] for p in members):,})"
            for topic, members in by_topic(routes).items()
        )
        return f"Kafka at {', '.join(connection.bootstrap_servers)} has {', '.join(found) or 'answered'}"

    try:
        with closing(brokers):
            return brokers.patiently(summarise)
    except ConnectionError as error:
        raise InputError(str(error)) from None
