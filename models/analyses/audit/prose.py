"""Cuts a reply's Markdown into sentences, and gives each a skeleton that grammar patterns can read.

In a skeleton an artifact's name is one `§` and a code span or quotation is one `¤`, so that neither can be mistaken for
the sentence's own words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import Mention, may_name, mentions
from inview.models.context.text.sentences import MARKDOWN_SPAN, markdown_sentences
from inview.models.facts import runs

_FENCE = re.compile(r"\s*(```|~~~)")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)]|#{1,6})\s+")
# Each choice starts with its mark, so that the search skips the words.
_MARKUP = re.compile(r"\*|§|¤|_(?<!\w_)|_\b|<$|>(?<=^>)")
# Each name is read against its whole sentence, so a longer one is read in pieces.
_LONGEST_SENTENCE = 3000


@dataclass(frozen=True, slots=True)
class Quoted:
    """A code span, or text in quotation marks."""

    text: str
    is_code: bool


@dataclass(slots=True, eq=False)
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


def replies(facts: Reconstruction) -> Iterator[tuple[Step, int, str]]:
    """Each reply, and each answer that was given through a tool: its step, its block and its text."""
    for step in facts.steps:
        for number in runs.members(step.call.output):
            if text := facts.words_to_user(number):
                yield step, number, text


def unmarked(text: str) -> str:
    """The text without marks of emphasis. A quick test of it tells what its skeletons cannot hold."""
    return text.replace("*", "").replace("_", "")


def read_sentences(text: str, ids: re.Pattern[str] | None = None) -> list[Sentence]:
    """The sentences of a reply. `ids` finds the names that only the trace can tell are artifacts."""
    found: list[Sentence] = []
    heading = ""
    introduction = ""
    paragraph = 0
    after_blank = False
    for line, is_block in _lines(text):
        if is_block:
            if found and found[-1].below is None:
                found[-1].below = line
            continue
        if not line.strip():
            after_blank = True
            continue
        item = _ITEM.match(line)
        is_heading = line.lstrip().startswith("#") or (line.startswith("**") and line.rstrip(": ").endswith("**"))
        if after_blank or item:
            paragraph += 1
        if is_heading or (after_blank and not item):
            introduction = ""
        after_blank = False

        body = line[item.end() :] if item else line.strip()
        lead = f"{heading} {introduction}"
        for place, piece in enumerate(_pieces(body)):
            opens_item = place == 0 and (bool(item) or body.startswith("|"))
            skeleton = _Skeleton(piece, ids)
            found.append(Sentence(piece, skeleton.text, skeleton.names, skeleton.quoted, paragraph, lead, opens_item))
        if is_heading:
            heading = body
        if not item and body.rstrip("* ").endswith(":"):
            introduction = found[-1].skeleton
    return found


def _pieces(line: str) -> Iterator[str]:
    """The line's sentences. One that runs on is parted at a stop, or else between two words."""
    for sentence in markdown_sentences(line):
        start = 0
        while len(sentence) - start > _LONGEST_SENTENCE:
            limit = start + _LONGEST_SENTENCE
            end = max(sentence.rfind(stop, start, limit) for stop in (". ", "; "))
            if end <= start:
                end = sentence.rfind(" ", start, limit)
            if end <= start:
                end = limit
            yield sentence[start : end + 1].strip()
            start = end + 1
        yield sentence[start:].strip()


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line of prose with False, and each whole fence or block quote with True."""
    held: list[str] = []
    fence = None
    for line in text.split("\n"):
        marker = _FENCE.match(line)
        if fence and marker and marker[1] == fence:
            yield "\n".join(held), True
            held = []
            fence = None
        elif fence:
            held.append(line)
        elif line.lstrip().startswith(">"):
            held.append(line.lstrip()[1:])
        else:
            if held:
                yield "\n".join(held), True
                held = []
            if marker:
                fence = marker[1]
            else:
                yield line, False
    if held:
        yield "\n".join(held), True


class _Skeleton:
    """A sentence's skeleton, with what each `§` and `¤` in it stands for."""

    def __init__(self, sentence: str, ids: re.Pattern[str] | None) -> None:
        self.text = ""
        self.names: dict[int, Mention] = {}
        self.quoted: dict[int, Quoted] = {}
        self._ids = ids
        self._has_names = bool(ids) or may_name(sentence)
        position = 0
        for span in MARKDOWN_SPAN.finditer(sentence):
            self._add_prose(sentence[position : span.start()])
            if span["target"]:
                self._add_link(span["label"], span["target"])
            else:
                self._add_span(span["code"] or span["plain"] or span["curly"], is_code=bool(span["code"]))
            position = span.end()
        self._add_prose(sentence[position:])

    def _add_prose(self, prose: str) -> None:
        position = 0
        for mention in self._names_in(prose):
            self.text += _words(prose[position : mention.start])
            self._add_name(mention)
            position = mention.end
        self.text += _words(prose[position:])

    def _add_link(self, label: str, target: str) -> None:
        in_target = self._names_in(target)
        if not in_target:
            self.text += _words(label)
            return
        in_label = self._names_in(label)
        if not in_label and label.startswith("`"):
            self._add_quoted(Quoted(label.strip("`"), is_code=True))
            self.text += " in "
        lines = next((mention.lines for mention in in_label if mention.lines), in_target[0].lines)
        self._add_name(replace(in_target[0], lines=lines))

    def _add_span(self, inner: str, *, is_code: bool) -> None:
        named = self._names_in(inner)
        only_a_name = len(named) == 1 and named[0].start == 0 and not re.search(r"[A-Za-z ]", inner[named[0].end :])
        if only_a_name:
            self._add_name(named[0])
        else:
            self._add_quoted(Quoted(inner, is_code))

    def _add_name(self, mention: Mention) -> None:
        self.names[len(self.text)] = mention
        self.text += "§"

    def _add_quoted(self, quoted: Quoted) -> None:
        self.quoted[len(self.text)] = quoted
        self.text += "¤"

    def _names_in(self, text: str) -> list[Mention]:
        if not self._has_names:
            return []
        found = list(mentions(text))
        if self._ids:
            for known in self._ids.finditer(text):
                if not any(other.start < known.end() and known.start() < other.end for other in found):
                    found.append(Mention(known[0], *known.span()))
        return sorted(found, key=lambda mention: mention.start)


def _words(text: str) -> str:
    return _MARKUP.sub("", text).replace("’", "'")
