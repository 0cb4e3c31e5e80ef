"""Changes to the state, gathered in memory and then committed all together."""

import secrets
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec

from adapters.config.schema import Config
from adapters.config.state_folders import claim_state
from adapters.sources.base import Batch
from adapters.store.bulk_insert import bulk_insert
from adapters.store.clock import TrustedClock
from adapters.store.database import open_for_writing
from adapters.store.reader import Reader
from adapters.store.state_keys import STATE_CODEC
from adapters.store.values import PUBLICATION_KEY, Announcement, WindowHeader, increment
from monitor.drift.detection.pool import CALM_SEQ, Entry
from monitor.models.classifier import Predictions
from monitor.records import Record, sampling_key
from monitor.stream.deployment import Bundle, Deployment
from monitor.stream.events import Event, StoredEvent, as_json, iso_time
from monitor.stream.jobs import Job
from monitor.stream.redaction import quotes_documents, without_words
from monitor.stream.window import OpenWindow

_KEPT_FIELDS = ("id", "time", "label", "model", "score", "segment", "text", "embedding", "after_empty")
_TIME_COLUMNS = {
    "documents": "kept_at",
    "events": "time",
    "dead_letters": "time",
    "early_labels": "time",
    "halves": "time",
    "jobs": "started_at",
}
NOTIFY = "notify"  # its part of the outbox
_NOTIFIED = (("model", "published"), ("model", "rejected"), ("model", "rolled_back"), ("job", "failed"))
_encode = msgspec.json.Encoder().encode


@contextmanager
def open_store(config: Config) -> Iterator["Store"]:
    with open_for_writing(config.state_dir) as database:
        claim_state(config)
        yield Store(
            database, outputs_events=config.outputs.events is not None, notifies=config.notify is not None
        )


def stamped(event: Event) -> StoredEvent:
    fields = as_json(event)
    return {"type": fields["type"], "time": iso_time(time.time()), "event_id": str(uuid.uuid4())} | fields


class Store(Reader):
    """The state as its one writer sees it.

    `counters`, `state` and `audits` are changed in place, and saved by commits. A commit that fails keeps its
    changes, so that it can be tried again when the disk has room.
    """

    def __init__(
        self, database: sqlite3.Connection, *, outputs_events: bool = False, notifies: bool = False
    ) -> None:
        super().__init__(database)
        self._outputs_events, self._notifies = outputs_events, notifies
        self.outbox_bytes = Counter[str](
            dict(database.execute("SELECT output, sum(length(lines)) FROM outbox GROUP BY output"))
        )
        self._changes: list[tuple[str, Sequence[Sequence[Any]]]] = []
        self.commits = 0
        self.counters = self.stored_counters()
        self.state, self.audits = self.monitor_state(), self.stored_audits()
        self.clock = self.value("clock", TrustedClock)
        self.clock.trusted = self.clock.trusted or self.counters.last_record_at
        # Called when a write fails, as on a full disk. If it returns, the write is tried again.
        self.on_write_error: Callable[[sqlite3.OperationalError], None] | None = None
        self.new_events: list[Event] = []  # committed or not, until the daemon has logged them
        # Part of every job's and bundle's name, since two states may share a bundle_dir.
        self.identity = self.value("identity", str)
        if not self.identity:
            self.identity = secrets.token_hex(4)
            self.set("identity", self.identity)
            self.commit()
        if self.value("rescore", bool):  # left by a migration
            self.unscore_open_window()
            self.set("rescore", False)
            self.commit()

    @property
    def uncommitted(self) -> bool:
        return bool(self._changes)

    def commit(self) -> None:
        if self.audits.changed:
            self.audits.changed = False
            self.set("audits", self.audits)
        if self._changes:
            self.write(self._commit)

    def write(self, action: Callable[[], object]) -> None:
        """Every write to the database goes through here, so that none escapes `on_write_error`."""
        while True:
            try:
                action()
                return
            except sqlite3.OperationalError as error:
                if self.on_write_error is None:
                    raise
                self.on_write_error(error)

    def now(self) -> float:
        """The time to put on a row. A clock that has jumped back would make the row expire early."""
        system_time, unconfirmed = time.time(), self.clock.unconfirmed
        trusted = self.clock.observe(system_time)
        if self.clock.unconfirmed != unconfirmed:
            self.set("clock", self.clock)
            if self.clock.unconfirmed is None:  # rows from a clock that was ahead would expire late
                for table, column in _TIME_COLUMNS.items():
                    self.change(f"UPDATE {table} SET {column} = ?1 WHERE {column} > ?1", system_time)
        return max(system_time, trusted)

    def trusted_now(self) -> float:
        """The time by which rows expire."""
        self.now()
        assert self.clock.trusted is not None
        return self.clock.trusted

    def _commit(self) -> None:
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            for statement, rows in self._changes:
                self.database.executemany(statement, rows)
            values = {"tally": self.counters, "memory": self.state, "clock": self.clock}
            rows = [(key, STATE_CODEC.encode(value)) for key, value in values.items()]
            self.database.executemany("REPLACE INTO state VALUES (?, ?)", rows)
        self._changes.clear()
        self.commits += 1

    def change(self, statement: str, *parameters: object) -> None:
        self._changes.append((statement, [parameters]))

    def set(self, key: str, value: object) -> None:
        self.change("REPLACE INTO state VALUES (?, ?)", key, STATE_CODEC.encode(value))

    def save_state(self) -> None:
        """For a change to `state` alone, which a commit would not otherwise notice."""
        self.set("memory", self.state)

    def accept(self, source: str, batch: Batch, now: float) -> None:
        """Count a batch, keep its rejections, and move the source's positions past it."""
        self.count(len(batch.records), sum(record.label is not None for record in batch.records), now)
        self.counters.lost += batch.lost
        if batch.records:
            batch.records[0].after_empty += self.counters.trailing_empty
            self.counters.trailing_empty = 0
        self.counters.trailing_empty += batch.trailing_empty
        for bad in batch.rejected:
            increment(self.counters.rejected, bad.reason)
        for reason, count in batch.more_rejected.items():
            increment(self.counters.rejected, reason, count)
        self.advance(source, batch, now)

    def count(self, documents: int, labelled: int, now: float) -> None:
        self.counters.documents += documents
        self.counters.count_labels({"on_record": labelled})
        if documents:
            self.counters.last_record_at = now

    def advance(self, source: str, batch: Batch, now: float) -> None:
        for bad in batch.rejected:
            row = (now, bad.reason, bad.position, bad.detail, bad.raw)
            self.change("INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?)", *row)
        for key, position in batch.positions.items():
            if position is None:
                self.change("DELETE FROM positions WHERE source = ? AND key = ?", source, key)
            else:
                self.change("REPLACE INTO positions VALUES (?, ?, ?)", source, key, _encode(position))

    def rewind(self) -> None:
        """Forget how far the input was read, and what was rejected on the way."""
        self.counters.rejected.clear()
        self.counters.trailing_empty = 0
        self.change("DELETE FROM positions WHERE source NOT LIKE 'labels %'")
        self.change("DELETE FROM dead_letters")
        self.change("DELETE FROM halves")
        self.counters.orphans.clear()

    def save_window(self, window: OpenWindow, only_added: Sequence[Record] | None = None) -> None:
        """`only_added` spares rewriting a window whose only change is that those records now wait in it."""
        self.set("window", WindowHeader(window.size, window.opened_at, window.documents))
        if only_added is None:
            self.change("DELETE FROM window_records")
            self.change("DELETE FROM window_summary")
            if window.summary:
                content, tensors = STATE_CODEC.pack(window.summary)
                self.change("INSERT INTO window_summary VALUES (?, ?)", _encode(content), tensors)
        if records := window.waiting if only_added is None else only_added:
            self.change("INSERT INTO window_records VALUES (NULL, ?)", _encode(records))

    def unscore_open_window(self) -> None:
        """Put its scored documents back in the queue, so that two deployments' sums never mix."""
        if not self.scalar("SELECT 1 FROM window_summary"):
            return
        header, seq = self.value("window", WindowHeader), self.state.seq + 1
        scored = [
            record
            if model_version is None
            else msgspec.structs.replace(record, prediction=None, confidence=None)
            for record, model_version in self.documents(seq)
        ]
        self.change("DELETE FROM documents WHERE window = ?", seq)
        self.change("DELETE FROM reviews WHERE window = ?", seq)
        self.save_window(OpenWindow(header.size, header.opened_at, waiting=scored + self.waiting_records()))

    def save_pooled(self, entry: Entry, first_window: int, reference_version: int) -> None:
        """Add to the pool, and forget the windows before its first."""
        content, tensors = STATE_CODEC.pack(entry)
        outdated = "window < ? AND (window != ? OR reference_version != ?)"
        self.change(f"DELETE FROM pool WHERE {outdated}", first_window, CALM_SEQ, reference_version)
        self.change(
            "INSERT INTO pool VALUES (?, ?, ?, ?)", entry.seq, reference_version, _encode(content), tensors
        )

    def keep(
        self,
        records: Sequence[Record],
        predictions: Predictions,
        model_version: int | None,
        probability: float,
    ) -> list[bool]:
        """Keep the open window's documents, or a sample of them chosen by id. Says which are kept."""
        if not (count := len(records)):
            return []
        now = self.now()
        columns: dict[str, list[Any]] = {
            "window": [self.state.seq + 1] * count,
            "kept_at": [min(record.arrived_at or now, now) for record in records],
            "probability": [probability] * count,
            "model_version": [model_version] * count,
            "prediction": predictions.labels,
            "confidence": predictions.confidence.tolist(),  # SQLite stores NaN as null
            **{name: list(map(attrgetter(name), records)) for name in _KEPT_FIELDS},
        }
        if any(map(attrgetter("encoded"), records)):  # a job runs the transformer itself
            del columns["embedding"]
        kept = [True] * count
        if probability < 1:
            kept = [sampling_key(record) < probability for record in records]
            columns = {name: list(compress(values, kept)) for name, values in columns.items()}
        self._changes += bulk_insert("documents", columns)
        return kept

    def emit(self, event: Event) -> None:
        stored = stamped(event)
        self.counters.count(stored)
        self.new_events.append(event)
        row = self.now(), stored["type"], _encode(stored), quotes_documents(stored)
        self.change("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", *row)
        if self._outputs_events:
            self.post("events", [without_words(stored)])
        if self._notifies and (
            stored["type"] == "health" or (stored["type"], stored.get("state")) in _NOTIFIED
        ):
            self.post(NOTIFY, [stored if stored["type"] == "health" else stored | {"reason": None}])

    def announce(self, announcement: Announcement) -> None:
        """It is saved with the change itself, so a crash cannot lose it. It replaces any publication."""
        self.set(PUBLICATION_KEY, Announcement())
        self.set(announcement.key, announcement)

    def post(self, output: str, values: Sequence[object]) -> None:
        """Put JSON Lines in an output's outbox."""
        lines = b"".join(_encode(value) + b"\n" for value in values)
        self.outbox_bytes[output] += len(lines)
        self.change("INSERT INTO outbox VALUES (NULL, ?, ?)", output, lines)

    def delivered(self, output: str, last_row: int, size: int) -> None:
        self.outbox_bytes[output] -= size
        self.change("DELETE FROM outbox WHERE output = ? AND n <= ?", output, last_row)

    def new_job_id(self, kind: str) -> str:
        """A state that is restored from a backup repeats its numbers, so the id has a random part too."""
        number = 1 + self.scalar("SELECT coalesce(max(n), 0) FROM jobs")
        return f"{kind}-{number}-{secrets.token_hex(3)}-{self.identity}"

    def add_job(self, job: Job) -> None:
        row = (job.id, job.kind, job.first_window, self.now())
        self.change("INSERT INTO jobs VALUES (NULL, ?, ?, 'started', ?, 0, ?, NULL)", *row)

    def crashes_during(self, job: Job) -> int:
        return int(self.scalar("SELECT restarts FROM jobs WHERE id = ?", job.id) or 0)

    def set_crashes_during(self, job: Job, count: int) -> None:
        self.change("UPDATE jobs SET restarts = ? WHERE id = ?", count, job.id)

    def end_job(self, job: Job, *, succeeded: bool) -> None:
        outcome = "succeeded" if succeeded else "failed"
        self.change("UPDATE jobs SET state = ?, ended_at = ? WHERE id = ?", outcome, time.time(), job.id)

    def next_bundle(self, kind: str, job: Job, above: int = 0) -> Bundle:
        latest = self.scalar("SELECT coalesce(max(version), 0) FROM bundles WHERE kind = ?", kind)
        version = 1 + max(latest, above)
        return Bundle(kind, version, f"{kind}s/{version:04d}-{job.id}")

    def add_bundle(self, bundle: Bundle, job: Job) -> None:
        row = (bundle.kind, bundle.version, bundle.folder, job.id)
        self.change("INSERT INTO bundles VALUES (?, ?, ?, ?, NULL)", *row)

    def set_verdict(self, bundle: Bundle, verdict: str) -> None:
        self.change("UPDATE bundles SET verdict = ? WHERE folder = ?", verdict, bundle.folder)

    def deploy(self, deployment: Deployment) -> None:
        self.change(
            "INSERT INTO lineups VALUES (NULL, ?, ?)", self.state.seq + 1, STATE_CODEC.encode(deployment)
        )

    def amend_deployment(self, deployment: Deployment) -> None:
        """Replace the description of what is in service, which itself stays as it is."""
        self.change(
            "UPDATE lineups SET body = ? WHERE n = (SELECT max(n) FROM lineups)",
            STATE_CODEC.encode(deployment),
        )
