"""The arguments that commands share, and how a command ends."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from inview.viewer.cli.workspace import Workspace


def _set_masking(context: typer.Context, no_mask: bool) -> bool:
    """Sets masking for the rest of the command, so that a command need only declare the option."""
    from inview.viewer.wording.masking import showing

    context.with_resource(showing(masked=not no_mask))
    return no_mask


Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, archives, or stored traces' ids.")]
StorePath = Annotated[
    Path | None, typer.Option("--store", envvar="INVIEW_STORE", help="The store's file. Default: in your data folder.")
]
PolicyPath = Annotated[Path | None, typer.Option("--policy", help="Your policy. Default: ./inview.toml, if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Window = Annotated[int | None, typer.Option(min=1, metavar="N", help="The context window, in tokens.")]
Reserve = Annotated[int | None, typer.Option(min=0, metavar="N", help="The tokens set aside for each reply.")]
NoMask = Annotated[bool, typer.Option("--no-mask", callback=_set_masking, help="Show secrets as they are.")]
SearchText = Annotated[
    str, typer.Argument(metavar="TEXT", help="Literal text. Put -- before it if it starts with a dash.")
]
IgnoreCase = Annotated[bool, typer.Option("--ignore-case", "-i", help="Match either case.")]


def finish(workspace: "Workspace", traces: list[dict[str, Any]] | None = None, *, failing: bool = False) -> NoReturn:
    """Prints the traces as JSON, if given, and exits: with 2 if a PATH was not read, else with 1 if `failing`."""
    if traces is not None:
        from inview.viewer.report.json_output import document

        print(document(traces, workspace.problems).decode())
    if workspace.failed:
        raise typer.Exit(2)
    raise typer.Exit(1 if failing else 0)
