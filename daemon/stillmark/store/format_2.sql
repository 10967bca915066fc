-- What format 2 adds to format 1. A new store runs both scripts.

-- Each blob of rows names its layout, so estimates can gain and lose columns.
CREATE TABLE layouts (
    series TEXT NOT NULL,
    id INTEGER NOT NULL,
    columns TEXT NOT NULL,              -- JSON: each column's name and NumPy type, in order
    PRIMARY KEY (series, id)
);
ALTER TABLE journal ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chunks ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;
ALTER TABLE heads ADD COLUMN layout INTEGER NOT NULL DEFAULT 0;

-- 1 if the blob is compressed: see packing.py. Those of format 1 stay as they are, so a migration copies no reading.
ALTER TABLE chunks ADD COLUMN packed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE checkpoints ADD COLUMN packed INTEGER NOT NULL DEFAULT 0;

INSERT INTO layouts SELECT series, 0, iif(
    series IN ('readings', 'derived'),
    '[["channel", "<i8"], ["time", "<i8"], ["value", "<f8"], ["sigma", "<f8"]]',
    '[["channel","<i4"], ["flags","<u4"], ["time","<i8"], ["value","<f8"], ["estimate","<f8"],
    ["sigma","<f8"], ["rate","<f8"], ["rate_sigma","<f8"], ["weight","<f8"], ["acceleration","<f8"],
    ["acceleration_sigma","<f8"], ["noise","<f8"], ["displacement","<f8"], ["effect","<f8"],
    ["drift","<f8"], ["residual","<f8"], ["lower","<f8"], ["upper","<f8"], ["interval","<f8"]]'
) FROM (SELECT series FROM journal UNION SELECT series FROM heads);

-- The latest reject of each source and reason, so that one noisy logger cannot push the others out.
CREATE TABLE reject_groups (
    source TEXT NOT NULL,               -- the topic; or the channel, for a reading that a stage turned away
    reason TEXT NOT NULL,
    count INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    detail TEXT NOT NULL,
    size INTEGER NOT NULL,              -- of the payload as it came
    payload BLOB NOT NULL,
    PRIMARY KEY (source, reason)
);
CREATE INDEX reject_groups_by_time ON reject_groups (last);

INSERT INTO reject_groups
SELECT origin, reason, count, first, at, detail, length(payload), payload
FROM (
    SELECT iif(source = '', channel, source) AS origin, max(id) AS id, count(*) AS count, min(at) AS first
    FROM rejects GROUP BY origin, reason
) JOIN rejects USING (id);

-- Alarms are part of the record: only those that were sent are kept, and no rebuild touches them.
DELETE FROM events WHERE kind IN ('alarm', 'stale') AND sent IS NULL;
UPDATE events SET origin = NULL, standing = 0 WHERE kind IN ('alarm', 'stale');

-- The state of each rule's check on each channel.
CREATE TABLE checks (
    channel INTEGER NOT NULL,
    name TEXT NOT NULL,
    rules TEXT NOT NULL,                -- those that it follows; empty if it has none
    state BLOB NOT NULL,
    PRIMARY KEY (channel, name)
) WITHOUT ROWID;

-- Late readings that are stored, and that the estimates do not yet take into account.
CREATE TABLE back_fill (channel INTEGER NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (channel, time)) WITHOUT ROWID;

-- Readings whose times cannot be right.
CREATE TABLE misdated (
    channel TEXT NOT NULL,
    time INTEGER NOT NULL,
    value REAL NOT NULL,
    sigma REAL,
    arrival INTEGER NOT NULL,
    UNIQUE (channel, time, value)
);
INSERT OR IGNORE INTO misdated SELECT * FROM early;
DROP TABLE early;

-- The settings from each time on, as JSON with secrets masked.
CREATE TABLE settings (at INTEGER NOT NULL, settings BLOB NOT NULL);

-- Chunks that no longer count. Their pages are freed a few at a time.
CREATE TABLE discarded (id INTEGER PRIMARY KEY);
CREATE VIEW kept_chunks AS SELECT * FROM chunks WHERE id NOT IN discarded;
