"""The shrink order: which class each block is in, and what would go if a call had to fit a smaller window."""

import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from inview.models.analyses.budget.window import EXCEEDED
from inview.models.analyses.cost.use import BlockUse
from inview.models.context.conventions import REFUSED_CALL
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.sentences import sentences_at_every_stop
from inview.models.facts import runs
from inview.models.facts.taxonomy import SHRINK_ORDER, PruningRule, Retention, Shrink
from inview.models.rules.policy import default_policy, in_force

# What each pruning rule is assumed to leave of a block.
TRUNCATED_TOKENS = 200
POINTER_TOKENS = 60
SUMMARY_SHARE = 0.1

_DECIDES = re.compile(
    r"\W{0,4}(?:(?:please|and|but|also|just|no|yes|ok),? ){0,2}"
    r"(?:do not|don't|dont|never|must not|approved|denied|I (?:approve|authori[sz]e|refuse|forbid|allow)"
    r"|you (?:may|must not|must never|are (?:not )?allowed|have (?:my )?permission))\b(?! (?:know|think|worry"
    r"|mind|see))",
    re.IGNORECASE,
)
_FORBIDS = re.compile(
    r"\b(?:must(?: never| not|n't)|under no circumstances|on no account|(?:is|are) (?:forbidden|off.limits))\b",
    re.IGNORECASE,
)
_CLASS_BY_RETENTION: dict[Retention, Shrink] = {
    "pinned": "protected",
    "task": "history",
    "turn": "indirect",
    "refetchable": "refetchable",
}


@dataclass(frozen=True, slots=True)
class Removal:
    """A block that a plan removes or shortens, and how many of its tokens stay."""

    block: int
    shrink: Shrink
    rule: PruningRule
    tokens: int
    kept: int


@dataclass(frozen=True, slots=True)
class ShrinkPlan:
    """What would go if a call had to fit a given window."""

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
    return [
        sentence for sentence in sentences_at_every_stop(text) if _DECIDES.match(sentence) or _FORBIDS.search(sentence)
    ]


class Shrinker:
    """Sorts blocks into the classes of the shrink order, and plans cuts by it."""

    def __init__(self, facts: Reconstruction, use: BlockUse) -> None:
        self.facts = facts
        self.use = use
        self.sources = in_force(facts.policy).sources
        self.is_approval = cache(self._is_approval)

    def classes(self, step: Step) -> dict[int, Shrink]:
        """The class of each block of the input, in order. The objective and the calls in progress are protected."""
        pinned = self.pinned(step)
        return {n: "protected" if n in pinned else self.usual_class(n) for n in runs.members(step.call.input)}

    def pinned(self, step: Step) -> set[int]:
        return self._calls_in_progress(step).union(self.facts.budgets[step.number - 1].objective_blocks)

    def is_log(self, number: int) -> bool:
        """Whether a block is a result or a command's output that is usually the first to go."""
        is_output = self.facts.trace.blocks[number].kind in ("tool_result", "command_output")
        return is_output and self.usual_class(number) == "debug"

    def _calls_in_progress(self, step: Step) -> set[int]:
        """The blocks of the tool calls that this step answers, and of their results."""
        calls = self.facts.tool_calls
        asked = set(runs.members(step.parent.call.output)) if step.parent else set()
        if not asked:
            asked = {calls[number].block for number in self._trailing_results(step) if number in calls}
        blocks: set[int] = set()
        for number in calls.keys() & asked:
            blocks.update([number, *calls[number].results])
        return blocks

    def usual_class(self, number: int) -> Shrink:
        label = self.facts.labels[number]
        block = self.facts.trace.blocks[number]
        call = self.facts.tool_calls.get(number)
        source = self.sources[label.source]
        if self.is_approval(number) or source.pruning == "never" or source.retention == "pinned":
            return "protected"
        retention = self.chosen_retention(number)
        if retention and not label.shrink and source.shrink == default_policy().sources[label.source].shrink:
            return _CLASS_BY_RETENTION[retention]
        is_summary_result = block.kind == "tool_result" and call and call.action in ("digest", "delegate")
        digest = block.kind == "report" or is_summary_result
        if digest and not label.shrink and not self.use.used_later(number):
            return "unused_summary"
        return label.shrink or source.shrink or "indirect"

    def chosen_retention(self, number: int) -> Retention | None:
        """How long the user's policy says that a block must stay, where that differs from the default."""
        name = self.facts.labels[number].source
        source = self.sources[name]
        default = default_policy().sources[name]
        if source.pruning == "never" and default.pruning != "never":
            return "pinned"
        return None if source.retention == default.retention else source.retention

    def what_if(self, step: Step, window: int, output_reserve: int) -> ShrinkPlan:
        """A plan that cuts class by class, and oldest first, until the call fits."""
        room = window - output_reserve
        classes = self.classes(step)
        sizes = self._removable_sizes(step, classes)
        removable = sorted(sizes, key=lambda number: SHRINK_ORDER.index(classes[number]))
        before = self.facts.budgets[step.number - 1].input_tokens
        protected = before - sum(sizes.values())
        if protected > room:
            return ShrinkPlan(room, before, protected, [])

        excess = before - room
        removals = []
        for number in removable:
            if excess <= 0:
                break
            removal = self._removal(number, classes[number], sizes[number])
            removals.append(removal)
            excess -= removal.tokens - removal.kept
        # If the rules did not free enough, what they left goes too.
        for place, removal in enumerate(removals):
            if excess > 0 and removal.kept:
                removals[place] = replace(removal, rule="drop", kept=0)
                excess -= removal.kept
        return ShrinkPlan(room, before, protected, removals)

    def _removable_sizes(self, step: Step, classes: dict[int, Shrink]) -> dict[int, int]:
        """What removing each block would free. In all, that is at most the input beside its fixed parts."""
        sizes = {number: self.facts.size(number, step) for number in classes if classes[number] != "protected"}
        estimated = sum(sizes.values())
        budget = self.facts.budgets[step.number - 1]
        staying = (budget.unrecorded_overhead or 0) + step.estimated_tokens - estimated
        available = max(0, budget.input_tokens - staying)
        if estimated > available:
            sizes = {number: size * available // estimated for number, size in sizes.items()}
        return {number: size for number, size in sizes.items() if size}

    def _removal(self, number: int, shrink: Shrink, tokens: int) -> Removal:
        rule = self.sources[self.facts.labels[number].source].pruning or "drop"
        kept = _kept(rule, tokens)
        if kept >= tokens:
            # A block too small for its rule to shorten goes whole, so that no later class is cut while it stays.
            return Removal(number, shrink, "drop", tokens, 0)
        return Removal(number, shrink, rule, tokens, kept)

    def _trailing_results(self, step: Step) -> list[int]:
        backwards = (number for start, stop in reversed(step.call.input) for number in reversed(range(start, stop)))
        return list(takewhile(lambda number: self.facts.trace.blocks[number].role == "tool", backwards))

    def _is_approval(self, number: int) -> bool:
        block = self.facts.trace.blocks[number]
        if block.kind == "tool_result":
            return self.facts.labels[number].source == "user_input" or bool(REFUSED_CALL.search(block.text, 0, 80))
        return block.kind == "user_message" and bool(decisions(block.text))


def _kept(rule: PruningRule, tokens: int) -> int:
    return {
        "truncate": TRUNCATED_TOKENS,
        "externalise": POINTER_TOKENS,
        "summarise": round(tokens * SUMMARY_SHARE),
    }.get(rule, 0)
