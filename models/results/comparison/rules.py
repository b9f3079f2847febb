"""How the rules and the tools differ between two subjects."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.trust.changes import RulesChange, readable
from inview.models.facts import runs
from inview.models.results.comparison.subjects import Subject

_PARTS = {
    "system_prompt": "system",
    "managed_policy": "system",
    "project_rules": "project",
    "tool_definition": "tools",
}


@dataclass(frozen=True, slots=True)
class RulesDifference:
    part: str
    """system, project or tools."""
    change: RulesChange
    """Its `before` is in the first subject's trace, and its `after` and `step` are in the other's."""
    first: Subject
    other: Subject

    @property
    def verb(self) -> str:
        return "changed" if self.change.before and self.change.after else "added" if self.change.after else "removed"


def unrecorded(*subjects: Subject) -> set[str]:
    """The parts that a log leaves out, and that so cannot be called added or removed."""
    calls = [subject.thread[0].call for subject in subjects]
    if any(call.fidelity == "usage_only" for call in calls):
        return set(_PARTS.values())
    return {part for call in calls for part in call.unrecorded}


def rule_changes(first: Subject, other: Subject) -> list[RulesDifference]:
    mine, theirs, unknown, found = _standing(first), _standing(other), unrecorded(first, other), []
    for part, tool in mine | theirs:
        before, after = tuple(mine.get((part, tool), ())), tuple(theirs.get((part, tool), ()))
        old, new = _text(first, before), _text(other, after)
        if old != new and (part not in unknown or (before and after)):
            found.append(
                RulesDifference(part, RulesChange(other.thread[0], tool, before, after, old, new), first, other)
            )
    return sorted(found, key=lambda one: (one.part == "tools", one.verb != "changed"))


def _standing(subject: Subject) -> dict[tuple[str, str | None], list[int]]:
    """Each as the first call that had it did. The Trust page tells how they changed after that."""
    found: dict[tuple[str, str | None], list[int]] = {}
    for step in subject.thread:
        here = defaultdict(list)
        for number in runs.members(step.entered if step is not subject.thread[0] else step.call.input):
            block = subject.analysis.trace.blocks[number]
            if part := _PARTS.get(block.kind):
                here[part, (block.tool or "unnamed") if part == "tools" else None].append(number)
        found |= {key: numbers for key, numbers in here.items() if key not in found}
    return found


def _text(subject: Subject, numbers: tuple[int, ...]) -> str:
    return "\n\n".join(readable(subject.analysis.trace.blocks[number]) for number in numbers)
