"""A table for people to read. The terminal, HTML and Markdown each have one function that draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Cell = TypeVar("Cell", covariant=True)


@dataclass(frozen=True)
class TableColumn:
    """A column's title and layout. Only the terminal uses `wraps` and the widths, which are in characters."""

    title: str
    figures: bool = False
    """Figures are aligned to the right."""
    wraps: bool = True
    width: int | None = None
    max_width: int | None = None


@dataclass(frozen=True)
class DisplayTable(Generic[Cell]):
    headers: Sequence[str | TableColumn]
    """A string is short for a column: "Agent" for text, ">Tokens" for figures. Give trace text as a `TableColumn`."""
    rows: Sequence[Sequence[Cell]]

    @property
    def columns(self) -> list[TableColumn]:
        return [_column(header) for header in self.headers]


def _column(header: str | TableColumn) -> TableColumn:
    if isinstance(header, TableColumn):
        return header
    if header.startswith(">"):
        return TableColumn(header[1:], figures=True, wraps=False)
    return TableColumn(header)
