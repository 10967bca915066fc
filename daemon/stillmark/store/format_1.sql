-- The record: readings (in journal and chunks), early readings, actions, and events as they were sent.
-- The rest can be made again from it.

CREATE TABLE channels (
    id INTEGER PRIMARY KEY,             -- counts from 0 without holes
    name TEXT NOT NULL UNIQUE,          -- a derivation's begins with #
    unit TEXT NOT NULL DEFAULT '',      -- as the source stated it
    recipe TEXT NOT NULL DEFAULT '',    -- a digest of the settings and code behind its estimates
    owed TEXT                           -- JSON: live readings whose estimates are yet to be published
);

-- Rows of many channels, as they arrived: one blob to a commit. A blob is packed rows, then their CRC-32.
CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, series TEXT NOT NULL, rows BLOB NOT NULL);

-- Rows of one channel, in time order. Late readings make chunks overlap.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    series TEXT NOT NULL,
    channel INTEGER NOT NULL,
    first INTEGER NOT NULL,             -- every time is in microseconds since 1970, UTC
    last INTEGER NOT NULL,
    count INTEGER NOT NULL,
    rows BLOB NOT NULL
);
CREATE INDEX chunks_by_time ON chunks (series, channel, last, first, count);

CREATE TABLE heads (
    series TEXT NOT NULL,
    channel INTEGER NOT NULL,
    journal INTEGER NOT NULL,           -- the channel's rows up to this entry have moved to chunks
    latest BLOB NOT NULL,               -- the latest of them
    PRIMARY KEY (series, channel)
) WITHOUT ROWID;

CREATE TABLE checkpoints (
    channel INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    time INTEGER NOT NULL,
    state BLOB NOT NULL,
    PRIMARY KEY (channel, ordinal)
);

CREATE TABLE events (
    id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    kind TEXT NOT NULL,
    time INTEGER NOT NULL,
    key TEXT NOT NULL,
    fields TEXT NOT NULL,
    origin INTEGER,                     -- the channel or derivation whose readings gave it; NULL for the clock
    standing INTEGER NOT NULL,          -- 1 while the readings bear it out
    sent TEXT                           -- the JSON that was published
);
CREATE INDEX events_by_channel ON events (channel, kind, time);
CREATE INDEX events_by_origin ON events (origin, time);
CREATE INDEX events_by_time ON events (time);

CREATE TABLE alarms (channel TEXT NOT NULL, name TEXT NOT NULL, state TEXT NOT NULL, PRIMARY KEY (channel, name));

CREATE TABLE actions (id INTEGER PRIMARY KEY, action TEXT NOT NULL);

CREATE TABLE early (
    channel TEXT NOT NULL,
    time INTEGER NOT NULL,
    value REAL NOT NULL,
    sigma REAL,
    arrival INTEGER NOT NULL
);

CREATE TABLE rejects (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    source TEXT NOT NULL,
    channel TEXT NOT NULL,
    time INTEGER,
    payload BLOB NOT NULL
);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    lane TEXT NOT NULL,
    subject TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX outbox_by_lane ON outbox (lane, id);

CREATE TABLE memory (key TEXT PRIMARY KEY, value BLOB NOT NULL);
