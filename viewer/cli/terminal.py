"""Output for people: a verdict first, then a compact table. Trace text is never markup or a terminal escape."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Self

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inview.ingest.store.query import QueryResult
from inview.models.analyses.recovery.checks import ContractOutcome
from inview.models.analyses.recovery.payloads import Payload
from inview.models.context.search import TextSearch
from inview.models.results.analysis import Analysis
from inview.models.results.gate import Ruling
from inview.models.results.summary import title_of
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.query_results import cell, figure_columns, result_verdict
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import counted, estimate, figure

if TYPE_CHECKING:
    from inview.ingest.store.library import StoredTrace

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "cyan"}
_MOST_ROWS = 10


def plain(text: object, style: str = "") -> Text:
    return Text(phrases.visible(str(text)).replace("\n", " ").replace("\t", " "), style)


def say(text: object = "", style: str = "") -> None:
    Console().print(plain(text, style), soft_wrap=True)


def tell(text: object, style: str = "") -> None:
    """A message, on standard error."""
    Console(stderr=True).print(plain(text, style), soft_wrap=True)


def warn(text: str) -> None:
    tell(text, "yellow")


class Progress:
    """A bar on standard error, if that is a terminal. It makes way whenever something is printed."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = progress.BarColumn(), progress.TextColumn("{task.percentage:3.0f}% {task.description}", markup=False)
        self._bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.hide()

    def show(self, share: float, name: str) -> None:
        self._bar.update(self._task, completed=share, description=plain(name[-50:]).plain)
        if self._bar.console.is_terminal:
            self._bar.start()

    def hide(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def show_analysis(analysis: Analysis) -> None:
    _heading(analysis)
    say(f"{phrases.trace_verdict(analysis)} {phrases.findings_verdict(analysis)}")
    peak, names = analysis.peak, phrases.agent_names(analysis.trace)
    parts = sorted(peak.by_source.items(), key=lambda part: -part[1])
    rows: list[tuple[str, int]] = [*parts, *([("unrecorded", gap)] if (gap := peak.unrecorded_tokens) else [])]
    whole = max(peak.input_tokens, 1)
    _table(
        [f"Input at step {peak.number}", ">Tokens", ">Share", ""],
        [
            (name, estimate(tokens), f"{tokens / whole:.0%}", "█" * round(24 * min(1, tokens / whole)))
            for name, tokens in rows
        ],
    )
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
        ["What would have saved most, in hindsight", ">Tokens", ">Of all input"],
        [(saving.change, estimate(saving.tokens), f"{saving.share:.0%}") for saving in analysis.savings],
    )
    _findings(analysis, analysis.findings[:_MOST_ROWS])
    _more(len(analysis.findings), "more finding", "inview audit")
    say()


def show_audit(analysis: Analysis, rulings: list[Ruling]) -> None:
    _heading(analysis)
    dismissed, known = ({r.finding.id for r in rulings if r.suppressed == why} for why in ("dismissed", "baseline"))
    say(f"{phrases.findings_verdict(analysis, None, dismissed, known)} {phrases.claims_verdict(analysis)}")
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
        for (resident, doubt), series in groupby(own, lambda sighting: (sighting.resident, sighting.doubt)):
            steps = [sighting.step.number for sighting in series]
            if any(sighting.resident for sighting in own):
                rows.append((phrases.spans(((steps[0], steps[-1]),)), name, "yes" if resident else "no", doubt or ""))
    _table([">Steps", "Agent", "In the input", "Not certain, because"], rows)
    blocks = [(analysis.trace.blocks[match.block], match.block) for match in found.matches[:_MOST_ROWS]]
    _table([">Line", "File", "Block"], [(b.line, b.file, phrases.block_name(analysis, number)) for b, number in blocks])
    _more(len(found.matches), "more block", "--json")
    say()


def show_verified(analysis: Analysis, verified: list[tuple[Payload, ContractOutcome]]) -> None:
    _heading(analysis)
    say(phrases.recovery_verdict([outcome for _, outcome in verified]))
    for payload, outcome in verified:
        result, style = (
            ("failed", "bold red")
            if outcome.faults
            else ("passed", "bold green")
            if outcome.endpoint
            else ("unchecked", "bold")
        )
        Console().print(Text("\n") + plain(result, style) + plain(f" {payload.contract.pointer}"), soft_wrap=True)
        for fault in outcome.faults:
            say(f"  {fault.diagnosis} ({fault.failure_class}): {fault.detail}")
        unchecked = ", ".join(name for name, status in outcome.checks.items() if status == "unchecked")
        say(f"  reached: {phrases.ENDPOINTS[outcome.endpoint]}; unchecked: {unchecked or 'nothing'}", "dim")
    say()


def show_library(traces: list["StoredTrace"]) -> None:
    if not traces:
        return say("The store is empty. Add a trace with `inview ingest PATH`, or try `inview view --demo`.")
    say(f"{counted(len(traces), 'trace')} stored.")
    ids = [stored.summary.id for stored in traces]
    length = next((n for n in (8, 13, 18) if len({identity[:n] for identity in ids}) == len(ids)), None)
    return _table(
        ["=Id", "=Started", ">Calls", ">Peak", ">Cuts", ">Errors", "Title"],
        [
            (
                s.id[:length],
                f"{s.started:%Y-%m-%d}" if s.started else "",
                s.calls,
                figure(s.peak_tokens),
                s.cuts,
                s.error_findings,
                phrases.snippet(s.title, max(24, Console().width - 52)),
            )
            for s in (stored.summary for stored in traces)
        ],
    )


def _heading(analysis: Analysis) -> None:
    trace = analysis.trace
    details = f"  {trace.format}{', constructed' * trace.constructed}, {trace.id}"
    Console().print(plain(title_of(trace), "bold") + plain(details, "dim"), soft_wrap=True)


def _findings(analysis: Analysis, findings: list[Finding]) -> None:
    names = phrases.agent_names(analysis.trace)
    for finding in findings:
        agent = f" ({names[finding.agent]})" if len(names) > 1 else ""
        where = plain(f" {finding.rule} at step {finding.step}{agent}", "bold")
        Console().print(
            Text("\n") + plain(finding.severity, _SEVERITY_STYLES[finding.severity]) + where, soft_wrap=True
        )
        if finding.quote:
            say(f"  “{phrases.snippet(finding.quote, 300)}”", "italic")
        say(f"  {finding.message}")


def _more(total: int, noun: str, where: str) -> None:
    if total > _MOST_ROWS:
        say(f"…and {counted(total - _MOST_ROWS, noun)}; see {where}.", "dim")


def _table(headers: list[str], rows: Iterable[Iterable[object]]) -> None:
    """A header that starts with > is a column of figures, and one that starts with = is never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        fixed = header.startswith((">", "="))
        table.add_column(
            header.lstrip(">="), justify="right" if header[:1] == ">" else "left", no_wrap=fixed, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    if table.rows:
        say()
        Console().print(table)


def show_result(result: QueryResult) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, figures in zip(result.columns, figure_columns(result), strict=True):
        table.add_column(plain(name), justify="right" if figures else "left", overflow="fold")
    for row in result.rows:
        table.add_row(*(plain(cell(value), "dim" * (value is None)) for value in row))
    Console().print(table)
    say(result_verdict(result), "dim")
