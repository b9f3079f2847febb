"""HTML that is escaped by construction.

Streamlit reads Markdown in nearly every label, and Markdown fetches the images that it names. So trace text reaches a
page only through here, where any string that is not already `Markup` is masked and escaped.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markupsafe import Markup, escape

from inview.viewer.report.display_table import DisplayTable, TableColumn
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import MEANINGS, label_of
from inview.viewer.wording.masking import mask


def join(parts: Iterable[object]) -> Markup:
    return Markup("".join(map(_escaped, parts)))


def _escaped(part: object) -> str:
    if isinstance(part, Markup):
        return part
    # Streamlit dedents what it is given, which would change lines that hold only spaces.
    return str(escape(mask(str(part)))).replace("\n", "&#10;")


def tag(name: str, *children: object, cls: str = "", **attributes: str | None) -> Markup:
    """An element. Children and attributes that are None are left out."""
    pairs = {"class": cls or None, **attributes}
    if title := pairs.get("title"):
        pairs["title"] = mask(title)
    # `str` has even `Markup` escaped: its quotation marks would end the attribute.
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in pairs.items() if value is not None)
    content = join(child for child in children if child is not None)
    return Markup(f"<{name}{written}>{content}</{name}>")


def link(text: object, url: str) -> Markup:
    return tag("a", text, href=url, target="_self")


def swatch(name: str, colours: Mapping[str, str]) -> Markup:
    """A name beside its colour. A name with no colour is hatched."""
    if name in colours:
        mark = tag("i", cls="swatch", style=f"background:{colours[name]}")
    else:
        mark = tag("i", cls="swatch hatched")
    meaning = f"{name}: {MEANINGS[name]}" if name in MEANINGS else None
    return tag("span", mark, label_of(name), cls="keyed", title=meaning)


def badge(text: object, colour: str = palette.NEUTRAL) -> Markup:
    return tag("span", text, cls="badge", style=f"--tone:{colour}")


def dim(*children: object) -> Markup:
    return tag("span", *children, cls="dim")


def table(
    headers: Sequence[str | TableColumn], rows: Iterable[Sequence[object]], *, style: str | None = None
) -> Markup:
    """Draws the `DisplayTable` of these headers and rows. A header or a cell may be `Markup`."""
    shown = DisplayTable(headers, list(rows))
    columns = shown.columns
    classes = ["figure" if column.figures else "" for column in columns]

    def row(cell_tag: str, cells: Sequence[object]) -> Markup:
        return tag("tr", *(tag(cell_tag, cell, cls=cls) for cell, cls in zip(cells, classes, strict=True)))

    head = row("th", [column.title for column in columns])
    body = [row("td", cells) for cells in shown.rows]
    return tag("table", tag("thead", head), tag("tbody", *body), style=style)


def stacked_bar(parts: Mapping[str, int], colours: Mapping[str, str]) -> Markup:
    segments = []
    for name, size in parts.items():
        if size <= 0:
            continue
        style, title = f"flex:{size} 0 0", f"{label_of(name)}: {size:,}"
        if name in colours:
            segments.append(tag("i", style=f"{style};background:{colours[name]}", title=title))
        else:
            segments.append(tag("i", cls="hatched", style=style, title=title))
    return tag("div", *segments, cls="stack")


def composition(parts: Mapping[Any, int], unrecorded: int | None, colours: Mapping[str, str]) -> Markup:
    """A stacked bar of token counts, with its legend."""
    sizes = dict(parts)
    if unrecorded and unrecorded > 0:
        sizes = {"unrecorded": unrecorded} | sizes
    keys = (
        tag("span", swatch(name, colours), dim(f" {phrases.estimate(size)}"), cls="keyed")
        for name, size in sizes.items()
    )
    return tag("div", stacked_bar(sizes, colours), tag("div", *keys, cls="legend"))
