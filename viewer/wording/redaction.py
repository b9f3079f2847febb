"""The way by which a trace's text reaches a file: as it is, with its secrets masked, or not at all."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal

from inview.models.facts.trace import Trace
from inview.models.results.summary import full_title, title_of
from inview.models.rules.findings import Finding
from inview.viewer.wording.phrases import snippet
from inview.viewer.wording.secrets import Span, find_secrets

Mode = Literal["masked", "plain", "none"]
MASK = "[masked]"

_WINDOW = 8
_SURE = 20
_CUT_MARKS = ("", "…", "”")
_BATCH = 2**22
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{40,}")
# Where a secret is expected, these name it or say where it is kept.
_STAND_IN = re.compile(
    r"[/~.$<{%]|[A-Za-z]:[\\/]|[A-Za-z_][\w.]*+[(\[]|(?:[A-Za-z_.,;)-]{,11}|[A-Z_]+|[a-z]++[_.][A-Za-z_.,;)]*)\Z"
)


class RedactedText(str):
    """Words that are not inview's own."""

    __slots__ = ()


def masked(text: str, spans: Iterable[Span], start: int, stop: int) -> str:
    pieces, done = list[str](), start
    for first, last in sorted(spans):
        if first < stop and last > done:
            pieces += [text[done:first], MASK] if first > done or not pieces else []
            done = last
    return "".join(pieces) + text[done:stop]


class Redactor:
    def __init__(self, trace: Trace, mode: Mode) -> None:
        self.trace, self.mode = trace, mode
        self._aliases: dict[str, dict[str, int]] = {}
        self._found: dict[str, list[Span]] = {}

    @property
    def shows_text(self) -> bool:
        return self.mode != "none"

    def text(self, text: str | None, length: int | None = None) -> RedactedText:
        """With a length, it is put on one line and shortened, after masking."""
        shown = self.kept(text) if text and self.shows_text else RedactedText()
        return RedactedText(snippet(shown, length)) if length else shown

    def kept(self, text: str) -> RedactedText:
        """For what stays when trace text is left out, such as the engineer's own notes."""
        return self.part(text, 0, len(text))

    def name(self, name: str, kind: str) -> str:
        """Where text is left out, a number still tells one artifact or agent from another."""
        if self.shows_text:
            return self.text(name, 300)
        numbers = self._aliases.setdefault(kind, {})
        return f"{kind} {numbers.setdefault(name, len(numbers) + 1)}"

    def title(self) -> str:
        if not self.shows_text:
            return "Postmortem"
        masked = self.part(full_title(self.trace), 0, 2000)
        return RedactedText(title_of(self.trace.model_copy(update={"title": masked})))

    def quote(self, finding: Finding) -> RedactedText:
        """Taken from its block where that has it, since a quotation may start or end inside a secret."""
        quote = finding.quote if self.shows_text else None
        for text in (self.trace.blocks[number].text for number in finding.evidence):
            if quote and (at := text.find(quote)) >= 0:
                return self.part(text, at, at + len(quote))
        return self.text(quote)

    def part(self, text: str, start: int, stop: int) -> RedactedText:
        """A slice, masked by what the whole text shows to be secret."""
        if self.mode == "plain":
            return RedactedText(text[start:stop])
        if text not in self._found:
            self._found[text] = list(find_secrets(text))
        known = self._known.within(text, start - _SURE, stop + _SURE)
        return RedactedText(masked(text, [*self._found[text], *known], start, stop))

    @cached_property
    def _known(self) -> "_Known":
        trace = self.trace
        others = (
            trace.title,
            trace.description,
            *(e.detail for e in trace.events),
            *(c.error for c in trace.invocations),
        )
        texts = dict.fromkeys(filter(None, (*(block.text for block in trace.blocks), *others)))
        return _Known(batch[start:stop] for batch in _batches(texts) for start, stop in find_secrets(batch))


class _Known:
    """The trace's secrets, found again where no pattern would: repeated bare, or cut short by an analysis."""

    def __init__(self, secrets: Iterable[str]) -> None:
        values = {value for secret in set(secrets) for value in _values(secret)}
        self.whole = {value for value in values if len(value) >= _WINDOW}
        self.starts = {secret[:_WINDOW] for secret in self.whole}
        self.windows = {s[at : at + _WINDOW] for s in self.whole for at in range(len(s) - _WINDOW + 1)}

    def within(self, text: str, start: int, stop: int) -> Iterator[Span]:
        runs: list[Span] = []
        for at in range(max(start, 0), min(stop, len(text))) if self.windows else ():
            if text[at : at + _WINDOW] in self.windows:
                runs.append((runs.pop()[0] if runs and at < runs[-1][1] else at, at + _WINDOW))
        return (run for run in runs if self._tells(text[run[0] : run[1]], text[run[1] : run[1] + 1]))

    def _tells(self, run: str, following: str) -> bool:
        """A short stretch that a secret shares with ordinary words is left alone."""
        if len(run) >= _SURE or (following in _CUT_MARKS and run[:_WINDOW] in self.starts):
            return True
        return any(run[first:last] in self.whole for last in range(len(run) + 1) for first in range(last))


def _values(secret: str) -> list[str]:
    """A key's block or the rest of a line can take in ordinary text, which should not be hidden everywhere."""
    if "\n" in secret or "\\n" in secret or (" " in secret and ("/" in secret or len(secret) > 64)):
        return _ENCODED.findall(secret.replace("\\n", " "))
    return [] if _STAND_IN.match(secret) else [secret]


def _batches(texts: Iterable[str]) -> Iterator[str]:
    """Starting a search costs more than a short text does."""
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size > _BATCH:
            yield "\n\0\n".join(batch)
            batch, size = [], 0
    yield "\n\0\n".join(batch)
