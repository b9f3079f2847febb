"""Takes off what a harness puts around a tool's output, and keeps what that said."""

import re
from contextlib import suppress
from typing import NamedTuple

from pydantic_core import from_json

from inview.models.context.conventions import FOOTERS, LEADING_EXIT, NO_OUTPUT, WRAPPERS

_LONGEST_HEADER = 20_000
_LONGEST_FOOTER = 2000
_MOST_FOOTERS = 12
_SHELL_PROMPT = re.compile(
    r"^(?:\([\w.-]{1,60}\) )?[\w.-]{1,60}@[\w.-]{1,80}:[^\n#$]{1,300}[#$](?: [^\n]*+)?$\n?", re.MULTILINE
)


class Unwrapped(NamedTuple):
    """A tool's own output, and what its wrapper said. The fields are named as the groups in `conventions` are."""

    body: str
    failed: bool = False
    running: bool = False
    cut: bool = False
    first: int | None = None
    last: int | None = None
    total: int | None = None
    exited: bool = False
    """The wrapper gives an exit status."""


def unwrap(text: str) -> Unwrapped:
    if from_object := _from_json(text):
        return from_object
    body, stated = _strip_wrappers(text)
    if "terminal" in stated:
        body = _SHELL_PROMPT.sub("", body).strip("\n")
    first, last, total = (int(stated[key]) if key in stated else None for key in ("first", "last", "total"))
    if "more" in stated:
        last = int(stated["next"]) - 1
        first = max(1, last - body.count("\n"))
        total = last + int(stated["more"])
    if len(body) < 80 and body.strip() in NO_OUTPUT:
        body = ""
    failed = "failed" in stated or stated.get("exit", "0") != "0"
    return Unwrapped(body, failed, "running" in stated, "cut" in stated, first, last, total, "exit" in stated)


def _strip_wrappers(text: str) -> tuple[str, dict[str, str]]:
    """The text without its headers and footers, and the named groups that they matched."""
    body = text
    footers = FOOTERS
    stated: dict[str, str] = {}
    if leading := LEADING_EXIT.match(text):
        stated |= _groups(leading)
    for wrapper in WRAPPERS:
        if header := wrapper.header.match(body, 0, _LONGEST_HEADER):
            body = body[header.end() :]
            footers = wrapper.footers + footers
            stated |= _groups(header)
    if len(body) < len(text):
        body = body.removesuffix("</output>")
    for _ in range(_MOST_FOOTERS):
        footer = _last_line_match(body, footers)
        if not footer:
            break
        body = body.rstrip().removesuffix(footer[0]).rstrip("\r\n")
        stated |= _groups(footer)
    return body, stated


def _last_line_match(body: str, footers: list[re.Pattern[str]]) -> re.Match[str] | None:
    line = body[-_LONGEST_FOOTER:].rstrip().rpartition("\n")[2]
    for footer in footers:
        if match := footer.fullmatch(line):
            return match
    return None


def _groups(match: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in match.groupdict().items() if value}


def _from_json(text: str) -> Unwrapped | None:
    """The wrapper is a JSON object with the exit status, and the output or its two ends."""
    if not text.startswith("{") or '"returncode"' not in text[:40]:
        return None
    with suppress(ValueError):
        data = from_json(text)
        pieces = [data[key] for key in ("output", "output_head", "output_tail") if isinstance(data.get(key), str)]
        if pieces:
            return Unwrapped("\n".join(pieces), bool(data.get("returncode")), cut="output" not in data, exited=True)
    return None
