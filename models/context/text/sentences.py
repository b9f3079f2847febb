"""Cuts text into sentences. There are four ways, because each job has its own idea of where a sentence ends."""

import re
from itertools import pairwise

_LINK = r"\[(?P<label>[^\[\]\n]{1,300})\]\(<?(?P<target>[^\s()<>]{1,600})>?\)"
_QUOTED = r"`(?P<code>[^`\n]{1,600})`|\"(?P<plain>[^\"\n]{1,1000})\"|“(?P<curly>[^”\n]{1,1000})”"
# A link, a code span or a quotation.
MARKDOWN_SPAN = re.compile(f"{_LINK}|{_QUOTED}")
_MARKDOWN_END = re.compile(
    r"[.!?](?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\betc.)[*_)]{0,3} +(?=[A-Z`*\[(\"“_]|[\w./-]{1,80}(?:\.\w|://))"
)
_MAY_END = re.compile(r"[.!?][\"”]?[*_)]{0,3} ")


def plain_sentences(text: str, shortest: int) -> list[str]:
    """The usual way: a sentence ends with its line, or at a stop before white space.

    A sentence of fewer characters than `shortest` joins the next.
    """
    return re.findall(rf"[^\n]{{{shortest},}}?(?:[.!?](?=\s|$)|$)", text, re.MULTILINE)


def sentences_at_every_stop(text: str) -> list[str]:
    """For finding how sentences open. Even a stop with no space after it ends one, so that no opening is missed."""
    return [sentence.strip() for sentence in re.findall(r"[^\n.!?]{3,300}[.!?]?", text)]


def clauses(text: str) -> list[str]:
    """For telling statements from requests. A semicolon ends a clause too, and no text is left out."""
    return re.split(r"(?<=[.!?;])\s+|\n", text)


def markdown_sentences(line: str) -> list[str]:
    """For quoting a reply. An abbreviation ends no sentence, nor does a stop inside a link, code span or quotation."""
    if not _MAY_END.search(line):
        return [line.strip()]
    ends = [end.end() for end in _MARKDOWN_END.finditer(MARKDOWN_SPAN.sub(_masked, line))]
    return [line[start:end].strip() for start, end in pairwise([0, *ends, len(line)])]


def _masked(span: re.Match[str]) -> str:
    """Filler of the span's length. A quotation that ends with a stop still ends its sentence."""
    quotation = span["plain"] or span["curly"] or ""
    last = "." if quotation.endswith((".", "!")) else "x"
    return span[0][0] + "x" * (len(span[0]) - 2) + last
