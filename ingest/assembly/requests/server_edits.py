"""What the server takes out of a request that the client sent whole."""

import re
from collections.abc import Container

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.requests.exchange import Exchange
from inview.ingest.decoders.content import THOUGHTS, as_list
from inview.ingest.decoders.parts import CALLED_BY_PROGRAM, UNTIL_NEXT_USER_MESSAGE, Part, cleared
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json

SHEDS_REASONING = re.compile(r"o\d|gpt-5(?!\.[6-9]|\.\d\d)")
"""By default the Responses API leaves out these models' reasoning from before the latest user message."""

# The ids of calls that Anthropic answers itself, inside the assistant's message.
_SERVER_CALLS = ("srvtoolu_", "mcptoolu_")


def after_compaction(history: list[int], blocks: TraceBuilder, inline_summaries: Container[int]) -> list[int]:
    """What the model sees of a history: its last compaction item, what follows, and the instructions before it.

    The compact endpoint is the exception: it returns the user's messages and then the item, and those are seen.
    """
    if "compaction" not in blocks.labels:
        return history
    last = max((index for index, number in enumerate(history) if blocks[number].label == "compaction"), default=0)
    if last == 0:
        return history
    before = history[:last]
    has_turns = any(blocks[number].role in ("assistant", "tool") for number in before)
    if not has_turns and history[last] not in inline_summaries:
        return history
    if not blocks[history[last]].opaque:
        # Anthropic's summary can be read, and replaces system messages too.
        return history[last:]
    instructions = [number for number in before if blocks[number].role in ("system", "developer")]
    return instructions + history[last:]


def without_expired_messages(history: list[int], blocks: TraceBuilder) -> list[int]:
    """The history without the system messages that asked to be cleared at a user message which has come."""
    if UNTIL_NEXT_USER_MESSAGE not in blocks.labels:
        return history
    last_from_user = 0
    for index, number in enumerate(history):
        block = blocks[number]
        if block.role == "user" or (block.role == "tool" and not (block.call_id or "").startswith(_SERVER_CALLS)):
            last_from_user = index
    earlier = [number for number in history[:last_from_user] if blocks[number].label != UNTIL_NEXT_USER_MESSAGE]
    return earlier + history[last_from_user:]


def without_program_calls(history: list[int], blocks: TraceBuilder) -> list[int]:
    """The history without the calls that a program made, and their results. The model gets only what it prints."""
    if CALLED_BY_PROGRAM not in blocks.labels:
        return history
    call_ids = {blocks[number].call_id for number in history if blocks[number].label == CALLED_BY_PROGRAM} - {None}
    return [number for number in history if blocks[number].call_id not in call_ids]


def without_earlier_reasoning(history: list[int], blocks: TraceBuilder, exchange: Exchange) -> list[int]:
    """The history without the reasoning from before the latest user message, where OpenAI leaves that out."""
    if not shows_only_current_turn(exchange):
        return history
    turn_start = 0
    for index, number in enumerate(history):
        if blocks[number].kind in ("user_message", "task"):
            turn_start = index
    earlier = [number for number in history[:turn_start] if blocks[number].kind != "reasoning" or blocks[number].label]
    return earlier + history[turn_start:]


def dropped_thoughts(sent: list[int], blocks: TraceBuilder, exchange: Exchange) -> set[int]:
    """The thinking blocks that Anthropic says it dropped. It names each by its position in the request's messages."""
    paths = {edit.get("path") for edit in exchange.response.edits if edit.get("type") == "thinking_dropped"}
    if not paths:
        return set()
    thought_paths = [
        f"messages.{row}.content.{column}"
        for row, message in enumerate(exchange.body.get("messages") or ())
        for column, item in enumerate(as_list(member(message, "content")))
        if member(item, "type") in THOUGHTS
    ]
    thoughts = [number for number in sent if blocks[number].kind == "reasoning" and not blocks[number].label]
    # They pair from the end, since a request that continues a thread has only the newest.
    return {number for number, path in zip(thoughts[::-1], thought_paths[::-1], strict=False) if path in paths}


def apply_edits(history: list[Part], edits: list[Json], body: Json) -> list[Part]:
    """The history after the server's edits. The response gives only counts; the oldest content goes first."""
    for edit in edits:
        requested = member(body, "context_management", "edits") or ()
        settings: Json = next((wanted for wanted in requested if wanted["type"] == edit["type"]), {})
        if count := edit.get("cleared_tool_uses"):
            history = _clear_results(history, count, settings)
        if count := edit.get("cleared_thinking_turns"):
            history = _clear_thinking(history, count)
    return history


def shows_only_current_turn(exchange: Exchange) -> bool:
    """The response says which reasoning was shown. Failing that the request may, and else the model decides."""
    for context in (exchange.response.reasoning_context, text_at(exchange.body, "reasoning", "context")):
        if context in ("current_turn", "all_turns"):
            return context == "current_turn"
    model = exchange.response.model or text_at(exchange.body, "model") or ""
    return "input" in exchange.body and bool(SHEDS_REASONING.match(model.rpartition("/")[2]))


def _clear_results(history: list[Part], count: int, settings: Json) -> list[Part]:
    spared = settings.get("exclude_tools") or ()
    calls = [part for part in history if part.kind == "tool_call" and part.tool not in spared][:count]
    gone = {call.call_id for call in calls}
    inputs = settings.get("clear_tool_inputs")
    kept = []
    for part in history:
        if part.call_id not in gone:
            kept.append(part)
        elif part.kind == "tool_call":
            emptied = inputs is True or (isinstance(inputs, list) and part.tool in inputs)
            kept.append(part._replace(text="{}") if emptied else part)
        elif not part.continues:
            kept.append(cleared(part))
    return kept


def _clear_thinking(history: list[Part], count: int) -> list[Part]:
    turn = 0
    cleared_turns: set[int] = set()
    kept = []
    for part in history:
        if part.kind == "user_message":
            turn += 1
        if part.kind == "reasoning" and len(cleared_turns) < count:
            cleared_turns.add(turn)
        if part.kind != "reasoning" or turn not in cleared_turns:
            kept.append(part)
    return kept
