"""What a reader needs of a tool call at a glance: its main argument, and an edit as a diff."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from inview.models.context.tools.calls import ToolCall

_MAIN_ARGUMENTS = (
    *("command", "cmd", "pattern", "query", "file_path", "filePath", "path", "url", "uri"),
    *("description", "code", "input"),
)
_PATH_ARGUMENTS = ("file_path", "filePath", "path", "filename")
_REPLACEMENTS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_text", "new_text"),
    ("search", "replace"),
)
_NEW_CONTENT = ("content", "file_text", "contents", "new_str", "text")
_PATCH = re.compile(r"^(?:\*\*\* Begin Patch|@@ -\d)", re.MULTILINE)
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)(.+)", re.MULTILINE)
# Matching lines takes time in the square of their number.
_MOST_LINES_MATCHED = 2000


def main_argument(call: ToolCall) -> str:
    """The argument that says most about a call. Where none stands out, all of them."""
    if call.action in ("read", "write", "edit"):
        if path := call.first_argument(*_PATH_ARGUMENTS):
            return as_text(path)
        if files := _PATCHED_FILE.findall(_patch(call)):
            return ", ".join(files)
    main = call.first_argument(*_MAIN_ARGUMENTS)
    if isinstance(main, list) and all(isinstance(word, str) for word in main):
        return " ".join(main)
    if main and (call.action or len(call.arguments) == 1):
        return as_text(main)
    return ", ".join(f"{name}: {as_text(value)}" for name, value in call.arguments.items())


def as_text(value: Any, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def diff_of(call: ToolCall) -> str:
    """The change that a call asks for, with `+`, `-` or a space before each line. Empty if it is no edit."""
    if call.action not in ("write", "edit"):
        return ""
    if patch := _patch(call):
        return patch
    edits = call.arguments.get("edits")
    hunks = []
    for edit in edits if isinstance(edits, list) else [call.arguments]:
        if isinstance(edit, dict) and (texts := _old_and_new(edit)):
            hunks.append("\n".join(_changed_lines(*texts)))
    return "\n@@\n".join(hunks)


def _patch(call: ToolCall) -> str:
    if call.action != "edit" or _old_and_new(call.arguments):
        return ""
    return next((text for text in call.arguments.values() if isinstance(text, str) and _PATCH.search(text)), "")


def _old_and_new(edit: dict[str, Any]) -> tuple[str, str] | None:
    for old, new in _REPLACEMENTS:
        if isinstance(edit.get(old), str):
            return edit[old], as_text(edit.get(new) or "")
    return next((("", edit[name]) for name in _NEW_CONTENT if isinstance(edit.get(name), str)), None)


def _changed_lines(old_text: str, new_text: str) -> Iterator[str]:
    old = old_text.splitlines()
    new = new_text.splitlines()
    if len(old) + len(new) > _MOST_LINES_MATCHED:
        yield from (f"-{line}" for line in old)
        yield from (f"+{line}" for line in new)
        return
    for change, old_start, old_stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if change == "equal":
            yield from (f" {line}" for line in old[old_start:old_stop])
        else:
            yield from (f"-{line}" for line in old[old_start:old_stop])
            yield from (f"+{line}" for line in new[new_start:new_stop])
