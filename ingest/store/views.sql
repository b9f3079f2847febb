-- The supported surface of the store. Columns are added over time and never removed.
--
-- These views are made afresh for each query, in a database in memory to which the store is attached as `store`.
-- The line above a view and the comment after each column are the documentation that the SQL page shows.

-- The calls that several traces hold, as resumed and forked sessions do, less the one copy that counts. Which copy that
-- is does not depend on the order of loading. fleet.py does the same within a scope.
CREATE MACRO repeats() AS TABLE
    SELECT trace_id, step, price_usd, first(trace_id) OVER (
        PARTITION BY payment_key ORDER BY price_usd DESC, started, calls, trace_id) AS paid_in
    FROM store.steps JOIN store.summaries USING (trace_id)
    WHERE payment_key IN (SELECT payment_key FROM store.steps GROUP BY payment_key HAVING count(*) > 1)
    QUALIFY paid_in <> trace_id;

-- One row for each stored trace.
CREATE VIEW traces AS SELECT
    t.id AS trace_id,             -- The trace's id. It stays the same when its log grows.
    s.title,                      -- Its own title, else the start of its first request.
    t.format,                     -- The format that it was read from.
    t.project,                    -- The folder or product that the agent worked in.
    s.model,                      -- The model that most of its main agent's calls used.
    s.started,                    -- The time of its first call.
    t.task,                       -- The benchmark task or ticket that it was a run of.
    t.outcome,                    -- How it ended, in its producer's words.
    t.reward,                     -- The score that it was given.
    t.constructed,                -- True if it was made up, as the samples are.
    s.calls,                      -- Its model calls, failed ones included.
    s.agents,                     -- Its context windows: the main thread and each subagent.
    s.peak_tokens,                -- Its largest input.
    s.cuts,                       -- How often content left a window, routine departures aside.
    n.input_tokens,               -- The sum of its calls' `input_tokens`.
    greatest(n.price_usd - coalesce(r.price_usd, 0), 0 * n.price_usd) AS price_usd, -- The list price of the calls that have one, less those paid in another trace.
    n.priced_calls,               -- How many calls have one.
    n.partly_priced_calls,        -- How many of those have a part with no known price.
    n.price_usd AS own_price_usd, -- The list price with its repeated calls. Do not add it up across traces.
    coalesce(r.calls, 0) AS repeated_calls, -- Its calls that are paid in another trace.
    t.path,                       -- Its own log.
    t.loaded_from,                -- The file, folder or archive that was loaded.
    t.loaded_at                   -- When it was loaded.
FROM store.traces t JOIN store.summaries s ON s.trace_id = t.id JOIN store.totals n ON n.trace_id = t.id
LEFT JOIN (SELECT trace_id, count(*) AS calls, sum(price_usd) AS price_usd FROM repeats() GROUP BY trace_id) r
ON r.trace_id = t.id;

-- One row for each model call.
CREATE VIEW calls AS SELECT
    s.trace_id,                   -- The trace.
    s.step,                       -- Its number in the trace, from 1. It may change when the log grows.
    s.invocation,                 -- Its id, which does not.
    i.parent,                     -- The id of the call that it continues.
    i.agent,                      -- The agent that made it.
    i.model,                      -- The model that it asked for.
    i.time,                       -- When it was made.
    i.fidelity,                   -- How well its input is known: exact, replayed, partial or usage_only.
    i.error,                      -- Why it failed.
    coalesce(s.reported_tokens, s.estimated_tokens) AS input_tokens, -- The provider's total, else the estimate.
    s.reported_tokens,            -- The provider's total input, cache reads and writes included.
    s.estimated_tokens,           -- The sum over the blocks that the log records.
    s.reported_tokens - s.estimated_tokens AS unrecorded_tokens, -- Reported less estimated. It can be negative.
    s.cache_read_tokens,          -- Input read from the cache.
    s.cache_write_tokens,         -- Input written to the cache.
    s.output_tokens,              -- The output, reasoning included.
    s.context_window,             -- The window, in tokens.
    s.allocatable,                -- The window less the output reserve, tools, rules, objective and unrecorded overhead.
    if(r.paid_in IS NULL, s.price_usd, 0 * s.price_usd) AS price_usd, -- Its list price, or 0 if it is paid in another trace.
    s.price_usd AS own_price_usd, -- Its list price, wherever it is paid.
    r.paid_in,                    -- The other trace that holds this call and counts it. To add up tokens, keep the nulls.
    s.unpriced                    -- The parts of the call that its price leaves out.
FROM store.steps s JOIN store.invocations i ON i.trace_id = s.trace_id AND i.id = s.invocation
LEFT JOIN repeats() r ON r.trace_id = s.trace_id AND r.step = s.step;

-- The recorded input of each call, by source and tier. `calls.unrecorded_tokens` is the rest.
CREATE VIEW composition AS SELECT
    trace_id,                     -- The trace.
    step,                         -- The call.
    source,                       -- What sort of content it is, such as files or user_input.
    tier,                         -- How far it is trusted, from SYSTEM to EXTERNAL_UNTRUSTED.
    tokens                        -- Its estimated size.
FROM store.composition;

-- One row for each occurrence of a text in a log, whether or not it was sent.
CREATE VIEW blocks AS SELECT
    b.trace_id,                   -- The trace.
    b.id AS block_id,             -- The block's id.
    b.kind,                       -- What it is, such as tool_result or reply.
    b.role,                       -- The role that it was sent under.
    b.tool,                       -- The tool that it names.
    l.source,                     -- Its source.
    l.tier,                       -- Its tier.
    l.tokens,                     -- Its estimated size, if a call wrote or held it.
    l.first_step,                 -- The first call whose input held it. Null if it is only in the log.
    l.last_step,                  -- The last such call.
    b.text_hash,                  -- Its text, in `texts`.
    b.file,                       -- The log that it was read from.
    b.line                        -- Its line there.
FROM store.blocks b JOIN store.labels l ON l.trace_id = b.trace_id AND l.block = b.number;

-- Each distinct text once.
CREATE VIEW texts AS SELECT
    hash AS text_hash,            -- What `blocks` names it by.
    text                          -- The text.
FROM store.texts;

-- One row for each finding, dismissed ones included.
CREATE VIEW findings AS SELECT
    f.trace_id,                   -- The trace.
    f.id AS finding_id,           -- The finding's id.
    f.rule,                       -- Its rule, such as claim.unread.
    f.severity,                   -- One of error, warning and note.
    coalesce(n.status, 'open') AS status, -- One of open, confirmed and dismissed.
    f.step,                       -- The call that it is about.
    f.invocation,                 -- That call's id.
    f.agent,                      -- That call's agent.
    f.artifact,                   -- The file, URL or document that it is about.
    f.quote,                      -- The words that it is about.
    f.message,                    -- What is wrong.
    f.count                       -- How many occurrences of the fault it stands for.
FROM store.findings f LEFT JOIN store.notes n ON n.trace_id = f.trace_id AND n.target = f.id;

-- Where each value in a reply or a tool call came from.
CREATE VIEW origins AS SELECT
    trace_id,                     -- The trace.
    step,                         -- The call that wrote it.
    agent,                        -- That call's agent.
    block_id,                     -- The reply or tool call.
    argument,                     -- The tool's argument. Null in a reply.
    value,                        -- The value, as written.
    kind,                         -- What it is, such as id, amount or path.
    origin,                       -- One of copied, relayed, derived, new and unknown.
    holder_id,                    -- The block of the input that holds it, or that cannot be read.
    source,                       -- That block's source.
    tier,                         -- That block's tier.
    began_id,                     -- If it was not copied, the first block that had it.
    began_step,                   -- That block's step.
    made_up,                      -- True if no input held it when a model first wrote it.
    working                       -- How it is derived.
FROM store.value_origins;

-- One row for each use of a tool.
CREATE VIEW tool_calls AS SELECT
    trace_id,                     -- The trace.
    step,                         -- The call that asked for it.
    agent,                        -- That call's agent.
    block_id,                     -- The tool call.
    tool,                         -- The tool's name.
    outcome,                      -- One of succeeded, failed, refused and unknown.
    result_id                     -- The first block of its result.
FROM store.tool_calls;

-- One row for each time that content left a window, routine departures included.
CREATE VIEW pruning AS SELECT
    trace_id,                     -- The trace.
    step,                         -- The first call without the content.
    agent,                        -- The agent that lost it.
    kind,                         -- How it left, such as cleared or compacted.
    basis,                        -- How that is known: declared, diff or usage.
    trigger,                      -- What set it off.
    tokens                        -- Its size.
FROM store.pruning;

-- How far each file, URL or document came towards each agent's input.
CREATE VIEW artifacts AS SELECT
    trace_id,                     -- The trace.
    agent,                        -- The agent.
    artifact,                     -- Its name, relative to the project where it lies inside it.
    state,                        -- The highest rung reached. Only admitted means that the model had content.
    lines,                        -- The lines delivered, as inclusive pairs, where they are known.
    total_lines,                  -- Its length.
    first_step,                   -- The call at which it first came up.
    last_resident_step,           -- The last call whose input held any of it.
    uncertain_from                -- The unexplained fall in the total from which it may have been gone.
FROM store.ledger;

-- What each tool cost each trace.
CREATE VIEW tool_costs AS SELECT
    trace_id,                     -- The trace.
    tool,                         -- The tool's name.
    server,                       -- Its MCP server.
    calls,                        -- How often it was called.
    schema_tokens,                -- The size of its definition.
    arguments AS argument_tokens, -- The size of its calls.
    results AS result_tokens,     -- The size of its results.
    carried AS carried_tokens     -- Each of those blocks' size times the calls that held it.
FROM store.tool_costs;

-- What the content of each file, URL or document cost each trace.
CREATE VIEW artifact_costs AS SELECT
    trace_id,                     -- The trace.
    artifact,                     -- Its name.
    deliveries,                   -- The blocks that brought some of it: reads, search hits, writes and edits.
    carried AS carried_tokens     -- Their size times the calls that held them. Artifacts share a block evenly.
FROM store.artifact_costs;

-- One row for each large tool result, file or report that was in an input.
CREATE VIEW payloads AS SELECT
    trace_id,                     -- The trace.
    block_id,                     -- The block.
    step,                         -- The call at which it first appears.
    invocation,                   -- That call's id.
    agent,                        -- That call's agent. The figures are for its window.
    artifact,                     -- The artifact whose content it is, if there is just one.
    digest,                       -- The same for the same text. Null for content that the log does not show.
    tokens,                       -- Its estimated size.
    resident_calls,               -- The calls that held it.
    resident_seconds,             -- The time from the first of them to the last.
    stayed,                       -- True if the agent's last call held it.
    idle_calls,                   -- The calls that held it during a spell with no sign of use.
    needed_again,                 -- How many such spells ended in a use.
    net_saving                    -- Input tokens that a pointer with a cue would have saved. It can be negative.
FROM store.large_payloads;

-- Your tags on the stored traces.
CREATE VIEW tags AS SELECT
    trace_id,                     -- The trace.
    tag                           -- The tag.
FROM store.tags WHERE trace_id IN (SELECT id FROM store.traces);

-- Your notes, also those whose finding or trace is gone.
CREATE VIEW notes AS SELECT
    trace_id,                     -- The trace.
    target,                       -- The id of a finding or of a call.
    subject,                      -- The target in words.
    status,                       -- Either confirmed or dismissed, if you decided.
    text,                         -- What you wrote.
    written_at                    -- When you wrote it.
FROM store.notes;
