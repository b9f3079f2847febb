"""The command line: its commands, and the one place where an error becomes a line."""

import atexit
import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from inview.viewer.cli.commands.audit import audit
from inview.viewer.cli.commands.capture import capture
from inview.viewer.cli.commands.compare import compare
from inview.viewer.cli.commands.export import export
from inview.viewer.cli.commands.fleet import dump, search, sql, tag
from inview.viewer.cli.commands.inspection import analyze, origin, print_policy, seen, verify
from inview.viewer.cli.commands.library import backup, ingest, list_traces, remove
from inview.viewer.cli.commands.mcp import mcp
from inview.viewer.cli.commands.replay import replay
from inview.viewer.cli.commands.report import report
from inview.viewer.cli.commands.show import show
from inview.viewer.cli.commands.view import view
from inview.viewer.cli.streams import checked_streams

_COMMANDS: dict[str, Callable[..., None]] = {
    "view": view,
    "analyze": analyze,
    "show": show,
    "seen": seen,
    "origin": origin,
    "audit": audit,
    "compare": compare,
    "replay": replay,
    "report": report,
    "verify": verify,
    "capture": capture,
    "mcp": mcp,
    "policy": print_policy,
    "ingest": ingest,
    "list": list_traces,
    "remove": remove,
    "tag": tag,
    "search": search,
    "sql": sql,
    "dump": dump,
    "backup": backup,
    "export": export,
}

app = typer.Typer(
    help="See what was in an LLM agent's context at every step. To start: inview view --demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in _COMMANDS.items():
    app.command(name)(command)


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


def main() -> None:
    # A load makes millions of objects and next to no cycles. By default the collector takes a fifth of its time.
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        with checked_streams():
            app()
    except Exception as error:
        from inview.models.facts.errors import InviewError
        from inview.viewer.cli.terminal import tell

        if not isinstance(error, InviewError):
            raise
        with suppress(InviewError), checked_streams():
            tell(f"error: {error}", "red")
        sys.exit(2)
