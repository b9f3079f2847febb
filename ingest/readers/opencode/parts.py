"""The parts of OpenCode's messages, as what it sends for them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from inview.ingest.decoders.content import result_parts, unfamiliar
from inview.ingest.decoders.media import media
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.usage import read_usage, with_billing
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.documents import JsonDocument, member
from inview.ingest.files.records import Json, as_text, parse
from inview.models.facts.ids import stable_id
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import Usage

_NOT_INPUT = {"step-start", "step-finish", "patch", "snapshot", "retry", "agent"}
_FIXED_WORDS = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
# The content of these is in the synthetic text beside them.
_SENT_AS_TEXT = ("text/plain", "application/x-directory")
_READ = "Called the Read tool with the following input: "
_LINE = re.compile(r"^([0-9]{1,7})[:|](?: |$)", re.MULTILINE)
_TOTAL = re.compile(r"^\((?:End of file - total|Showing lines [0-9-]{3,15} of) ([0-9]{1,7})", re.MULTILINE)


def prompt_parts(items: list[Json]) -> list[Part]:
    parts: list[Part] = []
    path = None
    for item in items:
        kind = item["type"]
        text = as_text(item.get("text"))
        if kind == "text" and text and not item.get("ignored"):
            if item.get("synthetic"):
                parts.append(_synthetic(text, path))
                path = _path_read(text)
            else:
                parts.append(Part("user_message", "user", text))
                path = None
        elif kind == "file" and item.get("mime") not in _SENT_AS_TEXT:
            attached = media(item.get("url"), item.get("mime"))
            parts.append(Part("user_message", "user", opaque=True, media=attached, artifact=item.get("filename")))
            path = None
        elif kind in _FIXED_WORDS:
            parts.append(Part("notice", "user", _FIXED_WORDS[kind]))
        elif kind not in ("text", "file", *_NOT_INPUT):
            parts.append(unfamiliar(item, "user"))
    return one_message(parts)


def written_parts(item: Json, prose: Kind) -> list[Part]:
    text = as_text(item.get("text"))
    match item["type"]:
        case "text":
            return [Part(prose, "assistant", text)] if text else []
        case "reasoning":
            return [Part("reasoning", "assistant", text, opaque=not text)]
        case "tool":
            arguments = as_text(item["state"].get("input"))
            return [Part("tool_call", "assistant", arguments, tool=item["tool"], call_id=item["callID"])]
    return [] if item["type"] in ("file", *_NOT_INPUT) else [unfamiliar(item, "assistant")]


def outcome_parts(item: Json) -> list[Part]:
    """The result that a tool part holds beside its call."""
    state = item["state"]
    call = item["callID"]
    details = state.get("metadata") or {}
    if state["status"] == "error":
        interrupted = details.get("output") if details.get("interrupted") else None
        return result_parts(as_text(interrupted or state.get("error")), call, failed=True)
    if state["status"] != "completed":
        return result_parts("[Tool execution was interrupted]", call, failed=True)
    result, *rest = result_parts(as_text(state.get("output")), call, failed=bool(details.get("exit")))
    if item["tool"] == "task":
        result = result._replace(author=as_text(details.get("sessionId")) or None)
    elif item["tool"] == "webfetch":
        # Other harnesses' tools of this name return a digest. This one returns the page.
        result = result._replace(artifact=as_text(state["input"].get("url")) or None)
    attached = [media(file.get("url"), file.get("mime")) for file in state.get("attachments") or ()]
    shown = Part("tool_result", "tool", call_id=call, continues=True, opaque=True)
    return [result, *(shown._replace(media=one) for one in attached), *rest]


def usage_of(tokens: Json | None, provider: object, *, reasoning_apart: bool = False) -> Usage:
    """A call's usage. `reasoning_apart` says that its output is known to leave the reasoning out."""
    tokens = tokens or {}
    cache = tokens.get("cache") or {}
    usage = read_usage(
        {
            "input_tokens": tokens.get("input"),
            "cache_read_input_tokens": cache.get("read"),
            "cache_creation_input_tokens": cache.get("write"),
            "output_tokens": tokens.get("output"),
            # Zero is also what it logs for a provider that does not count reasoning apart.
            "reasoning_output_tokens": tokens.get("reasoning") or None,
        }
    )
    given = usage.input_tokens or 0
    output = usage.output_tokens or 0
    reasoning = usage.reasoning_tokens or 0
    if not (given or output or reasoning):
        return Usage()
    # Whether `output` includes the reasoning depends on the version and the provider.
    if reasoning and (reasoning_apart or reasoning > output or tokens.get("total") == given + output + reasoning):
        usage = usage.model_copy(update={"output_tokens": output + reasoning})
    return with_billing(usage, provider=provider)


def distinct(entries: list[Json], document: JsonDocument, anomalies: Anomalies) -> Iterator[Json]:
    """Each message or part once. Redaction can make ids alike, so only an exact copy is a repeat."""
    for entry in entries:
        has_id = member(entry, "id") or member(entry, "info", "id")
        identity = (document.place, stable_id(as_text(entry))) if has_id else None
        if not anomalies.is_repeat(identity, document.at(entry)):
            yield entry


def _path_read(text: str) -> str | None:
    with suppress(ValueError, AttributeError):
        return as_text(parse(text.removeprefix(_READ)).get("filePath")) if text.startswith(_READ) else None
    return None


def _synthetic(text: str, path: str | None) -> Part:
    """A text that the harness wrote. After one that says it read `path`, this is what the read returned."""
    numbers = _LINE.findall(text) if path else []
    if not numbers:
        return Part("notice", "user", text)
    footer = _TOTAL.search(text)
    first, last = int(numbers[0]), int(numbers[-1])
    lines = ((first, last),) if footer or first > 1 else ()
    return Part("file", "user", text, artifact=path, lines=lines, total_lines=int(footer[1]) if footer else None)
