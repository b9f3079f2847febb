"""How the rules and the tools differ between two subjects."""

from collections import defaultdict
from dataclasses import dataclass

from inview.models.analyses.trust.changes import RulesChange, rules_text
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
        if not self.change.after:
            return "removed"
        return "changed" if self.change.before else "added"


def unrecorded(*subjects: Subject) -> set[str]:
    """The parts that a log leaves out, and that so cannot be called added or removed."""
    calls = [subject.thread[0].call for subject in subjects]
    if any(call.fidelity == "usage_only" for call in calls):
        return set(_PARTS.values())
    return {part for call in calls for part in call.unrecorded}


def rule_changes(first: Subject, other: Subject) -> list[RulesDifference]:
    mine, theirs = _first_versions(first), _first_versions(other)
    unknown = unrecorded(first, other)
    found = []
    for part, tool in mine | theirs:
        before, after = tuple(mine.get((part, tool), ())), tuple(theirs.get((part, tool), ()))
        old, new = rules_text(first.analysis.trace, before), rules_text(other.analysis.trace, after)
        if old != new and (part not in unknown or (before and after)):
            change = RulesChange(other.thread[0], tool, before, after, old, new)
            found.append(RulesDifference(part, change, first, other))
    return sorted(found, key=lambda one: (one.part == "tools", one.verb != "changed"))


def _first_versions(subject: Subject) -> dict[tuple[str, str | None], list[int]]:
    """The blocks of each part of the rules and of each tool, as the first call that had it held them."""
    found: dict[tuple[str, str | None], list[int]] = {}
    for step in subject.thread:
        here = defaultdict(list)
        for number in runs.members(step.entered if step is not subject.thread[0] else step.call.input):
            block = subject.analysis.trace.blocks[number]
            if part := _PARTS.get(block.kind):
                tool = (block.tool or "unnamed") if part == "tools" else None
                here[part, tool].append(number)
        found |= {key: numbers for key, numbers in here.items() if key not in found}
    return found
