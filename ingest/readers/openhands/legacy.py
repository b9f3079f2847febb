"""The actions and observations of OpenHands before its SDK (V0), rendered as its CodeAct agent renders them."""

from inview.ingest.assembly.builder import read_time
from inview.ingest.decoders.content import content_parts, result_parts
from inview.ingest.decoders.messages import system_parts
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.responses import read_response
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.openhands.conversation import SavedConversation
from inview.ingest.readers.openhands.event import ResponseFacts, ViewEvent, images, terminal_text
from inview.ingest.readers.openhands.metrics import token_usage
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import Usage

# The tool behind each action, for logs that do not keep the model's response.
_TOOLS = {
    "run": "execute_bash",
    "run_ipython": "execute_ipython_cell",
    "read": "read_file",
    "write": "write_file",
    "edit": "edit_file",
    "browse": "web_read",
    "browse_interactive": "browser",
    "call_tool_mcp": "call_tool_mcp",
    "delegate": "delegate",
    "think": "think",
    "task_tracking": "task_tracker",
    "finish": "finish",
    "reject": "reject",
}
_ENDINGS = {"finish": "finished", "reject": "rejected"}
_OBSERVATIONS = {*_TOOLS, "error", "success", "user_rejected", "condense", "mcp", "download", "chat", "message"}
_NOT_IN_HISTORY = {"null", "change_agent_state", "agent_state_changed", "condensation_request"}
_NOT_SHOWN = {"recall", "start", "initialize", "pause", "resume", "stop", "loop_recovery", "loop_detection"}
_NEVER_CLIPPED = {"read", "browse"}
_CLIPPED = "\n[... Observation truncated due to length ...]\n"
_FRAMES = {
    "error": "{}\n[Error occurred in processing last action]",
    "user_rejected": "OBSERVATION:\n{}\n[Last action has been rejected by the user]",
}
_INLINE_IMAGE = "![image](data:image/png;base64,"
_WORKSPACE: dict[str, Kind] = {
    "repo_name": "notice",
    "repo_directory": "notice",
    "repo_instructions": "project_rules",
    "working_dir": "notice",
    "runtime_hosts": "notice",
    "additional_agent_instructions": "project_rules",
    "custom_secrets_descriptions": "notice",
    "date": "notice",
    "conversation_instructions": "project_rules",
}


class LegacyEvents:
    def __init__(self, conversation: SavedConversation) -> None:
        self.anomalies = conversation.anomalies
        self.limit = conversation.limit("max_message_chars") or 30_000
        self.response: Json | None = None
        self.calls: dict[object, str] = {}
        self.ids: list[int] = []
        self.asked = False
        self.recalled: set[str] = set()
        self.spent: Json | None = {}
        """The running totals at the last action, if no unlogged call can have come since."""

    def read(self, record: Json, place: Place) -> ViewEvent | None:
        kind = record.get("action") or record["observation"]
        details = record.get("args") or record.get("extras") or {}
        if (kind in _NOT_IN_HISTORY and not record.get("tool_call_metadata")) or details.get("hidden"):
            return None
        identity = record["id"] if type(record.get("id")) is int else place
        event = ViewEvent(identity, place, read_time(record.get("timestamp"), place, self.anomalies), type=kind)
        if isinstance(event.id, int):
            self.ids.append(event.id)
        if record.get("action"):
            self._action(record, details, event)
        else:
            self._observation(record, details, event)
        return event

    def _action(self, record: Json, args: Json, event: ViewEvent) -> None:
        kind = event.type
        source = record.get("source", "agent")
        if kind == "system":
            event.parts = definition_parts(args.get("tools")) + system_parts(args["content"])
            event.pinned = True
        elif kind == "condensation":
            _condensation(args, event, self.ids)
            self.spent = None
        elif source == "agent" and (kind in _TOOLS or kind == "message" or record.get("tool_call_metadata")):
            self._response(record, args, event)
        elif kind == "message":
            shown = images(args.get("image_urls") or args.get("images_urls"), "user_message", "user")
            event.parts = one_message(content_parts(as_text(args["content"]), "user") + shown)
            event.pinned = not self.asked
            self.asked = True
        elif kind == "run" and source == "user":
            event.parts = [Part("user_message", "user", f"User executed the command:\n{args['command']}")]
        elif kind not in _NOT_SHOWN and kind not in _TOOLS:
            self.anomalies.unknown_record(kind, record, event.place, "action")

    def _response(self, record: Json, args: Json, event: ViewEvent) -> None:
        kind = event.type
        about = record.get("tool_call_metadata") or {}
        self.calls[event.id] = as_text(about.get("tool_call_id")) or f"action-{event.id}"
        body = about.get("model_response")
        usage = self._growth(record)
        if not body:
            event.parts = _rebuilt_reply(kind, args, self.calls[event.id])
            event.response = ResponseFacts(usage=usage)
        elif body == self.response:
            event.continues = True
        else:
            whole = read_response(body)
            event.parts = whole.parts
            event.response = ResponseFacts(whole.id, whole.model, whole.usage, whole.stop_reason)
        self.response = body
        event.outcome = _ENDINGS.get(kind)
        event.not_resent = ("reasoning", "tool_call") if kind in _ENDINGS else ("reasoning",)
        if kind == "delegate":
            event.delegate = as_text(args.get("agent")) or "delegate"

    def _growth(self, record: Json) -> Usage:
        """What the running totals grew by. That is all the usage of a plain message, which keeps no response."""
        before = self.spent
        now = (record.get("llm_metrics") or {}).get("accumulated_token_usage")
        self.spent = now
        if before is None or not now:
            return Usage()
        return token_usage({key: n - (before.get(key) or 0) for key, n in now.items() if isinstance(n, int)})

    def _observation(self, record: Json, extras: Json, event: ViewEvent) -> None:
        kind = event.type
        event.observed = True
        if kind == "recall":
            event.parts = one_message(self._recalled(extras))
            return
        if kind in _NOT_SHOWN:
            return
        if kind not in _OBSERVATIONS:
            self.anomalies.unknown("observation", kind, event.place)
        text = _text(kind, as_text(record.get("content")), extras)
        half = self.limit // 2
        if half > 0 and len(text) > self.limit and kind not in _NEVER_CLIPPED:
            event.clipped = text[half:-half]
            text = text[:half] + _CLIPPED + text[-half:]
        text = _FRAMES.get(kind, "{}").format(text)
        about = record.get("tool_call_metadata") or {}
        event.url = as_text(extras.get("url"))
        event.returns = kind == "delegate"
        if kind == "run":
            event.cwd = as_text((extras.get("metadata") or {}).get("working_dir")) or None
        if call := about.get("tool_call_id") or self.calls.get(record.get("cause")):
            failed = kind in _FRAMES or extras.get("error") is True or (kind != "run" and text.startswith("ERROR:\n"))
            shown = images(extras.get("image_urls"), "tool_result", "tool")
            event.parts = result_parts(text, call, failed=failed, tool=about.get("function_name"))
            event.parts += [part._replace(call_id=call, continues=True) for part in shown]
        elif kind == "error":
            # The harness could not make an action of a response, and logged only its complaint.
            event.parts = [Part("notice", "user", text)]
            self.spent = None
            event.response = ResponseFacts(error=as_text(record.get("content")), presumed=True)
        else:
            lead = "\nObserved result of command executed by user:\n" if kind == "run" else ""
            event.parts = [Part("summary" if kind == "condense" else "command_output", "user", lead + text)]

    def _recalled(self, extras: Json) -> list[Part]:
        """The values that fill a recall's template, which the log lacks. Each microagent is shown once."""
        parts = [
            Part(kind, "user", as_text(extras[key]), key, wrapped=True)
            for key, kind in _WORKSPACE.items()
            if extras.get(key)
        ]
        for agent in extras.get("microagent_knowledge") or ():
            if agent["name"] not in self.recalled:
                parts.append(Part("project_rules", "user", agent["content"], "microagent", wrapped=True))
                self.recalled.add(agent["name"])
        return parts


def _rebuilt_reply(kind: str, args: Json, call_id: str) -> list[Part]:
    """A reply made from its action, for logs that do not keep the model's response."""
    said = args.get("content") if kind == "message" else args.get("thought")
    parts = content_parts(as_text(said), "assistant")
    if kind in _TOOLS:
        arguments = as_text({key: value for key, value in args.items() if key != "thought"})
        parts.append(Part("tool_call", "assistant", arguments, tool=_TOOLS[kind], call_id=call_id))
    return one_message(parts)


def _condensation(args: Json, event: ViewEvent, ids: list[int]) -> None:
    if args.get("forgotten_event_ids") is not None:
        event.forgets = frozenset(args["forgotten_event_ids"])
    else:
        first, last = args["forgotten_events_start_id"], args["forgotten_events_end_id"]
        event.forgets = frozenset(identity for identity in ids if first <= identity <= last)
    if args.get("summary") is not None:
        event.parts = [Part("summary", "user", as_text(args["summary"]))]
        event.offset = int(args["summary_offset"])
        event.response = ResponseFacts(presumed=True)


def _text(kind: str, content: str, extras: Json) -> str:
    match kind:
        case "run" if "metadata" not in extras and "exit_code" in extras:
            return terminal_text(content, {"exit_code": extras["exit_code"]})
        case "run":
            return terminal_text(content, extras.get("metadata"))
        case "run_ipython":
            shown = f"{_INLINE_IMAGE} ...) already displayed to user"
            return "\n".join(shown if _INLINE_IMAGE in line else line for line in content.split("\n"))
        case "delegate":
            outputs = extras.get("outputs") or {}
            return as_text(outputs.get("content")) or content or as_text(outputs)
        case "edit" if extras.get("impl_source") == "llm_based_edit" and not extras.get("prev_exist"):
            return f"[New file {extras.get('path')} is created with the provided content.]\n"
    return content
