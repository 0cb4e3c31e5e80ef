"""From a batch of records to closed windows, as changes that the store has yet to commit."""

from collections.abc import Callable, Sequence

from adapters.config.schema import Config
from adapters.daemon.results import load_service
from adapters.store.saved import Lineup
from adapters.store.writer import Store
from monitor.decision.utility import Attempt
from monitor.engine import Engine
from monitor.records import Record
from monitor.window import OpenWindow, Pace


class Pipeline:
    def __init__(self, config: Config, store: Store, lineup: Lineup, now: float, *, live: bool) -> None:
        self._store = store
        self._live = live
        self.window = store.open_window()
        self.lineup = lineup
        self._service = load_service(lineup, config.bundle_dir)
        self.configure(config, now)

    def configure(self, config: Config, now: float) -> None:
        self._config = config
        # The clock plays no part in `--once`, or when the user has asked for the count alone.
        self._max_age = config.window.max_age if self._live else None
        self._pace = Pace(config.window.size, now) if self._max_age else None
        if self.between_windows:
            self.window.size = config.window.size
        self._start_engine()

    @property
    def between_windows(self) -> bool:
        """Nothing of the open window is scored yet, so what is in service may change."""
        return self.window.summary is None

    def serve(self, lineup: Lineup) -> None:
        self.lineup, self._service = lineup, load_service(lineup, self._config.bundle_dir)
        self._store.serve(lineup)
        self._start_engine()

    def take(
        self, records: Sequence[Record], now: float, obstacle: Callable[[], str | None]
    ) -> Attempt | None:
        """Close at most one window. Returns what a retrain should be launched for, if one should."""
        window = self.window
        window.add(records, now)
        if self._pace:
            self._pace.arrived(window, len(records), now)
        closing, scored_before = window.is_due(now, self._max_age), window.scored
        while block := window.take_block(closing=closing):
            summary, predictions = self._service.score(block)
            window.absorb(summary)
            share_kept = min(self._config.window.size / window.size, 1.0)
            self._store.keep(block, predictions, self._service.model_version, share_kept)

        if closing and window.summary:
            outcome = self.engine.close_window(window.summary, obstacle())
            self._store.emit(*outcome.events)
            self.window = OpenWindow(self._config.window.size)
            self.window.add(window.waiting, now)
            self._store.save_window(self.window)
            return outcome.retrain_for
        if window.scored > scored_before:
            self._store.save_window(window)
        elif records:
            self._store.save_window(window, only_added=records)
        return None

    def _start_engine(self) -> None:
        costs, rate = self._config.decision.costs(), self._config.drift.false_alarm_rate
        self.engine = Engine(self._service, self._store.memory, costs, rate)
