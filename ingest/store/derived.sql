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
    context_window BIGINT, allocatable BIGINT, price_usd DOUBLE, unpriced VARCHAR,
    payment_key VARCHAR                -- the same for a call and its copies in other traces
);

CREATE OR REPLACE TABLE composition (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL, tokens BIGINT NOT NULL
);

CREATE OR REPLACE TABLE labels (
    trace_id VARCHAR NOT NULL, block INTEGER NOT NULL, source VARCHAR NOT NULL, tier VARCHAR NOT NULL,
    rule VARCHAR NOT NULL, decided_by VARCHAR NOT NULL,
    tokens BIGINT,                     -- at the first call that wrote or held it; null if none did, or its size is unknown
    first_step INTEGER,                -- the first and last call, of any agent, whose input held it
    last_step INTEGER,
    near_step INTEGER NOT NULL         -- the first call that wrote or held it, else that of the block before it
);

CREATE OR REPLACE TABLE pruning (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, kind VARCHAR NOT NULL,
    basis VARCHAR NOT NULL, trigger VARCHAR, tokens BIGINT
);

CREATE OR REPLACE TABLE ledger (
    trace_id VARCHAR NOT NULL, artifact VARCHAR NOT NULL, agent VARCHAR NOT NULL, state VARCHAR NOT NULL,
    lines BIGINT[][] NOT NULL, total_lines BIGINT, first_step INTEGER NOT NULL, last_resident_step INTEGER,
    uncertain_from INTEGER
);

CREATE OR REPLACE TABLE findings (
    trace_id VARCHAR NOT NULL, id VARCHAR NOT NULL, rule VARCHAR NOT NULL, severity VARCHAR NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, agent VARCHAR NOT NULL, artifact VARCHAR, quote VARCHAR,
    message VARCHAR NOT NULL, count INTEGER NOT NULL
);

CREATE OR REPLACE TABLE value_origins (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, block_id VARCHAR NOT NULL, argument VARCHAR,
    value VARCHAR NOT NULL, kind VARCHAR NOT NULL, origin VARCHAR NOT NULL, holder_id VARCHAR, source VARCHAR,
    tier VARCHAR, began_id VARCHAR, began_step INTEGER, made_up BOOLEAN NOT NULL, working VARCHAR
);

CREATE OR REPLACE TABLE tool_calls (
    trace_id VARCHAR NOT NULL, step INTEGER NOT NULL, agent VARCHAR NOT NULL, block_id VARCHAR NOT NULL,
    tool VARCHAR NOT NULL, outcome VARCHAR NOT NULL, result_id VARCHAR
);

-- Sums for each trace, so that a question about many traces reads no row for each call. `step`, `invocation` and
-- `block_id` say where the largest block behind a row first appears. views.sql explains the other columns.

CREATE OR REPLACE TABLE totals (
    trace_id VARCHAR NOT NULL, input_tokens BIGINT NOT NULL, reported_calls INTEGER NOT NULL, unrecorded_tokens BIGINT,
    overestimated_tokens BIGINT, priced_calls INTEGER NOT NULL, price_usd DOUBLE, partly_priced_calls INTEGER NOT NULL,
    externalising_usd DOUBLE           -- what externalising idle results would have saved; it can be negative
);

CREATE OR REPLACE TABLE source_totals (trace_id VARCHAR NOT NULL, source VARCHAR NOT NULL, tokens BIGINT NOT NULL);

CREATE OR REPLACE TABLE tool_costs (
    trace_id VARCHAR NOT NULL, tool VARCHAR NOT NULL, server VARCHAR, calls INTEGER NOT NULL, schema_tokens BIGINT,
    arguments BIGINT NOT NULL, results BIGINT NOT NULL, carried BIGINT NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, block_id VARCHAR NOT NULL
);

CREATE OR REPLACE TABLE artifact_costs (
    trace_id VARCHAR NOT NULL, artifact VARCHAR NOT NULL, deliveries INTEGER NOT NULL, carried BIGINT NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, block_id VARCHAR NOT NULL
);

CREATE OR REPLACE TABLE large_payloads (
    trace_id VARCHAR NOT NULL, block INTEGER NOT NULL, agent VARCHAR NOT NULL, artifact VARCHAR, digest VARCHAR,
    tokens BIGINT NOT NULL, resident_calls INTEGER NOT NULL, resident_seconds DOUBLE, stayed BOOLEAN NOT NULL,
    idle_calls INTEGER NOT NULL, needed_again INTEGER NOT NULL, net_saving BIGINT NOT NULL,
    step INTEGER NOT NULL, invocation VARCHAR NOT NULL, block_id VARCHAR NOT NULL
);

-- What lets a trace open without being analysed again, as JSON. models/results/saved.py writes and reads it.
CREATE OR REPLACE TABLE saved_parts (
    trace_id VARCHAR NOT NULL, part VARCHAR NOT NULL, content VARCHAR NOT NULL USING COMPRESSION zstd
);
