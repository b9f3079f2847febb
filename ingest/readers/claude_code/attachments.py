"""Attachments: text that the harness adds to a turn. Older logs hold its ingredients, and newer ones the text."""

from typing import Any

from inview.ingest.decoders.content import as_list, content_parts
from inview.ingest.decoders.harness import as_typed
from inview.ingest.decoders.messages import ROLES, system_parts
from inview.ingest.decoders.parts import Part
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind

SNAPSHOT = "prompt_snapshot"

# The kind of each attachment, and the fields that hold its text. With none named, all of its fields do.
_TYPES: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "skill_listing": ("project_rules", ("content",)),
    "invoked_skills": ("project_rules", ("skills",)),
    "output_style": ("project_rules", ()),
    "agent_listing_delta": ("tool_listing", ("addedLines",)),
    "deferred_tools_delta": ("tool_listing", ("addedLines",)),
    "mcp_instructions_delta": ("tool_listing", ("addedBlocks",)),
    "relevant_memories": ("memory", ("memories",)),
    "task_reminder": ("plan", ("content",)),
    "todo_reminder": ("plan", ("content",)),
    "todo": ("plan", ("content",)),
    "plan_file_reference": ("plan", ("planFilePath", "planContent")),
    "total_tokens_reminder": ("budget_notice", ("text",)),
    "token_usage": ("budget_notice", ()),
    "budget_usd": ("budget_notice", ()),
    "diagnostics": ("command_output", ("files",)),
    "directory": ("command_output", ("path", "content")),
    "hook_success": ("notice", ("content",)),
    "hook_additional_context": ("notice", ("content",)),
    "hook_blocking_error": ("notice", ("blockingError",)),
    "compact_file_reference": ("notice", ("filename",)),
    "opened_file_in_ide": ("notice", ("filename",)),
    "selected_lines_in_ide": ("file", ("filename", "content")),
    "task_status": ("notice", ()),
    "plan_mode": ("notice", ()),
    "plan_mode_exit": ("notice", ()),
    "plan_mode_reentry": ("notice", ()),
    "auto_mode": ("notice", ()),
    "auto_mode_exit": ("notice", ()),
    "date_change": ("notice", ()),
    "date": ("notice", ()),
    "model": ("notice", ()),
    "environment": ("notice", ()),
    "session_context": ("notice", ()),
}
_NEVER_SENT = {"hook_system_message", "hook_non_blocking_error", "hook_cancelled", "command_permissions"}
_RULE_FILES: dict[str, Kind] = {"Managed": "managed_policy", "AutoMem": "memory", "TeamMem": "memory"}


def attachment_parts(record: Json) -> list[Part]:
    attachment = record["attachment"]
    label = attachment["type"]
    if label == SNAPSHOT:
        head = definition_parts(attachment.get("tools")) + system_parts(attachment.get("systemPrompt"))
        return [part._replace(label=SNAPSHOT) for part in head]
    parts = [part._replace(label=label) for part in _ingredients(attachment, label)]
    schemas = definition_parts(attachment.get("surfacedDefinitions"), preamble=False, deferred=True)
    rendered = record.get("rendered", attachment.get("rendered"))
    # Several rule files in one rendering would lose their names and tiers, so those keep their ingredients.
    if rendered is None or len(parts) > 1:
        return parts + schemas
    role = ROLES.get(record.get("renderedRole") or attachment.get("renderedRole") or "user", "user")
    text = "\n".join(part.text for entry in rendered for part in content_parts(entry["content"], "tool"))
    if not text:
        return schemas
    known = parts[0] if parts else Part("notice", role, label=label)
    return [known._replace(text=text, role=role, wrapped=False, unfamiliar=False), *schemas]


def file_coverage(file: Json) -> dict[str, Any]:
    """A read's own record of the file and lines that it returned."""
    start = file.get("startLine") or 1
    count = file.get("numLines")
    lines = ((start, start + count - 1),) if count else ()
    return {"artifact": file.get("filePath"), "lines": lines, "total_lines": file.get("totalLines")}


def _ingredients(attachment: Json, label: str) -> list[Part]:
    if label in _NEVER_SENT or (label == "hook_success" and not attachment.get("content")):
        return []
    match label:
        case "file":
            return [_file(attachment)]
        case "edited_text_file":
            if snippet := as_text(attachment.get("snippet")):
                return [Part("file", "user", snippet, wrapped=True, artifact=attachment["filename"])]
            return [Part("notice", "user", attachment["filename"], wrapped=True)]
        case "instructions":
            return [_rule_file(file) for file in attachment["files"]]
        case "nested_memory":
            return [_rule_file({**attachment["content"], "path": attachment["path"]})]
        case "queued_command":
            typed = map(as_typed, content_parts(attachment["prompt"], "user"))
            return [part._replace(wrapped=True, tagged=False) for part in typed]
    kind, keys = _TYPES.get(label, ("notice", ()))
    if keys:
        values = [attachment.get(key) for key in keys]
    else:
        values = [{key: value for key, value in attachment.items() if key != "type"}]
    lines = (as_text(line) for value in values for line in as_list(value))
    return [Part(kind, "user", "\n".join(lines), wrapped=True, unfamiliar=label not in _TYPES)]


def _file(attachment: Json) -> Part:
    file = attachment["content"]["file"]
    text = as_text(file.get("content"))
    if text:
        lines = enumerate(text.split("\n"), file.get("startLine") or 1)
        text = "\n".join(f"{number}\t{line}" for number, line in lines)
    coverage = file_coverage({"filePath": attachment.get("filename"), **file})
    return Part("file", "user", text, wrapped=True, opaque="content" not in file, **coverage)


def _rule_file(file: Json) -> Part:
    kind = _RULE_FILES.get(as_text(file.get("type")), "project_rules")
    return Part(kind, "user", as_text(file.get("content")), wrapped=True, artifact=file.get("path"))
