"""The least that any profiler must do with a request log: parse it, hash each message, count each text once."""

import json
import sys

import tiktoken
from pydantic_core import from_json

encoding, sizes, total = tiktoken.get_encoding("o200k_base"), {}, 0
with open(sys.argv[1], "rb") as log:  # noqa: PTH123
    for line in log:
        for message in from_json(line)["messages"]:
            text = (message["content"] or "") + (json.dumps(message["tool_calls"]) if "tool_calls" in message else "")
            if text not in sizes:
                sizes[text] = len(encoding.encode_ordinary(text))
            total += sizes[text]
print(total)
