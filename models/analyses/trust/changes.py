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
from inview.models.facts.trace import Block
from inview.models.rules.findings import Finding

_HEADING = re.compile(r"^(?:#{1,6} [^\n]{1,120}|<\w{2,40}>)$", re.MULTILINE)
# Aligning lines, and looking for each heading's text, take quadratic time.
_MOST_ALIGNED, _MOST_HEADINGS = 4000, 200


@dataclass(frozen=True, slots=True)
class RulesChange:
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
        return [sign + line for sign, lines in (("-", old), ("+", new)) for line in lines if line not in shared]

    @property
    def lost(self) -> list[str]:
        """Headings whose text stayed, and descriptions whose field stayed."""
        if not (self.before and self.after):
            return []
        if self.tool:
            was, now = _described(self.old), _described(self.new)
            return [f"the description of {path or self.tool}" for path in was if was[path] and now.get(path) is False]
        sections = zip(_HEADING.findall(self.old), _HEADING.split(self.old)[1:], strict=True)
        headings = _HEADING.findall(self.new)
        kept, still = len(headings) >= len(_HEADING.findall(self.old)), set(headings)
        flat = " ".join(self.new.split())
        return [
            f"the heading “{heading}”"
            for heading, body in [section for section in sections if section[0] not in still][:_MOST_HEADINGS]
            if not kept and heading not in self.new and (opening := " ".join(body.split()[:6])) and opening in flat
        ]


def find_changes(facts: Reconstruction) -> list[RulesChange]:
    blocks, changes = facts.trace.blocks, []
    for step in facts.steps:
        if not step.parent or step.parent.call.agent != step.call.agent:
            continue
        sides: dict[str | None, tuple[list[int], list[int]]] = {}
        for side, moved in enumerate((step.left, step.entered)):
            for number in runs.members(moved):
                if blocks[number].kind in ("system_prompt", "managed_policy", "tool_definition"):
                    sides.setdefault(blocks[number].tool, ([], []))[side].append(number)
        for tool, (before, after) in sides.items():
            old, new = ("\n\n".join(readable(blocks[number]) for number in numbers) for numbers in (before, after))
            if old != new:
                changes.append(RulesChange(step, tool, tuple(before), tuple(after), old, new))
    return changes


def change_findings(changes: list[RulesChange]) -> Iterator[Finding]:
    if thinned := [change for change in changes if change.lost]:
        first = thinned[0]
        what = f"The definition of {first.tool}" if first.tool else "The system rules"
        message = f"{what} lost {', '.join(first.lost[:3])}. Such structure costs few tokens, and models rely on it."
        yield Finding.at(first.step, "rules.thinned", message, evidence=first.before + first.after).once_of(
            len(thinned), "change"
        )


def readable(block: Block) -> str:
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
