"""Which of the user's instructions and constraints, and which artifacts, are still mentioned after a cut."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

from inview.models.analyses.pruning.shrinking import decisions
from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.matching import is_mentioned
from inview.models.context.text.names import short
from inview.models.context.text.sentences import plain_sentences
from inview.models.context.text.terms import Terms
from inview.models.facts import runs
from inview.models.facts.trace import Block

_CONSTRAINS = re.compile(
    r"\b(?:must|never|always|only|without|do not|don't|at (?:most|least)|make sure|avoid)\b", re.IGNORECASE
)
_FENCED = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_TAG = re.compile(r"</?[\w-]+>")
_MOST_SEARCHES = 1000


@dataclass(frozen=True, slots=True)
class CutItem:
    """Something that a cut removed, and whether the input after it still mentions it."""

    kind: Literal["instruction", "constraint", "artifact"]
    text: str
    block: int
    mentioned: bool | None
    """None when a summary that cannot be read may hold it."""


class Survival:
    """What is still mentioned after one cut. A sentence is looked for in passages of three lines."""

    def __init__(self, facts: Reconstruction, cut: Departure) -> None:
        self.facts = facts
        self.cut = cut

    @cached_property
    def _held(self) -> list[Block]:
        held = self.facts.steps[self.cut.step - 1].call.input
        return [self.facts.trace.blocks[number] for number in runs.members(held)]

    @cached_property
    def _reminders(self) -> list[Block]:
        return [block for block in self._held if block.kind in ("summary", "user_message", "task", "memory", "plan")]

    @cached_property
    def _all_text(self) -> str:
        return "\n".join(block.text for block in self._held if block.kind != "tool_definition")

    @cached_property
    def _has_unreadable_summary(self) -> bool:
        return any(block.opaque and block.kind == "summary" for block in self._reminders)

    def items(self) -> list[CutItem]:
        items = []
        for number in self.cut.blocks:
            if self.facts.trace.blocks[number].kind in ("user_message", "task"):
                items += self.instructions_in(number)
        return items + self._artifacts()

    def instructions_in(self, number: int) -> list[CutItem]:
        """Every sentence of a message, apart from the code that it fences."""
        prose = _TAG.sub("\n", _FENCED.sub("\n", self.facts.trace.blocks[number].text))
        items = []
        for sentence in dict.fromkeys(plain_sentences(prose, shortest=8)):
            terms = Terms.of(sentence)
            if len(terms) > 1:
                constrains = _CONSTRAINS.search(sentence) or decisions(sentence)
                mentioned = self._answer(is_mentioned(terms, self._passages_near(terms)))
                items.append(
                    CutItem("constraint" if constrains else "instruction", sentence.strip(), number, mentioned)
                )
        return items

    def _artifacts(self) -> list[CutItem]:
        gone = set(self.cut.blocks)
        content = {
            delivery.artifact: delivery.block
            for delivery in self.facts.deliveries
            if delivery.block in gone and delivery.has_content
        }
        held: str | set[str] = self._all_text
        if len(content) > _MOST_SEARCHES:
            # A search for each of very many names takes quadratic time, so those are looked up as whole words.
            held = {word.rstrip(".") for word in re.findall(r"[\w.-]+", self._all_text)}
        items = []
        for artifact, number in content.items():
            named = artifact.rpartition("/")[2] in held
            items.append(CutItem("artifact", short(artifact, self.facts.trace.project), number, self._answer(named)))
        return items

    def _answer(self, found: bool) -> bool | None:
        return None if self._has_unreadable_summary and not found else found

    def _passages_near(self, terms: Terms) -> Iterator[Terms]:
        """A passage with more than half of the terms has one of the rarer half, so only those are compared."""
        holders = sorted((self._passages_by_term.get(term, []) for term in terms.words | terms.identifiers), key=len)
        return chain.from_iterable(holders[: len(holders) // 2 + 1])

    @cached_property
    def _passages_by_term(self) -> dict[str, list[Terms]]:
        index = defaultdict(list)
        for block in self._reminders:
            lines = [line for line in block.text.split("\n") if line.strip()]
            for start in range(len(lines)):
                passage = Terms.of(" ".join(lines[start : start + 3]))
                for term in passage.words | passage.identifiers:
                    index[term].append(passage)
        return index
