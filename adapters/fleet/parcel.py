"""What a worker sends: a run of one partition's messages, all of one slice."""

import re
from typing import Any

import msgspec
from kafka import TopicPartition

from adapters.bundles import pack, unpack
from adapters.kafka.settings import KafkaSourceSettings
from adapters.reading.rejections import Rejection
from monitor.records import Record
from monitor.service import Summary
from monitor.slices import Digest, Kept, Piece

MOST_BYTES = 32 << 20


class Parcel(msgspec.Struct, omit_defaults=True):
    term: str
    versions: dict[str, int]  # of the bundles that scored it, by kind
    start: int | None  # the offset that it goes on from, unless the partition was never read
    end: int
    slice: int | None = None  # when that began, in milliseconds; None if it holds no message
    ends_slice: bool = False  # the next message is of a later one
    documents: int = 0
    lost: int = 0
    loose: list[Record] = []
    times: list[int] = []
    summary: tuple[Any, bytes] | None = None
    kept: list[Kept] = []
    share: float = 1.0
    labelled: int = 0
    rejected: list[Rejection] = []  # the first few
    more_rejected: dict[str, int] = {}  # by reason
    trailing_empty: int = 0

    def load(self, piece: Piece) -> None:
        digest = piece.digest
        self.loose, self.times, self.summary = (
            piece.loose,
            piece.times,
            pack(digest.summary) if digest.summary else None,
        )
        self.documents = digest.documents + len(piece.loose)
        self.kept, self.share, self.labelled = digest.kept, digest.share, digest.labelled

    def digest(self) -> Digest:
        return Digest(self.summary and unpack(Summary, *self.summary), self.kept, self.share, self.labelled)


_DECODER = msgspec.msgpack.Decoder(Parcel)


def encode(parcel: Parcel) -> bytes:
    return msgspec.msgpack.encode(parcel)


def decode(value: bytes | None) -> Parcel | None:
    """None for whatever else was written to the topic."""
    try:
        return _DECODER.decode(value or b"")
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def summaries_of(partition: TopicPartition, settings: KafkaSourceSettings) -> TopicPartition:
    """
    >>> summaries_of(TopicPartition("news", 3), KafkaSourceSettings(bootstrap_servers="a", topics="news"))
    TopicPartition(topic='driftwarden.news.summaries', partition=3)
    """
    group = re.sub(r"[^A-Za-z0-9._-]", "-", settings.group_id)
    return TopicPartition(f"{group}.{partition.topic}.summaries", partition.partition)
