"""Replays a session's tree. Each entry keeps the state that it leaves, so a branch starts from its parent's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part, as_time
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.pi.messages import parts_of, prompt_changes, usage_of
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Cut

_NOT_INPUT = {"model_change", "thinking_level_change", "active_tools_change", "custom", "label", "usage"}
# OpenClaw notes what it delivered to a chat as a reply under its own name.
_NOT_A_PROVIDER = ("openclaw", "clawdbot")


@dataclass(eq=False, repr=False)
class _Node:
    parent: Self | None = None
    own: list[int] = field(default_factory=list)
    """The blocks of its message."""
    shape: Json = field(default_factory=dict)
    """What a replacement for that message's content needs of the rest."""
    stand_ins: list[int] = field(default_factory=list)
    """The results that pi made up before it, for calls that had none."""
    history: Runs = ()
    prompt: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    edits: dict[Self, list[int]] = field(default_factory=dict)
    unanswered: tuple[str | None, ...] = ()
    call: str | None = None
    cuts: tuple[Cut, ...] = ()
    partial: bool = False

    def path(self) -> Iterator[Self]:
        node: Self | None = self
        while node:
            yield node
            node = node.parent


class Tree:
    def __init__(self, builder: TraceBuilder) -> None:
        self.builder, self.transcript = builder, Transcript(builder)
        self.header: Json = {}
        self.title: str | None = None
        self.cwd: str | None = None
        self._in_order: list[_Node] = []
        self._by_id: dict[str, _Node] = {}

    def add(self, entry: Json, place: Place) -> None:
        if not self._in_order:
            self.transcript.add([], place)
        node = self._child(entry, place)
        self._in_order.append(node)
        self._by_id[as_text(entry.get("id"))] = node
        match kind := entry.get("type"):
            case "session":
                self.header = self.header or entry
                self.cwd = as_text(entry.get("cwd")) or None
            case "session_info":
                self.title = as_text(entry.get("name")) or None
            case "message":
                self._message(node, entry, place)
            case "custom_message":
                self._say(node, entry | {"role": "custom"}, place)
            case "branch_summary":
                self._say(node, entry | {"role": "branchSummary"}, place)
                node.cuts += (Cut(kind="rewound", trigger="branch summary"),)
            case "compaction":
                self._compact(node, entry, place)
            case "context_edit":
                self._edit(node, entry, place)
            case _ if kind not in _NOT_INPUT:
                self.builder.anomalies.unknown("record", kind, place)

    def _child(self, entry: Json, place: Place) -> _Node:
        """Version 1 has no links, and each entry follows the one before."""
        parent, lost = self._in_order[-1] if self._in_order else _Node(), False
        if link := as_text(entry.get("parentId")):
            parent, lost = self._by_id.get(link, parent), link not in self._by_id
        elif "parentId" in entry:
            parent = _Node()
        if lost:
            self.builder.anomalies.note("record", place, "whose parent is missing")
        return replace(parent, parent=parent, own=[], shape={}, stand_ins=[], partial=parent.partial or lost)

    def _message(self, node: _Node, entry: Json, place: Place) -> None:
        message = entry["message"]
        if message["role"] == "system":
            self._set_prompt(node, message, place)
        elif message["role"] != "assistant":
            self._say(node, message, place)
        elif _reached_a_model(message):
            self._call(node, entry, place)

    def _say(self, node: _Node, message: Json, place: Place) -> None:
        if (parts := parts_of(message)) is None:
            self.builder.anomalies.unknown("message", message["role"], place)
        elif message["role"] == "bashExecution" and not parts:
            self.builder.unsent(MAIN, as_text(message.get("output")), None, place)
        elif parts:
            if message["role"] == "toolResult":
                node.unanswered = tuple(call for call in node.unanswered if call != message["toolCallId"])
            else:
                self._answer_the_rest(node, place)
            self._hold(node, message, self.builder.add(MAIN, parts, place))

    def _hold(self, node: _Node, message: Json, numbers: list[int]) -> None:
        node.own, node.history = numbers, runs.join(node.history, runs.of(numbers))
        node.shape = {key: message.get(key) for key in ("role", "toolCallId", "toolName", "isError", "customType")}

    def _answer_the_rest(self, node: _Node, place: Place) -> None:
        parts = [Part("tool_result", "tool", "No result provided", call_id=c, failed=True) for c in node.unanswered]
        node.stand_ins, node.unanswered = self.builder.add(MAIN, parts, place), ()
        node.history = runs.join(node.history, runs.of(node.stand_ins))

    def _call(self, node: _Node, entry: Json, place: Place) -> None:
        message, transcript = entry["message"], self.transcript
        self._answer_the_rest(node, place)
        given = runs.join(*map(runs.of, node.prompt.values()), node.history)
        parts = parts_of(message) or []
        output = self.builder.add(MAIN, parts, place)
        stop = as_text(message.get("stopReason")) or None
        failed = stop in ("error", "aborted")
        if not failed:
            self._hold(node, message, output)
            node.unanswered = tuple(part.call_id for part in parts if part.kind == "tool_call")
        # An entry's id is short, and unique only within its file.
        own_id = entry.get("id") and stable_id(entry["id"], entry.get("timestamp"))
        transcript.parent, transcript.cuts = node.call, list(node.cuts)
        call = transcript.record(
            as_text(message.get("responseId")) or own_id,
            given,
            output,
            place,
            model=message.get("model"),
            time=as_time(message.get("timestamp") or entry.get("timestamp")),
            usage=usage_of(message),
            error=as_text(message.get("errorMessage")) or stop if failed else None,
            stop_reason=stop,
            cwd=self.cwd,
            unrecorded=() if node.prompt else ("system", "tools"),
            **({"fidelity": "partial"} if node.partial else {}),
        )
        node.call, node.cuts = call.id, ()

    def _set_prompt(self, node: _Node, message: Json, place: Place, *, whole: bool = False) -> None:
        changes = prompt_changes(message).items()
        held = {key: self.builder.align(MAIN, parts, node.prompt.get(key, []), place) for key, parts in changes}
        node.prompt = held if whole else node.prompt | held

    def _compact(self, node: _Node, entry: Json, place: Place) -> None:
        """The summary is not the node's own: a later compaction that keeps this entry does not keep its summary."""
        summary = self.builder.add(MAIN, parts_of(entry | {"role": "compactionSummary"}) or [], place)
        if entry.get("systemMessage"):
            self._set_prompt(node, entry["systemMessage"], place, whole=True)
        if (index := entry.get("firstKeptEntryIndex")) is None:
            first = self._by_id.get(as_text(entry.get("firstKeptEntryId")) or "-")
        else:
            first = self._in_order[index] if 0 <= index < len(self._in_order) else None
        kept: list[list[int]] = []
        for earlier in node.path():
            kept.append(earlier.stand_ins + node.edits.get(earlier, earlier.own))
            if earlier is first:
                break
        else:
            kept = []
        node.history = runs.join(runs.of(summary), *map(runs.of, reversed(kept)))
        node.unanswered = node.unanswered if any(kept) else ()
        node.cuts += (Cut(kind="compacted", trigger="an extension" if entry.get("fromHook") else None),)

    def _edit(self, node: _Node, entry: Json, place: Place) -> None:
        """An extension replaces or removes one earlier message, on this branch alone."""
        target, replacement = self._by_id[entry["targetId"]], entry["replacement"]
        old = node.edits.get(target, target.own)
        if not (old and runs.holds(node.history, old[0])):
            return
        parts = parts_of(target.shape | {"content": replacement["content"]}) if replacement else None
        new = self.builder.align(MAIN, parts or [], old, place)
        held = list(runs.members(node.history))
        start = held.index(old[0])
        held[start : start + len(old)] = new
        node.history, node.edits = runs.of(held), node.edits | {target: new}
        if gone := tuple(self.builder[number].id for number in old if number not in new):
            node.cuts += (Cut(kind="cleared" if new else "dropped", trigger="context edit", blocks=gone),)


def _reached_a_model(reply: Json) -> bool:
    """Nothing shows that a request was sent if the user stopped it before any answer."""
    unanswered = reply.get("stopReason") == "aborted" and not (reply.get("content") or usage_of(reply).input_tokens)
    return not unanswered and reply.get("provider") not in _NOT_A_PROVIDER
