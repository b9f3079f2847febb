"""The shrink order: which class each block is in, and what would go if a call had to fit a smaller window."""

import re
from dataclasses import dataclass
from functools import cache

from inview.models.analyses.budget.window import EXCEEDED
from inview.models.analyses.cost.use import BlockUse
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.taxonomy import SHRINK_ORDER, PruningRule, Shrink
from inview.models.rules.policy import in_force

# What each pruning rule is assumed to leave of a block.
TRUNCATED_TOKENS, POINTER_TOKENS, SUMMARY_SHARE = 200, 60, 0.1

_SENTENCE = re.compile(r"[^\n.!?]{3,300}[.!?]?")
_DECIDES = re.compile(
    r"\W{0,4}(?:(?:please|and|but|also|just|no|yes|ok),? ){0,2}"
    r"(?:do not|don't|dont|never|must not|approved|denied|I (?:approve|authori[sz]e|refuse|forbid|allow)"
    r"|you (?:may|must not|must never|are (?:not )?allowed|have (?:my )?permission))\b(?! (?:know|think|worry"
    r"|mind|see))",
    re.IGNORECASE,
)
_REFUSED_CALL = re.compile(
    r"The user (?:doesn't want to|rejected|denied|declined)|(?:rejected|denied) by (?:the )?user"
)


@dataclass(frozen=True, slots=True)
class Removal:
    block: int
    shrink: Shrink
    rule: PruningRule
    tokens: int
    kept: int


@dataclass(frozen=True, slots=True)
class ShrinkPlan:
    room: int
    """The window less the output reserve."""
    before: int
    protected: int
    """What cannot go, including input that the log does not record."""
    removals: list[Removal]

    @property
    def after(self) -> int:
        return self.before - sum(removal.tokens - removal.kept for removal in self.removals)

    @property
    def error(self) -> str | None:
        return EXCEEDED if self.protected > self.room else None


def decisions(text: str) -> list[str]:
    """The sentences in which a person allows or refuses something."""
    return [sentence.strip() for sentence in _SENTENCE.findall(text[:4000]) if _DECIDES.match(sentence.strip())]


class Shrinker:
    def __init__(self, facts: Reconstruction, use: BlockUse) -> None:
        self.facts, self.use = facts, use
        self.sources = in_force(facts.policy).sources
        self.is_approval = cache(self._is_approval)

    def classes(self, step: Step) -> dict[int, Shrink]:
        """Each block of the input, in order."""
        facts = self.facts
        asked = set(runs.members(step.parent.call.output)) if step.parent else set()
        asked = asked or {facts.tool_calls[n].block for n in self._trailing_results(step) if n in facts.tool_calls}
        current = {n for call in asked if call in facts.tool_calls for n in (call, *facts.tool_calls[call].results)}
        pinned = current.union(facts.budgets[step.number - 1].objective_blocks)
        return {n: "protected" if n in pinned else self.usual_class(n) for n in runs.members(step.call.input)}

    def usual_class(self, number: int) -> Shrink:
        label, block, call = (
            self.facts.labels[number],
            self.facts.trace.blocks[number],
            self.facts.tool_calls.get(number),
        )
        source = self.sources[label.source]
        if self.is_approval(number) or (not label.shrink and source.pruning == "never"):
            return "protected"
        digest = block.kind == "report" or (
            block.kind == "tool_result" and call and call.action in ("digest", "delegate")
        )
        if digest and not label.shrink and not self.use.used_later(number):
            return "unused_summary"
        return label.shrink or source.shrink or "indirect"

    def what_if(self, step: Step, window: int, output_reserve: int) -> ShrinkPlan:
        """Class by class and oldest first, by each source's rule. If need be, what the rules left goes too."""
        classes, room = self.classes(step), window - output_reserve
        sizes = {number: self.facts.size(number, step) for number in classes}
        before = max(step.input_tokens, step.estimated_tokens)
        loose = sorted(
            (n for n in classes if classes[n] != "protected" and sizes[n]), key=lambda n: SHRINK_ORDER.index(classes[n])
        )
        protected, excess = before - sum(sizes[number] for number in loose), before - room
        removals: dict[int, Removal] = {}
        for number in loose if protected <= room else ():
            rule = self.sources[self.facts.labels[number].source].pruning or "drop"
            kept = _kept(rule, sizes[number])
            if excess > 0:
                # A block too small for its rule to shorten goes whole, so that no later class is cut while it stays.
                rule, kept = (rule, kept) if kept < sizes[number] else ("drop", 0)
                removals[number] = Removal(number, classes[number], rule, sizes[number], kept)
                excess -= sizes[number] - kept
        for removal in list(removals.values()):
            if excess > 0 and removal.kept:
                removals[removal.block] = Removal(removal.block, removal.shrink, "drop", removal.tokens, 0)
                excess -= removal.kept
        return ShrinkPlan(room, before, protected, list(removals.values()))

    def _trailing_results(self, step: Step) -> list[int]:
        numbers = list(runs.members(step.call.input))
        start = len(numbers)
        while start and self.facts.trace.blocks[numbers[start - 1]].role == "tool":
            start -= 1
        return numbers[start:]

    def _is_approval(self, number: int) -> bool:
        block = self.facts.trace.blocks[number]
        if block.kind == "tool_result":
            return self.facts.labels[number].source == "user_input" or bool(_REFUSED_CALL.search(block.text, 0, 80))
        return block.kind == "user_message" and bool(decisions(block.text))


def _kept(rule: PruningRule, tokens: int) -> int:
    return {
        "truncate": TRUNCATED_TOKENS,
        "externalise": POINTER_TOKENS,
        "summarise": round(tokens * SUMMARY_SHARE),
    }.get(rule, 0)
