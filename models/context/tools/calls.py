"""Pairs each tool result with the call that asked for it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic_core import from_json

from inview.models.context.conventions import EDITOR_COMMANDS
from inview.models.context.memory import remembered
from inview.models.context.text.names import mentions
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.speaking import described_as_speaking, words_to_user
from inview.models.facts import runs
from inview.models.facts.trace import Block, Trace
from inview.models.rules.policy import Action, Policy, default_policy, names_tool

_SUMMARISES = re.compile(r'"description": ?"(?:[^"]{0,40}\b(?:summary|digest)(?: of|\.?")|Summari[sz]e)')
_SHELL_FENCE = re.compile(r"^```\w{0,20}(?:bash|sh|shell)\w{0,20}\n((?:(?!```)[^\n]*\n)*+)```", re.MULTILINE)
_PYTHON_FENCE = re.compile(r"^```(?:py|python3?)\n((?:(?!```)[^\n]*\n)*+)```", re.MULTILINE)
_CALL_SYNTAX = re.compile(r"Action|[<({]|```")
_NO_RESULT = ToolOutput("", False)


@dataclass(slots=True, eq=False)
class ToolCall:
    """One use of a tool. `block` and `results` are positions in `Trace.blocks`."""

    block: int
    tool: str
    action: Action | None
    arguments: dict[str, Any]
    cwd: str | None
    results: list[int] = field(default_factory=list)
    answer: str = ""
    """The prose that it hands to the user, if it is such a tool."""
    output: ToolOutput = field(default=_NO_RESULT, repr=False)
    """What its first result says."""

    def add_result(self, number: int, block: Block) -> None:
        if not self.results:
            self.output = output_of(block)
        self.results.append(number)

    def first_argument(self, *keys: str) -> Any:
        """The first of these arguments that is given and not empty, else None."""
        return next(filter(None, map(self.arguments.get, keys)), None)


def output_of(block: Block, replaces: str | None = None) -> ToolOutput:
    return _output(block.text, block.failed, replaces, bool(block.media or block.opaque))


@remembered
def _output(text: str, failed: bool, replaces: str | None, has_media: bool) -> ToolOutput:
    return ToolOutput(text, failed, replaces, has_media=has_media)


@remembered
def _is_listing(text: str, failed: bool) -> bool:
    return ToolOutput(text[:1200], failed).is_listing


def pair_tool_calls(trace: Trace, policy: Policy) -> dict[int, ToolCall]:
    """The call behind each block that is a tool call or came back from one, by block number."""
    definitions = [block for block in trace.blocks if block.kind == "tool_definition"]
    summarisers = {block.tool for block in definitions if _SUMMARISES.search(block.text, 0, 400)}
    speakers = {block.tool for block in definitions if described_as_speaking(block.text)}

    @cache
    def action_of(tool: str) -> Action | None:
        for entry in policy.tools + default_policy().tools:
            if names_tool(entry.name, tool):
                return entry.action
        return "digest" if tool in summarisers else None

    folders = {number: call.cwd for call in trace.invocations for number in runs.members(call.output)}
    calls: dict[int, ToolCall] = {}
    # Some servers number their calls afresh each turn, so the latest call with an id is the one answered.
    latest: dict[str | None, ToolCall] = {}
    unanswered: list[ToolCall] = []
    for number, block in enumerate(trace.blocks):
        call_id = block.call_id or None
        if block.role == "assistant" and number and trace.blocks[number - 1].role != "assistant":
            unanswered = []
        if block.kind == "tool_result" and not block.continues and (answered := _answered(trace, block, unanswered)):
            unanswered[:] = [call for call in unanswered if call is not answered]
            latest[call_id] = answered
        if block.kind == "tool_call":
            tool = block.tool or ""
            arguments = _arguments(block.text)
            action = action_of(tool) or _editor_action(arguments)
            call = ToolCall(number, tool, action, arguments, folders.get(number) or trace.project)
            call.answer = words_to_user(tool, arguments, described=tool in speakers)
            calls[number] = latest[call_id] = call
            unanswered.append(call)
        elif (call_id or block.kind == "tool_result") and call_id in latest:
            call = calls[number] = latest[call_id]
            if block.kind == "tool_result":
                call.add_result(number, block)
                if call.action == "read" and _is_listing(block.text, block.failed):
                    call.action = "list"
        elif block.kind == "tool_result" and block.tool:
            calls[number] = ToolCall(number, block.tool, action_of(block.tool), {}, trace.project)
            calls[number].add_result(number, block)
        elif block.kind == "tool_result" and number and trace.blocks[number - 1].kind == "reply":
            calls[number - 1] = calls[number] = _written_out(trace, number - 1, folders.get(number - 1))
            calls[number].add_result(number, block)
    return calls


def _answered(trace: Trace, result: Block, unanswered: list[ToolCall]) -> ToolCall | None:
    """Which of a response's calls a result answers. Where ids are missing or shared, its tool and the order decide."""
    ids = [(call, trace.blocks[call.block].call_id) for call in unanswered]
    fitting = [call for call, call_id in ids if call_id == result.call_id]
    if not fitting:
        fitting = [call for call, call_id in ids if not call_id or not result.call_id]
    same_tool = [call for call in fitting if call.tool == result.tool]
    return next(iter(same_tool or fitting), None)


def _editor_action(arguments: dict[str, Any]) -> Action | None:
    return EDITOR_COMMANDS.get(str(arguments.get("command"))) if "path" in arguments else None


def _written_out(trace: Trace, reply: int, cwd: str | None) -> ToolCall:
    """A call that a reply spells out in its text: a fence of shell or Python, or an action followed by its input."""
    text = trace.blocks[reply].text
    if commands := _SHELL_FENCE.findall(text):
        return ToolCall(reply, "bash", "shell", {"command": commands[-1]}, cwd)
    if scripts := _PYTHON_FENCE.findall(text):
        return ToolCall(reply, "python", "shell", {"code": "\n".join(scripts)}, cwd)
    named = [mention.name for mention in mentions(text.rpartition("Action")[2])] if _CALL_SYNTAX.search(text) else []
    return ToolCall(reply, "tool", None, {"paths": named}, cwd)


@remembered
def _arguments(text: str) -> dict[str, Any]:
    """Free-form input, such as a patch or a script, goes under `input`."""
    with suppress(ValueError):
        if isinstance(parsed := from_json(text), dict):
            return parsed
    return {"input": text}
