"""What a cut dropped that was needed later, and the step that needed it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import merge
from typing import Literal

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.origins.values import SHAPED_KINDS
from inview.models.analyses.pruning.faults import Refetch
from inview.models.analyses.pruning.lost_values import LostValues
from inview.models.analyses.pruning.survival import CutItem, Survival
from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.matching import is_mentioned
from inview.models.context.text.names import mentions
from inview.models.context.text.terms import Terms
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something
from inview.models.context.tools.speaking import name_words
from inview.models.facts import runs
from inview.models.rules.findings import Finding

NeedSign = Literal["acted on", "said again", "made up", "relayed wrongly", "described", "read again"]
_Place = tuple[int, int]
"""A step and a block."""
_PlacesByWord = dict[tuple[str, str], list[_Place]]
"""By agent and word, in order."""

_SHORTEST_SHAPED = 6
# How much of a value a summary must have right, for it to be a wrong copy and not another value.
_LEAST_LIKENESS = 0.7
# A call says what it is about at its start. The rest is content.
_CALL_OPENING = 200


@dataclass(frozen=True, slots=True)
class Need:
    """One thing that a cut dropped, and the first later step that shows a need of it."""

    cut: Departure
    kind: Literal["constraint", "value", "artifact"]
    text: str
    """The user's sentence, the value as it was, or the artifact's name."""
    block: int
    """The dropped block that had it."""
    sign: NeedSign
    step: int
    needed_by: int
    """The block, at that step, that shows the need."""
    instead: str | None = None
    """The wrong value that took its place."""


@dataclass(frozen=True, slots=True)
class CutReview:
    """One cut's needs, and all that it removed. Each item is in just one of `kept`, `lost` and `untold`."""

    needs: list[Need]
    kept: list[CutItem]
    """Still mentioned after the cut."""
    lost: list[CutItem]
    untold: list[CutItem]
    """A summary that cannot be read may or may not mention them."""


def review_cut(facts: Reconstruction, cut: Departure, needs: list[Need]) -> CutReview:
    items = Survival(facts, cut).items()
    return CutReview(
        needs=[need for need in needs if need.cut == cut],
        kept=[item for item in items if item.mentioned],
        lost=[item for item in items if item.mentioned is False],
        untold=[item for item in items if item.mentioned is None],
    )


def find_needs(
    facts: Reconstruction, origins: list[ValueOrigin], refetches: list[Refetch], findings: list[Finding]
) -> list[Need]:
    """In order of cut, and within one: constraints, values, artifacts."""
    cuts = [cut for cut in facts.cuts if cut.kind != "rewound" and cut.blocks]
    if not cuts:
        return []
    finder = _NeedFinder(facts, cuts)
    firsts: dict[tuple[int, str, str], Need] = {}
    for need in (*finder.constraints(), *finder.values(origins, findings), *finder.artifacts(refetches, findings)):
        firsts.setdefault((need.cut.step, need.kind, need.text), need)
    return sorted(firsts.values(), key=lambda need: need.cut.step)


class _NeedFinder:
    def __init__(self, facts: Reconstruction, cuts: list[Departure]) -> None:
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._cuts = cuts
        self._terms_of = cache(self._read_terms)
        self._lost = cache(lambda agent: LostValues(self._blocks, self._cuts_by_agent[agent]))
        self._cuts_by_agent: dict[str, list[Departure]] = defaultdict(list)
        self._cuts_by_block: dict[int, list[Departure]] = defaultdict(list)
        for cut in cuts:
            self._cuts_by_agent[cut.agent].append(cut)
            for number in cut.blocks:
                self._cuts_by_block[number].append(cut)

    def constraints(self) -> Iterator[Need]:
        """A user's lost constraint is needed when a call acts on its subject, or the user has to say it again."""
        for cut in self._cuts:
            messages = [number for number in cut.blocks if self._blocks[number].kind == "user_message"]
            if not messages:
                continue
            survival = Survival(self._facts, cut)
            for number in messages:
                for item in survival.instructions_in(number):
                    if item.kind == "constraint" and item.mentioned is False:
                        yield from self._first_need_of(item, cut)

    def _first_need_of(self, constraint: CutItem, cut: Departure) -> Iterator[Need]:
        terms = _with_file_names(constraint.text)
        for step, number in merge(*(_from_step(places, cut.step) for places in self._leads(terms, cut.agent))):
            if sign := self._sign_in(number, terms):
                yield Need(cut, "constraint", constraint.text, constraint.block, sign, step, number)
                return

    def _leads(self, constraint: Terms, agent: str) -> list[list[_Place]]:
        """Lists that between them have each place with a sign, and few others."""
        by_term, by_tool_word = self._places
        rarest_first = sorted((by_term.get((agent, term), []) for term in constraint), key=len)
        # What has more than half of the terms has one of the rarer half.
        leads = rarest_first[: (len(constraint) + 1) // 2]
        leads += [by_term.get((agent, term), []) for term in constraint.identifiers if term[0].isalpha()]
        return leads + [by_tool_word.get((agent, word), []) for word in constraint.words]

    def _sign_in(self, number: int, constraint: Terms) -> NeedSign | None:
        found = self._terms_of(number)
        if self._blocks[number].kind == "user_message":
            return "said again" if is_mentioned(constraint, [found]) else None
        named = constraint.words & _subject_words(self._facts.tool_calls[number])
        shares_name = any(term[0].isalpha() for term in constraint.identifiers & found.identifiers)
        if named or shares_name or is_mentioned(constraint, [found]):
            return "acted on"
        return None

    def _read_terms(self, number: int) -> Terms:
        block = self._blocks[number]
        if block.kind == "user_message":
            return _with_file_names(block.text)
        call = self._facts.tool_calls[number]
        given = " ".join(str(value) for value in call.arguments.values())[:_CALL_OPENING]
        if call.action in ("write", "edit"):
            # What is written shares words with any constraint on the project. Only the file is its subject.
            given = " ".join(mention.name for mention in mentions(given))
        return _with_file_names(f"{' '.join(name_words(call.tool))} {given}")

    @cached_property
    def _places(self) -> tuple[_PlacesByWord, _PlacesByWord]:
        """Each user's message and each call that acts: by its terms, and by the words of its tool's name."""
        by_term: _PlacesByWord = defaultdict(list)
        by_tool_word: _PlacesByWord = defaultdict(list)
        trace = self._facts.trace
        for step in self._facts.steps[self._cuts[0].step - 1 :]:
            calls = [self._facts.tool_calls[number] for number in trace.of_kind(step.call.output, "tool_call")]
            acting = [call.block for call in calls if call.action == "shell" or changes_something(call)]
            for number in sorted([*trace.of_kind(step.entered, "user_message"), *acting]):
                for term in set(self._terms_of(number)):
                    by_term[step.call.agent, term].append((step.number, number))
            for number in sorted(acting):
                for word in _subject_words(self._facts.tool_calls[number]):
                    by_tool_word[step.call.agent, word].append((step.number, number))
        return by_term, by_tool_word

    def values(self, origins: list[ValueOrigin], findings: list[Finding]) -> Iterator[Need]:
        """A dropped value is needed when a wrong one takes its place, from the agent or from a summary."""
        invented = {finding.quote for finding in findings if finding.rule == "value.invented"}
        judged = set()
        latest_by_argument: dict[tuple[str, str], ValueOrigin] = {}
        for origin in origins:
            value = origin.value
            slot = origin.step.call.agent, value.argument or ""
            from_summary = origin.began is not None and self._blocks[origin.began].kind == "summary"
            if origin.origin == "copied" and value.argument:
                latest_by_argument[slot] = origin
            elif value.text not in judged and (from_summary or value.text in invented):
                judged.add(value.text)
                sign: NeedSign = "relayed wrongly" if from_summary else "made up"
                candidates = self._of_same_form(origin, _LEAST_LIKENESS if from_summary else 0)
                earlier = latest_by_argument.get(slot)
                if not from_summary and earlier and earlier.holder is not None:
                    candidates.insert(0, (earlier.value.text, earlier.holder))
                yield from self._replaced(origin, sign, candidates)

    def _of_same_form(self, origin: ValueOrigin, least_likeness: float) -> list[tuple[str, int]]:
        """The most alike value of this one's form in what its agent had lost by then, if any, with its block."""
        text = origin.value.text
        if origin.value.kind not in SHAPED_KINDS or len(text) < _SHORTEST_SHAPED:
            return []
        found = self._lost(origin.step.call.agent).most_alike(text, origin.step.number, least_likeness)
        return [found] if found else []

    def _replaced(self, origin: ValueOrigin, sign: NeedSign, candidates: list[tuple[str, int]]) -> Iterator[Need]:
        """A need of the first candidate that had been cut, and that the input no longer held."""
        step = origin.step
        for text, number in candidates:
            cut = self._cut_of(number, step.number)
            if cut is None or origin.block is None:
                continue
            if not any(text in self._blocks[held].text for held in runs.members(step.call.input)):
                yield Need(cut, "value", text, number, sign, step.number, origin.block, origin.value.text)
                return

    def artifacts(self, refetches: list[Refetch], findings: list[Finding]) -> Iterator[Need]:
        for finding in findings:
            if finding.rule == "claim.evicted" and finding.artifact:
                reply, *copies = finding.evidence
                for number in copies:
                    if cut := self._cut_of(number, finding.step):
                        yield Need(cut, "artifact", finding.artifact, number, "described", finding.step, reply)
                        break
        for refetch in refetches:
            if cut := self._cut_of(refetch.earlier, refetch.step):
                call = self._facts.tool_calls.get(refetch.block)
                asking = call.block if call and call.block in self._facts.first_step_by_block else refetch.block
                step = self._facts.first_step_by_block[asking].number
                yield Need(cut, "artifact", refetch.artifact, refetch.earlier, "read again", step, asking)

    def _cut_of(self, number: int, step: int) -> Departure | None:
        """The latest cut, up to a step, that took the block from that step's agent."""
        agent = self._facts.steps[step - 1].call.agent
        own = [cut for cut in self._cuts_by_block.get(number, ()) if cut.agent == agent and cut.step <= step]
        return own[-1] if own else None


def _with_file_names(text: str) -> Terms:
    """A text's terms, with the files that it names among the identifiers."""
    terms = Terms.of(text)
    names = {mention.name.rpartition("/")[2].lower() for mention in mentions(text)} - {""}
    return Terms(terms.words, terms.identifiers | names)


def _subject_words(call: ToolCall) -> frozenset[str]:
    """The words of its tool's name. The name of a tool for files or commands says nothing of its subject."""
    if call.action is not None:
        return frozenset()
    return Terms.of(" ".join(name_words(call.tool))).words


def _from_step(places: list[_Place], step: int) -> Iterator[_Place]:
    return (places[position] for position in range(bisect_left(places, (step, 0)), len(places)))
