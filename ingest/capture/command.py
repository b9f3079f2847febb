"""Runs the agent's command as if nothing stood between it and the shell."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")


def run_command(command: Sequence[str], settings: Mapping[str, str]) -> int:
    """The command's exit status, which is negative if a signal ended it. Raises OSError if it cannot start."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int) -> None:
        if child is None:
            early.append(number)
        # A key press has reached the command already, and many take a second one as an order to quit.
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_keyboard()):
            child.send_signal(number)

    with handling_signals(pass_on):
        # Windows finds a script such as npm's only by its full name.
        program = shutil.which(command[0]) if sys.platform == "win32" else None
        child = subprocess.Popen(command, executable=program, env={**os.environ, **settings}, close_fds=False)
        for number in early:
            child.send_signal(number)
        return child.wait()


@contextmanager
def handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Handles the signals that would end this process. One that is ignored, as under nohup, stays so."""
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, lambda number, frame: handle(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def end_by_signal(number: int) -> None:
    """Ends this process as the command was ended, so that a shell or a supervisor sees the same."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # SIGKILL has no handler to reset.
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _has_keyboard() -> bool:
    """Whether this process, and so the command, is in the foreground of a terminal."""
    if sys.platform == "win32":
        return True
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
