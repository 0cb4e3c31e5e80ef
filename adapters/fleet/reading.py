"""One partition in a worker's hands: messages in, a parcel for each slice out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from adapters.fleet.briefing import Briefing
from adapters.fleet.parcel import Parcel
from adapters.reading.embeddings import Embeddings
from adapters.reading.messages import MessageParser
from adapters.sources.base import Batch
from adapters.sources.kafka.intake import CLOCK_SKEW_SECONDS
from adapters.store.saved import increment
from monitor.records import Record
from monitor.service import Service
from monitor.slices import Piece

QUIET_SECONDS = 1.0  # after which a partition's slice is sent unfinished, so that it holds up no other
REJECTIONS_SENT = 20  # in a parcel


class Start(NamedTuple):
    asked: int | None  # where the last parcel ended, if there was one
    offset: int  # elsewhere, if those messages are gone


class Reading:
    def __init__(
        self,
        name: str,
        start: Start,
        briefing: Briefing,
        service: Service,
        parser: MessageParser,
        on_arrival: Callable[[Sequence[Record]], None],
    ) -> None:
        self._name, self._briefing, self._service, self._parser = name, briefing, service, parser
        self._on_arrival = on_arrival
        self._clock, self._last_message_at = 0, 0.0
        self._open(start.asked, start.offset)
        self._parcel.lost = 0 if start.asked is None else max(start.offset - start.asked, 0)
        # An empty one first, which tells the coordinator where this worker begins.
        self.finished: list[Parcel] = []
        self._finish(start.offset)

    def take(self, messages: Sequence[Any], now: float) -> None:
        """A partition's clock never goes back, so each slice is one run of offsets."""
        length, horizon, clock = self._briefing.slice_ms, (now + CLOCK_SKEW_SECONDS) * 1000, self._clock
        first, times = 0, list[int]()
        for place, message in enumerate(messages):
            if clock < (timestamp := message.timestamp or 0) <= horizon:
                clock = timestamp
            if self._parcel.slice != (began := clock - clock % length):
                if self._parcel.slice is not None:
                    self._add(messages[first:place], times)
                    self._finish(message.offset)
                self._parcel.slice, first, times = began, place, []
            times.append(clock)
        self._add(messages[first:], times)
        self._clock, self._last_message_at, self._parcel.end = clock, now, messages[-1].offset + 1

    def rest(self, position: Callable[[], int | None], now: float) -> None:
        """Call when a poll brought it nothing. Transaction markers move its position even so."""
        if now >= self._last_message_at + QUIET_SECONDS:
            end, self._last_message_at = max(position() or 0, self._parcel.end), now
            if end != self._parcel.start:
                self._finish(end)

    def _add(self, messages: Sequence[Any], times: list[int]) -> None:
        parcel, parse, name = self._parcel, self._parser.parse, self._name
        items = [parse(message.value, f"{name}@{message.offset}", message.timestamp) for message in messages]
        items = list(map(Embeddings(self._briefing.embedding_size).checked, items))
        batch = Batch(trailing_empty=parcel.trailing_empty)
        batch.extend(items)
        parcel.trailing_empty = batch.trailing_empty
        if batch.rejected:
            times = [time for time, item in zip(times, items, strict=True) if isinstance(item, Record)]
            room = REJECTIONS_SENT - len(parcel.rejected)
            parcel.rejected += batch.rejected[:room]
            for bad in batch.rejected[room:]:
                increment(parcel.more_rejected, bad.reason)
        self._on_arrival(batch.records)
        self._piece.add(self._service.with_vectors(batch.records), times)

    def _finish(self, end: int) -> None:
        self._piece.finish()
        self._parcel.load(self._piece)
        self._parcel.end = end
        self.finished.append(self._parcel)
        self._open(end, end)

    def _open(self, start: int | None, end: int) -> None:
        versions = {bundle.kind: bundle.version for bundle in self._briefing.lineup.bundles()}
        self._parcel, self._piece = Parcel(self._briefing.term, versions, start, end), Piece(self._service)
