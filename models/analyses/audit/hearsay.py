"""Finds resident text, other than the artifact itself, that names it and states some of what is claimed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from inview.models.analyses.audit import grammar
from inview.models.context.text.names import canonical, fits, is_url
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.facts.trace import Trace

# The agent's own words are no evidence for its later ones.
_NOT_EVIDENCE = {"reply", "reasoning", "tool_call", "tool_definition", "raw_output"}
_REACH, _MOST_PLACES, _LONGEST_TITLE = 700, 200, 12
_NEXT_ITEM = re.compile(
    r"\n\s*\n|\n(?:[-*+•]|\d{1,3}[.)]|#{1,6}|\|) |\}, ?\{|\n(?=[^\s:]{0,200}\w\.[a-z]\w{0,7}(?:[:\n]|$))"
)
_TOKEN = re.compile(r"\b(?=(\w++[.-]\w++))")
_ASKING = re.compile(
    r"\W*(?:the )?user (?:asked|wants|wanted|requested)|\W*(?:can|could|would|will) you\b", re.IGNORECASE
)


class Hearsay:
    def __init__(self, trace: Trace, calls: dict[int, ToolCall]) -> None:
        self._blocks, self._calls = trace.blocks, calls
        self._candidates = [n for n, block in enumerate(trace.blocks) if block.kind not in _NOT_EVIDENCE]
        self.naming = cache(self._naming)
        self._terms = cache(Terms.of)
        self._passages = cache(self._passages_about)

    def states(self, number: int, artifact: str, claimed: Terms, lines: frozenset[str]) -> bool:
        """To cite the same line is enough."""
        passages = self._passages(number, artifact)
        return any(lines & passage.identifiers or claimed.partly_stated_by(passage) for passage in passages)

    def _naming(self, artifact: str) -> list[int]:
        """The blocks that name the artifact."""
        end = _end_of(artifact)
        keys = [self._index.get(token, []) for token in _tokens(end)]
        candidates = min(keys, key=len) if keys else self._candidates
        return [n for n in candidates if end in self._blocks[n].text and any(_places(self._blocks[n].text, artifact))]

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for number in self._candidates:
            for token in _tokens(self._blocks[number].text):
                index[token].append(number)
        return index

    def _passages_about(self, number: int, artifact: str) -> list[Terms]:
        block, call = self._blocks[number], self._calls.get(number)
        searched = bool(call and call.action not in ("delegate", "shell") and call.arguments.keys() & {"query", "q"})
        passages = []
        for start, end in _places(block.text, artifact):
            passage = _paragraph(block.text, start, end)
            if block.kind in ("user_message", "task", "summary"):
                passage = " ".join(filter(_asserts, re.split(r"(?<=[.!?;])\s+|\n", passage)))
            terms = self._terms(passage)
            if not searched or len(terms) > _LONGEST_TITLE:
                passages.append(terms)
        return passages


def _tokens(text: str) -> set[str]:
    """Pieces such as `pay.py` and `KB-9`, which few blocks share. In JSON, one can follow an escaped line break."""
    found = set(_TOKEN.findall(text))
    return found | {token[1:] for token in found if token.startswith("n")} if "\\n" in text else found


def _end_of(artifact: str) -> str:
    return re.sub(r"^\w+://(?:www\.)?", "", artifact) if is_url(artifact) else artifact.rpartition("/")[2]


def _places(text: str, artifact: str) -> Iterator[tuple[int, int]]:
    end, position = _end_of(artifact), 0
    for _ in range(_MOST_PLACES):
        if (start := text.find(end, position)) < 0:
            return
        position = start + len(end)
        folders = re.split(r"[^\w./\\~:-]|\\n", text[max(0, start - 200) : start])[-1]
        whole = not re.match(r"[\w-]", text[position : position + 1])
        if whole and (is_url(artifact) or fits(canonical(re.sub(r"^.*:(?![/\\])", "", folders) + end), artifact)):
            yield start, position


def _paragraph(text: str, start: int, end: int) -> str:
    """The paragraph or list item around a name. A heading or a line that only introduces takes in what follows."""
    reach = max(0, start - _REACH)
    earlier, starts = text[reach:start], (found.start() + 1 for found in _NEXT_ITEM.finditer(text, reach, end + 1))
    opening = max((place - reach for place in starts if place <= start), default=0)
    later = text[end : end + _REACH].replace("\\n", "\n")
    line = later.partition("\n")[0]
    introduces = len(line) < 40 and (
        earlier[opening:].lstrip().startswith(("#", "**")) or line.rstrip("*` ").endswith(":")
    )
    closing = re.compile(r"\n#{1,6} ").search(later) if introduces else _NEXT_ITEM.search(later)
    return earlier[opening:] + text[start:end] + later[: closing.start() if closing else None]


def _asserts(sentence: str) -> bool:
    return not (sentence.rstrip().endswith("?") or grammar.INSTRUCTION.match(sentence) or _ASKING.match(sentence))
