"""The Kafka source as the daemon sees it."""

import logging
import threading
import time
from contextlib import closing

from adapters.kafka.security import security_options
from adapters.kafka.settings import KafkaSourceSettings
from adapters.reading.messages import MessageParser
from adapters.reading.options import ReadOptions
from adapters.reading.rejections import Rejection
from adapters.sources.base import Batch, Health, Positions
from adapters.sources.kafka.group import Mirror
from adapters.sources.kafka.intake import Intake
from adapters.sources.kafka.positions import dump_positions, load_positions
from monitor.errors import InputError
from monitor.records import LATEST_TIME

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RECONNECT_SECONDS = 1.0
SILENCE_SECONDS = 10.0  # a broker that hangs looks idle until a request times out
ONCE_OUTAGE_SECONDS = 30.0
FAR_BEHIND_OFFSETS = 10_000


class KafkaSource:
    """Reads every partition of the topics, in the order of message timestamps."""

    def __init__(
        self, settings: KafkaSourceSettings, options: ReadOptions, positions: Positions, *, once: bool
    ) -> None:
        security_options(settings)  # a missing secret or certificate is a wrong config, not an outage
        saved = load_positions(positions, settings.topics)
        self._parser = MessageParser(options, settings.format)
        self._once = once
        self._offsets = {partition: position.offset for partition, position in saved.items()}
        self._intake = Intake(settings, saved, once=once)
        self._problem: str | None = None if once else "not yet connected to Kafka"
        if once:
            try:
                self._intake.clients.patiently(self._intake.survey)
            except ConnectionError as error:
                raise InputError(str(error)) from None
        self._answered_at = time.monotonic()
        self._closing = threading.Event()
        self._mirror = Mirror(settings)
        self._thread = threading.Thread(target=self._keep_fetching, name="kafka-intake", daemon=True)
        self._thread.start()

    def poll(self, limit: int, *, wait: bool = True) -> Batch:
        taken = self._intake.take(limit, 0 if self.exhausted() else wait * POLL_SECONDS)
        batch = Batch(positions=dump_positions(taken.positions), lost=taken.lost)
        parse, items = self._parser.parse, []
        for _, _, partition, offset, _, timestamp, value in taken.entries:
            items.append(item := parse(value, f"{partition}@{offset}"))
            if not isinstance(item, Rejection) and item.time is None and 0 <= timestamp < LATEST_TIME * 1000:
                item.time = timestamp / 1000
        batch.extend(items)
        self._offsets |= {partition: position.offset for partition, position in taken.positions.items()}
        if self._once and self._problem and not self._thread.is_alive() and batch == Batch():
            raise InputError(self._problem)
        return batch

    def committed(self) -> None:
        self._mirror.offer(self._offsets)

    def exhausted(self) -> bool:
        return self._once and self._intake.taken_all()

    def health(self) -> Health:
        problem = self._problem
        if not problem and self._thread.is_alive() and time.monotonic() > self._answered_at + SILENCE_SECONDS:
            problem = f"Kafka has not answered for over {SILENCE_SECONDS:.0f} seconds"
        lag = self._intake.lag()
        return Health(problem, caught_up=lag is not None and lag <= FAR_BEHIND_OFFSETS, lag=lag)

    def close(self) -> None:
        self._closing.set()
        self._mirror.close()
        self._thread.join(1)  # if it is waiting on a silent broker, it ends when that request does

    def _keep_fetching(self) -> None:
        logged = None
        with closing(self._intake.clients) as clients:
            while not self._closing.is_set() and not (self._once and self._intake.fetched_all()):
                try:
                    clients.patiently(self._intake.step)
                except ConnectionError as error:
                    self._problem = str(error)
                    if self._problem != logged:
                        log.warning("%s; trying again", error)
                    logged = self._problem
                    if self._once and time.monotonic() > self._answered_at + ONCE_OUTAGE_SECONDS:
                        return
                    self._closing.wait(RECONNECT_SECONDS)
                else:
                    if logged:
                        log.info("reading from Kafka again")
                    self._answered_at = time.monotonic()
                    self._problem = logged = None
