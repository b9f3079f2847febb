"""Finds resident text, other than the artifact itself, that names it and states some of what is claimed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from inview.models.analyses.audit import grammar
from inview.models.context.text.names import canonical, fits, is_url
from inview.models.context.text.sentences import clauses
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.facts.trace import Trace

# The agent's own words are no evidence for its later ones.
_NOT_EVIDENCE = {"reply", "reasoning", "tool_call", "tool_definition", "raw_output"}
_REACH_CHARACTERS = 700
_MOST_TITLE_TERMS = 12
_NEXT_ITEM = re.compile(
    r"\n\s*\n|\n(?:[-*+•]|\d{1,3}[.)]|#{1,6}|\|) |\}, ?\{|\n(?=[^\s:]{0,200}\w\.[a-z]\w{0,7}(?:[:\n]|$))"
)
_TOKEN = re.compile(r"\b(?=(\w++[.-]\w++))")
_ASKING = re.compile(
    r"\W*(?:the )?user (?:asked|wants|wanted|requested)|\W*(?:can|could|would|will) you\b", re.IGNORECASE
)


class Hearsay:
    """What the blocks of a trace say about the artifacts that they name."""

    def __init__(self, trace: Trace, calls: dict[int, ToolCall]) -> None:
        self._blocks = trace.blocks
        self._calls = calls
        self._candidates = [n for n, block in enumerate(trace.blocks) if block.kind not in _NOT_EVIDENCE]
        self.blocks_naming = cache(self._blocks_naming)
        self._terms = cache(Terms.of)
        self._passages = cache(self._passages_about)

    def states(self, number: int, artifact: str, claimed: Terms, lines: frozenset[str]) -> bool:
        """Whether a block states some of what is claimed of the artifact, or cites one of the same lines."""
        passages = self._passages(number, artifact)
        return any(lines & passage.identifiers or claimed.partly_stated_by(passage) for passage in passages)

    def _blocks_naming(self, artifact: str) -> list[int]:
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
        block = self._blocks[number]
        call = self._calls.get(number)
        searched = bool(call and call.action not in ("delegate", "shell") and call.arguments.keys() & {"query", "q"})
        passages = []
        for start, end in _places(block.text, artifact):
            passage = _paragraph(block.text, start, end)
            if block.kind in ("user_message", "task", "summary"):
                passage = " ".join(filter(_asserts, clauses(passage)))
            terms = self._terms(passage)
            if not searched or len(terms) > _MOST_TITLE_TERMS:
                passages.append(terms)
        return passages


def _tokens(text: str) -> set[str]:
    """Pieces such as `pay.py` and `KB-9`, which few blocks share. In JSON, one can follow an escaped line break."""
    found = set(_TOKEN.findall(text))
    if "\\n" in text:
        found |= {token[1:] for token in found if token.startswith("n")}
    return found


def _end_of(artifact: str) -> str:
    return re.sub(r"^\w+://(?:www\.)?", "", artifact) if is_url(artifact) else artifact.rpartition("/")[2]


def _places(text: str, artifact: str) -> Iterator[tuple[int, int]]:
    """The start and end of each place where the text names the artifact."""
    end = _end_of(artifact)
    position = 0
    while end and (start := text.find(end, position)) >= 0:
        position = start + len(end)
        folders = re.split(r"[^\w./\\~:-]|\\n", text[max(0, start - 200) : start])[-1]
        path = re.sub(r"^.*:(?![/\\])", "", folders) + end
        name_goes_on = re.match(r"[\w-]", text[position : position + 1])
        if not name_goes_on and (is_url(artifact) or fits(canonical(path), artifact)):
            yield start, position


def _paragraph(text: str, start: int, end: int) -> str:
    """The paragraph or list item around a name. A heading or a line that only introduces takes in what follows."""
    reach = max(0, start - _REACH_CHARACTERS)
    item_starts = (found.start() + 1 for found in _NEXT_ITEM.finditer(text, reach, end + 1))
    opening = max((place for place in item_starts if place <= start), default=reach)
    earlier = text[opening:start]
    later = text[end : end + _REACH_CHARACTERS].replace("\\n", "\n")
    rest_of_line = later.partition("\n")[0]
    is_heading = earlier.lstrip().startswith(("#", "**"))
    introduces = len(rest_of_line) < 40 and (is_heading or rest_of_line.rstrip("*` ").endswith(":"))
    closing = re.search(r"\n#{1,6} ", later) if introduces else _NEXT_ITEM.search(later)
    if closing:
        later = later[: closing.start()]
    return earlier + text[start:end] + later


def _asserts(sentence: str) -> bool:
    return not (sentence.rstrip().endswith("?") or grammar.INSTRUCTION.match(sentence) or _ASKING.match(sentence))
