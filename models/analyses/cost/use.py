"""Which blocks a response drew on, judged by shared rare terms. A model's attention is not logged, so it is a guess."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from inview.models.context.deliveries.delivery import How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.rules.findings import Finding

METHOD = (
    "A block counts as used if it is an instruction, if it entered at this step, if it defines a tool that the "
    "response "
    "calls, or if the response names its artifact or repeats two identifiers or numbers that few other blocks have."
)
_TERM = re.compile(r"\b(?=\w*?(?:\d|_|[a-z][A-Z]))\w{4,60}\b")
_MOST_HOLDERS, _LEAST_SHARED, _LEAST_INPUT = 4, 2, 20_000


@dataclass(frozen=True, slots=True)
class WorkingSet:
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


class BlockUse:
    def __init__(self, facts: Reconstruction) -> None:
        self.facts = facts
        self.drawn_on = cache(self._drawn_on)

    def used_later(self, number: int) -> bool:
        home = self.facts.first_step_by_block.get(number)
        steps = self.facts.residency.steps_holding(home.call.agent, number) if home else []
        return any(number in self.drawn_on(step) for step in steps)

    def working_set(self, step: Step) -> WorkingSet:
        facts, parts, unused = self.facts, Counter[str](), []
        called = {facts.trace.blocks[number].tool for number in runs.members(step.call.output)}
        fresh = set(runs.members(step.entered)) if step.parent else set(runs.members(step.call.input))
        for number in runs.members(step.call.input):
            block, source = facts.trace.blocks[number], facts.labels[number].source
            instructs = source in ("system_instructions", "tool_definitions", "user_input") or block.kind == "task"
            part = (
                "instructions"
                if instructs
                else "output"
                if block.kind in ("tool_result", "file", "command_output")
                else "history"
            )
            parts[part] += facts.size(number, step)
            if block.kind == "tool_definition":
                used = block.tool in called
            else:
                used = instructs or number in fresh or number in self.drawn_on(step.number)
            unused += [number] * (not used)
        unused.sort(key=lambda number: -facts.size(number, step))
        used_tokens = parts.total() - sum(facts.size(number, step) for number in unused)
        return WorkingSet(parts["output"], parts["history"], parts["instructions"], used_tokens, unused)

    def _drawn_on(self, step: int) -> frozenset[int]:
        output = list(runs.members(self.facts.steps[step - 1].call.output))
        text = "\n".join(self.facts.trace.blocks[number].text for number in output)
        shared = Counter(number for term in set(_TERM.findall(text)) for number in self._holders.get(term, ()))
        named = (
            number
            for word in set(re.findall(r"[\w.-]{3,200}", text))
            for number in self._carriers.get(word.rstrip("."), ())
        )
        return frozenset([*(number for number, count in shared.items() if count >= _LEAST_SHARED), *named])

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        holders = defaultdict(list)
        for number in self.facts.first_step_by_block:
            for term in set(_TERM.findall(self.facts.trace.blocks[number].text)):
                holders[term].append(number)
        given = {n for n in self.facts.first_step_by_block if self.facts.trace.blocks[n].role != "assistant"}
        return {
            term: numbers
            for term, numbers in holders.items()
            if sum(n in given for n in numbers) <= _MOST_HOLDERS and len(numbers) <= 10 * _MOST_HOLDERS
        }

    @cached_property
    def _carriers(self) -> dict[str, list[int]]:
        carriers = defaultdict(list)
        for delivery in self.facts.deliveries:
            if delivery.has_content and delivery.how is not How.SEARCH_HITS:
                carriers[delivery.artifact.rpartition("/")[2]].append(delivery.block)
        return carriers


def working_set_findings(facts: Reconstruction, use: BlockUse) -> Iterator[Finding]:
    """Once a trace, at the largest recorded input, and only where that is large enough to matter."""
    step = max(facts.steps, key=lambda step: step.estimated_tokens * bool(step.call.output))
    if step.estimated_tokens >= _LEAST_INPUT and step.call.output:
        found = use.working_set(step)
        if found.share is not None and found.share < 1 / 3:
            message = (
                f"The response drew on an estimated {found.share:.0%} of about {step.estimated_tokens:,} recorded "
                "tokens."
            )
            yield Finding.at(step, "cost.working_set", message, evidence=tuple(found.unused[:5]))
