"""Decides how a trace's text is shown in a file: as it is, with its secrets masked, or not at all."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, Self

from inview.models.facts.trace import Trace
from inview.models.results.summary import full_title, title_of
from inview.models.rules.findings import Finding
from inview.viewer.wording.masking import Masker, is_on, secrets_of
from inview.viewer.wording.phrases import snippet

Mode = Literal["masked", "plain", "none"]


class RedactedText(str):
    """Text from a trace or a note, after redaction. Reports set it apart from inview's own words."""

    __slots__ = ()


class Redactor:
    """Redacts the texts of one trace. Each is masked before it is shortened, so that no cut leaves half a secret."""

    def __init__(self, trace: Trace, mode: Mode) -> None:
        self.trace = trace
        self.mode = mode
        self._numbers_by_kind: dict[str, dict[str, int]] = {}

    @classmethod
    def as_shown(cls, trace: Trace) -> Self:
        """One that masks unless this command or page has masking turned off."""
        return cls(trace, "masked" if is_on() else "plain")

    @property
    def shows_text(self) -> bool:
        return self.mode != "none"

    def text(self, text: str | None, length: int | None = None) -> RedactedText:
        """Trace text, or nothing if that is left out. With a `length`, it is put on one line and shortened."""
        if not text or not self.shows_text:
            return RedactedText()
        shown = self.kept(text)
        return RedactedText(snippet(shown, length)) if length else shown

    def kept(self, text: str) -> RedactedText:
        """Text that is shown even when trace text is left out, such as the engineer's own notes."""
        return self.part(text, 0, len(text))

    def name(self, name: str, kind: str) -> str:
        """The name of an artifact, an agent or a log. When text is left out, it is a number: "artifact 2"."""
        if self.shows_text:
            return self.text(name, 300)
        numbers = self._numbers_by_kind.setdefault(kind, {})
        number = numbers.setdefault(name, len(numbers) + 1)
        return f"{kind} {number}"

    def title(self) -> str:
        if not self.shows_text:
            return "Postmortem"
        title = self.part(full_title(self.trace), 0, 2000)
        return RedactedText(title_of(self.trace.model_copy(update={"title": title})))

    def quote(self, finding: Finding) -> RedactedText:
        return self.within(finding.quote, finding.evidence)

    def within(self, piece: str | None, blocks: Iterable[int]) -> RedactedText:
        """A piece of one of the blocks. It may start or end inside a secret, so it is cut from there where possible."""
        if not piece or not self.shows_text:
            return RedactedText()
        for number in blocks:
            text = self.trace.blocks[number].text
            start = text.find(piece)
            if start >= 0:
                return self.part(text, start, start + len(piece))
        return self.text(piece)

    def part(self, text: str, start: int, stop: int) -> RedactedText:
        """`text[start:stop]`. Secrets are looked for in the whole text, since one may reach past the slice."""
        return RedactedText(self._masker.part(text, start, stop))

    @cached_property
    def _masker(self) -> Masker:
        masker = Masker(on=self.mode != "plain")
        if masker.on:
            masker.learn(secrets_of(self.trace))
        return masker
