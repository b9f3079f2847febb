"""Finds resident text, other than the artifact itself, that names it and states some of what is claimed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, islice

from inview.models.analyses.audit import grammar
from inview.models.context.text.lookup import RepeatedSearch
from inview.models.context.text.matching import is_mentioned
from inview.models.context.text.names import NameIndex, canonical, is_url
from inview.models.context.text.sentences import clauses
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.trace import Trace

# The agent's own words are no evidence for its later ones.
_NOT_EVIDENCE = {"reply", "reasoning", "tool_call", "tool_definition", "raw_output"}
_REACH_CHARACTERS = 700
_MOST_TITLE_TERMS = 12
_NEXT_ITEM = re.compile(
    r"\n\s*\n|\n(?:[-*+•]|\d{1,3}[.)]|#{1,6}|\|) |\}, ?\{|\n(?=[^\s:]{0,200}\w\.[a-z]\w{0,7}(?:[:\n]|$))"
)
_SAME_PASSAGE = re.compile(r"[\w ,./-]{0,100}")
_TRACEBACK_LINE = re.compile(r'(?:", line [0-9]++|:[0-9]++: in )[^\n]{0,200}\n {4}')
_LINE_ANCHOR = re.compile(r"#L([0-9]{1,7})")
# In JSON, a name can follow an escaped line break.
_INSIDE_A_WORD = re.compile(r"(?<=\w)(?<!\\n)\w")
_GOES_ON = re.compile(r"[\w-]")
_NO_PART_OF_PATH = re.compile(r"[^\w./\\~:-]")
_BEFORE_PATH = re.compile(r"^.*https?://|^.*:(?![/\\])")
_ASKING = re.compile(
    r"\W*(?:the )?user (?:asked|wants|wanted|requested)|\W*(?:can|could|would|will) you\b", re.IGNORECASE
)


class Hearsay:
    """What the blocks of a trace say about the artifacts that it was made for."""

    def __init__(self, trace: Trace, calls: dict[int, ToolCall], artifacts: Iterable[str]) -> None:
        self._blocks = trace.blocks
        self._calls = calls
        self._ends = set(map(_end_of, artifacts))
        self.blocks_naming = cache(self._blocks_naming)
        self.has_traceback_line = cache(self._has_traceback_line)
        self._starts = cache(self._starts_by_block)
        self._spellings = cache(self._places_by_spelling)
        self._terms = cache(Terms.of)
        self._passages = cache(self._passages_by_term)
        self._passage_at = cache(self._terms_around)
        self._asserted = cache(lambda number: Terms.of(_assertions(self._blocks[number].text)))

    def stating(self, artifact: str, claimed: Terms, lines: frozenset[str], held: runs.Runs) -> list[int]:
        """Resident blocks that state some of what is claimed or cite one of the same lines, the last first."""
        by_term = self._passages(artifact)
        found: set[int] = set()
        terms = sorted(claimed, key=lambda term: len(by_term.get(term, ())))
        if len(terms) > 1:
            # One shared term is then too few, so a passage that counts has another than the commonest.
            terms.pop()
        for term in (*terms, *lines):
            for passage, numbers in by_term.get(term, {}).items():
                if lines & passage.identifiers or claimed.partly_stated_by(passage):
                    found.update(islice(runs.among(numbers, held), 3))
        return sorted(found, reverse=True)

    def is_paraphrase(self, claimed: Terms, number: int) -> bool:
        """Whether a message, taken as a whole, asserts most of what is claimed."""
        asserted = self._asserted(number)
        return len(claimed) >= 3 and claimed.identifiers <= asserted.identifiers and is_mentioned(claimed, [asserted])

    def _blocks_naming(self, artifact: str) -> list[int]:
        return list(self._starts(artifact))

    def _has_traceback_line(self, number: int, file_name: str) -> bool:
        """Whether the block shows a line of a file of this name. The many files of one name share the search."""
        text = self._blocks[number].text
        start = text.find(file_name)
        while start >= 0 and not _TRACEBACK_LINE.match(text, start + len(file_name)):
            start = text.find(file_name, start + 1)
        return start >= 0

    def _starts_by_block(self, artifact: str) -> dict[int, list[int]]:
        """For each block that names the artifact, in order, where the end of each such name starts."""
        spellings = self._spellings(_end_of(artifact), is_url(artifact))
        fitting = spellings.fitting(_end_of(artifact) if is_url(artifact) else artifact)
        starts = defaultdict(list)
        for number, start in sorted(chain.from_iterable(fitting.values())):
            starts[number].append(start)
        return starts

    def _places_by_spelling(self, end: str, of_url: bool) -> NameIndex[list[tuple[int, int]]]:
        """The block and start of each name with this end. Many files can share one, and they share this search."""
        spellings = NameIndex[list[tuple[int, int]]]()
        for number in self._blocks_by_end.get(end, ()):
            text = self._blocks[number].text
            for path, start in _paths_ending(text, end):
                if not _INSIDE_A_WORD.match(text, start):
                    spellings.setdefault(end if of_url else path, []).append((number, start))
        return spellings

    def _passages_by_term(self, artifact: str) -> dict[str, dict[Terms, list[int]]]:
        """For each term, the distinct passages on the artifact that have it, each with its blocks."""
        blocks_by_passage: dict[Terms, list[int]] = defaultdict(list)
        for number in self.blocks_naming(artifact):
            for passage in set(self._passages_about(number, artifact)):
                blocks_by_passage[passage].append(number)
        by_term: dict[str, dict[Terms, list[int]]] = defaultdict(dict)
        for passage, numbers in blocks_by_passage.items():
            for term in passage:
                by_term[term][passage] = numbers
        return by_term

    @cached_property
    def _blocks_by_end(self) -> dict[str, list[int]]:
        texts = ((number, block.text) for number, block in enumerate(self._blocks) if block.kind not in _NOT_EVIDENCE)
        return RepeatedSearch("ends of names", self._ends).blocks_by_string(texts)

    def _passages_about(self, number: int, artifact: str) -> list[Terms]:
        call = self._calls.get(number)
        searched = bool(call and call.action not in ("delegate", "shell") and call.arguments.keys() & {"query", "q"})
        places = _places_apart(self._blocks[number].text, self._starts(artifact)[number], len(_end_of(artifact)))
        passages = (self._passage_at(number, start, end) for start, end in places)
        return [terms for terms in passages if not searched or len(terms) > _MOST_TITLE_TERMS]

    def _terms_around(self, number: int, start: int, end: int) -> Terms:
        block = self._blocks[number]
        passage = _paragraph(block.text, start, end)
        if block.kind in ("user_message", "task", "summary"):
            passage = _assertions(passage)
        # A link's line is no word of the passage, and is cited all the same.
        if anchor := _LINE_ANCHOR.match(block.text, end):
            passage += f" {anchor[1]}"
        return self._terms(passage)


def _end_of(artifact: str) -> str:
    return re.sub(r"^\w+://(?:www\.)?", "", artifact) if is_url(artifact) else artifact.rpartition("/")[2]


def _places_apart(text: str, starts: list[int], length: int) -> Iterator[tuple[int, int]]:
    """The start and end of each name, but for one that follows closely on the last and so has its passage."""
    last_end = None
    for start in starts:
        end = start + length
        is_close = last_end is not None and _SAME_PASSAGE.fullmatch(text, last_end, start)
        if not is_close or _LINE_ANCHOR.match(text, end):
            last_end = end
            yield start, end


def _paths_ending(text: str, end: str) -> Iterator[tuple[str, int]]:
    """Each path in the text that has this end, and where the end starts. A link to a file names that file."""
    position = 0
    while end and (start := text.find(end, position)) >= 0:
        position = start + len(end)
        if not _GOES_ON.match(text, position):
            backwards = _NO_PART_OF_PATH.split(text[max(0, start - 200) : start][::-1], maxsplit=1)[0]
            folders = backwards[::-1].rpartition("\\n")[2]
            yield canonical(_BEFORE_PATH.sub("", folders) + end), start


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


def _assertions(text: str) -> str:
    return " ".join(filter(_asserts, clauses(text)))


def _asserts(sentence: str) -> bool:
    return not (sentence.rstrip().endswith("?") or grammar.INSTRUCTION.match(sentence) or _ASKING.match(sentence))
