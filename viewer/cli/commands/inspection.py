"""Commands that answer questions about traces, and store nothing."""

from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import (
    AsJson,
    IgnoreCase,
    NoMask,
    Paths,
    PolicyPath,
    Reserve,
    SearchText,
    StorePath,
    Window,
    finish,
)

JSON_PARTS = (
    "account",
    "findings",
    "claims",
    "agents",
    "invocations",
    "pruning",
    "references",
    "tools",
    "savings",
    "contracts",
)


def analyze(
    paths: Paths,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PART,...", help=f"With --json, work out only these: {', '.join(JSON_PARTS)}."),
    ] = None,
) -> None:
    """Show what went wrong first, what filled the context, what was cut, and the findings."""
    from inview.models.results.account import account_of
    from inview.viewer.cli import summaries
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    parts = [part.strip() for names in only or () for part in names.split(",")]
    if parts and not as_json:
        raise typer.BadParameter("it needs --json", param_hint="--only")
    for part in parts:
        if part not in JSON_PARTS:
            raise typer.BadParameter(f"{part!r} is not one of {', '.join(JSON_PARTS)}", param_hint="--only")
    workspace = Workspace(store, policy)
    rows = []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        if as_json:
            rows.append(json_output.analysis_json(analysis, path, workspace.dismissed, parts))
        else:
            dismissed = workspace.dismissed(analysis)
            summaries.show_analysis(analysis, account_of(analysis, dismissed), dismissed)
    finish(workspace, rows if as_json else None)


def seen(
    text: SearchText,
    paths: Paths,
    ignore_case: IgnoreCase = False,
    store: StorePath = None,
    policy: PolicyPath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
) -> None:
    """Say at which steps a text was in the model's input."""
    from inview.models.context import search
    from inview.viewer.cli import summaries
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    if not text:
        raise typer.BadParameter("there is nothing to look for", param_hint="TEXT")
    workspace = Workspace(store, policy)
    rows = []
    for path, analysis in workspace.analyses(paths):
        found = search.seen(analysis, text, ignore_case=ignore_case)
        if as_json:
            rows.append(json_output.seen_json(analysis, path, found))
        else:
            summaries.show_seen(analysis, found)
    finish(workspace, rows if as_json else None)


def origin(
    text: SearchText,
    paths: Paths,
    step: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The step to ask at. Default: the first that wrote it.")
    ] = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
) -> None:
    """Say where a value came from: an id, amount, path, quotation or line of code."""
    from inview.ingest.loading.scan import Problem
    from inview.models.facts.errors import InviewError
    from inview.models.results.provenance import provenance_of
    from inview.viewer.cli import summaries
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    if not any(character.isalnum() for character in text):
        raise typer.BadParameter("there is no letter or digit to look for", param_hint="TEXT")
    workspace = Workspace(store, policy)
    rows = []
    for path, analysis in workspace.analyses(paths):
        try:
            found = provenance_of(analysis, text, step)
        except InviewError as error:
            workspace.report(Problem(path, str(error)))
            continue
        if as_json:
            rows.append(json_output.origin_json(analysis, path, found))
        else:
            summaries.show_origin(analysis, found)
    finish(workspace, rows if as_json else None)


def verify(
    paths: Paths,
    root: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the payloads are kept. Nothing outside it is read.")
    ],
    store: StorePath = None,
    policy: PolicyPath = None,
    no_mask: NoMask = False,
    as_json: AsJson = False,
) -> None:
    """Test a trace's recovery contracts against real files."""
    from inview.ingest.files.payload_folder import PayloadFolder
    from inview.viewer.cli import summaries
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.report import json_output

    workspace = Workspace(store, policy)
    folder = PayloadFolder(root)
    rows = []
    failing = False
    for path, analysis in workspace.analyses(paths):
        verified = folder.verify(analysis)
        if any(outcome.faults for _, outcome in verified):
            failing = True
        if as_json:
            rows.append(json_output.verified_json(analysis, path, verified))
        else:
            summaries.show_verified(analysis, verified)
    finish(workspace, rows if as_json else None, failing=failing)


def print_policy(policy: PolicyPath = None) -> None:
    """Print the policy in force, as a starting point for your own."""
    from inview.models.rules.policy import Policy, as_toml, in_force
    from inview.viewer.cli.workspace import Workspace

    text = as_toml(in_force(Workspace(None, policy).policy or Policy()))
    print("# Keep only what you change: whatever stays here also overrules a trace's own declarations.")
    print(text, end="")
