"""What `inview audit` says beyond the findings: how much it judged, and how they stand against the baseline."""

from collections.abc import Mapping

from inview.ingest.loading.scan import Problem
from inview.models.context.text.plurals import counted
from inview.models.results.analysis import Analysis
from inview.models.results.coverage import Coverage
from inview.models.results.gate import Allowance, Ruling
from inview.viewer.cli import terminal
from inview.viewer.cli.workspace import Workspace
from inview.viewer.report.json_output import Json, audit_json


def gate_json(analysis: Analysis, path: str, rulings: list[Ruling], coverage: Coverage) -> Json:
    report = audit_json(analysis, path, rulings)
    for row, ruling in zip(report["findings"], rulings, strict=True):
        row |= {"measure": ruling.finding.measure, "worse": ruling.worse}
    return report | {"calls": coverage.calls, "judged_calls": coverage.judged_calls, "not_judged": coverage.gaps}


def calls_verdict(coverages: list[Coverage]) -> str:
    judged = sum(coverage.judged_calls for coverage in coverages)
    calls = sum(coverage.calls for coverage in coverages)
    return f"Judged {judged:,} of {counted(calls, 'call')} in {counted(len(coverages), 'trace')}."


def report_gaps(workspace: Workspace, path: str, analysis: Analysis, coverage: Coverage) -> None:
    """Reports a trace that could not be judged whole: as an error, unless its policy accepts that."""
    if not coverage.gaps:
        return
    message = f"trace {analysis.trace.id} could not be judged whole: {'; '.join(coverage.gaps)}"
    if analysis.policy.gate.accept_partial:
        terminal.tell(f"note: {path}: {message}", "dim")
    else:
        workspace.report(Problem(path, f"{message}. To accept that, set accept_partial in the policy's [gate]"))


def show_worse(rulings: list[Ruling]) -> None:
    for ruling in rulings:
        if ruling.worse and not ruling.suppressed:
            terminal.say(f"{ruling.finding.rule} at step {ruling.finding.step} has grown worse. {ruling.worse}")


def advise_on_baseline(baseline: Mapping[str, Allowance], rulings: list[Ruling]) -> None:
    """Tells of entries that are no longer needed, and of those that accept a finding of any size."""
    if unmatched := baseline.keys() - {ruling.fingerprint for ruling in rulings}:
        terminal.tell(f"note: {len(unmatched):,} of the baseline's {len(baseline):,} entries matched no finding", "dim")
    sized = [ruling for ruling in rulings if ruling.in_baseline and ruling.finding.measure is not None]
    if unbounded := {ruling.finding.rule for ruling in sized if baseline[ruling.fingerprint].measure is None}:
        terminal.warn(
            f"warning: the baseline has no measure for {', '.join(sorted(unbounded))}, and so accepts any size; "
            "--write-baseline records one"
        )
