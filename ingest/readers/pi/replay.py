"""Replays a session's tree. Each entry keeps the transcript that it leaves, so a branch starts from its parent's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.pi.messages import parts_of, prompt_changes, usage_of
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import MAIN, Usage

_NOT_INPUT = {"thinking_level_change", "active_tools_change", "custom", "label"}
# OpenClaw notes what it delivered to a chat as a reply under its own name.
_NOT_A_PROVIDER = ("openclaw", "clawdbot")


@dataclass(eq=False, repr=False)
class _PiEntry:
    """One entry of the session's tree, with the state that it leaves."""

    transcript: Transcript
    parent: Self | None = None
    own: list[int] = field(default_factory=list)
    """The blocks of its message."""
    shape: Json = field(default_factory=dict)
    """What a replacement for that message's content needs of the rest."""
    stand_ins: list[int] = field(default_factory=list)
    """The results that pi made up before it, for calls that had none."""
    prompt: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    """The blocks of each tool and of each section of the system prompt."""
    versions: list[int] = field(default_factory=list)
    """Every block that its message has had, on any branch, sorted."""
    edit: tuple[Self, list[int]] | None = None
    """An earlier entry, and the blocks that replace its own from here on."""
    unanswered: tuple[str | None, ...] = ()
    """The ids of the tool calls that still wait for a result."""
    selected: Json = field(default_factory=dict)
    """The model and the provider in use, which also write the summaries."""

    def child(self) -> Self:
        branch = self.transcript.branch()
        return replace(self, transcript=branch, parent=self, own=[], shape={}, stand_ins=[], versions=[], edit=None)

    def path(self) -> Iterator[Self]:
        """This entry, and then each one above it."""
        node: Self | None = self
        while node:
            yield node
            node = node.parent


class PiReplay:
    def __init__(self, builder: TraceBuilder) -> None:
        self.builder = builder
        self._root = _PiEntry(Transcript(builder))
        self.header: Json = {}
        self.title: str | None = None
        self.cwd: str | None = None
        self._in_order: list[_PiEntry] = []
        self._by_id: dict[str, _PiEntry] = {}
        self._thinker_by_thought: dict[int, str] = {}
        """The provider, API and model that wrote each block of reasoning."""
        self._thinker_by_call: dict[str, str] = {}
        self._reasoners: set[str] = set()
        self._filtered: dict[str, tuple[Runs, Runs]] = {}
        """For each thinker, its latest history and what it was given of that."""

    def add(self, entry: Json, place: Place) -> None:
        if self.builder.anomalies.is_repeat(_identity(entry), place):
            return
        self._root.transcript.begin(place)
        node = self._child(entry, place)
        self._in_order.append(node)
        self._by_id[as_text(entry.get("id"))] = node
        match kind := entry.get("type"):
            case "session":
                self.header = self.header or entry
                self.cwd = text_at(entry, "cwd")
            case "session_info":
                self.title = text_at(entry, "name")
            case "model_change":
                node.selected = {"model": entry.get("modelId"), "provider": entry.get("provider")}
            case "usage":
                self._bill(node, text_at(entry, "kind") or "usage", entry, entry, place)
            case "message":
                self._message(node, entry, place)
            case "custom_message":
                self._say(node, entry | {"role": "custom"}, place)
            case "branch_summary":
                self._bill_summary(node, "branch summary", entry, place)
                self._say(node, entry | {"role": "branchSummary"}, place)
                node.transcript.cut("rewound", "branch summary")
            case "compaction":
                self._bill_summary(node, "compaction", entry, place)
                self._compact(node, entry, place)
            case "context_edit":
                self._edit(node, entry, place)
            case _ if kind not in _NOT_INPUT:
                self.builder.anomalies.unknown_record(kind, entry, place)

    def _child(self, entry: Json, place: Place) -> _PiEntry:
        """A new node below the entry's parent. Version 1 has no links, and each entry follows the one before."""
        previous = self._in_order[-1] if self._in_order else self._root
        if "parentId" not in entry:
            return previous.child()
        link = as_text(entry["parentId"])
        if not link:
            return self._root.child()
        if link in self._by_id:
            return self._by_id[link].child()
        self.builder.anomalies.note("record", place, "whose parent is missing")
        node = previous.child()
        node.transcript.partial = True
        return node

    def _message(self, node: _PiEntry, entry: Json, place: Place) -> None:
        message = entry["message"]
        if message["role"] == "system":
            self._set_prompt(node, message, place)
        elif message["role"] != "assistant":
            self._say(node, message, place)
            self._bill(node, text_at(message, "toolName") or "tool", entry, message, place)
        elif _reached_a_model(message):
            self._call(node, entry, place)

    def _say(self, node: _PiEntry, message: Json, place: Place) -> None:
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

    def _hold(self, node: _PiEntry, message: Json, numbers: list[int]) -> None:
        node.own = numbers
        node.versions = numbers
        node.transcript.extend(numbers)
        node.shape = {key: message.get(key) for key in ("role", "toolCallId", "toolName", "isError", "customType")}

    def _answer_the_rest(self, node: _PiEntry, place: Place) -> None:
        stand_in = Part("tool_result", "tool", "No result provided", failed=True)
        node.stand_ins = node.transcript.add([stand_in._replace(call_id=call) for call in node.unanswered], place)
        node.unanswered = ()

    def _call(self, node: _PiEntry, entry: Json, place: Place) -> None:
        message = entry["message"]
        self._answer_the_rest(node, place)
        node.selected = {"model": message.get("model"), "provider": message.get("provider")}
        thinker = as_text([message.get(key) for key in ("provider", "api", "model")])
        given = runs.join(*map(runs.of, node.prompt.values()), self._history_for(thinker, node.transcript))
        parts = parts_of(message) or []
        output = node.transcript.write(parts, place)
        for number in output:
            if self.builder[number].kind == "reasoning":
                self._thinker_by_thought[number] = thinker
                self._reasoners.add(thinker)
        stop = text_at(message, "stopReason")
        error = None
        if stop in ("error", "aborted"):
            error = text_at(message, "errorMessage") or stop
        else:
            self._hold(node, message, output)
            node.unanswered = tuple(part.call_id for part in parts if part.kind == "tool_call")
        # An entry's id is short, and unique only within its file.
        own_id = stable_id(entry["id"], entry.get("timestamp")) if entry.get("id") else None
        call = node.transcript.record(
            text_at(message, "responseId") or own_id,
            given,
            output,
            place,
            model=message.get("responseModel") or message.get("model"),
            time=read_time(message.get("timestamp") or entry.get("timestamp"), place, self.builder.anomalies),
            usage=usage_of(message),
            error=error,
            stop_reason=stop,
            cwd=self.cwd,
            unrecorded=() if node.prompt else ("system", "tools"),
        )
        self._thinker_by_call[call.id] = thinker

    def _history_for(self, thinker: str, transcript: Transcript) -> Runs:
        """The history without the reasoning of other models, which pi leaves out of a request."""
        history = transcript.history
        if self._reasoners <= {thinker}:
            return history

        def is_sent(number: int) -> bool:
            return self._thinker_by_thought.get(number, thinker) == thinker

        if transcript.parent and self._thinker_by_call[transcript.parent] != thinker:
            parent = self.builder.calls[transcript.parent]
            held_before = set(runs.members(parent.input + parent.output))
            if gone := [number for number in transcript.members() if number in held_before and not is_sent(number)]:
                transcript.cut("dropped", "a change of model", gone)
        earlier, given = self._filtered.get(thinker, ((), ()))
        shared = runs.shared_start(earlier, history)
        changed = sum(1 for number in runs.members(runs.between(earlier, shared)) if is_sent(number))
        rest = filter(is_sent, runs.members(runs.between(history, shared)))
        given = runs.join(runs.between(given, 0, runs.size(given) - changed), runs.of(rest))
        self._filtered[thinker] = history, given
        return given

    def _bill_summary(self, node: _PiEntry, name: str, entry: Json, place: Place) -> None:
        """Records the call that wrote a summary. Which model an extension used for it is not logged."""
        model = {} if entry.get("fromHook") else node.selected
        self._bill(node, name, entry, model | entry, place)
        if entry.get("summary") and not (entry.get("usage") or entry.get("fromHook")):
            node.transcript.unbilled_summary = True

    def _bill(self, node: _PiEntry, name: str, entry: Json, spent: Json, place: Place) -> None:
        """Records a call outside the conversation, if `spent` has the usage of one."""
        usage = usage_of(spent)
        if usage != Usage():
            identity = stable_id(name, as_text(entry.get("id")), as_text(entry.get("timestamp")))
            time = read_time(entry.get("timestamp"), place, self.builder.anomalies)
            node.transcript.record_aside(name, identity, place, model=spent.get("model"), time=time, usage=usage)

    def _set_prompt(self, node: _PiEntry, message: Json, place: Place, *, whole: bool = False) -> None:
        changes = prompt_changes(message).items()
        held = {key: self.builder.align(MAIN, parts, node.prompt.get(key, []), place) for key, parts in changes}
        node.prompt = held if whole else node.prompt | held

    def _compact(self, node: _PiEntry, entry: Json, place: Place) -> None:
        # The summary is not the node's own: a later compaction that keeps this entry does not keep its summary.
        summary = node.transcript.write(parts_of(entry | {"role": "compactionSummary"}) or [], place)
        if entry.get("systemMessage"):
            self._set_prompt(node, entry["systemMessage"], place, whole=True)
        kept = _blocks_since(self._first_kept(entry), node)
        node.transcript.keep(summary + kept)
        if not kept:
            node.unanswered = ()
        node.transcript.cut("compacted", "an extension" if entry.get("fromHook") else None)

    def _first_kept(self, compaction: Json) -> _PiEntry | None:
        index = compaction.get("firstKeptEntryIndex")
        if index is None:
            return self._by_id.get(as_text(compaction.get("firstKeptEntryId")) or "-")
        return self._in_order[index] if 0 <= index < len(self._in_order) else None

    def _edit(self, node: _PiEntry, entry: Json, place: Place) -> None:
        """An extension replaces or removes one earlier message, on this branch alone."""
        target = self._by_id[entry["targetId"]]
        replacement = entry["replacement"]
        old = list(runs.among(target.versions, node.transcript.history))[::-1]
        if not old:
            return
        parts = parts_of(target.shape | {"content": replacement["content"]}) if replacement else None
        new = self.builder.align(MAIN, parts or [], old, place)
        node.transcript.history = runs.replaced(node.transcript.history, old, new)
        target.versions = sorted({*target.versions, *new})
        node.edit = target, new
        if gone := [number for number in old if number not in new]:
            node.transcript.cut("cleared" if new else "dropped", "context edit", gone)


def _identity(entry: Json) -> str | None:
    """What tells an entry from every other. In version 1, which has no ids, that takes all of it."""
    if entry.get("id"):
        return as_text([entry.get(key) for key in ("type", "id", "parentId", "timestamp")])
    return stable_id(as_text(entry)) if entry.get("timestamp") else None


def _blocks_since(first: _PiEntry | None, last: _PiEntry) -> list[int]:
    """The blocks of the entries from one down to another. There are none if `first` is not above `last`."""
    if first is None:
        return []
    messages = []
    edits: dict[_PiEntry, list[int]] = {}
    for earlier in last.path():
        if earlier.edit:
            edits.setdefault(*earlier.edit)
        messages.append(earlier.stand_ins + edits.get(earlier, earlier.own))
        if earlier is first:
            return [number for numbers in reversed(messages) for number in numbers]
    return []


def _reached_a_model(reply: Json) -> bool:
    """Nothing shows that a request was sent if the user stopped it before any answer."""
    unanswered = reply.get("stopReason") == "aborted" and not (reply.get("content") or usage_of(reply).input_tokens)
    return not unanswered and reply.get("provider") not in _NOT_A_PROVIDER
