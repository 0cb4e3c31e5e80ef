"""Writes to a topic, at least once."""

import time
from collections import deque
from itertools import count, takewhile
from typing import Any

from kafka import errors
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecordsBuilder

from adapters.kafka.brokers import ANSWER_SECONDS, Brokers, TransientError, raise_for
from adapters.kafka.connection import Partition, find_routes
from adapters.kafka.settings import KafkaConnection

BATCH_BYTES = 512 << 10
SEND_SECONDS = 30.0
ALL_REPLICAS = -1


class KafkaSink:
    """For one thread at a time. Nothing is sent in the background, so a failed send leaves nothing queued."""

    def __init__(self, connection: KafkaConnection, topic: str) -> None:
        self._brokers = Brokers(connection)
        self._topic = topic
        self._turns = count()
        self._batch_bytes = BATCH_BYTES

    def send(self, values: list[bytes]) -> None:
        """Return once every in-sync replica has every value. After a ConnectionError, some may be written."""
        unsent = deque(values)
        deadline = time.monotonic() + SEND_SECONDS
        while unsent:
            if time.monotonic() > deadline:
                raise ConnectionError(f"Kafka is too slow: {len(unsent)} values for {self._topic} are unsent")
            self._brokers.patiently(lambda: self._send_batch(unsent))

    def close(self) -> None:
        self._brokers.close()

    def _send_batch(self, unsent: deque[bytes]) -> None:
        partition, leader = self._next_partition()
        batch = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=self._batch_bytes)
        now_ms = int(time.time() * 1000)
        taken = sum(1 for _ in takewhile(lambda value: batch.append(now_ms, None, value), unsent))
        batch.close()
        response = self._brokers.ask(_produce_request(partition, bytes(batch.buffer())), leader)
        code = response.responses[0].partition_responses[0].error_code
        if code == errors.MessageSizeTooLargeError.errno and taken > 1:
            self._batch_bytes = batch.size_in_bytes() // 2  # the topic's limit applies to a whole batch
            return
        raise_for(code, f"write to {partition}")
        for _ in range(taken):
            unsent.popleft()

    def _next_partition(self) -> tuple[Partition, int]:
        routes = find_routes(self._brokers, [self._topic])
        led = [(partition, route.leader) for partition, route in routes.items() if route.leader >= 0]
        if not led:
            raise TransientError(f"no partition of Kafka topic {self._topic} has a leader")
        return led[next(self._turns) % len(led)]


def _produce_request(partition: Partition, records: bytes) -> Any:
    topic_entry = ProduceRequest.TopicProduceData
    entry = topic_entry.PartitionProduceData(index=partition.number, records=records)
    return ProduceRequest(
        transactional_id=None,
        acks=ALL_REPLICAS,
        timeout_ms=int(ANSWER_SECONDS * 800),  # so that the broker gives its reason before we stop waiting
        topic_data=[topic_entry(name=partition.topic, partition_data=[entry])],
        min_version=3,
        max_version=9,
    )
