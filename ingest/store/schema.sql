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

-- Derived: rebuilt from the facts when the policy or the analysis version changes.

CREATE TABLE summaries (
    trace_id VARCHAR NOT NULL, title VARCHAR NOT NULL, model VARCHAR, started TIMESTAMP, calls INTEGER NOT NULL,
    agents INTEGER NOT NULL, peak_tokens BIGINT NOT NULL, peak_step INTEGER NOT NULL, cuts INTEGER NOT NULL,
    error_findings INTEGER NOT NULL, warning_findings INTEGER NOT NULL
);

CREATE TABLE steps (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, invocation VARCHAR NOT NULL, reported_tokens BIGINT,
    estimated_tokens BIGINT NOT NULL, cache_read_tokens BIGINT, cache_write_tokens BIGINT, output_tokens BIGINT,
    context_window BIGINT, allocatable BIGINT
);

CREATE TABLE composition (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL, tokens BIGINT NOT NULL
);

CREATE TABLE labels (
    trace_id VARCHAR NOT NULL, block INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL,
    rule VARCHAR NOT NULL, decided_by VARCHAR NOT NULL,
    tokens BIGINT                      -- at the first call that wrote or held it; null if none did, or its size is unknown
);

CREATE TABLE pruning (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, kind VARCHAR NOT NULL,
    basis VARCHAR NOT NULL, trigger VARCHAR, tokens BIGINT
);

CREATE TABLE ledger (
    trace_id VARCHAR NOT NULL, artifact VARCHAR NOT NULL, agent VARCHAR NOT NULL, state VARCHAR NOT NULL,
    lines BIGINT[][] NOT NULL, total_lines BIGINT, first_step INTEGER NOT NULL, last_resident_step INTEGER
);

CREATE TABLE findings (
    trace_id VARCHAR NOT NULL, id VARCHAR NOT NULL, rule VARCHAR NOT NULL, severity VARCHAR NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, agent VARCHAR NOT NULL, artifact VARCHAR, quote VARCHAR,
    message VARCHAR NOT NULL
);

-- The user's notes: never rebuilt, and kept when their trace is replaced or removed.

CREATE TABLE notes (
    trace_id VARCHAR NOT NULL,
    target VARCHAR NOT NULL,           -- the id of a finding or of an invocation
    subject VARCHAR NOT NULL,          -- the target in words, which outlives it
    status VARCHAR,                    -- confirmed or dismissed
    text VARCHAR NOT NULL,
    written_at TIMESTAMP NOT NULL
);
