-- Version 1 of the store. Times are UTC. A run is a half-open range of block numbers.

CREATE TABLE inview_store (version INTEGER NOT NULL);

-- Facts: the normalised trace.

CREATE TABLE traces (
    id VARCHAR NOT NULL,
    format VARCHAR NOT NULL,
    title VARCHAR,
    description VARCHAR,
    project VARCHAR,
    task VARCHAR,
    outcome VARCHAR,
    reward DOUBLE,
    constructed BOOLEAN NOT NULL,
    warnings VARCHAR[] NOT NULL,
    path VARCHAR NOT NULL,             -- where it was loaded from
    loaded_at TIMESTAMP NOT NULL,
    revision VARCHAR NOT NULL,         -- a hash of the facts
    reader_version INTEGER NOT NULL,
    policy JSON NOT NULL,              -- the user's policy that it was analysed with
    analysis_version INTEGER NOT NULL
);

CREATE TABLE texts (hash VARCHAR NOT NULL, text VARCHAR NOT NULL USING COMPRESSION zstd);

CREATE TABLE agents (trace_id VARCHAR NOT NULL, number INTEGER NOT NULL, id VARCHAR NOT NULL, name VARCHAR, parent VARCHAR);

CREATE TABLE blocks (
    trace_id VARCHAR NOT NULL,
    number INTEGER NOT NULL,
    id VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    text_hash VARCHAR NOT NULL,
    tool VARCHAR,
    call_id VARCHAR,
    file VARCHAR,
    line BIGINT,
    details JSON NOT NULL              -- its other fields, where they are not the defaults
);

CREATE TABLE invocations (
    trace_id VARCHAR NOT NULL,
    number INTEGER NOT NULL,           -- from 0; its step is one more
    id VARCHAR NOT NULL,
    agent VARCHAR NOT NULL,
    parent VARCHAR,
    model VARCHAR,
    time TIMESTAMP,
    fidelity VARCHAR NOT NULL,
    error VARCHAR,
    input BIGINT[][] NOT NULL,         -- runs
    output BIGINT[][] NOT NULL,
    file VARCHAR,
    line BIGINT,
    details JSON NOT NULL
);

CREATE TABLE events (
    trace_id VARCHAR NOT NULL, number INTEGER NOT NULL, artifact VARCHAR NOT NULL, rung VARCHAR NOT NULL,
    invocation VARCHAR NOT NULL, details JSON NOT NULL
);

CREATE TABLE contracts (trace_id VARCHAR NOT NULL, number INTEGER NOT NULL, pointer VARCHAR NOT NULL, details JSON NOT NULL);

-- Which files gave which traces, so that a file that has not changed is not read again.
CREATE TABLE origins (fingerprint VARCHAR NOT NULL, trace_id VARCHAR NOT NULL);

-- Telemetry as it was received. A span can come long after its neighbours, so traces are made again from all of it.
CREATE TABLE received (
    digest VARCHAR NOT NULL,
    keys VARCHAR[] NOT NULL,           -- rows that share one are read together
    request VARCHAR NOT NULL USING COMPRESSION zstd,  -- OTLP JSON, of one OpenTelemetry trace
    received_at TIMESTAMP NOT NULL,
    traces VARCHAR[]                   -- the traces made of it; null until they are
);

-- The user's notes and tags: never rebuilt, and kept when their trace is replaced or removed.

CREATE TABLE notes (
    trace_id VARCHAR NOT NULL,
    target VARCHAR NOT NULL,           -- the id of a finding or of an invocation
    subject VARCHAR NOT NULL,          -- the target in words, which outlives it
    status VARCHAR,                    -- confirmed or dismissed
    text VARCHAR NOT NULL,
    written_at TIMESTAMP NOT NULL
);

CREATE TABLE tags (trace_id VARCHAR NOT NULL, tag VARCHAR NOT NULL);
