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
    no_mask: NoMask = False,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Show the findings alone, and fail on them: a gate for CI."""
    from inview.ingest.store.notes import dismissed
    from inview.models.results.gate import most_in_one_trace, rule_on
    from inview.viewer.cli import summaries, terminal
    from inview.viewer.cli.outputs import STANDARD_OUTPUT, Outputs
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output
    from inview.viewer.report.audited import AuditedTrace, masked_errors
    from inview.viewer.report.baseline import baseline_file, read_baseline
    from inview.viewer.report.junit import junit_file
    from inview.viewer.report.sarif import sarif_file
    from inview.viewer.wording.redaction import Redactor

    files = [path for path in (junit, sarif, write_baseline) if path]
    piped = files.count(STANDARD_OUTPUT)
    if piped > 1 or (piped and as_json):
        raise typer.BadParameter("only one document can go to standard output")
    workspace = Workspace(store, policy)
    known = read_baseline(baseline) if baseline else {}
    outputs = Outputs(workspace, paths, policy)
    rows = []
    audits = []
    all_rulings = []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        notes = outputs.notes(analysis.trace) if analysis.findings else {}
        rulings = rule_on(analysis, known, dismissed(notes))
        if write_baseline:
            rulings = rule_on(analysis, most_in_one_trace(rulings), dismissed(notes))
        all_rulings += rulings
        if files:
            redactor = Redactor(analysis.trace, "plain" if no_mask else "masked")
            audits.append(AuditedTrace.of(outputs.origin(path, analysis.trace), rulings, notes, redactor))
        if as_json:
            rows.append(json_output.audit_json(analysis, path, rulings))
        elif not piped:
            summaries.show_audit(analysis, rulings)

    if files:
        outputs.check(junit, sarif, write_baseline or baseline)
        outputs.check(junit, sarif, baseline)
    errors = masked_errors(workspace.problems)
    if junit:
        outputs.write(junit, junit_file(audits, errors, fail_on.value))
    if sarif:
        outputs.write(sarif, sarif_file(audits, errors, bool(baseline or write_baseline)))
    if write_baseline and errors:
        terminal.tell(f"error: {write_baseline}: not written, since it would lack what could not be read", "red")
    elif write_baseline:
        outputs.write(write_baseline, baseline_file(audits))
    elif not errors:
        unmatched = known.keys() - {ruling.fingerprint for ruling in all_rulings}
        if unmatched:
            terminal.tell(
                f"note: {len(unmatched):,} of the baseline's {len(known):,} entries matched no finding", "dim"
            )
    failing = any(ruling.fails(fail_on.value) for ruling in all_rulings)
    finish(workspace, rows if as_json else None, failing=failing)
