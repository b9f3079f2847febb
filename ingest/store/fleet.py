"""Figures over many stored traces, from the derived tables alone.

Each facet is one query of rows that belong to a trace. The sums on the page and the list of traces behind a sum both
come from it, so they cannot disagree.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inview.ingest.store.database import Connection
from inview.ingest.store.scope import Scope, scoped
from inview.models.facts.taxonomy import SEVERITIES, Severity

MOST_GROUPS = 50
_NO_LINK = "NULL::INTEGER AS step, NULL::VARCHAR AS invocation, NULL::VARCHAR AS block_id"
_UNDISMISSED = """(FROM findings f WHERE NOT EXISTS (
    FROM notes n WHERE n.trace_id = f.trace_id AND n.target = f.id AND n.status = 'dismissed'))"""
_CHOSEN_WITH_FAULTS = f"""(SELECT chosen.*, coalesce(faults, 0) AS faults FROM chosen LEFT JOIN (
    SELECT trace_id, count(*) AS faults FROM {_UNDISMISSED} WHERE severity <> 'note' GROUP BY trace_id
) USING (trace_id))"""
_OUTCOME = """coalesce(nullif(left(outcome, 100), ''),
    CASE WHEN reward > 0 THEN 'reward above 0' WHEN reward <= 0 THEN 'reward of 0 or less' END)"""

# A call that several of the chosen traces hold is paid in one of them, which is picked as in views.sql.
_MARK_REPEATS = """CREATE TEMP TABLE spending AS
    WITH held AS (SELECT s.*, started, calls FROM steps s JOIN chosen USING (trace_id)),
    repeats AS (
        FROM held WHERE payment_key IN (SELECT payment_key FROM held GROUP BY payment_key HAVING count(*) > 1)
        QUALIFY trace_id <> first(trace_id) OVER (
            PARTITION BY payment_key ORDER BY price_usd DESC, started, calls, trace_id))
    SELECT c.trace_id, count(r.step) AS repeated_calls, coalesce(sum(r.reported_tokens), 0) AS repeated_tokens,
           any_value(c.price_usd) - coalesce(sum(r.price_usd), 0) AS paid_usd,
           any_value(c.calls - c.priced_calls) - count(r.step) + count(r.price_usd) AS unpriced_calls,
           any_value(c.partly_priced_calls) - count(r.unpriced) AS partly_priced
    FROM chosen c LEFT JOIN repeats r USING (trace_id) GROUP BY c.trace_id"""

# Grouping by hashes takes a fraction of the time of grouping by the strings.
_MARK_PAYLOADS = """CREATE TEMP TABLE payloads AS
    WITH own AS MATERIALIZED (
        SELECT p.* EXCLUDE (agent, digest, artifact), hash(trace_id) AS t,
               if(digest IS NULL, NULL, hash(digest)) AS text,
               if(artifact IS NULL, NULL, hash(project, artifact)) AS file
        FROM large_payloads p JOIN chosen USING (trace_id)
    ), by_text AS (SELECT t, text, count(*) AS text_copies FROM own GROUP BY ALL),
       by_file AS (SELECT t, file, count(*) AS file_copies FROM own GROUP BY ALL)
    FROM own LEFT JOIN by_text USING (t, text) LEFT JOIN by_file USING (t, file)
    LEFT JOIN (SELECT text, count(*) AS text_traces FROM by_text GROUP BY text) USING (text)
    LEFT JOIN (SELECT file, count(*) AS file_traces FROM by_file GROUP BY file) USING (file)"""
_CARRIED = "tokens * resident_calls"
_IDLE = "tokens * idle_calls"
# For each class of large payload: which belong to it, and the tokens that it counts.
_IDLENESS = {
    "large": ("true", _CARRIED),
    "idle": ("idle_calls > 0", _IDLE),
    "needed again": ("needed_again > 0", _IDLE),
    "never needed again": ("idle_calls > 0 AND needed_again = 0", _IDLE),
    "pays": ("net_saving > 0", "net_saving"),
}
# For each way to recur: which payloads do, and what makes two of them the same.
_RECURRENCES = {
    "text within": ("text_copies > 1", "(t, text)"),
    "text across": ("text_traces > 1", "text"),
    "file within": ("file_copies > 1", "(t, file)"),
    "file across": ("file_traces > 1", "file"),
}
_PAYLOAD_GROUPS = _IDLENESS | {name: (where, _CARRIED) for name, (where, _) in _RECURRENCES.items()}

# Each gives trace_id, name, within, count, tokens, step, invocation and block_id. Only payloads have more than one row
# for a trace and a name.
_FACETS = {
    "trace": f"""SELECT trace_id, '' AS name, '' AS within, calls AS count, input_tokens AS tokens, {_NO_LINK}
        FROM chosen""",
    "source": f"""SELECT trace_id, source AS name, '' AS within, calls AS count, tokens, {_NO_LINK}
        FROM (FROM source_totals UNION ALL SELECT trace_id, 'unrecorded', unrecorded_tokens FROM chosen)
        JOIN chosen USING (trace_id) WHERE tokens > 0""",
    "rule": f"""SELECT trace_id, rule AS name, '' AS within, count(*) AS count, 0 AS tokens, min(f.step) AS step,
               arg_min(f.invocation, f.step) AS invocation, NULL::VARCHAR AS block_id
        FROM {_UNDISMISSED} f SEMI JOIN chosen USING (trace_id) GROUP BY trace_id, rule""",
    "tool": """SELECT trace_id, tool AS name, '' AS within, calls AS count, carried AS tokens,
               step, invocation, block_id
        FROM tool_costs SEMI JOIN chosen USING (trace_id)""",
    "file": """SELECT trace_id, artifact AS name, coalesce(project, '') AS within, deliveries AS count,
               carried AS tokens, step, invocation, block_id
        FROM artifact_costs JOIN chosen USING (trace_id)""",
    "outcome": f"""SELECT trace_id, {_OUTCOME} AS name, '' AS within, calls AS count, input_tokens AS tokens,
        {_NO_LINK} FROM chosen""",
    "payload": " UNION ALL ".join(
        f"""SELECT trace_id, '{name}' AS name, '' AS within, 1 AS count, {tokens} AS tokens, step, invocation, block_id
        FROM payloads WHERE {where}"""
        for name, (where, tokens) in _PAYLOAD_GROUPS.items()
    ),
}

_TOTALS = f"""SELECT count(*), count(*) FILTER (constructed), count(*) - count(started), sum(calls),
    sum(reported_calls), sum(input_tokens), coalesce(sum(overestimated_tokens), 0), sum(paid_usd),
    sum(unpriced_calls), sum(partly_priced), sum(repeated_calls), sum(repeated_tokens),
    sum(greatest(externalising_usd, 0)) FILTER (externalising_usd IS NOT NULL),
    (SELECT count(*) FROM findings f SEMI JOIN chosen USING (trace_id)),
    (SELECT count(DISTINCT trace_id) FROM {_UNDISMISSED} SEMI JOIN chosen USING (trace_id) WHERE severity = 'error'),
    date_diff('day', min(started), max(started)) FROM chosen JOIN spending USING (trace_id)"""
_GROUPS = """SELECT name, within, count(*), sum(count), sum(tokens) FROM ({}) GROUP BY name, within
    ORDER BY sum(tokens) DESC, sum(count) DESC, name, within LIMIT ?"""
_SEVERITIES = f"""SELECT rule, list(DISTINCT severity) FROM {_UNDISMISSED} SEMI JOIN chosen USING (trace_id)
    GROUP BY rule"""
_PAYLOAD_CLASS = """SELECT count(DISTINCT t), count(*), coalesce(sum({tokens}), 0), coalesce(sum(needed_again), 0),
    quantile_disc(resident_calls, 0.5), quantile_disc(resident_calls, 0.9), quantile_disc(resident_seconds, 0.5),
    count(*) FILTER (stayed) FROM payloads WHERE {where}"""
_RECURRENCE = f"""SELECT count(*), coalesce(sum({_CARRIED}), 0), count(DISTINCT hash({{same}}))
    FROM payloads WHERE {{where}}"""
_COHORTS = f"""SELECT {{name}} AS name, count(*), sum(calls), sum(input_tokens - repeated_tokens),
    quantile_disc(peak_tokens, 0.5), sum(paid_usd), sum(unpriced_calls), sum(partly_priced), avg(reward), sum(faults)
    FROM {_CHOSEN_WITH_FAULTS} JOIN spending USING (trace_id)
    WHERE name IS NOT NULL GROUP BY name ORDER BY {{order}}"""
_MEMBERS = """SELECT trace_id, count, tokens, top.step, top.invocation, top.block_id
    FROM (SELECT trace_id, sum(count) AS count, sum(tokens) AS tokens,
                 first({{'step': step, 'invocation': invocation, 'block_id': block_id}}
                       ORDER BY tokens DESC, step) AS top
          FROM ({}) WHERE name = ? AND within = ? GROUP BY trace_id)
    JOIN chosen USING (trace_id) ORDER BY tokens DESC, count DESC, trace_id"""


@dataclass(frozen=True, slots=True)
class Totals:
    traces: int
    constructed: int
    undated: int
    calls: int
    reported_calls: int
    input_tokens: int
    """Repeated calls included, as in the groups whose shares are taken of it."""
    overestimated_tokens: int
    price_usd: float | None
    unpriced_calls: int
    partly_priced_calls: int
    repeated_calls: int
    """Copies of a call that another of the traces holds too. The price leaves them out."""
    repeated_tokens: int
    externalising_usd: float | None
    """What externalising would have saved in the priced traces where it is a gain."""
    findings: int
    """Dismissed ones included."""
    traces_with_errors: int
    days: int | None


@dataclass(frozen=True, slots=True)
class FleetGroup:
    """One source, rule, tool or file, summed over the traces that have it."""

    name: str
    within: str
    """For a file, its project: the same name in another project is another file."""
    traces: int
    count: int
    tokens: int


@dataclass(frozen=True, slots=True)
class PayloadClass:
    """The large payloads of one class, such as those that sat idle, and how long they stayed in the input."""

    traces: int
    count: int
    tokens: int
    returns: int
    median_calls: int | None
    long_calls: int | None
    """The 90th percentile."""
    median_seconds: float | None
    stayed: int


@dataclass(frozen=True, slots=True)
class Recurrence:
    """The large payloads whose text or file comes more than once."""

    count: int
    tokens: int
    distinct: int


@dataclass(frozen=True, slots=True)
class Cohort:
    """The traces of one outcome, or of the period that starts on the day named."""

    name: str
    traces: int
    calls: int
    input_tokens: int
    median_peak: int
    price_usd: float | None
    unpriced_calls: int
    partly_priced_calls: int
    reward: float | None
    faults: int
    """Errors and warnings."""


@dataclass(frozen=True, slots=True)
class GroupMember:
    """One trace's part in a group, and the place of the largest or first thing that it adds."""

    trace_id: str
    count: int
    tokens: int
    step: int | None
    invocation: str | None
    block_id: str | None


@dataclass(frozen=True, slots=True)
class Fleet:
    totals: Totals
    sources: list[FleetGroup]
    rules: list[FleetGroup]
    severities: dict[str, Severity]
    """The worst that each rule's findings have, under the policies that the traces were stored with."""
    tools: list[FleetGroup]
    files: list[FleetGroup]
    payloads: dict[str, PayloadClass]
    recurrences: dict[str, Recurrence]
    outcomes: list[Cohort]
    period: str
    trend: list[Cohort]
    members: list[GroupMember]


def scan(store: Path, scope: Scope) -> Fleet | None:
    """All the figures for the traces in the scope, or None if there are none."""
    with scoped(store, scope) as connection:
        connection.execute(_MARK_REPEATS)
        totals = Totals(*_row(connection, _TOTALS))
        if not totals.traces:
            return None
        connection.execute(_MARK_PAYLOADS)
        period = _period(totals.days or 0)
        return Fleet(
            totals=totals,
            sources=_groups(connection, "source"),
            rules=_groups(connection, "rule"),
            severities={
                rule: max(found, key=SEVERITIES.index) for rule, found in connection.execute(_SEVERITIES).fetchall()
            },
            tools=_groups(connection, "tool"),
            files=_groups(connection, "file"),
            payloads={
                name: PayloadClass(*_row(connection, _PAYLOAD_CLASS.format(where=where, tokens=tokens)))
                for name, (where, tokens) in _IDLENESS.items()
            },
            recurrences={
                name: Recurrence(*_row(connection, _RECURRENCE.format(where=where, same=same)))
                for name, (where, same) in _RECURRENCES.items()
            },
            outcomes=_cohorts(connection, _OUTCOME, "count(*) DESC, name"),
            period=period,
            trend=_cohorts(connection, f"date_trunc('{period}', started)::DATE::VARCHAR", "name"),
            members=_members(connection, "trace", "", ""),
        )


def _period(days: int) -> str:
    """What one point of the trend covers, when the traces span so many days."""
    if days <= 60:
        return "day"
    return "week" if days <= 420 else "month"


def traces_behind(store: Path, scope: Scope, facet: str, name: str, within: str = "") -> list[GroupMember]:
    with scoped(store, scope) as connection:
        if facet == "payload":
            connection.execute(_MARK_PAYLOADS)
        return _members(connection, facet, name, within)


def _row(connection: Connection, query: str) -> tuple[Any, ...]:
    return connection.execute(query).fetchall()[0]


def _groups(connection: Connection, facet: str) -> list[FleetGroup]:
    return [FleetGroup(*row) for row in connection.execute(_GROUPS.format(_FACETS[facet]), [MOST_GROUPS]).fetchall()]


def _cohorts(connection: Connection, name: str, order: str) -> list[Cohort]:
    return [Cohort(*row) for row in connection.execute(_COHORTS.format(name=name, order=order)).fetchall()]


def _members(connection: Connection, facet: str, name: str, within: str) -> list[GroupMember]:
    return [GroupMember(*row) for row in connection.execute(_MEMBERS.format(_FACETS[facet]), [name, within]).fetchall()]
