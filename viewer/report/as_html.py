"""A report's parts as HTML, for the Overview page and for a file that needs no script and fetches nothing."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files

from markupsafe import Markup

from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report import markup
from inview.viewer.report.chart import timeline_svg
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import (
    Badge,
    Bullets,
    Card,
    Composition,
    Document,
    Excerpt,
    Heading,
    Inline,
    Line,
    Paragraph,
    Part,
    Timeline,
    finding_anchor,
    step_anchor,
)
from inview.viewer.report.markup import composition, join, tag
from inview.viewer.wording import palette
from inview.viewer.wording.phrases import visible
from inview.viewer.wording.redaction import RedactedText

_STEP = re.compile(r"\b([Ss]tep \d+)")
_CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


@dataclass(frozen=True)
class Renderer:
    """Writes a report's parts as HTML."""

    address: Callable[[int | Finding], str | None]
    """Where a step or a finding leads, if anywhere."""
    prefix: str = ""
    """Keeps apart the anchors of several traces in one file."""

    def parts(self, parts: Iterable[Part]) -> Markup:
        return join(map(self._part, parts))

    def _part(self, part: Part) -> Markup:
        match part:
            case Heading():
                return tag(f"h{part.level}", *(visible(str(piece)) for piece in part.line), id=self._id(part.anchor))
            case Paragraph():
                return tag("blockquote" if part.style == "quote" else "p", self._line(part.line), cls=part.style)
            case Bullets():
                return tag("ul", *(tag("li", self._line(line)) for line in part.lines))
            case Excerpt():
                return tag("pre", visible(part.text))
            case DisplayTable():
                rows = ([self._inline(cell) for cell in row] for row in part.rows)
                return tag("div", markup.table(part.headers, rows), cls="wide")
            case Card():
                tone = f"--tone:{palette.SEVERITIES[part.severity]}"
                return tag("div", self.parts(part.parts), cls="callout card", style=tone, id=self._id(part.anchor))
            case Composition():
                return composition(part.step.by_source, part.step.unrecorded_tokens, palette.SOURCES)
            case Timeline():
                return timeline_svg(part.analysis, part.findings)

    def _id(self, anchor: str | None) -> str | None:
        return anchor and self.prefix + anchor

    def _line(self, line: Line) -> Markup:
        return join(map(self._inline, line))

    def _inline(self, inline: Inline) -> Markup:
        match inline:
            case RedactedText():
                return tag("span", visible(inline), cls="said")
            case Badge():
                return markup.badge(inline.text, palette.SEVERITIES.get(inline.text, palette.NEUTRAL))
            case Finding():
                return tag("b", self._link(f"{RULES[inline.rule].title} ({inline.rule})", inline))
            case str():
                return self._with_step_links(inline)

    def _with_step_links(self, text: str) -> Markup:
        pieces = []
        for piece in _STEP.split(text):
            if _STEP.fullmatch(piece):
                pieces.append(self._link(piece, int(piece.split()[1])))
            else:
                pieces.append(piece)
        return join(pieces)

    def _link(self, text: str, target: int | Finding) -> str:
        address = self.address(target)
        return markup.link(text, address) if address else text


def html_file(documents: Sequence[Document]) -> str:
    sheets = (files("inview.viewer.report") / "style.css", files("inview.viewer.report") / "report.css")
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_POLICY}">'),
        tag("title", visible(documents[0].title) if len(documents) == 1 else f"{len(documents):,} postmortems"),
        tag("style", *(Markup(sheet.read_text("utf-8")) for sheet in sheets)),
    ]
    numbered = list(enumerate(documents, 1))
    entries = (tag("li", markup.link(visible(document.title), f"#t{place}")) for place, document in numbered)
    contents = tag("nav", tag("ol", *entries)) if len(documents) > 1 else None
    body = tag("body", contents, *(_article(document, f"t{place}") for place, document in numbered), cls="iv")
    return f"<!doctype html>\n{tag('html', tag('head', *head), body, lang='en')}\n"


def _article(document: Document, name: str) -> Markup:
    anchors = {part.anchor for part in document.parts if isinstance(part, Heading | Card)}

    def address(target: int | Finding) -> str | None:
        anchor = step_anchor(target) if isinstance(target, int) else finding_anchor(target)
        return f"#{name}-{anchor}" if anchor in anchors else None

    return tag("article", Renderer(address, f"{name}-").parts(document.parts), id=name)
