"""HTML that is escaped by construction.

Streamlit reads Markdown in nearly every label, and Markdown fetches the images that it names. So trace text reaches a
page only through here, where any string that is not already `Html` is escaped.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from inview.viewer.wording import palette, phrases
from inview.viewer.wording.glossary import MEANINGS


class Html(str):
    __slots__ = ()


def join(parts: Iterable[object]) -> Html:
    # Streamlit dedents what it is given, which would change lines that hold only spaces.
    return Html("".join(part if isinstance(part, Html) else escape(str(part)).replace("\n", "&#10;") for part in parts))


def tag(name: str, *children: object, cls: str = "", **attributes: str | None) -> Html:
    pairs = {"class": cls or None, **attributes}
    written = "".join(f' {key}="{escape(value)}"' for key, value in pairs.items() if value is not None)
    return Html(f"<{name}{written}>{join(child for child in children if child is not None)}</{name}>")


def link(text: object, url: str) -> Html:
    return tag("a", text, href=url, target="_self")


def swatch(name: str, colours: Mapping[str, str]) -> Html:
    colour = colours.get(name)
    mark = tag("i", cls="swatch" if colour else "swatch hatched", style=colour and f"background:{colour}")
    return tag("span", mark, name, cls="keyed", title=MEANINGS.get(name))


def badge(text: object, colour: str = palette.NEUTRAL) -> Html:
    return tag("span", text, cls="badge", style=f"--tone:{colour}")


def dim(*children: object) -> Html:
    return tag("span", *children, cls="dim")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """A header that starts with > heads a column of figures."""
    classes = ["figure" if header.startswith(">") else "" for header in headers]
    head = tag("tr", *(tag("th", header.lstrip(">"), cls=cls) for header, cls in zip(headers, classes, strict=True)))
    body = (tag("tr", *(tag("td", cell, cls=cls) for cell, cls in zip(row, classes, strict=True))) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", *body))


def stacked_bar(parts: Mapping[str, int], colours: Mapping[str, str]) -> Html:
    segments = (
        tag(
            "i",
            cls="" if name in colours else "hatched",
            style=f"flex:{size} 0 0" + (f";background:{colours[name]}" if name in colours else ""),
            title=f"{name}: {size:,}",
        )
        for name, size in parts.items()
        if size > 0
    )
    return tag("div", *segments, cls="stack")


def composition(parts: Mapping[Any, int], gap: int | None, colours: Mapping[str, str]) -> Html:
    sizes = {**({"unrecorded": gap} if gap and gap > 0 else {}), **parts}
    keys = (
        tag("span", swatch(name, colours), dim(f" {phrases.estimate(size)}"), cls="keyed")
        for name, size in sizes.items()
    )
    return tag("div", stacked_bar(sizes, colours), tag("div", *keys, cls="legend"))
