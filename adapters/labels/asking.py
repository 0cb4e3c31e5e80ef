"""Exports and imports, carried out by whoever holds the state's lock."""

import time

from adapters.config.schema import Config
from adapters.daemon.requests import Answer, Export, Import, ask
from adapters.labels.desk import Desk
from adapters.store.database import LOCK, is_locked
from adapters.store.writer import open_store


def carry_out(request: Export | Import, desk: Desk) -> Answer:
    if isinstance(request, Export):
        desk.mark_exported(request.picks)
        return Answer()
    outcomes = desk.join(request.labels, time.time(), imported=True)
    desk.report()
    return Answer(labels=dict(outcomes))


def submit(request: Export | Import, config: Config, classes: list[str]) -> Answer:
    if is_locked(config.state_dir / LOCK):
        return ask(config.state_dir, request)
    with open_store(config) as store:
        answer = carry_out(request, Desk(store, classes))
        store.save_memory()
        store.commit()
        return answer
