-- Version 2 of the store.

-- The files that each trace was read from, so that one which is loaded later can be read together with them.
CREATE TABLE trace_files (
    trace_id VARCHAR NOT NULL,
    path VARCHAR NOT NULL,             -- the file on disk: the log itself, or the archive that holds it
    name VARCHAR NOT NULL              -- the log's name in the trace's facts
);
