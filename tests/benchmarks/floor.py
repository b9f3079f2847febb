"""The least that any profiler must do: start Python, parse every line, and count each distinct message text once.

    python tests/benchmarks/floor.py (LOG | FOLDER)...

It reads request logs and the sessions of Claude Code and Codex.
"""

import json
import sys
from pathlib import Path

import tiktoken
from pydantic_core import from_json

_TEXT_KEYS = ("content", "text", "thinking", "summary", "arguments", "input", "output")


def texts_of_request(request):
    for message in request["messages"]:
        yield (message["content"] or "") + (json.dumps(message["tool_calls"]) if "tool_calls" in message else "")


def texts_in(part):
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        for inner in part:
            yield from texts_in(inner)
    elif isinstance(part, dict) and part.get("type") == "tool_use":
        yield json.dumps(part["input"])
    elif isinstance(part, dict):
        for key in _TEXT_KEYS:
            yield from texts_in(part.get(key))


def texts_of(record):
    if "messages" in record:
        return texts_of_request(record)
    return texts_in(record.get("payload") if record.get("type") == "response_item" else record.get("message"))


encoding, sizes, total = tiktoken.get_encoding("o200k_base"), {}, 0
for given in map(Path, sys.argv[1:]):
    for path in given.rglob("*.jsonl") if given.is_dir() else [given]:
        with path.open("rb") as log:
            for line in filter(bytes.strip, log):
                for text in texts_of(from_json(line)):
                    if text not in sizes:
                        sizes[text] = len(encoding.encode_ordinary(text))
                    total += sizes[text]
if not total:
    sys.exit("no message was found")
print(total)
