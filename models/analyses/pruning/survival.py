"""Which of the user's instructions and constraints, and which artifacts, are still mentioned after a cut."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from inview.models.analyses.pruning.shrinking import decisions
from inview.models.context.departures import Departure
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import short
from inview.models.context.text.terms import Terms
from inview.models.facts import runs

_SENTENCE = re.compile(r"[^\n]{8,400}?(?:[.!?](?=\s|$)|$)", re.MULTILINE)
_CONSTRAINS = re.compile(
    r"\b(?:must|never|always|only|without|do not|don't|at (?:most|least)|make sure|avoid)\b", re.IGNORECASE
)
_MOST_SENTENCES, _MENTIONED, _MOST_SEARCHES = 6, 0.5, 1000


@dataclass(frozen=True, slots=True)
class CutItem:
    kind: Literal["instruction", "constraint", "artifact"]
    text: str
    block: int
    mentioned: bool | None
    """None when a summary that cannot be read may hold it."""


class Survival:
    """A sentence counts as mentioned when half of its terms stand within three lines of what speaks for the past."""

    def __init__(self, facts: Reconstruction, cut: Departure) -> None:
        self.facts, self.cut, blocks = facts, cut, facts.trace.blocks
        held = [blocks[number] for number in runs.members(facts.steps[cut.step - 1].call.input)]
        self._speaking = [
            block for block in held if block.kind in ("summary", "user_message", "task", "memory", "plan")
        ]
        self._all_text = "\n".join(block.text for block in held if block.kind != "tool_definition")
        self._sealed = any(block.opaque and block.kind == "summary" for block in held)

    def items(self) -> list[CutItem]:
        blocks, gone = self.facts.trace.blocks, set(self.cut.blocks)
        items = [
            item for n in self.cut.blocks if blocks[n].kind in ("user_message", "task") for item in self.said_in(n)
        ]
        content = {d.artifact: d.block for d in self.facts.deliveries if d.block in gone and d.has_content}
        # A search for each of very many names takes quadratic time, so those are looked up as whole words.
        text = self._all_text
        held = text if len(content) <= _MOST_SEARCHES else {w.rstrip(".") for w in re.findall(r"[\w.-]+", text)}
        for artifact, number in content.items():
            named = artifact.rpartition("/")[2] in held
            items.append(CutItem("artifact", short(artifact, self.facts.trace.project), number, self._answer(named)))
        return items

    def said_in(self, number: int) -> list[CutItem]:
        """A long message is mostly pasted material, so only its opening and its decisions are taken."""
        text = self.facts.trace.blocks[number].text
        opening = [] if text.lstrip().startswith("<") else _SENTENCE.findall(text[:4000])[:_MOST_SENTENCES]
        decided = [one for one in decisions(text) if not any(one in sentence for sentence in opening)]
        return [
            CutItem(
                "constraint" if _CONSTRAINS.search(sentence) or decisions(sentence) else "instruction",
                sentence.strip(),
                number,
                self._mentions(terms),
            )
            for sentence in opening + decided
            if len(terms := Terms.of(sentence)) > 1
        ]

    def _mentions(self, terms: Terms) -> bool | None:
        return self._answer(any(terms.share_in(passage) > _MENTIONED for passage in self._passages))

    def _answer(self, found: bool) -> bool | None:
        return found or (None if self._sealed else False)

    @cached_property
    def _passages(self) -> list[Terms]:
        by_block = [[line for line in block.text.split("\n") if line.strip()] for block in self._speaking]
        return [Terms.of(" ".join(lines[start : start + 3])) for lines in by_block for start in range(len(lines))]
