"""Opens the viewer."""

import os
from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.cli.commands.options import NoMask, PolicyPath, StorePath


def view(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Logs to load, or a stored id.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load the constructed samples.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Keep up with the paths as they are written.")] = False,
    otlp: Annotated[bool, typer.Option("--otlp", help="Receive OpenTelemetry over HTTP, on the same port.")] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: 8501, or the next free.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="INVIEW_TOKEN", help="The access token. Better: set INVIEW_TOKEN.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that a proxy serves it under. Needs a token.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    no_mask: NoMask = False,
    store: StorePath = None,
    policy: PolicyPath = None,
) -> None:
    """Load the paths and open the viewer."""
    from inview.ingest.live.background import BackgroundLoad
    from inview.ingest.live.following import Follower
    from inview.sample_traces import sample_paths
    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.web.server.access import AccessRules
    from inview.viewer.web.server.serve import serve

    if follow and not paths:
        raise typer.BadParameter("name a file or a folder to follow", param_hint="--follow")
    access = AccessRules(host, token, tuple(allow_host or ()))
    workspace = Workspace(store, policy)
    names = paths or []
    logs = list(map(Path, names))
    follower = Follower(workspace.store, logs, workspace.policy, terminal.warn) if follow else None
    take = follower.take if follower else workspace.report_load
    loading = BackgroundLoad(workspace.store, logs, workspace.policy, take, terminal.warn)
    # A stored id among the names says what the user wants to see.
    newest = loading.load_newest() if names and all(map(os.path.lexists, names)) else None
    if newest:
        opened = [newest]
    elif follower:
        opened = follower.catch_up()
    else:
        opened = workspace.open_all(names)
    # A log that is followed need not be there yet.
    if paths and not opened and not follow:
        raise typer.Exit(2)
    if demo:
        workspace.open_all([str(path) for path in sample_paths()])
    serve(
        workspace.store,
        workspace.policy,
        access,
        port=port,
        open_browser=not no_browser,
        trace_id=opened[0] if len(opened) == 1 else None,
        loading=loading if newest else None,
        follower=follower,
        otlp=otlp,
        tell=terminal.tell,
        warn=terminal.warn,
    )
