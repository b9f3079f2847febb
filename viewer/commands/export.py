"""Writes traces out."""

from pathlib import Path
from typing import Annotated

import typer

from inview.viewer.commands.options import Paths, StorePath, finish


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
    finish(workspace, None)
