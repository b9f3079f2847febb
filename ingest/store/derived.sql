-- Derived tables. They are rebuilt from the facts when the policy or the analysis version changes, and made anew
-- after every migration. So a change here needs only an empty migration.

CREATE OR REPLACE TABLE summaries (
    trace_id VARCHAR NOT NULL, title VARCHAR NOT NULL, model VARCHAR, started TIMESTAMP, calls INTEGER NOT NULL,
    agents INTEGER NOT NULL, peak_tokens BIGINT NOT NULL, peak_step INTEGER NOT NULL, cuts INTEGER NOT NULL,
    error_findings INTEGER NOT NULL, warning_findings INTEGER NOT NULL
);

CREATE OR REPLACE TABLE steps (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, invocation VARCHAR NOT NULL, reported_tokens BIGINT,
    estimated_tokens BIGINT NOT NULL, cache_read_tokens BIGINT, cache_write_tokens BIGINT, output_tokens BIGINT,
    context_window BIGINT, allocatable BIGINT
);

CREATE OR REPLACE TABLE composition (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL, tokens BIGINT NOT NULL
);

CREATE OR REPLACE TABLE labels (
    trace_id VARCHAR NOT NULL, block INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL,
    rule VARCHAR NOT NULL, decided_by VARCHAR NOT NULL,
    tokens BIGINT                      -- at the first call that wrote or held it; null if none did, or its size is unknown
);

CREATE OR REPLACE TABLE pruning (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, kind VARCHAR NOT NULL,
    basis VARCHAR NOT NULL, trigger VARCHAR, tokens BIGINT
);

CREATE OR REPLACE TABLE ledger (
    trace_id VARCHAR NOT NULL, artifact VARCHAR NOT NULL, agent VARCHAR NOT NULL, state VARCHAR NOT NULL,
    lines BIGINT[][] NOT NULL, total_lines BIGINT, first_step INTEGER NOT NULL, last_resident_step INTEGER
);

CREATE OR REPLACE TABLE findings (
    trace_id VARCHAR NOT NULL, id VARCHAR NOT NULL, rule VARCHAR NOT NULL, severity VARCHAR NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, agent VARCHAR NOT NULL, artifact VARCHAR, quote VARCHAR,
    message VARCHAR NOT NULL
);
