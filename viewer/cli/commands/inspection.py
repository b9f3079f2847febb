"""Commands that answer questions about traces, and store nothing."""

from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import AsJson, Paths, PolicyPath, Reserve, StorePath, Window, finish


def analyze(
    paths: Paths,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Show what filled the context, what was cut, and the findings."""
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    workspace, rows = Workspace(store, policy), []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        if as_json:
            rows.append(json_output.analysis_json(analysis, path))
        else:
            terminal.show_analysis(analysis)
    finish(workspace, rows if as_json else None)


def seen(
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="Literal text. Put -- before it if it starts with a dash.")
    ],
    paths: Paths,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either case.")] = False,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Say at which steps a text was in the model's input."""
    from inview.models.context import search
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    if not text:
        raise typer.BadParameter("there is nothing to look for", param_hint="TEXT")
    workspace, rows = Workspace(store, policy), []
    for path, analysis in workspace.analyses(paths):
        found = search.seen(analysis, text, ignore_case=ignore_case)
        if as_json:
            rows.append(json_output.seen_json(analysis, path, found))
        else:
            terminal.show_seen(analysis, found)
    finish(workspace, rows if as_json else None)


def verify(
    paths: Paths,
    root: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the payloads are kept. Nothing outside it is read.")
    ],
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Test a trace's recovery contracts against real files."""
    from inview.ingest.files.payload_folder import PayloadFolder
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    workspace, folder, rows, failing = Workspace(store, policy), PayloadFolder(root), [], False
    for path, analysis in workspace.analyses(paths):
        verified = folder.verify(analysis)
        failing |= any(outcome.faults for _, outcome in verified)
        if as_json:
            rows.append(json_output.verified_json(analysis, path, verified))
        else:
            terminal.show_verified(analysis, verified)
    finish(workspace, rows if as_json else None, int(failing))


def print_policy(policy: PolicyPath = None) -> None:
    """Print the policy in force, as a starting point for your own."""
    from inview.models.rules.policy import Policy, as_toml, in_force
    from inview.viewer.cli.workspace import Workspace

    text = as_toml(in_force(Workspace(None, policy).policy or Policy()))
    print(
        f"# Keep only what you change: whatever stays here also overrules a trace's own declarations.\n{text}", end=""
    )
