"""SWE-agent's messages as parts, with what its own commands and file viewer mean."""

import re
import shlex
from collections import Counter
from contextlib import suppress

from inview.ingest.assembly.builder import numbered
from inview.ingest.decoders.content import content_parts, result_parts
from inview.ingest.decoders.messages import message_parts
from inview.ingest.decoders.parts import Part, one_message, written_call
from inview.ingest.files.records import Json, as_text
from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import Lines

RETRY = "retry"
"""The label of the message that asks again after a reply that could not be used."""

_WINDOW = re.compile(r"^\[File: ([^\n]{1,500}?) \(([0-9]{1,7}) lines total\)\]", re.MULTILINE)
_WINDOW_LINE = re.compile(r"^([0-9]{1,7}):", re.MULTILINE)
_MATCHES = re.compile(r'^Found [0-9]{1,7} matches for "[^\n]{0,500}" in ([^\n]{1,500}):\r?\nLine ', re.MULTILINE)
_MATCH_LINE = re.compile(r"^Line ([0-9]{1,7}):", re.MULTILINE)
# These print a file as it is, so a header in their output is the file's own text.
_PRINTS = re.compile(r'(?:\{\s*"command":\s*")?(?:cat|head|tail|sed|grep|nl)\s')
# A header further down is part of some other output.
_HEADER_WITHIN = 1200


class HistoryDecoder:
    """Decodes one list of messages in order. Ids depend on position alone, so every snapshot gives the same ones."""

    def __init__(self) -> None:
        self._ids = Counter[str]()
        self._asked: list[str | None] = []
        self._printing: set[str | None] = set()
        self._replied = False

    def parts(self, message: Json) -> list[Part]:
        role = message["role"]
        if message.get("is_demo"):
            return [
                Part("project_rules", part.role, part.text, "demonstration", continues=part.continues)
                for part in message_parts(message)
            ]
        if role == "assistant":
            return self._reply(message)
        if role == "system" or not self._replied:
            return message_parts(message)
        if not self._asked:
            # It can quote the file, as when an edit fails the linter.
            said = content_parts(message["content"], "user")
            kind: Kind = "command_output" if any(_WINDOW.search(part.text) for part in said) else "notice"
            return [part._replace(kind=kind, label=RETRY) for part in said]
        first, *rest = result_parts(message["content"], self._asked[0])
        if first.call_id not in self._printing:
            first = _with_view(first)
        self._asked = self._asked[1:] or self._asked
        return [part._replace(role="tool" if role == "tool" else "user") for part in (first, *rest)]

    def _reply(self, message: Json) -> list[Part]:
        parts = one_message(content_parts(message.get("thinking_blocks"), "assistant") + message_parts(message))
        action = as_text(message.get("action")).strip()
        if action and not message.get("tool_calls"):
            parts.append(_written(action))
        for position, part in enumerate(parts):
            if part.kind == "tool_call":
                # Replayed runs repeat their ids, and a placeholder finds its call by id long after.
                parts[position] = part._replace(call_id=numbered(as_text(part.call_id), self._ids))
        self._asked = [part.call_id for part in parts if part.kind == "tool_call"]
        self._printing = {part.call_id for part in parts if part.kind == "tool_call" and _PRINTS.match(part.text)}
        self._replied = True
        return parts


def text_of(message: Json) -> str:
    return "".join(part.text for part in content_parts(message.get("content"), "tool"))


def _written(action: str) -> Part:
    """An action as a shell call. An editor command becomes the tool that other runs call as a function."""
    if action.startswith("str_replace_editor "):
        with suppress(ValueError):
            tool, command, path, *options = shlex.split(action)
            arguments: Json = {"command": command, "path": path}
            if options[:1] == ["--view_range"]:
                arguments["view_range"] = [int(line) for line in options[1:3]]
            else:
                arguments |= zip((name.lstrip("-") for name in options[::2]), options[1::2], strict=False)
            return written_call(tool, arguments, "action")
    return written_call("bash", action, "action")


def _with_view(result: Part) -> Part:
    """The result with the file and lines that it shows. Commands act on the open file, which only the result names."""
    text = result.text
    if window := _WINDOW.search(text, 0, _HEADER_WITHIN):
        if lines := _lines(_WINDOW_LINE.findall(text, window.end())):
            return result._replace(artifact=window[1], lines=lines, total_lines=int(window[2]))
    elif matches := _MATCHES.search(text, 0, _HEADER_WITHIN):
        return result._replace(artifact=matches[1], lines=_lines(_MATCH_LINE.findall(text)))
    return result


def _lines(numbers: list[str]) -> Lines:
    return tuple((start, stop - 1) for start, stop in runs.union(runs.of(map(int, numbers))))
