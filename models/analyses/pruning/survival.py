"""Which of the user's instructions and constraints, and which artifacts, are still mentioned after a cut."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from inview.models.analyses.pruning.shrinking import decisions
from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.matching import is_mentioned
from inview.models.context.text.names import short
from inview.models.context.text.sentences import plain_sentences
from inview.models.context.text.terms import Terms
from inview.models.facts import runs

_CONSTRAINS = re.compile(
    r"\b(?:must|never|always|only|without|do not|don't|at (?:most|least)|make sure|avoid)\b", re.IGNORECASE
)
_MOST_SENTENCES = 6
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
        held = [facts.trace.blocks[number] for number in runs.members(facts.steps[cut.step - 1].call.input)]
        self._reminders = [
            block for block in held if block.kind in ("summary", "user_message", "task", "memory", "plan")
        ]
        self._all_text = "\n".join(block.text for block in held if block.kind != "tool_definition")
        self._has_unreadable_summary = any(block.opaque and block.kind == "summary" for block in held)

    def items(self) -> list[CutItem]:
        items = []
        for number in self.cut.blocks:
            if self.facts.trace.blocks[number].kind in ("user_message", "task"):
                items += self.instructions_in(number)
        return items + self._artifacts()

    def instructions_in(self, number: int) -> list[CutItem]:
        """A message's opening sentences and its decisions. The rest of a long one is mostly pasted material."""
        text = self.facts.trace.blocks[number].text
        opening = []
        if not text.lstrip().startswith("<"):
            opening = plain_sentences(text[:4000], shortest=8, longest=400)[:_MOST_SENTENCES]
        decided = [decision for decision in decisions(text) if not any(decision in sentence for sentence in opening)]
        items = []
        for sentence in opening + decided:
            terms = Terms.of(sentence)
            if len(terms) > 1:
                constrains = _CONSTRAINS.search(sentence) or decisions(sentence)
                mentioned = self._answer(is_mentioned(terms, self._passages))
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

    @cached_property
    def _passages(self) -> list[Terms]:
        by_block = [[line for line in block.text.split("\n") if line.strip()] for block in self._reminders]
        return [Terms.of(" ".join(lines[start : start + 3])) for lines in by_block for start in range(len(lines))]
