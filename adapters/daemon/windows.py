"""From batches of records to closed windows, as changes that the store has yet to commit."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from adapters.daemon.backend import StoreBackend
from adapters.daemon.model_client import ModelClient
from adapters.sources.base import SourceStatus
from monitor.drift.detection.verdict import MIN_WINDOW
from monitor.models.classifier import Predictions
from monitor.performance.signals import PerformanceSums
from monitor.records import Record
from monitor.stream.scorer import BLOCK_DOCUMENTS, Summary
from monitor.stream.slices import Slice
from monitor.stream.window import PASS_DOCUMENTS, OpenWindow, Pace, passes

log = logging.getLogger(__name__)


class Windows:
    def __init__(self, backend: StoreBackend) -> None:
        self._backend, self._store, self._joiner = backend, backend.store, backend.joiner
        self.scorer = backend.controller.engine.scorer
        self.model_client = self._new_model_client()
        self._last_sample: PerformanceSums | None = None
        self._model_name: str | None = None  # the `model` on most of the last block's records
        # The records added since the window was saved, or None if more than that has changed.
        self._unsaved: Sequence[Record] | None = ()
        self.reload()
        self.configure()

    def reload(self) -> None:
        """Read the open window from the store. Call just after a commit."""
        self.window = self._store.open_window()
        self._joiner.reload_open_window()
        for record in self.window.waiting:  # the sentence encoder may be another since they were stored
            record.encoded = False

    def configure(self) -> None:
        settings = self._backend.config.window
        # The clock plays no part in `--once`, or when the user has asked for the count alone.
        self._size, self._max_age = settings.size, settings.max_age if self._backend.mode == "live" else None
        self._pace = Pace(settings.size)
        if self.between_windows:
            self.window.size = settings.size

    def follow_deployment(self) -> None:
        """Call after anything that may have changed what is in service."""
        old, self.scorer = self.scorer, self._backend.controller.engine.scorer
        if self.scorer is not old:
            self._last_sample = None
        if self.scorer.model_version != old.model_version:
            self.close()
            self.model_client = self._new_model_client()

    @property
    def between_windows(self) -> bool:
        """Nothing of the open window is scored yet, so what is in service may change."""
        return self.window.summary is None

    @property
    def interruptible(self) -> bool:
        """Whether the open window could be scored again in full. Of a grown one, only a sample is kept."""
        return self.between_windows or self.window.size <= self._size

    @property
    def at_once(self) -> int:
        """The documents of one step. A transformer is so slow that it takes fewer."""
        return BLOCK_DOCUMENTS if self.scorer.encoder or self.scorer.sampled else PASS_DOCUMENTS

    def close(self) -> None:
        if self.model_client:
            self.model_client.close()

    def add(self, records: Sequence[Record], now: float, source: SourceStatus) -> None:
        for record in records:
            record.arrived_at = now
        self.window.add(records, now)
        self._unsaved = records
        if not self._max_age:
            return
        was_busy, behind = self._pace.busy, not source.caught_up
        rate = self._pace.observe(records, now, source.lag, behind=behind)
        self.window.grow_to(rate, now, behind=behind)
        if self._pace.busy and not was_busy:
            log.info("windows grow to hold a second of traffic each, as %.0f documents arrive a second", rate)
        elif was_busy and not self._pace.busy:
            log.info("windows are back to %d documents", self._size)
        self.window.close_if_aged(now, self._max_age)
        self._close_by_record_times()

    def add_slice(self, part: Slice, now: float) -> None:
        """Documents that workers scored join the open window whole, after any records that wait there."""
        window, counters, digest = self.window, self._store.counters, part.whole(self.scorer)
        assert digest.summary
        self._store.count(digest.documents, digest.labelled, now)
        if waiting := window.waiting:
            waiting = Predictions.unanswered(len(waiting)).onto(waiting) if self.model_client else waiting
            [(summary, predictions)] = self.scorer.score([waiting])
            window.absorb(summary)
            self._keep(waiting, predictions, 1.0)
        text = replace(digest.summary.text, empty=digest.summary.text.empty + counters.trailing_empty)
        counters.trailing_empty = 0
        window.annex(replace(digest.summary, text=text), now)
        records, predictions = digest.sample()
        self._keep(records, predictions, digest.share)
        if self.model_client:
            self.model_client.offer(records)

    def advance(self, now: float) -> Iterator[None]:
        """Score what is ready, pausing after each window that closes. The caller may stop at a pause."""
        scorer = self.scorer
        blocks: Sequence[Sequence[Record]] = self.window.blocks(self._size)
        if self.window.summary and self.window.scored == self.window.size:
            self._close(self.window.summary, now)
            yield
            return
        if self.model_client:
            blocks = self.model_client.ready(blocks, self.window.size)
        scored = chain.from_iterable(map(scorer.score, passes(blocks, self.at_once)))
        for block, (summary, predictions) in zip(blocks, scored, strict=True):
            window = self.window
            window.absorb(summary)
            self._keep(block, predictions, min(self._size / window.size, 1.0))
            if window.summary and window.scored == window.size:
                self._close(window.summary, now)
                yield
                if self._close_by_record_times() or self.scorer is not scorer:
                    return  # the next block was cut for a full window, or scored by the old deployment

    def expire_waiting(self, now: float) -> None:
        """The open window keeps no document past retention. It closes if it has enough, or else drops it."""
        window, oldest = self.window, now - self._backend.config.retention.documents
        if (window.opened_at or 0) > now and self._store.clock.unconfirmed is None:  # the clock was ahead
            for record in window.waiting:
                record.arrived_at = min(record.arrived_at or now, now)
            window.opened_at = now
            self._store.save_window(window)
        if window.opened_at is None or window.opened_at >= oldest:
            return
        if window.documents >= MIN_WINDOW:
            window.size = min(window.size, window.documents)
            return
        self._store.unscore_open_window()
        self._store.commit()
        self.reload()
        if dropped := self.window.drop_older_than(oldest):
            log.warning("%d document(s) passed `retention.documents` before a window could close", dropped)
        self._store.save_window(self.window)

    def save(self) -> None:
        if self._unsaved is None and not self.between_windows:
            self._joiner.save(self._joiner.open)
        if self._unsaved is None or self._unsaved:
            self._store.save_window(self.window, only_added=self._unsaved)
        self._unsaved = ()

    def _close_by_record_times(self) -> bool:
        """Returns whether the open window was shortened. Records older than the state fill whole windows."""
        since = self._store.clock.first_trusted
        return bool(self._max_age and since and self.window.close_if_spanning(self._max_age, since))

    def _keep(self, records: Sequence[Record], predictions: Predictions, share: float) -> None:
        self._unsaved = None
        records = self._joiner.with_early_labels(records)
        version = None if self._backend.lifecycle.deployment.served_by_user else self.scorer.model_version
        kept = self._store.keep(records, predictions, version, share)
        for name, _ in Counter(record.model for record in records).most_common(1):
            self._model_name = name
        self._joiner.note_kept(records, predictions.labels, kept, self.scorer.classes)

    def _close(self, summary: Summary, now: float) -> None:
        labels, version = self._joiner.labels_to_close(now), self.scorer.reference_version
        if self.model_client:
            summary = replace(summary, performance=self._latest_sample(summary, self.model_client))
        pool = self._backend.controller.engine.detector.pool
        for entry in self._backend.controller.close_window(summary, labels, self._model_name):
            self._store.save_pooled(entry, pool.entries[0].seq, version)
        self._joiner.save(labels)
        left_over, self.window = self.window.waiting, OpenWindow(self._size)
        self.window.add(left_over, (left_over and left_over[0].arrived_at) or now)
        self._unsaved = None
        self.follow_deployment()

    def _latest_sample(self, summary: Summary, client: ModelClient) -> PerformanceSums | None:
        """A window that could not wait for a heavy model is judged by the last predictions that it gave."""
        if summary.performance and summary.performance.documents >= MIN_WINDOW:
            self._last_sample = summary.performance
        elif client.problem:
            self._last_sample = None
        elif len(client.late) >= MIN_WINDOW:
            self._last_sample = self.scorer.summarise(client.late)[0].performance
        client.late = []
        return self._last_sample

    def _new_model_client(self) -> ModelClient | None:
        model = self._backend.lifecycle.deployment.model
        if not (self.scorer.sampled and model):
            return None
        return ModelClient(self._backend.config.bundle_dir / model.folder, live=self._backend.mode == "live")
