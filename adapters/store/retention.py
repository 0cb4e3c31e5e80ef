"""Keeping the state and bundle folders within their bounds."""

import shutil
from pathlib import Path

from adapters.config.schema import Config, Retention
from adapters.store.writer import Store

SPARED_DOCUMENTS = 5000  # the newest are what jobs learn from, so only age removes them
KEPT_JOBS = 1000
_DELETED_AT_ONCE = 2000
# An event's quotations go when its documents do.
_FORGET_EXAMPLES = """
    UPDATE events
    SET quotes = 0, body = CAST(
        json_replace(CAST(body AS TEXT), '$.explanation.examples', json_array(), '$.repeated.text', NULL)
        AS BLOB
    )
    WHERE quotes AND time < ?
"""


def trim_tables(store: Store, limits: Retention, now: float) -> None:
    """Call between transactions. Freed pages are reused, so the file stops growing rather than shrinks."""
    for table, rows in (
        ("events", limits.max_events),
        ("dead_letters", limits.dead_letters),
        ("jobs", KEPT_JOBS),
    ):
        _execute(store, f"DELETE FROM {table} WHERE n <= (SELECT max(n) FROM {table}) - ?", rows)
    _execute(store, "DELETE FROM events WHERE time < ?", now - limits.events)
    _execute(store, "DELETE FROM dead_letters WHERE time < ?", now - limits.documents)

    oldest = f"SELECT n FROM documents ORDER BY n LIMIT {_DELETED_AT_ONCE}"
    while _execute(
        store, f"DELETE FROM documents WHERE n IN ({oldest}) AND kept_at < ?", now - limits.documents
    ):
        pass
    unspared = f"n <= (SELECT max(n) FROM documents) - {SPARED_DOCUMENTS}"
    while _bytes_in_use(store) > limits.max_size:
        if not _execute(store, f"DELETE FROM documents WHERE n IN ({oldest}) AND {unspared}"):
            break
    _execute(store, _FORGET_EXAMPLES, store.scalar("SELECT kept_at FROM documents ORDER BY n LIMIT 1") or now)


def trim_folders(store: Store, config: Config) -> None:
    """Delete old bundles, sparing what is in service and what a rollback would restore."""
    lineups = store.lineups(-1)
    last_other_model = next((each for each in lineups if each.model != lineups[0].model), None)
    spared = [*lineups[:2], *filter(None, [last_other_model])]
    spared_folders = {bundle.folder for lineup in spared for bundle in lineup.bundles()}
    old = store.database.execute(
        "SELECT folder FROM bundles AS b"
        " WHERE version <= (SELECT max(version) FROM bundles WHERE kind = b.kind) - ?",
        (config.retention.bundles,),
    )
    for (folder,) in old.fetchall():
        if folder not in spared_folders:
            shutil.rmtree(config.bundle_dir / folder, ignore_errors=True)
            _execute(store, "DELETE FROM bundles WHERE folder = ?", folder)

    running = store.running_job()
    for job in (config.bundle_dir / "jobs").glob(f"*-{store.identity}"):
        if running is None or job.name != running.id:
            shutil.rmtree(job, ignore_errors=True)
    archived = {Path(file) for lineup in spared for file in lineup.archive.values()}
    for file in (config.state_dir / "archive").glob("*.jsonl"):
        if file.relative_to(config.state_dir) not in archived:
            file.unlink()


def _execute(store: Store, statement: str, *parameters: object) -> int:
    return store.database.execute(statement, parameters).rowcount


def _bytes_in_use(store: Store) -> int:
    pages = store.scalar("PRAGMA page_count") - store.scalar("PRAGMA freelist_count")
    return int(pages * store.scalar("PRAGMA page_size"))
