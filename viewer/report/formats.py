"""The file formats that a postmortem can be written in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inview.viewer.report.as_html import html_file
from inview.viewer.report.as_markdown import markdown_file
from inview.viewer.report.document import Document


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str
    most_rows: int
    write: Callable[[Sequence[Document]], str]


FORMATS = {
    "html": Format(".html", "text/html", 150, html_file),
    # Trackers limit a ticket's length.
    "markdown": Format(".md", "text/markdown", 20, markdown_file),
}
