"""Which blocks a response drew on, judged by shared rare terms. A model's attention is not logged, so it is a guess."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from inview.models.context.deliveries.delivery import How
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.lookup import RepeatedSearch
from inview.models.context.text.scanning import WordSplitter
from inview.models.facts import runs
from inview.models.rules.findings import Finding

# An identifier says something of a block only if few blocks have it.
_MOST_HOLDERS = 4
_LEAST_SHARED = 2
_LEAST_INPUT = 20_000
_WORDS = WordSplitter()
_FILE_NAMES = WordSplitter(".-")
_SIGN_OF_IDENTIFIER = re.compile(r"[\d_]|[a-z][A-Z]")


@dataclass(frozen=True, slots=True)
class WorkingSet:
    """The tokens of one call's input by kind, and how many of them its response drew on."""

    tool_output: int
    history: int
    instructions: int
    used: int
    unused: list[int]
    """Blocks, the largest first."""

    @property
    def share(self) -> float | None:
        total = self.tool_output + self.history + self.instructions
        return self.used / total if total else None

    @property
    def is_low(self) -> bool:
        """Whether under a third of the input was used."""
        return self.share is not None and self.share < 1 / 3


class BlockUse:
    """Which blocks each response of a trace drew on."""

    def __init__(self, facts: Reconstruction) -> None:
        self.facts = facts
        self.drawn_on = cache(self._drawn_on)

    def used_later(self, number: int) -> bool:
        first_step = self.facts.first_step_by_block.get(number)
        steps = self.facts.residency.steps_holding(first_step.call.agent, number) if first_step else []
        return any(number in self.drawn_on(step) for step in steps)

    def working_set(self, step: Step) -> WorkingSet:
        facts = self.facts
        parts = Counter[str]()
        unused = []
        called = {facts.trace.blocks[number].tool for number in runs.members(step.call.output)}
        fresh = set(runs.members(step.entered)) if step.parent else set(runs.members(step.call.input))
        for number in runs.members(step.call.input):
            block = facts.trace.blocks[number]
            source = facts.labels[number].source
            instructs = source in ("system_instructions", "tool_definitions", "user_input") or block.kind == "task"
            if instructs:
                part = "instructions"
            elif block.kind in ("tool_result", "file", "command_output"):
                part = "output"
            else:
                part = "history"
            parts[part] += facts.size(number, step)
            if block.kind == "tool_definition":
                used = block.tool in called
            else:
                used = instructs or number in fresh or number in self.drawn_on(step.number)
            if not used:
                unused.append(number)
        unused.sort(key=lambda number: -facts.size(number, step))
        used_tokens = parts.total() - sum(facts.size(number, step) for number in unused)
        return WorkingSet(parts["output"], parts["history"], parts["instructions"], used_tokens, unused)

    def _drawn_on(self, step: int) -> frozenset[int]:
        holders = self._blocks_by_identifier
        shared = Counter(number for term in self._identifiers[step - 1] for number in holders.get(term, ()))
        drawn_on = {number for number, count in shared.items() if count >= _LEAST_SHARED}
        names = _possible_file_names(self._response(self.facts.steps[step - 1]))
        for name in self._blocks_by_file_name.keys() & names:
            drawn_on.update(self._blocks_by_file_name[name])
        return frozenset(drawn_on)

    def _response(self, step: Step) -> str:
        return "\n".join(self.facts.trace.blocks[number].text for number in runs.members(step.call.output))

    @cached_property
    def _identifiers(self) -> list[set[str]]:
        """Those of each step's response."""
        return [_identifiers_in(self._response(step)) for step in self.facts.steps]

    @cached_property
    def _blocks_by_identifier(self) -> dict[str, list[int]]:
        """The holders of each rare identifier that some response has."""
        finder = RepeatedSearch("identifiers", (f" {term} " for term in set().union(*self._identifiers)), _spaced)
        holders = finder.blocks_by_string((n, self.facts.trace.blocks[n].text) for n in self.facts.first_step_by_block)
        given = {n for n in self.facts.first_step_by_block if self.facts.trace.blocks[n].role != "assistant"}
        return {
            term.strip(): numbers
            for term, numbers in holders.items()
            if len(numbers) <= 10 * _MOST_HOLDERS and len(given.intersection(numbers)) <= _MOST_HOLDERS
        }

    @cached_property
    def _blocks_by_file_name(self) -> dict[str, list[int]]:
        blocks = defaultdict(list)
        for delivery in self.facts.deliveries:
            if delivery.has_content and delivery.how is not How.SEARCH_HITS:
                blocks[delivery.artifact.rpartition("/")[2]].append(delivery.block)
        return blocks


def _spaced(text: str) -> str:
    return f" {_WORDS.spaced(text)} "


@remembered
def _identifiers_in(text: str) -> set[str]:
    return {word for word in _WORDS.words_in(text) if 4 <= len(word) <= 60 and _SIGN_OF_IDENTIFIER.search(word)}


@remembered
def _possible_file_names(text: str) -> set[str]:
    return {word.rstrip(".") for word in _FILE_NAMES.words_in(text) if len(word) >= 3}


def working_set_findings(facts: Reconstruction, use: BlockUse) -> Iterator[Finding]:
    """Once a trace, at the largest recorded input, if that is large and the policy asks for this rule."""
    if not facts.policy.names("cost.working_set"):
        return
    answered = (step for step in facts.steps if step.call.output)
    step = max(answered, key=lambda step: step.estimated_tokens, default=None)
    if step is None or step.estimated_tokens < _LEAST_INPUT:
        return
    found = use.working_set(step)
    if found.is_low:
        tokens = step.estimated_tokens
        message = f"The response drew on an estimated {found.share:.0%} of about {tokens:,} recorded tokens."
        yield Finding.at(step, "cost.working_set", message, evidence=tuple(found.unused[:5]))
