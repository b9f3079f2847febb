"""The SDK's events, rendered as the SDK renders them for the model."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from inview.ingest.assembly.builder import read_time
from inview.ingest.decoders.content import as_list, content_parts, result_parts
from inview.ingest.decoders.parts import Part, as_kind, one_message
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.anomalies import Place
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.openhands.conversation import SavedConversation
from inview.ingest.readers.openhands.event import ResponseFacts, ViewEvent, images, terminal_text
from inview.models.facts.taxonomy import Role

_TERMINALS = {"ExecuteBashObservation", "TerminalObservation"}
_TERMINAL_LIMIT = 30_000
_TEXT_LIMIT = 50_000
_CLIPPED = (
    "<response clipped><NOTE>Due to the max output limit, only part of the full response has been shown to you.{}"
    "</NOTE>"
)
_SAVED = (
    " The complete output has been saved to {} - you can use other tools to view the full content"
    " (truncated part starts around line {})."
)
_GETS_ITS_REASONING = re.compile(r"kimi-k|deepseek-(?:reasoner|v4)|minimax-m", re.IGNORECASE)
_MODEL_FAULT = re.compile(r"LLM|API|ContextWindow|RateLimit|BadRequest|Authentication|ServiceUnavailable")
_BOOKKEEPING = {
    "CondensationRequest",
    "CondensationSummaryEvent",
    "ConversationStateUpdateEvent",
    "HookExecutionEvent",
    "InterruptEvent",
    "LLMCompletionLogEvent",
    "PauseEvent",
    "SecurityAnalysisEvent",
    "ServerErrorEvent",
    "StreamingDeltaEvent",
    "TokenEvent",
}


class SdkEvents:
    def __init__(self, conversation: SavedConversation) -> None:
        self.anomalies = conversation.anomalies
        self.resends_reasoning = bool(_GETS_ITS_REASONING.search(conversation.model or ""))
        self.response: str | None = None
        self.calls: set[str | None] = set()
        self.readers: dict[str, Callable[[Json, ViewEvent], None]] = {
            "SystemPromptEvent": _system,
            "MessageEvent": self._message,
            "ActionEvent": self._action,
            "ObservationEvent": _observation,
            "AgentErrorEvent": _refusal,
            "UserRejectObservation": _refusal,
            "Condensation": _condensation,
            "ConversationErrorEvent": _error,
            "ACPToolCallEvent": _outside_agent,
        }

    def read(self, record: Json, place: Place) -> ViewEvent:
        kind = record["kind"]
        parent = as_text(record.get("parent_id")) or None
        time = read_time(record.get("timestamp"), place, self.anomalies)
        event = ViewEvent(as_text(record.get("id")) or place, place, time, parent, kind)
        if kind in self.readers:
            self.readers[kind](record, event)
        elif kind not in _BOOKKEEPING:
            self.anomalies.unknown_record(kind, record, place, "event")
        return event

    def _message(self, record: Json, event: ViewEvent) -> None:
        message = record["llm_message"]
        role: Role = "assistant" if message["role"] == "assistant" else "user"
        said = _content(message.get("content"), role)
        if role == "user" and record.get("source") == "environment":
            said = as_kind("notice", said)
        event.parts = one_message([*self._reasoning(message, event), *said, *_extension(record, role)])
        if role == "assistant" and record.get("source") == "agent":
            event.response = ResponseFacts(as_text(record.get("llm_response_id")) or None)
            self.response = None

    def _action(self, record: Json, event: ViewEvent) -> None:
        call = record.get("tool_call") or {}
        arguments = as_text((call.get("function") or call).get("arguments", record.get("action")))
        made = Part("tool_call", "assistant", arguments, tool=record["tool_name"], call_id=record["tool_call_id"])
        event.parts = one_message(
            [*self._reasoning(record, event), *_content(record.get("thought"), "assistant"), made]
        )
        response = as_text(record.get("llm_response_id")) or None
        if response and response == self.response and made.call_id not in self.calls:
            event.continues = True
            event.parts = [made._replace(continues=True)]
        else:
            event.response = ResponseFacts(response)
            self.response = response
            self.calls = set()
        self.calls.add(made.call_id)

    def _reasoning(self, message: Json, event: ViewEvent) -> list[Part]:
        if blocks := message.get("thinking_blocks"):
            return content_parts(blocks, "assistant")
        if item := message.get("responses_reasoning_item"):
            text = "\n".join(item.get("content") or item.get("summary") or ())
            return [Part("reasoning", "assistant", text, opaque=not item.get("content"))]
        thought = as_text(message.get("reasoning_content"))
        if not thought:
            return []
        event.not_resent = () if self.resends_reasoning else ("reasoning",)
        return [Part("reasoning", "assistant", thought)]


def _system(record: Json, event: ViewEvent) -> None:
    tools = record.get("tools") or ()
    schemas = [tool if "function" in tool else _schema(tool) for tool in tools]
    unlisted = {schema["function"]["name"] for schema in schemas if not schema["function"].get("parameters")}
    context = _content(record.get("dynamic_context"), "system")
    event.parts = [
        *(part._replace(opaque=part.tool in unlisted) for part in definition_parts(schemas)),
        *one_message([*_content(record["system_prompt"], "system"), *as_kind("project_rules", context)]),
    ]


def _schema(tool: Json) -> Json:
    """Later versions save a tool's description and, unless it came by MCP, not its parameters."""
    served = tool.get("mcp_tool") or {}
    from_class = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", as_text(tool.get("kind")).removesuffix("Tool")).lower()
    name = served.get("name") or tool.get("name") or from_class or tool.get("title")
    parameters = {"parameters": served["inputSchema"]} if served.get("inputSchema") else {}
    return {"type": "function", "function": {"name": name, "description": tool.get("description"), **parameters}}


def _observation(record: Json, event: ViewEvent) -> None:
    seen = record["observation"]
    failed = bool(seen.get("is_error") or seen.get("error"))
    parts = _content(_body(seen), "tool")
    text = "\n".join(part.text for part in parts if not part.media)
    terminal = seen.get("kind") in _TERMINALS
    if terminal:
        text = terminal_text(text, seen.get("metadata"))
        event.cwd = as_text((seen.get("metadata") or {}).get("working_dir")) or None
    text, event.clipped = _clip(text, terminal, seen.get("full_output_save_dir"))
    if seen.get("is_error"):
        text = f"[An error occurred during execution.]\n{text}"
    elif failed and terminal:
        text = f"[There was an error during command execution.]\n{text}"
    if seen.get("kind") == "TaskObservation":
        text = f"Task ID: {seen.get('task_id')}\nSubagent: {seen.get('subagent')}\nStatus: {seen.get('status')}\n{text}"
    shown = [*(part for part in parts if part.media), *images([seen.get("screenshot_data")], "tool_result", "tool")]
    call = record["tool_call_id"]
    event.parts = [
        *result_parts(text, call, failed=failed, tool=record.get("tool_name")),
        *(part._replace(call_id=call, continues=True) for part in shown + _extension(record, "tool")),
    ]


def _body(observation: Json) -> Any:
    if observation.get("error") and isinstance(observation["error"], str):
        return observation["error"]
    for key in ("content", "output", "message"):
        if observation.get(key) is not None:
            return observation[key]
    return as_text({key: value for key, value in observation.items() if key != "kind"})


def _clip(text: str, terminal: bool, folder: str | None) -> tuple[str, str]:
    """What is sent of a long output, and the middle that is not."""
    limit = _TERMINAL_LIMIT if terminal else _TEXT_LIMIT
    notice = _CLIPPED.format("")
    if len(text) <= limit:
        return text, ""
    head = (limit - len(notice) + 1) // 2
    if folder:
        name = f"{'terminal' if terminal else 'browser'}_output_{sha256(text.encode()).hexdigest()[:8]}.txt"
        notice = _CLIPPED.format(_SAVED.format(f"{folder}/{name}", len(text[:head].splitlines()) + 1))
    tail = len(text) - max(0, limit - len(notice) - head)
    return text[:head] + notice + text[tail:], text[head:tail]


def _refusal(record: Json, event: ViewEvent) -> None:
    text = as_text(record.get("error")) or f"Action rejected: {as_text(record.get('rejection_reason'))}"
    if call := record.get("tool_call_id"):
        event.parts = result_parts(text, call, failed=True, tool=record.get("tool_name"))
    else:
        event.parts = [Part("notice", "user", text)]


def _condensation(record: Json, event: ViewEvent) -> None:
    event.forgets = frozenset(record["forgotten_event_ids"])
    if record.get("summary") is not None:
        event.response = ResponseFacts(as_text(record.get("llm_response_id")) or None, presumed=True)
        if record.get("summary_offset") is not None:
            event.parts = [Part("summary", "user", as_text(record["summary"]))]
            event.offset = int(record["summary_offset"])


def _error(record: Json, event: ViewEvent) -> None:
    event.outcome = f"{record['code']}: {as_text(record.get('detail'))}"
    if _MODEL_FAULT.match(record["code"]):
        event.response = ResponseFacts(error=event.outcome)


def _outside_agent(record: Json, event: ViewEvent) -> None:
    """A tool call of another program, which ran the model and reported nothing else."""
    event.incomplete = True
    if record.get("status") in ("completed", "failed"):
        call = record["tool_call_id"]
        tool = record.get("tool_kind") or record["title"]
        event.parts = [
            Part("tool_call", "assistant", as_text(record.get("raw_input")), tool=tool, call_id=call),
            *result_parts(as_text(record.get("raw_output")), call, failed=bool(record.get("is_error"))),
        ]


def _content(content: Any, role: Role) -> list[Part]:
    parts: list[Part] = []
    for item in as_list(content):
        if isinstance(item, dict) and "image_urls" in item:
            parts += images(item["image_urls"], "tool_result" if role == "tool" else "user_message", role)
        else:
            parts += content_parts({"type": "text", **item} if isinstance(item, dict) else item, role)
    return parts


def _extension(record: Json, role: Role) -> list[Part]:
    """The skills and rules that a message or a result set off."""
    return as_kind("project_rules", _content(record.get("extended_content"), role))
