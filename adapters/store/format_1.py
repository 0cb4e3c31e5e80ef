"""From state format 1 to format 2, in one transaction."""

import sqlite3

_STATEMENTS = """
    CREATE TABLE pool (
        window INTEGER PRIMARY KEY,
        reference_version INTEGER NOT NULL,
        content BLOB NOT NULL,
        tensors BLOB NOT NULL
    );
    ALTER TABLE events ADD COLUMN quotes INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX events_that_quote ON events (time) WHERE quotes;
    ALTER TABLE documents ADD COLUMN embedding BLOB;
    ALTER TABLE documents ADD COLUMN after_empty INTEGER NOT NULL DEFAULT 0;

    -- The open window's sums lack what verdicts now need. The writer scores its documents again.
    REPLACE INTO state SELECT 'rescore', CAST('true' AS BLOB) FROM window_summary;
    PRAGMA user_version = 2;
"""


def upgrade_format_1(database: sqlite3.Connection) -> None:
    database.executescript(f"BEGIN IMMEDIATE; {_STATEMENTS} COMMIT;")
