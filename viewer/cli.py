"""The command line. Each command imports what it needs when it runs, which keeps `--help` quick."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from inview.viewer.workspace import Workspace

app = typer.Typer(
    help="See what was in an LLM agent's context at every step. To start: inview view --demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class FailOn(StrEnum):
    note = "note"
    warning = "warning"
    error = "error"


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, archives, or stored traces' ids.")]
StorePath = Annotated[
    Path | None, typer.Option("--store", envvar="INVIEW_STORE", help="The store's file. Default: in your data folder.")
]
PolicyPath = Annotated[Path | None, typer.Option("--policy", help="Your policy. Default: ./inview.toml, if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Window = Annotated[int | None, typer.Option(min=1, metavar="N", help="The context window, in tokens.")]
Reserve = Annotated[int | None, typer.Option(min=0, metavar="N", help="The tokens set aside for each reply.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"inview {version('inview')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def view(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Logs to load, or a stored id.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load the constructed samples.")] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: 8501, or the next free.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    store: StorePath = None,
    policy: PolicyPath = None,
) -> None:
    """Load the paths and open the viewer."""
    from inview.sample_traces import sample_paths
    from inview.viewer.server import serve
    from inview.viewer.workspace import Workspace

    workspace = Workspace(store, policy)
    opened = workspace.open_all(paths or [])
    if paths and not opened:
        raise typer.Exit(2)
    workspace.open_all([str(path) for path in sample_paths()] if demo else [])
    serve(workspace.store, workspace.policy, port, not no_browser, opened[0] if len(opened) == 1 else None)


@app.command()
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
    _finish(workspace, rows if as_json else None)


@app.command("list")
def list_traces(store: StorePath = None, as_json: AsJson = False) -> None:
    """List the stored traces."""
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    workspace = Workspace(store, with_policy=False)
    traces = workspace.store.traces()
    if not as_json:
        terminal.show_library(traces)
    _finish(workspace, list(map(json_report.stored_json, traces)) if as_json else None)


@app.command()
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
    _finish(workspace, None)


@app.command()
def export(
    paths: Paths,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. Default: standard output.")
    ] = None,
    store: StorePath = None,
) -> None:
    """Write traces in the native format."""
    from inview.viewer.workspace import Workspace

    workspace = Workspace(store, with_policy=False)
    workspace.export(paths, output)
    _finish(workspace, None)


@app.command()
def analyze(
    paths: Paths,
    window: Window = None,
    output_reserve: Reserve = None,
    store: StorePath = None,
    policy: PolicyPath = None,
    as_json: AsJson = False,
) -> None:
    """Show what filled the context, what was cut, and the findings."""
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    workspace, rows = Workspace(store, policy), []
    for path, analysis in workspace.analyses(paths, window, output_reserve):
        if as_json:
            rows.append(json_report.analysis_json(analysis, path))
        else:
            terminal.show_analysis(analysis)
    _finish(workspace, rows if as_json else None)


@app.command()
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
    from inview.models import search
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    if not text:
        raise typer.BadParameter("there is nothing to look for", param_hint="TEXT")
    workspace, rows = Workspace(store, policy), []
    for path, analysis in workspace.analyses(paths):
        found = search.seen(analysis, text, ignore_case=ignore_case)
        if as_json:
            rows.append(json_report.seen_json(analysis, path, found))
        else:
            terminal.show_seen(analysis, found)
    _finish(workspace, rows if as_json else None)


@app.command()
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
    _finish(workspace, rows if as_json else None, int(failing))


@app.command()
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
    from inview.ingest.verification import Folder
    from inview.viewer import json_report, terminal
    from inview.viewer.workspace import Workspace

    workspace, folder, rows, failing = Workspace(store, policy), Folder(root), [], False
    for path, analysis in workspace.analyses(paths):
        verified = folder.verify(analysis)
        failing |= any(outcome.faults for _, outcome in verified)
        if as_json:
            rows.append(json_report.verified_json(analysis, path, verified))
        else:
            terminal.show_verified(analysis, verified)
    _finish(workspace, rows if as_json else None, int(failing))


@app.command("policy")
def print_policy(policy: PolicyPath = None) -> None:
    """Print the policy in force, as a starting point for your own."""
    from inview.models.policy import Policy, as_toml, in_force
    from inview.viewer.workspace import Workspace

    text = as_toml(in_force(Workspace(None, policy).policy or Policy()))
    print(
        f"# Keep only what you change: whatever stays here also overrules a trace's own declarations.\n{text}", end=""
    )


def _finish(workspace: "Workspace", traces: list[dict[str, Any]] | None, status: int = 0) -> None:
    if traces is not None:
        from inview.viewer.json_report import document

        print(document(traces, workspace.problems).decode())
    raise typer.Exit(2 if workspace.failed else status)


def main() -> None:
    # A console that cannot show a trace's characters should not end the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app()
    except Exception as error:
        from inview.models.errors import InviewError
        from inview.viewer.terminal import tell

        if not isinstance(error, InviewError):
            raise
        tell(f"error: {error}", "red")
        sys.exit(2)
