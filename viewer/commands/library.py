"""Commands that work on the store."""

from typing import Annotated

import typer

from inview.viewer.commands.options import AsJson, PolicyPath, StorePath, finish


def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or archives.")],
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Add traces to the store."""
    from inview.viewer import terminal, wording
    from inview.viewer.workspace import Workspace

    workspace, rows = Workspace(store, policy), []
    for path, trace, outcome in workspace.ingest(paths):
        rows.append(
            {"id": trace.id, "path": path, "format": trace.format, "warnings": trace.warnings, "outcome": outcome}
        )
        if not as_json:
            calls = wording.counted(len(trace.invocations), "call")
            terminal.say(f"{trace.id} ({trace.format}, {calls}): {wording.OUTCOMES[outcome]}")
    finish(workspace, rows if as_json else None)


def list_traces(store: StorePath = None, as_json: AsJson = False) -> None:
    """List the stored traces."""
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    workspace = Workspace(store, with_policy=False)
    traces = workspace.store.traces()
    if not as_json:
        terminal.show_library(traces)
    finish(workspace, list(map(json_report.stored_json, traces)) if as_json else None)


def remove(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Stored traces' ids, or the starts of them.")],
    store: StorePath = None,
) -> None:
    """Remove traces from the store. Their logs are not touched."""
    from inview.viewer import terminal
    from inview.viewer.workspace import Workspace

    workspace = Workspace(store, with_policy=False)
    for trace_id in filter(None, map(workspace.stored_id, ids)):
        workspace.store.remove(trace_id)
        terminal.say(f"{trace_id}: removed")
    finish(workspace, None)
