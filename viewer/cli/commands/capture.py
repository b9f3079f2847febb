"""Runs an agent behind the recording proxy."""

import os
import shlex
import sys
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from inview.ingest.capture.routes import RoutePlan

# A shell's statuses for a command that it cannot run.
_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


def capture(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="The agent. Without one, the settings to use are printed."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: capture-TIME.jsonl.")
    ] = None,
    upstream: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[VARIABLE=]URL",
            help="Where all calls go, or those of one variable. Default: where they would have gone.",
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: a free one.")] = None,
) -> None:
    """Record an agent's whole requests through a local proxy."""
    from inview.models.facts.errors import InviewError

    if not (find_spec("aiohttp") and find_spec("brotli")):
        raise InviewError("capture needs aiohttp and brotli: in inview's folder, run pip install '.[capture]'")

    from inview.ingest.capture.channel import WriterChannel
    from inview.ingest.capture.command import end_by_signal, handling_signals
    from inview.ingest.capture.messages import CommandEnded
    from inview.ingest.capture.proxy import address_of, listening_socket, serving
    from inview.ingest.capture.routes import is_codex, plan_routes

    command = command or []
    plan = plan_routes(upstream or [], os.environ, for_codex=is_codex(command) or not command)
    wanted = output or Path(f"capture-{datetime.now():%Y%m%d-%H%M%S}.jsonl")
    _make_way(wanted)
    for warning in plan.warnings:
        _warn(warning)
    status = 0
    with listening_socket(port) as listener:
        address = address_of(listener)
        if any(route.url.startswith(f"{address}/") for route in plan.routes):
            raise InviewError(f"an upstream is this proxy itself, {address}: unset the variables of an earlier capture")
        # The arguments stay out of the title, since they can hold a key.
        channel = WriterChannel(wanted, Path(command[0]).name if command else None, _warn)
        path = shlex.quote(str(channel.path))
        # A late signal must not cut the file short, or take the place of the command's status.
        with handling_signals(lambda number: None):
            try:
                with serving(listener, plan.routes, channel.put):
                    _tell(f"Recording to {path}. To watch: inview view --follow {path}")
                    if command:
                        status = _run(command, plan, address)
                        channel.put(CommandEnded(f"exit status {status}" if status >= 0 else f"signal {-status}"))
                    else:
                        _serve_until_stopped(plan, address)
            finally:
                channel.close()
    if channel.calls != 0:
        count = "" if channel.calls is None else f"Calls recorded: {channel.calls:,}. "
        _tell(f"{count}To open: inview view {path}")
    else:
        if output is None:
            channel.path.unlink(missing_ok=True)
        if command and status not in (_NOT_EXECUTABLE, _NOT_FOUND):
            _tell("If the agent sets its own address, run `inview capture` alone and give it the one that is printed.")
    if status < 0:
        end_by_signal(-status)
    raise typer.Exit(status)


def _run(command: list[str], plan: "RoutePlan", address: str) -> int:
    from inview.ingest.capture.command import run_command

    try:
        return run_command([command[0], *plan.codex_options(address), *command[1:]], plan.settings(address))
    except OSError as error:
        _tell(f"error: {command[0]}: {error.strerror}", "red")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE


def _serve_until_stopped(plan: "RoutePlan", address: str) -> None:
    from inview.ingest.capture.command import handling_signals

    stop = Event()
    with handling_signals(lambda number: stop.set()):
        for route in plan.routes:
            _tell(f"  {address}/{route.name} -> {' or '.join(filter(None, [route.url, route.chatgpt_url]))}")
        _tell("Set these where the agent runs, and press Ctrl-C here when it is done.")
        for name, value in plan.settings(address).items():
            print(f"export {name}={shlex.quote(value)}")
        print(f"# {shlex.join(['codex', *plan.codex_options(address)])}")
        sys.stdout.flush()
        # Windows delivers no signal to a wait without an end.
        while not stop.wait(1):
            pass


def _make_way(path: Path) -> None:
    """Removes an empty file, such as mktemp makes. One with content stays, and the capture is written beside it."""
    from inview.models.facts.errors import InviewError

    # The writer names any other fault of the path.
    with suppress(OSError):
        if path.exists() and not path.is_file():
            raise InviewError(f"{path}: not a plain file")
        if path.stat().st_size == 0:
            path.unlink()


def _warn(text: str) -> None:
    _tell(f"warning: inview capture: {text}", "yellow")


def _tell(text: str, style: str = "") -> None:
    """A message. That it cannot be written is no reason to stop the agent, or to change its status."""
    from inview.models.facts.errors import InviewError
    from inview.viewer.cli import terminal

    with suppress(InviewError, OSError):
        terminal.tell(text, style)
