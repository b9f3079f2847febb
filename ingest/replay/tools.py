"""Reads recorded tool definitions, of any provider, as plain functions.

Only a name, a description and a schema are taken. So a tool that a provider would run itself, such as a web search or
a remote MCP server, is never switched on, and no address in its settings is passed on.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inview.ingest.files.records import Json, as_text, parse
from inview.models.analyses.replay.conversation import Conversation
from inview.models.facts.ids import stable_id

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_LONGEST_NAME = 64
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


@dataclass(frozen=True, slots=True)
class FunctionTool:
    name: str
    description: str
    schema: Json
    strict: bool = False
    free_text_format: Json | None = None
    """For a tool that takes free text and not JSON, the form of that text."""
    guessed: bool = False
    """The definition gave no schema."""


def function_tools(conversation: Conversation) -> list[FunctionTool]:
    tools = [_recorded(name, definition) for name, definition in conversation.definitions]
    for name, arguments in conversation.undefined_tools.items():
        schema = {"type": "object", "properties": {argument: {} for argument in arguments}}
        tools.append(FunctionTool(valid_name(name), "", schema, guessed=True))
    return list({tool.name: tool for tool in tools}.values())


def valid_name(name: str) -> str:
    """The name, or one like it that every API accepts."""
    valid = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    if valid == name and 0 < len(name) <= _LONGEST_NAME:
        return name
    return f"{valid[: _LONGEST_NAME - 9]}_{stable_id(name, length=8)}"


def as_object(text: str) -> Json | None:
    with suppress(ValueError):
        if isinstance(parsed := parse(text), dict):
            return parsed
    return None


def _recorded(name: str, text: str) -> FunctionTool:
    name = valid_name(name)
    no_arguments = {"type": "object", "properties": {}}
    outer = as_object(text)
    if outer is None:
        return FunctionTool(name, text, no_arguments, guessed=True)
    definition = _innermost(outer)
    description = as_text(definition.get("description"))
    for key in _SCHEMA_KEYS:
        schema = definition.get(key)
        if isinstance(schema, str):
            schema = as_object(schema)
        if isinstance(schema, dict):
            return FunctionTool(name, description, no_arguments | _lowered(schema), definition.get("strict") is True)
    if "custom" in (outer.get("type"), definition.get("type")):
        return FunctionTool(
            name, description, _FREE_TEXT, free_text_format=definition.get("format") or {"type": "text"}
        )
    return FunctionTool(name, description, no_arguments, guessed=outer.get("type") not in (None, "function"))


def _innermost(definition: Json) -> Json:
    """The tool itself, out of Chat's wrapper or its namespace."""
    members = definition.get("tools")
    if isinstance(members, list) and len(members) == 1 and isinstance(members[0], dict):
        return _innermost(members[0])
    inner = definition.get("function") or definition.get("custom")
    return inner if isinstance(inner, dict) else definition


def _lowered(schema: Any) -> Any:
    """A schema with JSON Schema's type names. Gemini writes them in capitals."""
    if isinstance(schema, list):
        return list(map(_lowered, schema))
    if not isinstance(schema, dict):
        return schema
    lowered = {key: _lowered(value) for key, value in schema.items()}
    if schema.get("type") in ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL"):
        lowered["type"] = schema["type"].lower()
    return lowered
