"""Tells which of a tool's arguments, or of the fields that it returns, name an artifact."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inview.models.context.text.names import canonical, is_file_name, is_url
from inview.models.context.tools.calls import ToolCall

_PATH_KEY = re.compile(r"(?:.*_)?(?:path|file|file_?name|file_?path|url|uri)s?", re.IGNORECASE)
_ID_KEY = re.compile(r"(?:.*_)?(?:id|key|slug|ref|doc|document|article|resource|source)s?|.*[a-z]Ids?")
_ID = re.compile(r"(?=.*[A-Za-z])(?=.*[\d/_-])[\w./:#-]{3,120}")
QUERY_KEYS = {"query", "q", "queries", "pattern", "search", "keywords", "question"}
_PROSE_KEYS = {
    *QUERY_KEYS,
    *("content", "text", "prompt", "description", "message", "glob", "file_text", "instruction", "summary", "thought"),
    *("old_string", "new_string", "old_str", "new_str", "oldString", "newString", "oldText", "newText"),
    *("replace", "search_term"),
}


class ArtifactName(NamedTuple):
    name: str
    is_id: bool


def named_by_call(call: ToolCall) -> Iterator[ArtifactName]:
    for key, given in call.arguments.items():
        if key in _PROSE_KEYS:
            continue
        values = given if isinstance(given, list) else [given]
        for value in values:
            if not isinstance(value, str) or not 0 < len(value) < 2000 or "\n" in value:
                continue
            if _PATH_KEY.fullmatch(key) or is_url(value) or (is_file_name(value) and " " not in value):
                yield ArtifactName(canonical(value, call.cwd), is_id=False)
            elif (_ID_KEY.fullmatch(key) or key == "name") and _ID.fullmatch(value):
                yield ArtifactName(value, is_id=True)


def named_by_field(key: str, value: object) -> ArtifactName | None:
    """The artifact that one field of a search result names, if any."""
    if not isinstance(value, str):
        return None
    if is_url(value) or _PATH_KEY.fullmatch(key):
        return ArtifactName(canonical(value), is_id=False)
    if not (_ID_KEY.fullmatch(key) and _ID.fullmatch(value)):
        return None
    if is_file_name(value):
        return ArtifactName(canonical(value), is_id=False)
    return ArtifactName(value, is_id=True)
