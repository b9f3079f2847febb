"""Opens the viewer."""

from typing import Annotated

import typer

from inview.viewer.commands.options import PolicyPath, StorePath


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
