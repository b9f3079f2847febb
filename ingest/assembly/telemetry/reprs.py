"""Messages that an instrumentation wrote with Python's repr. They are parsed, never run."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

from inview.ingest.files.records import Json

_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|\w++=?|[\[\](){}]""", re.DOTALL)
_MESSAGE = re.compile(r"(?:\w{1,40}\()?(?:role|id|content)=")
_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "name"}


def literal(text: str) -> Any:
    """The value of a Python literal, or None if the text is not one."""
    with (
        suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(text)
    return None


def message_in(text: str) -> Json | None:
    """The message in the repr of a model's fields, as in `role='user' content='Hello' name=None`."""
    opening = _MESSAGE.match(text)
    if not opening:
        return None
    if "(" in opening[0]:
        text = text.partition("(")[2].removesuffix(")")
    depth = 0
    names = []
    for token in _TOKEN.finditer(text):
        if token[0] in "[({":
            depth += 1
        elif token[0] in "])}":
            depth -= 1
        elif depth == 0 and token[0].endswith("=") and not token[0].startswith(("'", '"')):
            names.append(token)
    ends = [name.start() for name in names[1:]] + [len(text)]
    written = {name[0][:-1]: text[name.end() : end].strip(", ") for name, end in zip(names, ends, strict=False)}
    fields = {name: literal(value) for name, value in written.items() if name in _FIELDS}
    readable = all(value is not None or written[name] == "None" for name, value in fields.items())
    return fields if readable and fields.get("role") else None
