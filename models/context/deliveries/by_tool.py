"""What a tool other than the shell delivered, from its action, its arguments and its result."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inview.models.context.deliveries.by_shell import hit_deliveries
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, is_file_name, is_url, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.programs import FileAccess

_PATH_KEY = re.compile(r"(?:.*_)?(?:path|file|file_?name|file_?path|url|uri)s?", re.IGNORECASE)
_ID_KEY = re.compile(r"(?:.*_)?(?:id|key|slug|ref|doc|document|article|resource|source)s?|.*[a-z]Ids?")
_QUERY_KEYS = {"query", "q", "queries", "pattern", "search", "keywords", "question"}
_PROSE_KEYS = {
    *_QUERY_KEYS,
    *("content", "text", "prompt", "description", "message", "glob", "file_text", "instruction", "summary", "thought"),
    *("old_string", "new_string", "old_str", "new_str", "oldString", "newString", "oldText", "newText"),
    *("replace", "search_term"),
}
_PATCH_KEYS = ("input", "patch", "patchText")
_START_KEYS = ("offset", "start_line", "line_start", "from_line", "start")
_RANGE_KEYS = {
    *_START_KEYS,
    "limit",
    "end_line",
    "view_range",
    "max_lines",
    "lines",
    "page",
    "pages",
    "section",
    "cursor",
}
_CONTENT_KEYS = {"text", "content", "snippet", "body", "passage", "chunk", "excerpt", "page_content", "highlights"}
_ID = re.compile(r"(?=.*[A-Za-z])(?=.*[\d/_-])[\w./:#-]{3,120}")
_LISTED_ID = re.compile(
    r"^(?:[-*] |\d+[.)] )?\[?(?:id[:=] ?)?([A-Za-z][\w/-]{0,60}\d\w{0,20})\]?(?= ?[|:–—-] |\t| \()", re.MULTILINE
)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)


def tool_deliveries(call: ToolCall, block: int | None, result: ToolOutput) -> Iterator[Delivery]:
    action, named = call.action, list(_named(call))
    if action in ("write", "edit"):
        yield from _changes(call, named, action == "write", block, result)
    elif action == "search":
        if block is not None and not result.failed and not result.is_stand_in and _prints_lines(call):
            searched = [FileAccess(name, "search", cwd=call.cwd) for name, _ in named] or [
                FileAccess(call.cwd or ".", "search", cwd=call.cwd)
            ]
            within = named[0][0] if len(named) == 1 and named[0][0] != "." else None
            yield from hit_deliveries(searched, call.block, block, result, alone=True, within=within)
    elif action == "list" or (action is None and _QUERY_KEYS & call.arguments.keys() and not named):
        yield from _found(call, block, result) if block is not None else ()
    elif action not in ("delegate", "none"):
        for name, is_id in named:
            asked = Delivery(
                name, call.block if block is None else block, "nothing", How.READ, asked=call.block, is_id=is_id
            )
            yield asked if block is None else _read(call, result, asked, alone=len(named) == 1)
        if not named and block is not None and not (result.failed or result.is_error or result.is_stand_in):
            # A tool that finds its URLs in a prompt answers the prompt, and does not return the pages.
            urls = (found.name for found in mentions(str(call.arguments.get("prompt", ""))) if is_url(found.name))
            yield from (Delivery(canonical(url), block, "digest", How.DIGEST, asked=call.block) for url in urls)


def _named(call: ToolCall) -> Iterator[tuple[str, bool]]:
    """The artifacts in a call's arguments, and whether each is an id."""
    for key, given in call.arguments.items():
        for value in given if isinstance(given, list) else [given]:
            if not isinstance(value, str) or not 0 < len(value) < 2000 or "\n" in value or key in _PROSE_KEYS:
                continue
            if _PATH_KEY.fullmatch(key) or is_url(value) or (is_file_name(value) and " " not in value):
                yield canonical(value, call.cwd), False
            elif (_ID_KEY.fullmatch(key) or key == "name") and _ID.fullmatch(value):
                yield value, True


def _prints_lines(call: ToolCall) -> bool:
    """Claude Code's Grep lists names unless it is asked for content."""
    mode = call.arguments.get("output_mode")
    return mode == "content" or (mode is None and call.tool != "Grep")


def _read(call: ToolCall, result: ToolOutput, asked: Delivery, alone: bool) -> Delivery:
    if result.failed or result.is_error:
        return replace(asked, how=How.FAILED_READ, failed=True)
    if result.is_stand_in:
        return replace(asked, how=How.NOTICE)
    if call.action == "digest" or result.is_summary:
        return replace(asked, extent="digest", how=How.DIGEST)
    lines, total = (result.numbered if alone else ()), None
    if result.showing and alone:
        lines, total = lines or (() if result.is_cut else result.showing[0]), result.showing[1]
    part = replace(asked, extent="part", lines=lines, total_lines=total)
    if total and lines == ((1, total),):
        return replace(part, extent="whole")
    if total or result.is_paged or result.is_cut or result.has_more or result.page:
        how = How.CUT_READ if result.is_cut else How.PAGE if result.page or result.has_more else part.how
        return replace(part, how=how, page=result.page)
    if _QUERY_KEYS & call.arguments.keys():
        return replace(part, how=How.SEARCH_HITS, lines=())
    bounds = {key: value for key, value in call.arguments.items() if key in _RANGE_KEYS and value}
    start, limit = next((bounds[key] for key in _START_KEYS if key in bounds), 1), bounds.get("limit")
    if isinstance(span := bounds.get("view_range"), list) and len(span) == 2:
        start, bounds["end_line"] = span
    first = lines[0][0] if lines else start
    ended = (isinstance(limit, int) and result.line_count < limit) or bounds.get("end_line") == -1
    if (not bounds or ended) and first in (0, 1) and len(lines) <= 1:
        return replace(part, extent="whole", total_lines=lines[0][1] if lines else None)
    if ended and lines:
        return replace(part, total_lines=lines[-1][1])
    return replace(
        part, may_be_whole=not isinstance(limit, int) and (first in (0, 1) or not lines or "end_line" not in bounds)
    )


def _changes(
    call: ToolCall, named: list[tuple[str, bool]], whole: bool, block: int | None, result: ToolOutput
) -> Iterator[Delivery]:
    """The agent knows what it wrote, whether or not the write went through."""
    patch = next((str(call.arguments[key]) for key in _PATCH_KEYS if call.arguments.get(key)), "")
    patched = [(canonical(path.strip(), call.cwd), verb == "Add") for verb, path in _PATCHED.findall(patch)]
    for name, created in patched or [(name, whole) for name, _ in named]:
        edit = Delivery(name, call.block, "part", How.OWN_EDIT, changes=not result.failed)
        yield replace(edit, extent="whole", how=How.OWN_WRITE) if created else edit
        if block is not None and len(named) == 1 and result.numbered:
            yield Delivery(name, block, "part", How.EDIT_ECHO, result.numbered, asked=call.block)


def _found(call: ToolCall, block: int, result: ToolOutput) -> Iterator[Delivery]:
    """A search's or a listing's entries. One that comes with a passage delivers that much."""
    if result.data is None:
        for name in _LISTED_ID.findall(result.body):
            yield Delivery(name, block, "name", How.SEARCH_RESULT, is_id=True)
    for entry in _entries(result.data):
        passage = next((key for key in _CONTENT_KEYS if entry.get(key)), None)
        fields = {**(entry["metadata"] if isinstance(entry.get("metadata"), dict) else {}), **entry}
        for key, value in fields.items():
            if isinstance(value, str) and (
                is_url(value) or _PATH_KEY.fullmatch(key) or (_ID_KEY.fullmatch(key) and _ID.fullmatch(value))
            ):
                is_id = not (is_url(value) or is_file_name(value) or _PATH_KEY.fullmatch(key))
                found = Delivery(value if is_id else canonical(value), block, "name", How.SEARCH_RESULT, is_id=is_id)
                whole = passage in ("text", "content", "body")
                yield (
                    replace(found, extent="part", how=How.PASSAGE, may_be_whole=whole, asked=call.block)
                    if passage
                    else found
                )


def _entries(data: Any) -> Iterator[dict[str, Any]]:
    for value in data.values() if isinstance(data, dict) else [data]:
        if isinstance(value, list):
            yield from (entry for entry in value if isinstance(entry, dict))
