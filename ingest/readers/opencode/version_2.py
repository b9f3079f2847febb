"""Replays an export of OpenCode 2, where each message has a type, and each of the assistant's is one call."""

from base64 import b64decode
from collections import Counter
from urllib.parse import unquote, urlsplit

from inview.ingest.assembly.builder import TraceBuilder, numbered, read_time
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.content import result_parts, unfamiliar
from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part, as_task, one_message
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member, text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.opencode.parts import distinct, usage_of
from inview.models.facts.taxonomy import Kind, Role

_NOT_INPUT = {"agent-switched", "idle"}
# The messages that are sent as their text alone.
_TEXTS: dict[str, tuple[Kind, Role]] = {
    "synthetic": ("notice", "user"),
    "skill": ("project_rules", "user"),
    "system": ("system_prompt", "system"),
}


class OpenCode2Replay:
    def __init__(self, builder: TraceBuilder, agent: str, document: JsonDocument) -> None:
        self.builder = builder
        self.document = document
        self.transcript = Transcript(builder, agent)
        self.cwd = _first_folder(document.value)
        self.model: Json | None = None
        self.awaits_task = bool(document.value["info"].get("parentID"))
        self.call_ids = Counter[str]()

    def replay(self) -> None:
        self.transcript.begin(self.document.place)
        for message in distinct(self.document.value["messages"], self.document, self.builder.anomalies):
            place = self.document.at(message)
            with self.builder.anomalies.guard(place):
                self._play(message, place)

    def _play(self, message: Json, place: Place) -> None:
        match kind := message["type"]:
            case "user":
                self._prompt(message, place)
            case "assistant":
                self._reply(message, place)
            case "compaction":
                self._compact(message, place)
            case "shell":
                self.transcript.add(_shell_parts(message), place)
            case "model-switched":
                self.model = message["model"]
            case "location-switched":
                self.cwd = text_at(message, "location", "directory")
                notice = f"The working directory has been changed to {self.cwd}."
                self.transcript.add([Part("notice", "user", notice)], place)
            case "synthetic" if child := text_at(message, "metadata", "childID"):
                self.transcript.add([Part("report", "user", as_text(message["text"]), author=child)], place)
            case _ if kind in _TEXTS:
                self.transcript.add([Part(*_TEXTS[kind], as_text(message["text"]), kind)], place)
            case _ if kind not in _NOT_INPUT:
                self.builder.anomalies.unknown_record(kind, message, place, "message")

    def _prompt(self, message: Json, place: Place) -> None:
        parts = _prompt_parts(message)
        if self.awaits_task:
            parts = [as_task(part, self.builder.agents[self.transcript.agent].parent) for part in parts]
            self.awaits_task = False
        self.transcript.add(parts, place)

    def _reply(self, message: Json, place: Place) -> None:
        self.model = message.get("model")
        items = [self._with_own_id(item) for item in message["content"]]
        if not (items or message.get("tokens") or message.get("error")):
            return
        given = self.transcript.history
        written = one_message([part for item in items for part in _written_parts(item)])
        output = self.transcript.write(written, place)
        # The reasoning of a reply that failed is not sent again.
        failed = bool(message.get("error"))
        self.transcript.extend(n for n in output if not (failed and self.builder[n].kind == "reasoning"))
        self.transcript.record(
            text_at(message, "id"),
            given,
            output,
            place,
            stop_reason=message.get("finish"),
            cwd=self.cwd,
            unrecorded=("system", "tools"),
            **self._outcome(message, place),
        )
        for item, logged in zip(items, message["content"], strict=True):
            if item["type"] == "tool" and not item.get("executed"):
                self.transcript.add(_outcome_parts(item), self.document.at(logged))

    def _with_own_id(self, item: Json) -> Json:
        """The item with a unique call id. Some providers restart ids in each reply."""
        if item["type"] != "tool":
            return item
        return item | {"id": numbered(item["id"], self.call_ids)}

    def _compact(self, message: Json, place: Place) -> None:
        if message.get("tokens") or message.get("error"):
            self.transcript.record_aside("compaction", as_text(message["id"]), place, **self._outcome(message, place))
        if message["status"] == "completed":
            self.transcript.keep(self.transcript.write(_summary_parts(message), place))
            self.transcript.cut("compacted", text_at(message, "reason"))

    def _outcome(self, message: Json, place: Place) -> Json:
        """A call's model, time, usage and error."""
        model = message.get("model") or self.model
        return {
            "model": member(model, "id"),
            "time": read_time(member(message, "time", "created"), place, self.builder.anomalies),
            "usage": usage_of(message.get("tokens"), member(model, "providerID"), reasoning_apart=True),
            "error": text_at(message, "error", "message") or text_at(message, "error", "type"),
        }


def _first_folder(export: Json) -> str | None:
    """The folder that the session started in. Its own record names only the latest."""
    moves = (message for message in export["messages"] if member(message, "type") == "location-switched")
    before_moving = text_at(next(moves, None), "previous", "location", "directory")
    return before_moving or text_at(export, "info", "location", "directory")


def _prompt_parts(message: Json) -> list[Part]:
    skills = [skill for skill in message.get("skills") or () if skill.get("text")]
    parts = [Part("project_rules", "user", as_text(skill["text"]), "skill") for skill in skills]
    if text := as_text(message.get("text")):
        parts.append(Part("user_message", "user", text))
    return one_message(parts + [_attached(file) for file in message.get("files") or ()])


def _attached(file: Json) -> Part:
    address = urlsplit(text_at(file, "source", "uri") or "")
    path = unquote(address.path) if address.scheme == "file" else text_at(file, "name")
    if file["mime"] not in ("text/plain", "application/x-directory"):
        return Part("user_message", "user", opaque=True, media=media(file.get("data"), file["mime"]), artifact=path)
    text = b64decode(file.get("data") or "").decode(errors="replace")
    if file["mime"] == "application/x-directory":
        return Part("command_output", "user", text, wrapped=True)
    return Part("file", "user", text, wrapped=True, opaque="data" not in file, artifact=path)


def _shell_parts(message: Json) -> list[Part]:
    """A command that the user ran. One in the background is not sent."""
    if member(message, "metadata", "background") is True:
        return []
    output = text_at(message, "output", "output") or ""
    return [Part("command_output", "user", f"Command:\n{message['command']}\n\nOutput:\n{output}", wrapped=True)]


def _written_parts(item: Json) -> list[Part]:
    text = as_text(item.get("text"))
    match item["type"]:
        case "text":
            return [Part("reply", "assistant", text)] if text else []
        case "reasoning":
            return [Part("reasoning", "assistant", text, opaque=not text)]
        case "tool":
            arguments = as_text(item["state"].get("input"))
            call = Part("tool_call", "assistant", arguments, tool=item["name"], call_id=item["id"])
            # A tool that the provider ran has its result in the same response.
            return [call, *_outcome_parts(item)] if item.get("executed") else [call]
    return [unfamiliar(item, "assistant")]


def _outcome_parts(item: Json) -> list[Part]:
    """A tool's result. One that never finished has none."""
    state = item["state"]
    if state["status"] not in ("completed", "error"):
        return []
    content = state.get("content") or []
    texts = [as_text(one["text"]) for one in content if one["type"] == "text"]
    failed = state["status"] == "error"
    if failed:
        texts.insert(0, text_at(state, "error", "message") or "")
    exited_badly = bool(member(state, "metadata", "exit"))
    result, *rest = result_parts("\n".join(texts), item["id"], failed=failed or exited_badly)
    if item["name"] in ("subagent", "task"):
        child = text_at(state, "metadata", "sessionID") or text_at(state, "metadata", "sessionId")
        result = result._replace(author=child)
    elif item["name"] == "webfetch":
        result = result._replace(artifact=text_at(state, "input", "url"))
    attached = [media(one.get("uri"), one.get("mime")) for one in content if one["type"] != "text"]
    shown = Part("tool_result", "tool", call_id=item["id"], continues=True, opaque=True)
    return [result, *(shown._replace(media=one) for one in attached), *rest]


def _summary_parts(message: Json) -> list[Part]:
    """The summary, and the latest turns as the text that comes with it. A provider's own summary cannot be read."""
    if member(message, "native", "messages") or member(message, "providerContext", "messages"):
        return [Part("summary", "user", opaque=True)]
    parts = [Part("summary", "user", as_text(message["summary"]), wrapped=True)]
    if recent := text_at(message, "metadata", "recent") or text_at(message, "recent"):
        parts.append(Part("summary", "user", recent, "recent-context", continues=True))
    return parts
