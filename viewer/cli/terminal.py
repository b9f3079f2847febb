"""Prints lines, tables and progress. Trace text is masked, and never read as markup or as a terminal escape."""

import os
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inview.viewer.report.display_table import DisplayTable
from inview.viewer.wording import phrases
from inview.viewer.wording.masking import mask

_PIPE_WIDTH = 1_000_000


def plain(text: object, style: str = "") -> Text:
    """Anything as one line of safe text. What is already a `Text` is kept."""
    if isinstance(text, Text):
        return text
    return Text(phrases.visible(mask(str(text))).replace("\n", " ").replace("\t", " "), style)


def say(text: object = "", style: str = "") -> None:
    """A line of the result, on standard output."""
    Console().print(plain(text, style), soft_wrap=True)


def tell(text: object, style: str = "") -> None:
    """A message, on standard error."""
    Console(stderr=True).print(plain(text, style), soft_wrap=True)


def warn(text: str) -> None:
    tell(text, "yellow")


def print_table(table: DisplayTable[object], *, padding: int = 1) -> None:
    """`padding` is the number of spaces after each cell. A figure is never broken across lines."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, padding, 0, 0))
    rows = [list(map(plain, row)) for row in table.rows]
    for place, column in enumerate(table.columns):
        words = [word for row in rows for cell in row[place : place + 1] for word in cell.plain.split()]
        drawn.add_column(
            plain(column.title),
            justify="right" if column.figures else "left",
            no_wrap=not column.wraps,
            overflow="fold",
            width=column.width,
            min_width=max(map(len, words), default=None) if column.figures else None,
            max_width=column.max_width,
        )
    for row in rows:
        drawn.add_row(*row)
    console = Console()
    # A pipe has no edge, and whoever reads it looks for whole values.
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _PIPE_WIDTH
    console.print(drawn, crop=False)


def width() -> int:
    return Console().width


class Progress:
    """A bar on standard error, if that is a terminal. It makes way whenever something is printed."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = progress.BarColumn(), progress.TextColumn("{task.percentage:3.0f}% {task.description}", markup=False)
        self._bar = progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.hide()

    def show(self, share: float, name: str) -> None:
        self._bar.update(self._task, completed=share, description=plain(name).plain[-50:])
        if self._bar.console.is_terminal:
            self._bar.start()

    def hide(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
