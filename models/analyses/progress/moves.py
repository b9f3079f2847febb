"""What each agent did, call by call, in the form that the rules about progress read."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from inview.models.context.conventions import tool_habits
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import CallOutcome, changes_something
from inview.models.context.tools.speaking import name_words
from inview.models.facts import runs

_ONLY_SLEEPS = re.compile(r"\s*sleep [0-9.]+[smh]?\s*(?:$|(?:;|&&)\s*(?:echo|tail|cat|ps|gh|kubectl|curl|ls|jobs)\b)")
_ONLY_PRINTS = re.compile(r"\s*(?:(?:cat|grep|rg|ls|head|tail|wc|pwd|nl|sed -n|git (?:status|diff|log|show))\b[^>]*)?")
_SEPARATOR = re.compile(r"&&|\||;|\n")
_NOT_YET = re.compile(r"\b(?:running|pending|queued|in.progress|processing)\b", re.IGNORECASE)


@dataclass
class Move:
    """One tool call, with the step that made it and how it ended."""

    step: Step
    call: ToolCall
    outcome: CallOutcome
    result: str

    @property
    def evidence(self) -> tuple[int, ...]:
        return (self.call.block, *self.call.results[:1])

    @cached_property
    def only_waits(self) -> bool:
        """It starts nothing: it sleeps, or looks again at something that is running."""
        call = self.call
        if typed := tool_habits(call.tool).typed_key:
            return not call.arguments.get(typed)
        if self._command is not None:
            return not self._command.strip() or bool(_ONLY_SLEEPS.match(self._command))
        words = name_words(call.tool)
        if {"status", "progress"} & set(words) and not changes_something(call):
            return bool(_NOT_YET.search(self.result, 0, 300))
        return tool_habits(call.tool).waits or bool(words and words[0] in ("wait", "sleep", "poll"))

    @property
    def may_change_results(self) -> bool:
        """Another call may give something else after it."""
        if self._command is not None:
            parts = _SEPARATOR.split(self._command)
            return not all(_ONLY_PRINTS.fullmatch(part) for part in parts)
        return self.call.action in ("shell", "delegate")

    @cached_property
    def _command(self) -> str | None:
        if self.call.action != "shell":
            return None
        given = (self.call.arguments.get(key) for key in ("command", "cmd", "keystrokes"))
        return next((command for command in given if isinstance(command, str)), None)


def moves_by_agent(facts: Reconstruction) -> dict[str, list[Move]]:
    moves = defaultdict(list)
    for step in facts.steps:
        for call in calls_of(facts, step):
            result = facts.trace.blocks[call.results[0]].text if call.results else ""
            moves[step.call.agent].append(Move(step, call, facts.outcomes[call.block], result))
    return moves


def calls_of(facts: Reconstruction, step: Step) -> list[ToolCall]:
    """The tool calls that a step's response made."""
    calls = facts.tool_calls
    return [calls[n] for n in runs.members(step.call.output) if n in calls and calls[n].block == n]
