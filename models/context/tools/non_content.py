"""Tells the results that answer a read and hold none of what was asked for: refusals, metadata and empty ones."""

import re
from collections.abc import Iterator
from typing import Any

from inview.models.context.text.line_prefixes import starts_as_listing
from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.tools.output import ToolOutput

_LONGEST_REFUSAL = 400
_ASKED_FOR = (
    r"(?:paths?|files?|folders?|director(?:y|ies)|urls?|links?|pages?|sites?|websites?|domains?|hosts?|resources?"
    r"|documents?|articles?|content|location|tool|request|operation|reading|fetching|browsing|access)"
)
_BARRED = (
    r"(?:outside|beyond|off.limits|out of (?:scope|bounds)|blocked|forbidden|restricted|denied|disallowed|prohibited"
    r"|refused|rejected|disabled|unavailable|inaccessible|protected|private|locked|too (?:large|big)|behind a"
    r"|(?:not|no longer) (?:currently )?(?:allowed|permitted|available|accessible|readable|supported|shared"
    r"|(?:in|on|within|inside|under) (?:the|an?|your) ))"
)
# What is barred has to be the reading itself. "Pets are not allowed" may well be what a file says.
_REFUSAL = lazy_pattern(
    r"\W*(?:sorry|I(?:'m| am) (?:sorry|afraid)|apologies|unfortunately)\b.{0,120}"
    rf"(?:n't|\bnot\b|\bcannot|\bunable|\bno\b|\bonly\b|{_BARRED})"
    r"|\W*(?:I|we|you)(?:'m|'re| am| are| do)? ?(?:not|n't|don't|cannot|can't|won't|may not|unable|lack)\b.{0,40}"
    r"\b(?:access|permissions?|rights|privileges|authori[sz]ed|read|open|view|fetch|share|show|retrieve)\b"
    rf"|\W*(?:(?:th(?:e|is|at)|your) )?(?:requested |given |specified )?{_ASKED_FOR}\b(?: (?:to|of) (?:\S+ ){{0,2}}?\S+"
    rf"| \S*[./]\S+)?(?: (?:is|are|was|lies|has been))? {_BARRED}"
    rf"|\W*(?:th(?:e|is|at) )?{_ASKED_FOR} (?:requires|needs) (?:\w+ ){{0,2}}"
    r"(?:approval|permission|log.?in|sign.?in|authentication|authori[sz]ation|subscription)"
    r"|\W*(?:please |you (?:must|need to) )(?:log ?in|sign in|subscribe|enable javascript|verify (?:that )?you)"
    r"|\W*(?:blocked|denied|refused|forbidden|unauthori[sz]ed|not (?:allowed|permitted|authori[sz]ed))"
    r"(?:\W*$| by | to |: )",
    re.IGNORECASE,
)
# Only a description of a file has these. A record of another kind can have a name, a type and a date too.
_OF_A_FILE = lazy_pattern(
    r"(?:file|st|content)?(?:size(?:in)?(?:bytes|kb)?|bytes|length)|(?:st)?[mca]time(?:ms)?|(?:last)?modified(?:at|time)?"
    r"|mime(?:type)?|contenttype|sha\d*|md5|checksum|etag|(?:line|page|word)count|is(?:file|dir|directory)|exists"
)
_OF_ANYTHING = lazy_pattern(
    r"(?:file)?(?:path|name|type|id|url|uri|title)|(?:created|updated|accessed|changed)(?:at|time)?|owner|group|author"
    r"|[ug]id|mode|permissions?|perms|encoding|extension|ext|kind|language|hash|version|status(?:code)?|ok|success"
    r"|readable|writable|lines|pages|inode|birthtime|issymlink"
)
_FIELD = lazy_pattern(r"\s*([A-Za-z][\w -]{0,30}?) ?[:=] ?(.*)")
_LONGEST_METADATA = 1500
_LONGEST_FIELD = 200
_NOTHING = lazy_pattern(r"""\s*(?:\[\s*\]|\{\s*\}|""|''|None|null)?\s*""")


def is_refusal(result: ToolOutput) -> bool:
    """Whether it only says, in plain words, that the agent may not have what it asked for."""
    text = result.body.strip()
    if isinstance(result.data, dict) and len(result.data) <= 3:
        text = next((str(result.data[key]) for key in ("message", "detail", "reason") if key in result.data), "")
    if len(text) > _LONGEST_REFUSAL or text.count("\n") > 2 or starts_as_listing(text) or text.startswith(("#", "/")):
        return False
    return bool(_REFUSAL.match(text.replace("’", "'")))


def is_metadata(result: ToolOutput) -> bool:
    """Whether it only describes a file from outside, as by its size and dates."""
    if len(result.body) > _LONGEST_METADATA:
        return False
    if result.data is None:
        pairs = [_FIELD.fullmatch(line) for line in result.body.splitlines() if line.strip()]
        fields = [(pair[1], pair[2]) if pair else ("", "") for pair in pairs]
    else:
        fields = list(_fields(result.data))
    if len(fields) < 2 or any(len(value) > _LONGEST_FIELD for _, value in fields):
        return False
    keys = [re.sub(r"[\W_]", "", key).lower() for key, _ in fields]
    others = [key for key in keys if not _OF_A_FILE.fullmatch(key)]
    return len(others) < len(keys) and all(_OF_ANYTHING.fullmatch(key) for key in others)


def is_empty(text: str) -> bool:
    return bool(_NOTHING.fullmatch(text))


def _fields(data: Any) -> Iterator[tuple[str, str]]:
    """The innermost keys of parsed JSON, with their values. A list is content, so it gets no key."""
    if not isinstance(data, dict):
        yield "", ""
        return
    for key, value in data.items():
        if isinstance(value, dict | list):
            yield from _fields(value)
        else:
            yield key, str(value)
