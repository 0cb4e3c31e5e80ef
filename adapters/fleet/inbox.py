"""The summaries topics as the coordinator reads them, beside the ends of the input."""

import logging
import time
from collections import deque
from collections.abc import Collection

from kafka import OffsetSpec, TopicPartition, errors

from adapters.fleet.parcel import MOST_BYTES, summaries_of
from adapters.kafka.connection import describe, list_offsets
from adapters.kafka.settings import KafkaSourceSettings
from adapters.sources.kafka.intake import Intake
from adapters.sources.kafka.positions import Position, Progress

log = logging.getLogger(__name__)

# Summaries can be made again from the input, and hold users' text, so they are not kept for long.
TOPIC_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": str(3 * 3600_000),
    "segment.ms": str(1800_000),
    "max.message.bytes": str(MOST_BYTES),
}

Offsets = dict[TopicPartition, int]


def summaries_settings(source: KafkaSourceSettings) -> KafkaSourceSettings:
    topics = [summaries_of(TopicPartition(topic, 0), source).topic for topic in source.topics]
    return source.model_copy(update={"topics": topics, "start": "earliest"})


class Inbox(Intake):
    def __init__(self, source: KafkaSourceSettings, saved: Progress, delay: float) -> None:
        """`delay` is the seconds within which a message should have reached the coordinator."""
        super().__init__(summaries_settings(source), saved, once=False)
        self._source, self._delay = source, delay
        self._surveys: deque[tuple[float, Offsets]] = deque()
        self._widths: dict[str, int] = {}
        self.topic_ids: dict[str, str | None] = {}
        self.ends: Offsets = {}  # of the input
        self.ends_due: Offsets = {}  # as they were that long ago
        self.losses = 0  # how often unread summaries may have vanished

    def survey(self) -> None:
        layout = describe(self.clients, self._source.topics)
        widths = {lane.topic: lane.partition + 1 for lane in (summaries_of(p, self._source) for p in layout)}
        if widths != self._widths or not self._layout:
            self._make_room(widths)
        self.topic_ids = {partition.topic: lineage.topic_id for partition, lineage in layout.items()}
        # The input first, so that no parcel is seen before the messages that were written beside its own.
        self.ends, now = list_offsets(self.clients, layout, OffsetSpec.LATEST), time.monotonic()
        self._surveys.append((now, self.ends))
        while self._surveys[0][0] < now - self._delay:
            self._surveys.popleft()
        self.ends_due = self._surveys[0][1]
        super().survey()

    def take_heads(
        self, wanted: Collection[TopicPartition], seconds: float
    ) -> dict[TopicPartition, tuple[bytes | None, Position]]:
        """The next message for each of those input partitions that has one, and the position past it."""
        with self._changed:
            lanes = {p: lane for p in wanted if (lane := self._lanes.get(summaries_of(p, self._source)))}
            if seconds and not any(lane.ready for lane in lanes.values()):
                self._changed.wait(seconds)
                return {}
            heads = {p: (lane.pop()[-1], lane.position) for p, lane in lanes.items() if lane.ready}
            self.losses, self._lost = self.losses + bool(self._lost), 0
            if self._hungry():
                self._changed.notify_all()
            return heads

    def _make_room(self, widths: dict[str, int]) -> None:
        admin = self.clients.admin
        for topic in admin.describe_topics(list(widths)):
            name, width = topic["name"], widths[topic["name"]]
            try:
                if errors.for_code(topic["error_code"]) is errors.UnknownTopicOrPartitionError:
                    admin.create_topics(
                        {name: {"num_partitions": width, "configs": TOPIC_CONFIG}}, wait_for_metadata=True
                    )
                    log.info("created the topic %s", name)
                    self.losses += 1
                elif not topic["error_code"] and len(topic["partitions"]) < width:
                    admin.create_partitions({name: width})
            except (
                errors.TopicAuthorizationFailedError,
                errors.PolicyViolationError,
                errors.InvalidTopicError,
            ) as error:
                needs = f"{width} partitions and max.message.bytes={MOST_BYTES}"
                raise ConnectionError(
                    f"Kafka topic {name} needs {needs}, and cannot be given them ({type(error).__name__})"
                ) from None
        self._widths = widths
