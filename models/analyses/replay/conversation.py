"""Makes a valid conversation of a changed input, in no provider's form.

Providers refuse a tool call without its result, and a result without its call. So here a call holds its result. Where
one of the two is removed, it is only emptied; the pair goes when both are.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from inview.models.analyses.replay.variants import ChangedInput, is_sendable
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Role
from inview.models.facts.trace import Block

NO_CONTENT = "[no content]"


@dataclass(slots=True)
class AnsweredCall:
    id: str
    """Unique in the conversation, and the same in every variant."""
    tool: str
    arguments: str | None
    """None if the call was removed."""
    result_parts: list[str] = field(default_factory=list)
    failed: bool = False

    @property
    def result(self) -> str:
        """It is empty only where the tool succeeded and said nothing. Some APIs refuse an empty error."""
        text = joined(self.result_parts)
        if not text and (self.failed or not self.result_parts):
            return NO_CONTENT
        return text


@dataclass(slots=True)
class Turn:
    role: Role
    """Never `tool`."""
    texts: list[str] = field(default_factory=list)
    calls: list[AnsweredCall] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Conversation:
    turns: list[Turn]
    definitions: list[tuple[str, str]]
    """Each tool's name and its recorded definition."""
    undefined_tools: dict[str, list[str]]
    """The tools whose definitions the trace lacks, each with the names of the arguments that it was given."""


def joined(texts: list[str]) -> str:
    """A message's parts as one text, with a blank line between those that have no space between them."""
    whole = ""
    for text in texts:
        if whole and text and not whole[-1].isspace() and not text[0].isspace():
            whole += "\n\n"
        whole += text
    return whole


def conversation_of(
    facts: Reconstruction, step: Step, changed: ChangedInput, masked: Callable[[str], str] = str
) -> Conversation:
    """`masked` sees each text before it goes in."""
    turns: list[Turn] = []
    definitions = []
    calls: dict[int, AnsweredCall] = {}
    latest_by_id: dict[str, AnsweredCall] = {}
    previous_role = None
    for number in changed.numbers:
        block = facts.trace.blocks[number]
        if not is_sendable(block):
            continue
        is_removed = number in changed.removed
        text = "" if is_removed else masked(changed.stand_ins.get(number) or _text_of(block))
        if block.kind == "tool_definition":
            if text:
                definitions.append((block.tool or "", text))
            continue
        asked = facts.tool_calls.get(number)
        answered = calls.get(asked.block if asked else -1) or latest_by_id.get(block.call_id or "")
        if answered and (block.role == "tool" or block.kind == "tool_result"):
            if not is_removed:
                answered.result_parts.append(text)
                answered.failed = answered.failed or block.failed
            previous_role = "tool"
            continue
        role = _role_of(block)
        if role != previous_role or not (block.continues or role == "assistant"):
            turns.append(Turn(role))
        previous_role = role
        if block.kind == "tool_call":
            calls[number] = AnsweredCall(
                f"call_{stable_id(block.id)}", block.tool or "tool", None if is_removed else text
            )
            turns[-1].calls.append(calls[number])
            if block.call_id:
                latest_by_id[block.call_id] = calls[number]
        elif text.strip():
            turns[-1].texts.append(text)
    return Conversation(_tidied(turns), definitions, undefined_tools(facts, step))


def undefined_tools(facts: Reconstruction, step: Step) -> dict[str, list[str]]:
    """The tools that the agent used and that its input does not define. If none is defined, later uses count too."""
    trace = facts.trace
    defined = {trace.blocks[number].tool for number in trace.of_kind(step.call.input, "tool_definition")}
    held = step.call.input + step.call.output
    if "tools" in step.call.unrecorded or not defined:
        held = runs.union(held, *(call.output for call in trace.invocations if call.agent == step.call.agent))
    arguments: dict[str, dict[str, None]] = {}
    for number in trace.of_kind(held, "tool_call"):
        block = trace.blocks[number]
        if block.tool and block.tool not in defined and is_sendable(block):
            arguments.setdefault(block.tool, {}).update(dict.fromkeys(facts.tool_calls[number].arguments))
    return {tool: list(names) for tool, names in arguments.items()}


def approximations(facts: Reconstruction, step: Step) -> list[str]:
    """How even the unchanged conversation differs from what the model was given."""
    call = step.call
    blocks = [facts.trace.blocks[number] for number in runs.members(call.input)]
    reasons = []
    if call.fidelity == "replayed":
        reasons.append("the request was not recorded, and is rebuilt from the transcript")
    elif call.fidelity != "exact":
        reasons.append("the log lacks part of the history")
    if "system" in call.unrecorded:
        reasons.append("the system prompt was not recorded")
    if "tools" in call.unrecorded or undefined_tools(facts, step):
        reasons.append("tool definitions were not recorded, and are guessed from the calls")
    if any(block.kind == "reasoning" for block in blocks):
        reasons.append("earlier reasoning is left out")
    if any(block.opaque and is_sendable(block) for block in blocks):
        reasons.append("images and other content that the log does not show are left out")
    if any(block.wrapped for block in blocks):
        reasons.append("the harness's wrapper text was not recorded")
    return reasons


def _text_of(block: Block) -> str:
    return NO_CONTENT if block.opaque and not block.text else block.text


def _role_of(block: Block) -> Role:
    """A result whose call is not there can only go as the user's text."""
    if block.kind == "tool_call":
        return "assistant"
    return "user" if block.role == "tool" else block.role


def _tidied(turns: list[Turn]) -> list[Turn]:
    """The turns without those that are now empty, and ending in something for the model to answer."""
    for turn in turns:
        turn.calls = [call for call in turn.calls if call.arguments is not None or call.result_parts]
    kept = [turn for turn in turns if turn.texts or turn.calls]
    spoken = [turn for turn in kept if turn.role in ("user", "assistant")]
    if not spoken or (spoken[-1].role == "assistant" and not spoken[-1].calls):
        kept.append(Turn("user", [NO_CONTENT]))
    return kept
