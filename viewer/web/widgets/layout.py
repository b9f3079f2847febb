"""Puts escaped HTML on a page: its heading, its verdict, its sections."""

import streamlit as st

from inview.viewer.report.markup import badge, dim, tag
from inview.viewer.wording import palette


def show(*children: object) -> None:
    st.html(tag("div", *children, cls="iv"))


def heading(title: str, *badges: str) -> None:
    show(tag("div", tag("h1", title), *map(badge, badges), cls="heading"))


def verdict(*sentence: object) -> None:
    show(tag("p", *sentence, cls="verdict"))


def section(title: str, explanation: str | None = None) -> None:
    show(tag("h2", title), explanation and tag("p", explanation, cls="dim"))


def hint(*children: object) -> None:
    """A dimmed line that explains the page, or says why a part of it is empty."""
    show(dim(*children))


def callout(text: object, severity: str = "note") -> None:
    show(tag("div", text, cls="callout", style=f"--tone:{palette.SEVERITIES[severity]}"))
