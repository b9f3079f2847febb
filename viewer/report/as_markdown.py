"""A report as Markdown, for a ticket.

Trace text goes only in code spans and fences. Backslashes would not do: trackers still make links of addresses, and
notify whoever an @ names.
"""

import re
from collections.abc import Iterable, Sequence

from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.report.chart import timeline_text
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
)
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.phrases import estimate, visible
from inview.viewer.wording.redaction import RedactedText


def markdown_file(documents: Sequence[Document]) -> str:
    return "\n\n---\n\n".join(_parts(document.parts) for document in documents) + "\n"


def _parts(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(_part, parts)))


def _part(part: Part) -> str:
    match part:
        case Heading():
            return f"{'#' * part.level} {_line(part.line)}"
        case Paragraph():
            return f"> {_line(part.line)}" if part.style == "quote" else _line(part.line)
        case Bullets():
            return "\n".join(f"- {_line(line)}" for line in part.lines)
        case Excerpt():
            return _fenced(part.text)
        case DisplayTable():
            return _table(part)
        case Card():
            return f"### {_parts(part.parts)}"
        case Composition():
            sizes = [("unrecorded", part.step.unrecorded_tokens or 0), *part.step.by_source.items()]
            sizes.sort(key=lambda pair: -pair[1])
            return _inline(", ".join(f"{label_of(name)} {estimate(size)}" for name, size in sizes if size > 0))
        case Timeline():
            return _fenced(timeline_text(part.analysis, part.findings))


def _line(line: Line) -> str:
    return "".join(map(_inline, line)).strip()


def _inline(inline: Inline) -> str:
    match inline:
        case RedactedText():
            return _code_span(inline)
        case Badge():
            return f"**{inline.text}**"
        case Finding():
            return f"{RULES[inline.rule].title} ({inline.rule})"
        case str():
            return re.sub(r"[\\`*\[\]<>~$]", r"\\\g<0>", inline)


def _code_span(text: str) -> str:
    text = " ".join(visible(text).split())
    if not text:
        return ""
    # Renderers limit the run of backticks that can open a span.
    text = re.sub("`{8}(?=`)", "\\g<0>\u200b", text)
    if "`" in text or text.endswith("\\"):
        text = f" {text} "
    ticks = _ticks(text, 1)
    return f"{ticks}{text}{ticks}"


def _table(table: DisplayTable[Inline]) -> str:
    titles = [column.title for column in table.columns]
    rule = ["--:" if column.figures else "---" for column in table.columns]
    body = [[_cell(cell) for cell in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, rule, *body])


def _cell(inline: Inline) -> str:
    # Renderers disagree on a backslash before an escaped bar, so the two are kept apart.
    return _inline(inline).replace("\\|", "\\\u200b|").replace("|", "\\|")


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}text\n{visible(text)}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
