"""What the commands print for people: a verdict first, then a compact table."""

import json
from collections.abc import Container, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.text import Text

from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.search import TextSearch
from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.results.account import Account
from inview.models.results.analysis import Analysis
from inview.models.results.coverage import checks_missed
from inview.models.results.gate import Ruling
from inview.models.results.provenance import Provenance
from inview.models.rules.findings import Finding, listed_steps
from inview.models.rules.registry import RULES
from inview.viewer.cli import terminal
from inview.viewer.cli.terminal import plain, say
from inview.viewer.report.display_table import DisplayTable, TableColumn
from inview.viewer.wording import phrases
from inview.viewer.wording.advice import setting_for
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask_around, masked_title
from inview.viewer.wording.phrases import estimate, figure
from inview.viewer.wording.provenance import provenance_verdict

if TYPE_CHECKING:
    from inview.ingest.store.library import StoredTrace
    from inview.ingest.store.query import QueryResult
    from inview.ingest.store.search import SearchResults

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "cyan"}
_MOST_ROWS = 10


def show_analysis(analysis: Analysis, account: Account, dismissed: Container[str]) -> None:
    _heading(analysis)
    say(account.sentence)
    if account.parts:
        _not_checked(account.not_checked)
    say(f"{phrases.trace_verdict(analysis)} {phrases.findings_verdict(analysis, None, dismissed)}")
    _composition(analysis.peak)
    names = phrases.agent_names(analysis.trace)
    largest = sorted(analysis.cuts, key=lambda cut: -(cut.tokens or 0))[:_MOST_ROWS]
    _table(
        [">Step", "Agent", "Cut", ">Tokens", "Basis", "Trigger"],
        [
            (cut.step, names[cut.agent], cut.kind, estimate(cut.tokens), cut.basis, cut.trigger or "")
            for cut in sorted(largest, key=lambda cut: cut.step)
        ],
    )
    _more(len(analysis.cuts), "smaller cut", "--json")
    _table(
        [">Cut at", "Dropped, and needed later", "What showed it"],
        [(need.cut.step, phrases.snippet(need.text), phrases.need_sign(need)) for need in analysis.needs[:_MOST_ROWS]],
    )
    _more(len(analysis.needs), "more item", "--json")
    _table(
        ["What would have saved most, in hindsight", ">Saves", ">Tokens", ">Of all input"],
        [
            (
                f"{saving.change}. {setting_for(saving, analysis.trace)}",
                phrases.dollars(saving.dollars),
                estimate(saving.tokens),
                f"{saving.share:.0%}",
            )
            for saving in analysis.savings
        ],
    )
    standing = [finding for finding in analysis.findings if finding.id not in dismissed]
    _findings(analysis, standing[:_MOST_ROWS])
    _more(len(standing), "more finding", "inview audit")
    say()


def show_audit(analysis: Analysis, rulings: list[Ruling]) -> None:
    _heading(analysis)
    dismissed = {ruling.finding.id for ruling in rulings if ruling.suppressed == "dismissed"}
    known = {ruling.finding.id for ruling in rulings if ruling.suppressed == "baseline"}
    say(f"{phrases.findings_verdict(analysis, None, dismissed, known)} {phrases.claims_verdict(analysis)}")
    _not_checked(list(checks_missed(analysis)))
    findings = [ruling.finding for ruling in rulings if not ruling.suppressed]
    _findings(analysis, findings)
    if findings:
        say()
    for rule in dict.fromkeys(finding.rule for finding in findings):
        say(f"{rule}: {RULES[rule].advice}", "dim")
    say()


def show_seen(analysis: Analysis, found: TextSearch) -> None:
    _heading(analysis)
    say(phrases.seen_verdict(found))
    rows = []
    for agent, name in phrases.agent_names(analysis.trace).items():
        own = [sighting for sighting in found.sightings if sighting.step.call.agent == agent]
        if not any(sighting.resident for sighting in own):
            continue
        for (words, doubt), series in groupby(own, lambda sighting: (sighting.words, sighting.doubt)):
            steps = [sighting.step.number for sighting in series]
            rows.append((phrases.spans(((steps[0], steps[-1]),)), name, phrases.SEEN_AS[words], doubt or ""))
    _table([">Steps", "Agent", "In the input", "Not certain, because"], rows)
    _places(analysis, [match.block for match in found.matches])
    if miss := found.near_miss:
        block = analysis.trace.blocks[miss.block]
        _, spelling, _ = mask_around(
            block.text[: miss.start], block.text[miss.start : miss.end], block.text[miss.end :]
        )
        say()
        quoted = json.dumps(spelling[:300], ensure_ascii=False)
        say(f"In {phrases.block_name(analysis, miss.block)}, it is written {quoted}.")
    say()


def show_origin(analysis: Analysis, found: Provenance) -> None:
    _heading(analysis)
    say(provenance_verdict(analysis, found))
    if others := {step.number for step, _ in found.uses} - {found.origin.step.number}:
        say(f"It is written at {listed_steps(others)}; ask about one with --step.")
    leading = [number for number in (found.origin.began, found.origin.holder, found.origin.block) if number is not None]
    _places(analysis, list(dict.fromkeys(leading + found.in_log)))
    say()


def _places(analysis: Analysis, numbers: list[int]) -> None:
    rows = []
    for number in numbers[:_MOST_ROWS]:
        block = analysis.trace.blocks[number]
        step = analysis.first_step_by_block.get(number)
        rows.append((step.number if step else "not sent", block.line, block.file, phrases.block_name(analysis, number)))
    _table([">Step", ">Line", "File", "Block"], rows)
    _more(len(numbers), "more block", "--json")


def show_verified(analysis: Analysis, verified: list[tuple[Payload, ContractOutcome]]) -> None:
    _heading(analysis)
    say(phrases.recovery_verdict([outcome for _, outcome in verified]))
    for payload, outcome in verified:
        if outcome.faults:
            result = plain("failed", "bold red")
        elif outcome.endpoint:
            result = plain("passed", "bold green")
        else:
            result = plain("unchecked", "bold")
        say()
        say(Text.assemble(result, plain(f" {payload.contract.pointer}")))
        for fault in outcome.faults:
            say(f"  {fault.diagnosis} ({fault.failure_class}): {fault.detail}")
        unchecked = ", ".join(name for name, status in outcome.checks.items() if status == "unchecked")
        say(f"  reached: {phrases.ENDPOINTS[outcome.endpoint]}; unchecked: {unchecked or 'nothing'}", "dim")
    say()


def show_library(traces: list["StoredTrace"]) -> None:
    if not traces:
        say("The store is empty. Add a trace with `inview ingest PATH`, or try `inview view --demo`.")
        return
    say(f"{counted(len(traces), 'trace')} stored.")
    summaries = [stored.summary for stored in traces]
    id_length = _distinct_length([summary.id for summary in summaries])
    title_length = max(24, terminal.width() - 52)
    unwrapped = [TableColumn("Id", wraps=False), TableColumn("Started", wraps=False)]
    rows = [
        (
            summary.id[:id_length],
            f"{summary.started:%Y-%m-%d}" if summary.started else "",
            summary.calls,
            figure(summary.peak_tokens),
            summary.cuts,
            summary.error_findings,
            phrases.snippet(summary.title, title_length),
        )
        for summary in summaries
    ]
    _table([*unwrapped, ">Calls", ">Peak", ">Cuts", ">Errors", "Title"], rows)


def show_search(found: "SearchResults") -> None:
    # This imports DuckDB, which most commands do without.
    from inview.viewer.wording.fleet import hit_place, search_verdict

    say(search_verdict(found))
    for hit in found.hits:
        say()
        say(hit.title, "bold")
        say(f"  {hit.id}: {hit_place(hit)} ({hit.kind.replace('_', ' ')})")
        say(f"  {phrases.snippet(hit.before[-40:] + hit.match + hit.after[:40], 200)}", "dim")
    if more := found.in_input + found.only_in_log - len(found.hits):
        say()
        say(f"…and {counted(more, 'more trace')}; see --limit.", "dim")


def show_result(result: "QueryResult") -> None:
    # This imports DuckDB too.
    from inview.viewer.report.query_results import cell, figure_columns, result_verdict

    columns = list(map(TableColumn, result.columns, figure_columns(result)))
    rows = [[plain(cell(value), "dim" if value is None else "") for value in row] for row in result.rows]
    terminal.print_table(DisplayTable(columns, rows))
    say(result_verdict(result), "dim")


def _distinct_length(ids: list[str]) -> int | None:
    """A length at which the ids still differ, and at which a UUID has a hyphen. None if they must stay whole."""
    for length in (8, 13, 18):
        if len({trace_id[:length] for trace_id in ids}) == len(ids):
            return length
    return None


def _not_checked(reasons: Sequence[str]) -> None:
    if reasons:
        say(f"Not checked: {'; '.join(reasons)}.", "dim")


def _heading(analysis: Analysis) -> None:
    trace = analysis.trace
    kind = f"{trace.format}, constructed" if trace.constructed else trace.format
    say(plain(masked_title(trace), "bold") + plain(f"  {kind}, {trace.id}", "dim"))


def _composition(step: Step) -> None:
    sizes: list[tuple[str, int]] = sorted(step.by_source.items(), key=lambda pair: -pair[1])
    if step.unrecorded_tokens:
        sizes.append(("unrecorded", step.unrecorded_tokens))
    rows = []
    for name, tokens in sizes:
        share = tokens / max(step.input_tokens, 1)
        rows.append((label_of(name), estimate(tokens), f"{share:.0%}", "█" * round(24 * min(1, share))))
    _table([f"Input at step {step.number}", ">Tokens", ">Share", ""], rows)
    say(phrases.estimate_error(step), "dim")


def _findings(analysis: Analysis, findings: list[Finding]) -> None:
    names = phrases.agent_names(analysis.trace)
    for finding in findings:
        agent = f" ({names[finding.agent]})" if len(names) > 1 else ""
        where = plain(f" {finding.rule} at step {finding.step}{agent}", "bold")
        say()
        title = plain(f": {RULES[finding.rule].title}")
        say(Text.assemble(plain(finding.severity, _SEVERITY_STYLES[finding.severity]), where, title))
        if finding.quote:
            say(f"  “{phrases.snippet(finding.quote, 300)}”", "italic")
        say(f"  {finding.message}")


def _more(total: int, noun: str, where: str) -> None:
    if total > _MOST_ROWS:
        say(f"…and {counted(total - _MOST_ROWS, noun)}; see {where}.", "dim")


def _table(headers: Sequence[str | TableColumn], rows: Sequence[Sequence[object]]) -> None:
    """Prints a table after a blank line, unless it is empty."""
    if rows:
        say()
        terminal.print_table(DisplayTable(headers, rows))
