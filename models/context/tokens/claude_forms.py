"""Writes tools' definitions and calls as Claude is shown them, whichever API's form the log has."""

import json
from typing import Any


def function_entry(definition: str) -> str:
    """The tool's line in the list of functions, or the definition unchanged if it is not a function schema."""
    try:
        tool = json.loads(definition)
        tool = tool.get("function") or tool.get("toolSpec") or tool
        schema = tool.get("input_schema") or tool.get("parameters") or tool["inputSchema"]
        shown = {"description": tool.get("description") or "", "name": tool["name"]}
        shown["parameters"] = schema.get("json", schema)
        return f"<function>{_as_text(shown)}</function>\n"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return definition


def parameters(arguments: str) -> list[str]:
    """Each argument's name and value. A string goes to the model as it is, without JSON's quotes and escapes."""
    try:
        return [f"{name}\n{_as_text(value)}" for name, value in json.loads(arguments).items()]
    except (ValueError, AttributeError, RecursionError):
        return [arguments]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
