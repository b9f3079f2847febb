"""What the server takes out of a request that the client sent whole."""

from collections.abc import Container

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.decoders.parts import Part, cleared
from inview.ingest.files.records import Json


def after_compaction(history: list[int], blocks: TraceBuilder, written_inline: Container[int]) -> list[int]:
    """The model's view begins at the last compaction item, and keeps the instructions that came before it.

    The compact endpoint is the exception: it returns the user's messages and then the item, and those are seen.
    """
    if "compaction" not in blocks.labels:
        return history
    last = max((place for place, number in enumerate(history) if blocks[number].label == "compaction"), default=0)
    roles = [blocks[number].role for number in history[:last]]
    if not last or (history[last] not in written_inline and not {"assistant", "tool"} & set(roles)):
        return history
    return [number for number, role in zip(history, roles, strict=False) if role in ("system", "developer")] + history[
        last:
    ]


def apply_edits(history: list[Part], edits: list[Json], body: Json) -> list[Part]:
    """The response gives only counts. The oldest results and thoughts go first."""
    for edit in edits:
        settings: Json = next((e for e in body["context_management"]["edits"] if e["type"] == edit["type"]), {})
        if count := edit.get("cleared_tool_uses"):
            history = _clear_results(history, count, settings)
        if count := edit.get("cleared_thinking_turns"):
            history = _clear_thinking(history, count)
    return history


def _clear_results(history: list[Part], count: int, settings: Json) -> list[Part]:
    spared = settings.get("exclude_tools") or ()
    calls = [part for part in history if part.kind == "tool_call" and part.tool not in spared][:count]
    gone, inputs = {call.call_id for call in calls}, settings.get("clear_tool_inputs")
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
    turn, turns, kept = 0, set[int](), []
    for part in history:
        turn += part.kind == "user_message"
        if part.kind == "reasoning" and len(turns) < count:
            turns.add(turn)
        if part.kind != "reasoning" or turn not in turns:
            kept.append(part)
    return kept
