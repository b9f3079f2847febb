-- Version 2 of the store.

-- `path` is now the trace's own log, and this is the file, folder or archive that the user named.
ALTER TABLE traces ADD COLUMN loaded_from VARCHAR;
-- The reader that `reader_version` is of. Null in a trace that version 1 stored.
ALTER TABLE traces ADD COLUMN reader VARCHAR;
-- The files on disk that it was read from, and the ids in their first records. They let a file that is loaded later
-- be read together with these.
ALTER TABLE traces ADD COLUMN files VARCHAR[];
ALTER TABLE traces ADD COLUMN mentions VARCHAR[];

UPDATE traces SET loaded_from = path;
-- So that every file is read again at its next load, and its trace gets these columns.
DELETE FROM origins;

-- Calls that were sent again. They are never rebuilt, are kept when their trace is replaced, and go when it is removed.
CREATE TABLE replays (trace_id VARCHAR NOT NULL, id VARCHAR NOT NULL, details JSON NOT NULL);
CREATE TABLE replay_replies (
    trace_id VARCHAR NOT NULL,
    replay VARCHAR NOT NULL,
    trial INTEGER NOT NULL,            -- its place among the replay's trials, from 0
    number INTEGER NOT NULL,           -- its place among all of the replay's replies, from 0
    details JSON NOT NULL
);
