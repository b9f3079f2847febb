"""Changes to the system rules and the tool definitions from a call's parent to the call."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.trace import Block, Trace
from inview.models.rules.findings import Finding

_HEADING = re.compile(r"^(?:#{1,6} [^\n]{1,120}|<\w{2,40}>)$", re.MULTILINE)
# Aligning lines, and looking for each heading's text, take quadratic time.
_MOST_ALIGNED = 4000


@dataclass(frozen=True, slots=True)
class RulesChange:
    """A change to the system rules or to one tool's definition: the blocks and the text on each side."""

    step: Step
    tool: str | None
    """None for the rules."""
    before: tuple[int, ...]
    after: tuple[int, ...]
    old: str
    new: str

    @property
    def diff(self) -> list[str]:
        old, new = self.old.split("\n"), self.new.split("\n")
        if len(old) + len(new) <= _MOST_ALIGNED:
            return list(unified_diff(old, new, n=1, lineterm=""))[2:]
        shared = set(old) & set(new)
        removed = [f"-{line}" for line in old if line not in shared]
        added = [f"+{line}" for line in new if line not in shared]
        return removed + added

    @property
    def lost(self) -> list[str]:
        """The structure that the change took away."""
        if not (self.before and self.after):
            return []
        return self._lost_descriptions() if self.tool else self._lost_headings()

    def _lost_descriptions(self) -> list[str]:
        """Descriptions that went while their field stayed."""
        was, now = _described(self.old), _described(self.new)
        return [f"the description of {path or self.tool}" for path in was if was[path] and now.get(path) is False]

    def _lost_headings(self) -> list[str]:
        """Headings that went while their text stayed."""
        old_headings, new_headings = _HEADING.findall(self.old), _HEADING.findall(self.new)
        if len(new_headings) >= len(old_headings):
            return []
        kept = set(new_headings)
        sections = zip(old_headings, _HEADING.split(self.old)[1:], strict=True)
        missing = [(heading, body) for heading, body in sections if heading not in kept]
        new_words = " ".join(self.new.split())
        lost = []
        for heading, body in missing:
            opening = " ".join(body.split()[:6])
            if heading not in self.new and opening and opening in new_words:
                lost.append(f"the heading “{heading}”")
        return lost


def find_changes(facts: Reconstruction) -> list[RulesChange]:
    changes = []
    for step in facts.steps:
        if not step.parent or step.parent.call.agent != step.call.agent:
            continue
        left, entered = _rules_by_tool(facts.trace, step.left), _rules_by_tool(facts.trace, step.entered)
        for tool in left | entered:
            before, after = tuple(left.get(tool, ())), tuple(entered.get(tool, ()))
            old, new = rules_text(facts.trace, before), rules_text(facts.trace, after)
            if old != new:
                changes.append(RulesChange(step, tool, before, after, old, new))
    return changes


def _rules_by_tool(trace: Trace, numbers: runs.Runs) -> dict[str | None, list[int]]:
    """The blocks that define each tool, and under None those of the system rules."""
    found: dict[str | None, list[int]] = {}
    for number in runs.members(numbers):
        block = trace.blocks[number]
        if block.kind in ("system_prompt", "managed_policy", "tool_definition"):
            found.setdefault(block.tool, []).append(number)
    return found


def change_findings(changes: list[RulesChange]) -> Iterator[Finding]:
    if found := [_thinning(change) for change in changes if change.lost]:
        yield found[0].with_repeats(found[1:])


def _thinning(change: RulesChange) -> Finding:
    what = f"The definition of {change.tool}" if change.tool else "The system rules"
    message = f"{what} lost {', '.join(change.lost[:3])}. Such structure costs few tokens, and models rely on it."
    return Finding.at(change.step, "rules.thinned", message, evidence=change.before + change.after)


def rules_text(trace: Trace, numbers: tuple[int, ...]) -> str:
    """Blocks of rules or tool definitions as one text, laid out to be compared line by line."""
    return "\n\n".join(_readable(trace.blocks[number]) for number in numbers)


def _readable(block: Block) -> str:
    if block.kind == "tool_definition":
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(block.text), indent=1, sort_keys=True, ensure_ascii=False)
    return block.text


def _described(definition: str) -> dict[str, bool]:
    """For the tool and each of its parameters, whether it has a description."""
    with suppress(ValueError, AttributeError, RecursionError):
        tool = json.loads(definition)
        tool = tool.get("function", tool)
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema") or {}
        return {"": bool(tool.get("description")), **dict(_fields(schema, ""))}
    return {}


def _fields(schema: Any, prefix: str) -> Iterator[tuple[str, bool]]:
    for name, field in (schema.get("properties") or {}).items():
        yield prefix + name, bool(field.get("description"))
        yield from _fields(field.get("items") or field, f"{prefix}{name}.")
