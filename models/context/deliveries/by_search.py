"""What a search delivered: lines of files, as grep gives them, or entries with a name and perhaps a passage."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, fits, is_file_name
from inview.models.context.tools.arguments import named_by_field
from inview.models.context.tools.hits import search_hits
from inview.models.context.tools.output import ToolOutput
from inview.models.context.tools.programs import FileAccess

_PATH_LIKE = re.compile(r"(?=.*[./\\]|[A-Z]\w+file$)(?=.*[A-Za-z])\S+")
_IN_FOLDER = re.compile(r"(?:[\w.@-]*+/)++[\w-]++\.[a-z]{1,8}")
_CONTENT_KEYS = ("text", "content", "body", "snippet", "passage", "chunk", "excerpt", "page_content", "highlights")
_LISTED_ID = re.compile(
    r"^(?:[-*] |\d+[.)] )?\[?(?:id[:=] ?)?([A-Za-z][\w/-]{0,60}\d\w{0,20})\]?(?= ?[|:–—-] |\t| \()", re.MULTILINE
)


def hit_deliveries(
    searched: list[FileAccess], call: int, block: int, result: ToolOutput, alone: bool, within: str | None = None
) -> Iterator[Delivery]:
    """The lines that a search of files printed, and the places that it covered.

    `within` is the place that a tool searched. Some tools give their hits' paths from there.
    """
    if not searched:
        return
    hits = search_hits(result.body)
    named = {path: lines for path, lines in hits.items() if _PATH_LIKE.fullmatch(path) and (lines or _is_path(path))}
    for path, lines in named.items():
        yield Delivery(_located(path, searched[-1].cwd, within), block, "part", How.SEARCH_HITS, lines, asked=call)
    # A search of one file does not repeat its name.
    unnamed = hits[""]
    has_unnamed_hits = bool(unnamed) or (bool(result.body.strip()) and not result.is_error and not named)
    for access in searched:
        is_file = is_file_name(access.path)
        if unnamed and (len(searched) == 1 or _PATH_LIKE.fullmatch(access.path)):
            is_file = True
        if is_file and has_unnamed_hits:
            lines = unnamed if alone and len(searched) == 1 else ()
            yield Delivery(access.path, block, "part", How.SEARCH_HITS, lines, asked=call)
        # A search covers what it does not print: finding nothing is evidence too.
        scope = access.path if is_file or "*" in access.path else f"{access.path}/*"
        yield Delivery(scope, block, "derived", How.SEARCH, asked=call)


def match_deliveries(call: int, block: int, result: ToolOutput, cwd: str | None) -> Iterator[Delivery]:
    """The files that a search listed by name or with a count. Each holds what was searched for."""
    for line in result.body.splitlines():
        name = re.sub(r":[1-9][0-9]*$", "", line.strip())
        if " " not in name and _is_path(name):
            yield Delivery(canonical(name, cwd), block, "derived", How.NAME_MATCH, asked=call)


def _is_path(name: str) -> bool:
    return is_file_name(name) or bool(_IN_FOLDER.fullmatch(name))


def _located(path: str, cwd: str | None, within: str | None) -> str:
    """The canonical name of a hit's file."""
    name = canonical(path, cwd)
    if not within or f"{name}/".startswith(f"{within}/"):
        return name
    return within if fits(canonical(path), within) else canonical(path, within)


def entry_deliveries(call: int, block: int, result: ToolOutput) -> Iterator[Delivery]:
    """A search's or a listing's entries. One that comes with a passage delivers that much."""
    if result.data is None:
        for name in _LISTED_ID.findall(result.body):
            yield Delivery(name, block, "name", How.SEARCH_RESULT, is_id=True)
    for entry in _entries(result.data):
        passage_key = next((key for key in _CONTENT_KEYS if entry.get(key)), None)
        metadata = entry.get("metadata")
        fields = metadata | entry if isinstance(metadata, dict) else entry
        for key, value in fields.items():
            artifact = named_by_field(key, value)
            if not artifact:
                continue
            found = Delivery(artifact.name, block, "name", How.SEARCH_RESULT, is_id=artifact.is_id)
            if passage_key:
                may_be_whole = passage_key in ("text", "content", "body")
                found = replace(found, extent="part", how=How.PASSAGE, may_be_whole=may_be_whole, asked=call)
            yield found


def _entries(data: Any) -> Iterator[dict[str, Any]]:
    """The objects in a JSON array, or in the arrays that a JSON object holds."""
    values = data.values() if isinstance(data, dict) else [data]
    for value in values:
        if isinstance(value, list):
            yield from (entry for entry in value if isinstance(entry, dict))
