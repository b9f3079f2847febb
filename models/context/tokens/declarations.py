"""Writes a tool's JSON Schema as the TypeScript-like declaration that OpenAI's models are shown."""

import json
from typing import Any


def declaration(definition: str) -> str:
    """The declaration, or the definition unchanged if it is not a function schema."""
    try:
        return _tool(json.loads(definition))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return definition


def _tool(tool: dict[str, Any]) -> str:
    tool = tool.get("function", tool)
    if "tools" in tool:
        return f"{_comment(tool)}namespace {tool['name']} {{\n\n{''.join(map(_tool, tool['tools']))}}}\n"
    schema = tool.get("parameters") or tool.get("inputSchema") or tool.get("input_schema") or {}
    arguments = f"_: {_type(schema)}" if schema.get("properties") else ""
    return f"{_comment(tool)}type {tool['name']} = ({arguments}) => any;\n\n"


def _comment(schema: dict[str, Any]) -> str:
    return "".join(f"// {line}\n" for line in (schema.get("description") or "").splitlines())


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_type, options))
    if properties := schema.get("properties"):
        required = schema.get("required") or ()
        return "{\n" + "".join(_field(name, field, name in required) for name, field in properties.items()) + "}"
    kind = schema.get("type", "any")
    if kind == "array":
        return _type(schema.get("items")) + "[]"
    return " | ".join(kind if isinstance(kind, list) else [kind]).replace("integer", "number")


def _field(name: str, schema: dict[str, Any], required: bool) -> str:
    default = f" // default: {schema['default']}" if "default" in schema else ""
    return f"{_comment(schema)}{name}{'' if required else '?'}: {_type(schema)},{default}\n"
