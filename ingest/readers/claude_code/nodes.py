"""What one record of a session sent to the model, and what it logged without sending."""

from collections.abc import Iterator
from typing import Any

from inview.ingest.decoders.content import content_parts
from inview.ingest.decoders.harness import as_typed
from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.claude_code.attachments import attachment_parts, file_coverage

_UNSENT_KEYS = ("stdout", "stderr", "originalFile", "originalFileContents")


def node_parts(record: Json, opens_sidechain: bool) -> list[Part]:
    match record.get("type"):
        case "assistant":
            return [] if record.get("isApiErrorMessage") else message_parts({"role": "assistant", **record["message"]})
        case "user":
            parts = message_parts({"role": "user", **record["message"]}, vouched=bool(record.get("isMeta")))
            return [_from_user_record(as_typed(part), record, opens_sidechain) for part in parts]
        case "unstreamed":
            return [Part(record["kind"], "user", label="not in the stream", opaque=True)]
        case "attachment":
            return attachment_parts(record)
        case "system" if record.get("subtype") == "local_command":
            return content_parts(record.get("content"), "user", vouched=True)
    return []


def _from_user_record(part: Part, record: Json, opens_sidechain: bool) -> Part:
    if part.kind == "tool_result":
        details = record.get("toolUseResult")
        if not isinstance(details, dict):
            return part
        if details.get("type") == "text" and "file" in details and not part.text.startswith("<persisted-output>"):
            return part._replace(**file_coverage(details["file"]))
        return part._replace(author=details.get("agentId"))
    if record.get("isCompactSummary"):
        return part._replace(kind="summary", tagged=False)
    if part.kind != "user_message":
        return part
    if record.get("isMeta"):
        if part.media:
            # A PDF that was read.
            return part._replace(kind="file")
        # A long text is the body of a skill or slash command.
        return part._replace(kind="project_rules" if len(part.text) > 400 else "notice")
    return part._replace(kind="task") if opens_sidechain or record.get("isSidechain") else part


def delegates(part: Part) -> bool:
    """Whether this is a call that starts a subagent."""
    return part.kind == "tool_call" and part.tool in ("Task", "Agent")


def unsent_texts(record: Json, parts: list[Part]) -> list[str]:
    """Raw output beyond what was delivered, and a subagent's results that a progress record repeats."""
    if record.get("type") == "progress":
        return list(_nested_results(record.get("data")))
    details = record.get("toolUseResult")
    if not isinstance(details, dict):
        return []
    texts = (as_text(details[key]) for key in _UNSENT_KEYS if key in details)
    return [text for text in texts if (bare := text.strip()) and not any(bare in part.text for part in parts)]


def _nested_results(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data.get("type") == "agent_progress":
        nested = (data.get("message") or {}).get("message") or {}
        yield from (part.text for part in content_parts(nested.get("content"), "user") if part.kind == "tool_result")
