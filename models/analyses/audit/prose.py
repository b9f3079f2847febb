"""Cuts a reply's Markdown into sentences, and gives each a skeleton that grammar patterns can read.

In a skeleton an artifact's name is one `§` and a code span or quotation is one `¤`, so that neither can be mistaken for
the sentence's own words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inview.models.context.text.names import Mention, mentions

_FENCE = re.compile(r"\s*(```|~~~)")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)]|#{1,6})\s+")
_LINK = r"\[(?P<label>[^\[\]\n]{1,300})\]\(<?(?P<target>[^\s()<>]{1,600})>?\)"
_QUOTED = r"`(?P<code>[^`\n]{1,600})`|\"(?P<plain>[^\"\n]{1,1000})\"|“(?P<curly>[^”\n]{1,1000})”"
_SPAN = re.compile(f"{_LINK}|{_QUOTED}")
_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)[.!?][*_)]{0,3} +(?=[A-Z`*\[(\"“_]|[\w./-]{1,80}(?:\.\w|://))"
)
_LONGEST = 3000


@dataclass(frozen=True, slots=True)
class Quoted:
    text: str
    is_code: bool


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    skeleton: str
    names: dict[int, Mention]
    """By place in the skeleton."""
    quoted: dict[int, Quoted]
    paragraph: int
    lead: str = ""
    """The heading, and the line that introduces the list that it is in."""
    opens_item: bool = False
    below: str | None = None
    """The fence or block quote that follows it."""


def sentences(text: str, ids: re.Pattern[str] | None = None) -> list[Sentence]:
    """`ids` finds the names that only the trace can tell are artifacts."""
    found: list[Sentence] = []
    heading, lead, paragraph, gap = "", "", 0, False
    for line, is_block in _lines(text):
        if is_block:
            if found and found[-1].below is None:
                found[-1] = replace(found[-1], below=line)
            continue
        if not line.strip():
            gap = True
            continue
        item = _ITEM.match(line)
        is_heading = line.lstrip().startswith("#") or (line.startswith("**") and line.rstrip(": ").endswith("**"))
        paragraph += gap or bool(item)
        lead = "" if is_heading or (gap and not item) else lead
        body = line[item.end() :] if item else line.strip()
        for place, piece in enumerate(_split(body[:_LONGEST])):
            opens = place == 0 and (bool(item) or body.startswith("|"))
            found.append(Sentence(piece, *_skeleton(piece, ids), paragraph, f"{heading} {lead}", opens))
        heading, gap = body if is_heading else heading, False
        if not item and body.rstrip("* ").endswith(":"):
            lead = found[-1].skeleton
    return found


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line of prose, and each fence or block quote whole."""
    held: list[str] = []
    fence = None
    for line in text.split("\n"):
        marker = _FENCE.match(line)
        if fence and marker and marker[1] == fence:
            yield "\n".join(held), True
            held, fence = [], None
        elif fence or line.lstrip().startswith(">"):
            held.append(line if fence else line.lstrip()[1:])
        else:
            if held:
                yield "\n".join(held), True
            held, fence = [], marker[1] if marker else None
            if not marker:
                yield line, False
    if held:
        yield "\n".join(held), True


def _split(line: str) -> Iterator[str]:
    """A full stop inside a span ends no sentence, unless it closes a quotation."""
    masked = _SPAN.sub(lambda span: span[0][0] + "x" * (len(span[0]) - 2) + ("." if _closes(span) else "x"), line)
    start = 0
    for end in _END.finditer(masked):
        yield line[start : end.end()].strip()
        start = end.end()
    yield line[start:].strip()


def _closes(span: re.Match[str]) -> bool:
    return (span["plain"] or span["curly"] or "").endswith((".", "!"))


def _skeleton(text: str, ids: re.Pattern[str] | None) -> tuple[str, dict[int, Mention], dict[int, Quoted]]:
    skeleton, done = "", 0
    names: dict[int, Mention] = {}
    quoted: dict[int, Quoted] = {}
    for span in [*_SPAN.finditer(text), None]:
        plain, position = text[done : span.start() if span else None], 0
        for mention in _names(plain, ids):
            skeleton += _words(plain[position : mention.start])
            names[len(skeleton)], position = mention, mention.end
            skeleton += "§"
        skeleton += _words(plain[position:])
        if span is None:
            break
        inner, done = span["target"] or span["code"] or span["plain"] or span["curly"], span.end()
        named = _names(inner, ids)
        if span["target"] and named:
            labelled = _names(span["label"], ids)
            if not labelled and span["label"].startswith("`"):
                quoted[len(skeleton)] = Quoted(span["label"].strip("`"), True)
                skeleton += "¤ in "
            names[len(skeleton)] = replace(named[0], lines=next((m.lines for m in labelled if m.lines), named[0].lines))
            skeleton += "§"
        elif span["target"]:
            skeleton += _words(span["label"])
        elif len(named) == 1 and not named[0].start and not re.search(r"[A-Za-z ]", inner[named[0].end :]):
            names[len(skeleton)] = named[0]
            skeleton += "§"
        else:
            quoted[len(skeleton)] = Quoted(inner, bool(span["code"]))
            skeleton += "¤"
    return skeleton, names, quoted


def _words(text: str) -> str:
    return re.sub(r"[*§¤]|\b_|_\b|<$|^>", "", text).replace("’", "'")


def _names(text: str, ids: re.Pattern[str] | None) -> list[Mention]:
    found = list(mentions(text))
    for known in ids.finditer(text) if ids else ():
        if not any(other.start < known.end() and known.start() < other.end for other in found):
            found.append(Mention(known[0], *known.span()))
    return sorted(found, key=lambda mention: mention.start)
