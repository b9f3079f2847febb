"""The words for a transcript, which the page, the terminal and the report share."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from inview.models.context.text.plurals import counted
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.output import ToolOutput
from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis
from inview.models.results.transcript.calls import as_text, main_argument
from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.view import Presence
from inview.viewer.wording import phrases
from inview.viewer.wording.masking import mask
from inview.viewer.wording.phrases import estimate

PRESENCES: dict[Presence, str] = {
    "held": "in the input",
    "written": "written by this call",
    "left": "left the context",
    "unknown": "may have left the context",
    "later": "comes later",
    "elsewhere": "only in another agent's context",
    "unsent": "never sent to the model",
}
OUTCOME_SIGNS = {"succeeded": "✓", "failed": "✕", "refused": "⊘", "unknown": "·"}
_RAISED = re.compile(r"^[\w.]{0,200}(?:Error|Exception)\b.*", re.MULTILINE)
_CUTS = {
    "dropped": "Content dropped",
    "cleared": "Results cleared",
    "compacted": "Context compacted",
    "externalised": "Content moved out",
    "truncated": "Content cut short",
    "rewound": "Conversation rewound",
    "unexplained": "The input shrank, unexplained",
}
_TITLES = {
    "setup": "Instructions and tools",
    "reply": "Assistant",
    "reasoning": "Thinking",
    "summary": "Summary",
    "report": "Subagent's report",
    "failure": "The model call failed",
    "blank": "No response in the log",
    "agent": "Subagent",
}


def title(trace: Trace, entry: Entry) -> str:
    """What an entry is, in a word or two. For a call it is the tool's name, which is trace text."""
    if entry.call:
        return entry.call.tool or "Tool"
    if entry.cut:
        return _CUTS[entry.cut.kind]
    if entry.kind in _TITLES:
        return _TITLES[entry.kind]
    kind = trace.blocks[entry.blocks[0]].kind
    return "User" if kind == "user_message" else kind.replace("_", " ").capitalize()


def gist(trace: Trace, entry: Entry, masked: Callable[[str], str] = mask) -> str:
    """What an entry says, masked and not yet shortened. For a call it is the main argument."""
    if entry.call:
        call = masked_call(trace, entry.call, masked)
        return _from_project(trace, call.answer or masked(main_argument(call)))
    if cut := entry.cut:
        size = "" if cut.tokens is None else f"{estimate(cut.tokens)} tokens; "
        trigger = f" (trigger: {masked(cut.trigger)})" if cut.trigger else ""
        return f"{size}{phrases.BASES[cut.basis]}{trigger}"
    if entry.kind == "failure":
        return masked(entry.step.call.error or "")
    if entry.kind == "agent":
        return masked(phrases.agent_names(trace)[entry.step.call.agent])
    blocks = [trace.blocks[number] for number in entry.blocks]
    if entry.kind == "setup":
        kinds = Counter(block.kind.replace("_", " ") for block in blocks if block.kind != "tool_preamble")
        return ", ".join(counted(count, kind) for kind, count in kinds.items())
    return "".join(masked(block.text) or phrases.content_note(block) or "" for block in blocks)


def result_gist(trace: Trace, entry: Entry, masked: Callable[[str], str] = mask) -> str:
    """What an entry's call returned, masked and without the harness's wrapping. Of a traceback, the error."""
    if not entry.call or not entry.call.results:
        return ""
    block = trace.blocks[entry.call.results[0]]
    text = masked(block.text)
    body = ToolOutput(text, block.failed).body.strip() or text
    if "Traceback (most recent call last):" in body and (errors := _RAISED.findall(body)):
        body = errors[-1]
    return _from_project(trace, body) or masked(phrases.content_note(block) or "")


def block_line(analysis: Analysis, number: int) -> str:
    """A block's name, with its first words where the name does not tell it from others."""
    name = phrases.block_name(analysis, number)
    text = analysis.trace.blocks[number].text
    return f"{name}: {phrases.snippet(text, 80)}" if text and ":" not in name else name


def masked_call(trace: Trace, call: ToolCall, masked: Callable[[str], str] = mask) -> ToolCall:
    """A call with its arguments masked as one text, since a secret may be known only by its argument's name."""
    block = trace.blocks[call.block]
    text = block.text if block.kind == "tool_call" else as_text(call.arguments)
    shown = masked(text)
    if shown == text:
        return call
    arguments = {"input": shown}
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(shown), dict):
            arguments = parsed
    return replace(call, arguments=arguments, answer=masked(call.answer))


def _from_project(trace: Trace, text: str) -> str:
    """The text with paths inside the project's folder made relative."""
    return text.replace(f"{trace.project}/", "") if trace.project and trace.project.startswith("/") else text
