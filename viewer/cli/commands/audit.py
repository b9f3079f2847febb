"""The gate for CI."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import (
    AsJson,
    NoMask,
    Paths,
    PolicyPath,
    Reserve,
    StorePath,
    Window,
    finish,
)


class FailOn(StrEnum):
    note = "note"
    warning = "warning"
    error = "error"


def audit(
    paths: Paths,
    fail_on: Annotated[FailOn, typer.Option(help="Exit with 1 on a finding of this severity or worse.")] = FailOn.error,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Known findings, which do not fail.")] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the findings as a baseline, and fail on none.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    sarif: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write SARIF 2.1.0.")] = None,
    sarif_suppressed: Annotated[
        bool, typer.Option("--sarif-suppressed", help="Keep suppressed findings in SARIF. GitHub alerts on them too.")
    ] = False,
    no_mask: NoMask = False,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Show the findings alone, and fail on them: a gate for CI."""
    from inview.ingest.store.notes import dismissed
    from inview.models.results.coverage import coverage_of
    from inview.models.results.gate import baseline_for, rule_on
    from inview.viewer.cli import gate, summaries, terminal
    from inview.viewer.cli.outputs import STANDARD_OUTPUT, Outputs
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report.audited import AuditedTrace, masked_errors
    from inview.viewer.report.baseline import baseline_file, read_baseline
    from inview.viewer.report.junit import junit_file
    from inview.viewer.report.sarif import sarif_file
    from inview.viewer.wording.redaction import Redactor

    files = [path for path in (junit, sarif, write_baseline) if path]
    piped = files.count(STANDARD_OUTPUT)
    if piped > 1 or (piped and as_json):
        raise typer.BadParameter("only one document can go to standard output")
    workspace = Workspace(store, policy, needs_every_run=True)
    known = read_baseline(baseline) if baseline else {}
    outputs = Outputs(workspace, paths, policy, private=no_mask)
    rows = []
    audits = []
    masked_audits = []
    all_rulings = []
    coverages = []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        notes = workspace.notes(analysis.trace) if analysis.findings else {}
        rulings = rule_on(analysis, known, dismissed(notes))
        if write_baseline:
            rulings = rule_on(analysis, baseline_for(rulings), dismissed(notes))
        all_rulings += rulings
        coverage = coverage_of(analysis)
        coverages.append(coverage)
        if files:
            origin = outputs.origin(path, analysis.trace)
            redactor = Redactor(analysis.trace, "plain" if no_mask else "masked")
            audits.append(AuditedTrace.of(origin, rulings, notes, redactor, coverage))
            # A baseline is committed, so it is masked whatever was asked.
            if write_baseline:
                masked_audits.append(
                    AuditedTrace.of(origin, rulings, notes, Redactor(analysis.trace, "masked"), coverage)
                )
        if as_json:
            rows.append(gate.gate_json(analysis, path, rulings, coverage))
        elif not piped:
            summaries.show_audit(analysis, rulings)
            gate.show_worse(rulings)
        gate.report_gaps(workspace, path, analysis, coverage)

    show = terminal.tell if as_json or piped else terminal.say
    show(gate.calls_verdict(coverages))
    if files:
        outputs.check(junit, sarif, write_baseline)
        outputs.check_apart(junit, sarif, baseline)
    errors = masked_errors(workspace.problems)
    if junit:
        outputs.write(junit, junit_file(audits, errors, fail_on.value))
    if sarif:
        with_baseline = bool(baseline or write_baseline)
        outputs.write(sarif, sarif_file(audits, errors, with_baseline=with_baseline, with_suppressed=sarif_suppressed))
    if write_baseline and errors:
        terminal.tell(f"error: {write_baseline}: not written, since it would lack what could not be judged", "red")
    elif write_baseline:
        outputs.write(write_baseline, baseline_file(masked_audits))
    elif not errors:
        gate.advise_on_baseline(known, all_rulings)
    failing = any(ruling.fails(fail_on.value) for ruling in all_rulings)
    finish(workspace, rows if as_json else None, failing=failing)
