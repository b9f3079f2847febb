"""What the server takes out of a request that the client sent whole."""

from collections.abc import Container

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part, cleared
from inview.ingest.files.records import Json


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
    instructions = [number for number in before if blocks[number].role in ("system", "developer")]
    return instructions + history[last:]


def apply_edits(history: list[Part], edits: list[Json], body: Json) -> list[Part]:
    """The history after the server's edits. The response gives only counts; the oldest content goes first."""
    for edit in edits:
        requested = body["context_management"]["edits"]
        settings: Json = next((wanted for wanted in requested if wanted["type"] == edit["type"]), {})
        if count := edit.get("cleared_tool_uses"):
            history = _clear_results(history, count, settings)
        if count := edit.get("cleared_thinking_turns"):
            history = _clear_thinking(history, count)
    return history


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
