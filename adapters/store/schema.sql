-- Format 4. Times are seconds since the epoch.

-- One JSON value a key: see adapters/store/state_keys.py.
CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- Where each file or partition resumes, as its source spells it.
CREATE TABLE positions (
    source TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;

-- The open window: the sums of its scored part, and the records that wait to fill a block.
CREATE TABLE window_summary (content BLOB NOT NULL, tensors BLOB NOT NULL);
CREATE TABLE window_records (n INTEGER PRIMARY KEY, records BLOB NOT NULL);

-- Recent windows' measured documents, which the reference of that version measured. They hold no text.
-- Window 0 has the sums of the calm windows that have joined that reference.
CREATE TABLE pool (
    window INTEGER PRIMARY KEY,
    reference_version INTEGER NOT NULL,
    content BLOB NOT NULL,
    tensors BLOB NOT NULL
);

CREATE TABLE events (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    type TEXT NOT NULL,
    body BLOB NOT NULL,
    quotes INTEGER NOT NULL DEFAULT 0 -- whether it holds example documents
);
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_that_quote ON events (time) WHERE quotes;

CREATE TABLE documents (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    window INTEGER NOT NULL,
    kept_at REAL NOT NULL, -- when it arrived
    probability REAL NOT NULL, -- of having been kept
    model_version INTEGER, -- null when the prediction came with the record
    id TEXT,
    time REAL,
    label TEXT,
    prediction TEXT,
    confidence REAL,
    model TEXT,
    score REAL,
    segment TEXT,
    text TEXT NOT NULL,
    embedding BLOB, -- float32, where the distances use the records' own
    after_empty INTEGER NOT NULL DEFAULT 0, -- the records with no text that came just before it
    pick TEXT, -- how an export came to hold it
    model_labelled INTEGER -- 1 if its label is from `labels.labeller`
);
CREATE INDEX documents_by_window ON documents (window, kept_at);
CREATE INDEX documents_labelled ON documents (window) WHERE label IS NOT NULL;
-- The first late label adds documents_by_id.

-- Rows of `documents` that outlive `retention.documents`: the exported, and those of the archive's dated domains.
CREATE TABLE spared (
    n INTEGER PRIMARY KEY,
    window INTEGER NOT NULL,
    model_version INTEGER,
    id TEXT,
    label TEXT,
    prediction TEXT,
    confidence REAL,
    score REAL,
    text TEXT NOT NULL,
    pick TEXT,
    kept_at REAL NOT NULL DEFAULT 0,
    model_labelled INTEGER
);
CREATE INDEX spared_by_time ON spared (kept_at);
CREATE INDEX spared_by_window ON spared (window);
CREATE INDEX spared_by_id ON spared (id);

-- Each window's WindowLabels (monitor/labels/window_labels.py) as JSON, and whether it has any label or score.
CREATE TABLE reviews (window INTEGER PRIMARY KEY, marked INTEGER NOT NULL, body BLOB NOT NULL);
CREATE INDEX reviews_marked ON reviews (window) WHERE marked;

-- Labels that have found no document yet.
CREATE TABLE early_labels (
    n INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    id TEXT NOT NULL UNIQUE,
    label TEXT,
    score REAL
);

-- Requests and responses that wait for their other half.
CREATE TABLE halves (
    n INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    key TEXT NOT NULL UNIQUE,
    side TEXT NOT NULL,
    size INTEGER NOT NULL,
    position TEXT NOT NULL,
    logged_at REAL,
    content BLOB NOT NULL
);
CREATE INDEX halves_by_time ON halves (time, size);

CREATE TABLE dead_letters (
    n INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    reason TEXT NOT NULL,
    position TEXT NOT NULL,
    detail TEXT NOT NULL,
    raw BLOB NOT NULL
);

CREATE TABLE jobs (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    first_window INTEGER NOT NULL, -- of the traffic that it learns from
    restarts INTEGER NOT NULL DEFAULT 0, -- of the daemon, while it was unfinished
    started_at REAL NOT NULL,
    ended_at REAL
);

-- Every bundle that this state has put in bundle_dir and not yet deleted.
CREATE TABLE bundles (
    kind TEXT NOT NULL,
    version INTEGER NOT NULL,
    folder TEXT NOT NULL,
    job TEXT NOT NULL,
    verdict TEXT, -- for a retrained model: promoted, published, rejected or rolled_back
    PRIMARY KEY (kind, version)
);

-- Each Deployment, as JSON. The last row is in service now.
CREATE TABLE lineups (n INTEGER PRIMARY KEY, first_window INTEGER NOT NULL, body BLOB NOT NULL);

-- JSON Lines that an output has not yet acknowledged.
CREATE TABLE outbox (n INTEGER PRIMARY KEY AUTOINCREMENT, output TEXT NOT NULL, lines BLOB NOT NULL);
CREATE INDEX outbox_by_output ON outbox (output, n);
