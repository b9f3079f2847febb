"""Reads what a tool's result says about itself: that it failed, was cut, is one page, or stands in for something."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from inview.models.context import conventions
from inview.models.context.memory import remembered
from inview.models.context.text.line_prefixes import hit_numbers, line_numbers, starts_as_listing, without_line_numbers
from inview.models.context.text.names import NameIndex, canonical
from inview.models.context.text.scanning import Sieve
from inview.models.context.tools.wrappers import unwrap
from inview.models.facts.lines import as_lines
from inview.models.facts.trace import Lines

_GONE = r"truncat|omit|elid|clipp|cut off|shortened|not shown|\d more (?:lines|rows|bytes|char)"
_GIVEN = r"\b(?:output|result|response|content|file|lines|characters|bytes|tokens)"
_CUT = re.compile(
    rf"\A{conventions.PREVIEW_TAG}"
    r"|…\d+ \w+ truncated…|\"(?:is_)?truncated\": ?true"
    rf"|^[ \t]{{0,8}}(?:\.\.\.|…|\[|<(?!!--)|\(|--(?=-|[^\n]{{0,200}}--$|[^\n]{{0,20}}{_GIVEN})|Output "
    rf"|(?:Warning|Note):(?=[^\n]{{0,80}}{_GIVEN}))[^\n]{{0,80}}?(?:{_GONE})[^\n]{{0,200}}$"
    rf"|(?:\.\.\.|…) ?[\[(<][^\n]{{0,40}}?(?:{_GONE})[^\n]{{0,60}}\s*\Z|[\[(<](?:{_GONE})\w*[\])>]\s*\Z",
    re.MULTILINE | re.IGNORECASE,
)
_MAY_BE_CUT = Sieve(
    rf"(?im){conventions.PREVIEW_TAG}|truncated[…\"]"
    rf"|(?:^[ \t]*(?:\.\.\.|…|--|Output |Warning:|Note:)|[\[(<]).*(?:{_GONE})"
)
_CUT_MARKS = re.compile("|".join(map(re.escape, conventions.CUT_MARKS)))
_MORE = re.compile(r'"(?:has_?more|more)": ?true|"next_?(?:page|cursor|offset)\w*": ?(?:"[^"]|[1-9])', re.IGNORECASE)
_PAGE = re.compile(
    r'\b(?:page|part|chunk) ([0-9]{1,5}) ?(?:of|/) ?([0-9]{1,5})|"page": ?([0-9]{1,5}),\s*"\w*page(?:s'
    r'|_?count)": ?([0-9]{1,5})',
    re.IGNORECASE,
)
_SHOWING = re.compile(r"\blines ([0-9]{1,7}) ?(?:-|–|to) ?([0-9]{1,7}) (?:of|out of|/) ([0-9]{1,7})", re.IGNORECASE)
_ERROR = re.compile(
    r"\W{0,3}(?:tool_use_error|(?:\w*error|\w*exception)\b(?!\"?: ?(?:null|false)|\w* ?=|\.\w"
    r"| (?:handl|codes?\b[^:]|messages?\b[^:]|pages?\b|rates?\b|budget))"
    r"|(?:failed|failure|fatal)(?! (?!to\b|with\b|in\b|on\b|while\b|because\b|due\b|after\b|error)[a-z]| ?=)|traceback"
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
# A JSON object passes, since its words can be escaped.
_MAY_STAND_IN = Sieve(rf"(?im){_STAND_IN.pattern}|{conventions.PLACEHOLDER.pattern}|stored|saved|moved|\A\{{")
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
# What stands before a phrase that a file only quotes: a comment's mark, or code that opens a string.
_QUOTING = re.compile(r"""\s*(?:#|//|/\*|\* |<!--)|.*(?:[=(,\[]|\breturn|\becho) ?[a-z]?["'`][^"'`]*$""")
# A line of code or settings, which can hold an error's words without being one.
_CODE = re.compile(
    r"\s*(?:#|//|/\*|<!--|-- |(?:def|class|raise|throw|return|import|export|const|let|var|echo|assert)\s"
    r"|[\w.\[\]-]+(?:: \w+)? ?:?= ?\S|(?:print|console\.\w+|log\w*\.\w+)\()"
    r"(?<!error=.)(?<!status=.)(?<!code=.)"
)
_BANNER = re.compile(r"^==> (.{1,300}) <==\n", re.MULTILINE)


@remembered
def saved_to(text: str) -> str | None:
    """Where a result that is only a preview says that the whole was put."""
    saved = _SAVED.search(text, 0, 700) if text.startswith(("<", "[")) else None
    if not saved and ("ull output" in text or "complete output" in text):
        saved = _SAVED_WHOLE.search(text)
    return saved[1].rstrip(".,;)]>") if saved else None


class ToolOutput:
    """A tool's result without its wrapper, and what it says about itself."""

    def __init__(self, text: str, failed: bool, replaces: str | None = None, *, has_media: bool = False) -> None:
        """`replaces` is what the same call returned at first, where this was later put in its place."""
        self._unwrapped = unwrap(text)
        self.body = self._unwrapped.body
        self.has_media = has_media
        self.running = self._unwrapped.running
        self.exited = self._unwrapped.exited
        self.failed = failed or self._unwrapped.failed
        # A later version that keeps one end of the original was shortened. Any other is different text.
        self._shortened = self._replacement = False
        if replaces is not None and len(text) < len(replaces) + 80 and text != replaces:
            self._shortened = text[:40] in replaces or text[-40:] in replaces
            self._replacement = not self._shortened

    @cached_property
    def data(self) -> Any:
        """The body as a JSON object or array, if it is one."""
        if self.body.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                return from_json(self.body)
        return None

    @cached_property
    def line_count(self) -> int:
        return self.body.removesuffix("\n").count("\n") + 1 if self.body else 0

    @property
    def is_listing(self) -> bool:
        """A tool that reads files was given a folder."""
        return bool(conventions.FOLDER_LISTING.match(self.body))

    @property
    def is_paged(self) -> bool:
        """The harness says that it shows only some of the lines."""
        return self._unwrapped.first is not None

    @cached_property
    def is_error(self) -> bool:
        """It is an error message and nothing else."""
        if isinstance(self.data, dict):
            return len(self.body) < 1000 and _reports_error(self.data)
        if len(self.body) >= 600 or self.body.strip().count("\n") >= 3:
            return False
        if self.showing or starts_as_listing(self.body):
            return False
        if _CODE.match(self.body):
            return False
        return bool(_ERROR.match(self.body) or _REFUSAL.fullmatch(self.body.strip()))

    @cached_property
    def is_stand_in(self) -> bool:
        """It is only a notice that the content is somewhere else: cleared, dropped, or unchanged."""
        text = self.body.strip()
        if len(text) > 400 or not (self._replacement or _MAY_STAND_IN.passes(text)):
            return False
        if _MOVED.match(text) or conventions.PLACEHOLDER.search(text) or (self._replacement and not self.is_summary):
            return True
        if isinstance(self.data, dict):
            return _reports_removal(self.data)
        if text.count("\n") >= 2 or not _STAND_IN.search(text) or _CODE.match(text):
            return False
        bracketed = text.startswith(("[", "<", "(")) and text.endswith(("]", ">", ")")) and self.data is None
        return bracketed or bool(_ABOUT_RESULT.search(text[:60]))

    def section(self, path: str) -> "ToolOutput | None":
        """One file's share of the output, where head or tail put a banner above each."""
        if "==> " not in self.body:
            return None
        return next(iter(self._sections.fitting(path).values()), None)

    @cached_property
    def _sections(self) -> "NameIndex[ToolOutput]":
        sections = NameIndex[ToolOutput]()
        parts = _BANNER.split(self.body)[1:]
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            sections.setdefault(canonical(name), ToolOutput(text[:-1] if text.endswith("\n\n") else text, False))
        return sections

    @cached_property
    def is_cut(self) -> bool:
        if self.running or self._shortened or self._unwrapped.cut:
            return True
        marked = any(mark in self.body for mark in conventions.CUT_MARKS) and self._says(_CUT_MARKS, self.body)
        return bool(marked or (_MAY_BE_CUT.passes(self.body) and self._says(_CUT, self.body)))

    def _says(self, marker: re.Pattern[str], text: str) -> re.Match[str] | None:
        """The first marker that is the tool's own, and not one that code in the output only quotes."""
        for found in marker.finditer(text):
            before = text[max(0, found.start() - 300) : found.start()].rpartition("\n")[2]
            if self.data is not None or not _QUOTING.match(without_line_numbers(before)):
                return found
        return None

    @cached_property
    def is_summary(self) -> bool:
        if isinstance(self.data, dict):
            return "summary" in self.data and not self.data.keys() & {"content", "text", "body"} and len(self.data) <= 4
        return bool(_SUMMARY.match(self.body)) or (self._replacement and len(self.body) > 400)

    @cached_property
    def _edges(self) -> str:
        """The start and the end of the body, where a tool says which part it gives."""
        return self.body if len(self.body) < 600 else f"{self.body[:300]}\n{self.body[-300:]}"

    @cached_property
    def page(self) -> tuple[int, int] | None:
        """Its page number, and how many pages there are."""
        pages = {
            (int(number or json_number), int(count or json_count))
            for number, count, json_number, json_count in _PAGE.findall(self._edges)
        }
        # A document's own footers name both its first page and its last.
        if len(pages) != 1 or not self._says(_PAGE, self._edges):
            return None
        number, count = pages.pop()
        return (number, count) if count > 1 and number <= count else None

    @cached_property
    def has_more(self) -> bool:
        return bool(_MORE.search(self._edges))

    @cached_property
    def showing(self) -> tuple[Lines, int | None] | None:
        """The lines that a footer says were returned, and the total."""
        stated = self._unwrapped
        if stated.first and stated.last:
            return ((stated.first, stated.last),), stated.total
        if stated.first or stated.total:
            return (), stated.total
        if found := self._says(_SHOWING, self._edges):
            first, last, total = map(int, found.groups())
            return ((first, last),), total
        return None

    @cached_property
    def numbered(self) -> Lines:
        """The numbers that prefix its lines, if most lines have one and they count upwards."""
        if (start := conventions.open_file_start(self.body)) is not None:
            return as_lines(hit_numbers(self.body, start))
        numbers = line_numbers(self.body)
        lines = as_lines(numbers)
        most_have_one = 2 * len(numbers) > self.line_count
        count_upwards = len(lines) <= max(1, len(numbers) // 2)
        return lines if most_have_one and count_upwards else ()


def _reports_error(data: dict[str, Any]) -> bool:
    if data.get("error") or str(data.get("status")).lower() in ("error", "failed"):
        return True
    return data.get("ok", data.get("success")) is False


def _reports_removal(data: dict[str, Any]) -> bool:
    flags = [key for key, value in data.items() if value is True and key != "truncated"]
    remarks = [str(data.get(key)) for key in ("status", "note", "notice")]
    return any(_STAND_IN.search(text) for text in flags + remarks)
