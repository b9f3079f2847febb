"""Reads what a tool's result says about itself: that it failed, was cut, is one page, or stands in for something."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from inview.models.context.text.names import NameIndex, canonical, is_file_name
from inview.models.context.tools.wrappers import unwrap
from inview.models.facts.lines import as_lines, merged
from inview.models.facts.trace import Lines

_GONE = r"truncat|omit|elid|clipp|cut off|shortened|not shown|more (?:lines|rows|bytes|char)"
_CUT = re.compile(
    r"\A<persisted-output>|…\d+ \w+ truncated…|\"(?:is_)?truncated\": ?true"
    rf"|^[ \t]{{0,8}}(?:\.\.\.|…|\[|<|\(|--|Warning:|Note:|Output )[^\n]{{0,80}}?(?:{_GONE})[^\n]{{0,200}}$"
    rf"|(?:\.\.\.|…) ?[\[(<][^\n]{{0,40}}?(?:{_GONE})[^\n]{{0,60}}\s*\Z|[\[(<](?:{_GONE})\w*[\])>]\s*\Z",
    re.MULTILINE | re.IGNORECASE,
)
# Marks that can stand anywhere in a line.
_CUT_MARKS = (
    "<response clipped>",
    "<tool_output_masked>",
    "Output too large. ",
    "This file is too large to display entirely",
    "... eliding lines ",
    "but the output was truncated. ",
)
_PLACEHOLDER = re.compile(r"^Outdated window with [0-9]+ lines omitted|\AVisited URL .*\nContent omitted", re.MULTILINE)
_LISTING = re.compile(r"Here's the files and directories up to |<path>[^\n]*+\n<type>directory</type>")
_MORE = re.compile(r'"(?:has_?more|more)": ?true|"next_?(?:page|cursor|offset)\w*": ?(?:"[^"]|[1-9])', re.IGNORECASE)
_PAGE = re.compile(
    r'\b(?:page|part|chunk) ([0-9]{1,5}) ?(?:of|/) ?([0-9]{1,5})|"page": ?([0-9]{1,5}),\s*"\w*page(?:s'
    r'|_?count)": ?([0-9]{1,5})',
    re.IGNORECASE,
)
_SHOWING = re.compile(r"\blines ([0-9]{1,7}) ?(?:-|–|to) ?([0-9]{1,7}) (?:of|out of|/) ([0-9]{1,7})", re.IGNORECASE)
_ERROR = re.compile(
    r"\W{0,3}(?:tool_use_error|(?:\w*error|\w*exception)\b(?!\"?: ?(?:null|false))|failed|failure|fatal|traceback"
    r"|ENOENT|EACCES"
    r"|(?:HTTP )?[45]\d\d\b(?![\t→|-]|:(?! (?:forb|unauth|too |bad |internal|service)))"
    r"|(?:could not|couldn't|cannot|can't|unable to) \w+|no (?:such|results?|match\w*|files?) )"
    r"|[^\n]{0,200}?\b(?:not found|does not exist|no such file|(?:permission|access) denied|timed out|exceeds maximum)",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"[^\n]{0,50}?(?:\b(?:request|fetch|read|call|lookup|download) (?:failed|was (?:blocked|refused|rejected))|\berror:"
    r"|\b(?:[45]\d\d (?:forbidden|unauth|too many|bad|internal|service|gateway|gone)|status:? [45]\d\d"
    r"|rate.limit(?:ed| exceeded))"
    r"|\b(?:could not|couldn't|cannot|can't|unable to) (?:be )?(?:read|open|fetch|load|retriev|access|reach"
    r"|resolv|decod|pars))"
    r"[^\n]{0,250}",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r"\b(?:cleared|dropped|omitted|removed|pruned|masked|evicted|elided|withheld|expired|purged"
    r"|stripped|discarded|redacted|unchanged|truncated"
    r"|offloaded|externali[sz]ed|too large|not included|not modified)\b",
    re.IGNORECASE,
)
_MOVED = re.compile(r"\W?(?:\w+ ){0,3}(?:stored|saved|moved) (?:as|at|to|in):? \S*[/\\]", re.IGNORECASE)
_ABOUT_RESULT = re.compile(r"\b(?:result|output|content|response|payload|file|observation|body)s?\b", re.IGNORECASE)
_SUMMARY = re.compile(
    r"\W{0,4}(?:(?:auto\w*|ai|generated|short|brief)[ -]){0,2}(?:summary|digest|summari[sz]ed)\b(?: of\b|:|\"|\]|\))",
    re.IGNORECASE,
)
_SAVED = re.compile(
    r"(?i)(?:output|result|response|content)[^\n]{0,40}? (?:saved|stored|written) (?:to|in|at):? (\S{3,400})"
)
_SAVED_WHOLE = re.compile(
    r"(?:ull output(?: see| available at| saved to)|\. Full output|complete output has been saved to)"
    r":? ((?:[/~]|[A-Za-z]:\\)[^\s<]{3,400})"
)
_BANNER = re.compile(r"^==> (.{1,300}) <==\n", re.MULTILINE)
_NUMBERED = re.compile(r"^ {0,8}([0-9]{1,7})(?:→|\t| ?\|(?: |$)|: )", re.MULTILINE)
_LISTED_LINE = re.compile(r" {0,8}[0-9]{1,7}[→\t]")
_WINDOW = re.compile(r"^\[File: [^\n]{1,500} lines total\)\]", re.MULTILINE)
_HIT = re.compile(
    r"^((?:[A-Za-z]:)?[^\s:][^:\n]{0,300}?):(?:([0-9]{1,7}):)?|^(\S{1,300}?\.\w{1,8})-([0-9]{1,7})-", re.MULTILINE
)
_BARE_HIT = re.compile(r"^([0-9]{1,7})[:-]", re.MULTILINE)
# Some searches name each file once, above its hits.
_GROUP = re.compile(
    r"^(?:File: )?+([^\n]{1,300}+)\n((?:(?: *+Line |L)?[0-9]{1,7}[:-][^\n]*+\n?|--\r?\n)++)", re.MULTILINE
)
_GROUPED_HIT = re.compile(r"^(?: *+Line |L)?([0-9]{1,7})[:-]", re.MULTILINE)
_DIFF = re.compile(r"^\+\+\+ (?:b/)?(\S+)|^--- a/(\S+)|^@@ -[0-9,]+ \+([0-9]{1,7})(?:,([0-9]{1,7}))? @@", re.MULTILINE)


def saved_to(text: str) -> str | None:
    """Where a result that is only a preview says that the whole was put."""
    saved = _SAVED.search(text, 0, 700) if text.startswith(("<", "[")) else None
    if not saved and ("ull output" in text or "complete output" in text):
        saved = _SAVED_WHOLE.search(text)
    return saved and saved[1].rstrip(".,;)]>")


class ToolOutput:
    def __init__(self, text: str, failed: bool, replaces: str | None = None) -> None:
        """`replaces` is what the same call returned at first, where this was later put in its place."""
        self._said = unwrap(text)
        self.body, self.running, self.failed = self._said.body, self._said.running, failed or self._said.failed
        shrunk = replaces is not None and len(text) < len(replaces) + 80 and text != replaces
        self._shortened = shrunk and any(end in (replaces or "") for end in (text[:40], text[-40:]))
        self._replacement = shrunk and not self._shortened

    @cached_property
    def data(self) -> Any:
        with suppress(ValueError):
            return from_json(self.body) if self.body.lstrip()[:1] in ("{", "[") else None
        return None

    @cached_property
    def line_count(self) -> int:
        return self.body.removesuffix("\n").count("\n") + 1 if self.body else 0

    @property
    def is_listing(self) -> bool:
        """A tool that reads files was given a folder."""
        return bool(_LISTING.match(self.body))

    @property
    def is_paged(self) -> bool:
        """The harness says that it shows only some of the lines."""
        return self._said.first is not None

    @cached_property
    def is_error(self) -> bool:
        """It is an error message and nothing else."""
        if isinstance(self.data, dict):
            status = str(self.data.get("status")).lower()
            wrong = (
                self.data.get("error")
                or status in ("error", "failed")
                or self.data.get("ok", self.data.get("success")) is False
            )
            return bool(wrong) and len(self.body) < 1000
        return (
            len(self.body) < 600
            and self.body.strip().count("\n") < 3
            and not (self.showing or _LISTED_LINE.match(self.body))
            and bool(_ERROR.match(self.body) or _REFUSAL.fullmatch(self.body.strip()))
        )

    @cached_property
    def is_stand_in(self) -> bool:
        """It is only a notice that the content is somewhere else: cleared, dropped, or unchanged."""
        text = self.body.strip()
        if len(text) > 400:
            return False
        if _MOVED.match(text) or _PLACEHOLDER.search(text) or (self._replacement and not self.is_summary):
            return True
        if isinstance(self.data, dict):
            flagged = any(
                value is True and key != "truncated" and _STAND_IN.search(key) for key, value in self.data.items()
            )
            return flagged or any(_STAND_IN.search(str(self.data.get(key))) for key in ("status", "note", "notice"))
        bracketed = text[:1] in ("[", "<", "(") and text[-1:] in ("]", ">", ")") and self.data is None
        return text.count("\n") < 2 and bool(_STAND_IN.search(text) and (bracketed or _ABOUT_RESULT.search(text[:60])))

    def section(self, path: str) -> "ToolOutput | None":
        """One file's share of the output, where head or tail put a banner above each."""
        return next(iter(self._sections.fitting(path).values()), None)

    @cached_property
    def _sections(self) -> "NameIndex[ToolOutput]":
        sections, (_, *parts) = NameIndex[ToolOutput](), _BANNER.split(self.body)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            sections.setdefault(canonical(name), ToolOutput(text[:-1] if text.endswith("\n\n") else text, False))
        return sections

    @cached_property
    def is_cut(self) -> bool:
        marked = self._said.cut or any(mark in self.body for mark in _CUT_MARKS)
        return self.running or self._shortened or marked or bool(_CUT.search(self.body))

    @cached_property
    def is_summary(self) -> bool:
        if isinstance(self.data, dict):
            return "summary" in self.data and not self.data.keys() & {"content", "text", "body"} and len(self.data) <= 4
        return bool(_SUMMARY.match(self.body)) or (self._replacement and len(self.body) > 400)

    @cached_property
    def _edges(self) -> str:
        return self.body if len(self.body) < 600 else f"{self.body[:300]}\n{self.body[-300:]}"

    @cached_property
    def page(self) -> tuple[int, int] | None:
        """Its number, and how many there are."""
        found = _PAGE.findall(self._edges)
        pages = {(int(a or c), int(b or d)) for a, b, c, d in found}
        # A document's own footers name both its first page and its last.
        return next((page for page in pages if 1 < page[1] >= page[0]), None) if len(pages) == 1 else None

    @cached_property
    def has_more(self) -> bool:
        return bool(_MORE.search(self._edges))

    @cached_property
    def showing(self) -> tuple[Lines, int | None] | None:
        """The lines that a footer says were returned, and the total."""
        said = self._said
        if said.first or said.total:
            return ((said.first, said.last),) if said.first and said.last else (), said.total
        found = _SHOWING.search(self._edges)
        return (((int(found[1]), int(found[2])),), int(found[3])) if found else None

    @cached_property
    def numbered(self) -> Lines:
        """The numbers that prefix its lines, if most lines have one and they count upwards."""
        if "lines total)]" in self.body and (window := _WINDOW.search(self.body)):
            return as_lines([int(number) for number in _BARE_HIT.findall(self.body, window.end())])
        numbers = [int(number) for number in _NUMBERED.findall(self.body)]
        lines = as_lines(numbers)
        return lines if 2 * len(numbers) > self.line_count and len(lines) <= max(1, len(numbers) // 2) else ()

    def hits(self) -> dict[str, Lines]:
        """Search hits, by the path that prefixes them. Hits with only a line number are under the empty path."""
        found: dict[str, list[int]] = defaultdict(list)

        def take(group: re.Match[str]) -> str:
            path = group[1].rstrip(":\r")
            if not is_file_name(path) or _GROUPED_HIT.match(path) or ":" in path[2:]:
                return group[0]
            found[path] += map(int, _GROUPED_HIT.findall(group[2]))
            return ""

        rest = _GROUP.sub(take, self.body)
        for path, number, near, near_number in _HIT.findall(rest):
            found[path or near] += [int(number or near_number)] if number or near_number else []
        found[""] = [int(number) for number in _BARE_HIT.findall(rest)]
        return {path: as_lines(numbers) for path, numbers in found.items()}

    def hunks(self) -> dict[str, Lines]:
        """A unified diff's lines, on its new side, by path."""
        found: dict[str, list[tuple[int, int]]] = {}
        path = None
        for new, old, start, count in _DIFF.findall(self.body):
            if (new or old) and new != "/dev/null":
                found.setdefault(path := new or old, [])
            elif start and path:
                found[path].append((int(start), int(start) + int(count or 1) - 1))
        return {path: merged(tuple(lines)) for path, lines in found.items()}
