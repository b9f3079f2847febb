"""The gate for CI."""

from enum import StrEnum
from typing import Annotated

import typer

from inview.viewer.commands.options import AsJson, Paths, PolicyPath, Reserve, StorePath, Window, finish


class FailOn(StrEnum):
    note = "note"
    warning = "warning"
    error = "error"


def audit(
    paths: Paths,
    fail_on: Annotated[FailOn, typer.Option(help="Exit with 1 on a finding of this severity or worse.")] = FailOn.error,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Show the findings alone, and fail on them: a gate for CI."""
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    workspace, rows, failing = Workspace(store, policy), [], False
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        failing |= any(finding.reaches(fail_on.value) for finding in analysis.findings)
        if as_json:
            rows.append(json_report.findings_json(analysis, path))
        else:
            terminal.show_audit(analysis)
    finish(workspace, rows if as_json else None, int(failing))
