"""The menu of places, and the tabs of the place that is open. Both are plain links."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from markupsafe import Markup

from inview.viewer.report.markup import tag

Shown = TypeVar("Shown")


@dataclass(frozen=True)
class View(Generic[Shown]):
    """One tab of a place. It has a path of its own."""

    path: str
    title: str
    show: Callable[[Shown], None]


@dataclass(frozen=True)
class MenuEntry(Generic[Shown]):
    """An entry of the menu: the views that answer one question. It opens at the first."""

    title: str
    question: str
    views: Sequence[View[Shown]]

    def holds(self, path: str) -> bool:
        return any(view.path == path for view in self.views)


@dataclass(frozen=True)
class Links:
    """Draws links to views, and marks the one that is open."""

    open_path: str
    address: Callable[[str], str]
    keeps: Sequence[str] = ()
    """The parameters that a link takes from the browser's address when it is clicked."""

    def places(self, places: Sequence[MenuEntry[Shown]]) -> list[Markup]:
        return [
            self._link(place.title, place.views[0].path, place.holds(self.open_path), place.question)
            for place in places
        ]

    def tabs(self, place: MenuEntry[Shown]) -> Markup:
        links = (self._link(view.title, view.path, view.path == self.open_path) for view in place.views)
        return tag("nav", *links, cls="tabs", **{"aria-label": "Views"})

    def _link(self, text: str, path: str, is_open: bool, hint: str | None = None) -> Markup:
        marks = {"aria-current": "page" if is_open else None, "data-keeps": " ".join(self.keeps) or None}
        return tag("a", text, cls="", href=self.address(path), target="_self", title=hint, **marks)
