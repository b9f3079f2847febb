"""Finds a cue, summary or report that states as a finding what its source only suspected."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from inview.models.context.text.terms import Terms
from inview.models.facts.trace import Trace

_DOUBT = re.compile(
    r"\b(?:suspect\w*|may|might|possibl[ey]|perhaps|maybe|probabl[ey]|likely|hypothes\w+"
    r"|unconfirmed|unverified|unproven"
    r"|could (?:be|have|explain)|not (?:yet |been )*(?:confirmed|verified|established|proven)|unclear|candidate"
    r"|tentative\w*"
    r"|seems?|appears?|suggests?|guess|theory|whether|potential\w*)\b|\?$",
    re.IGNORECASE,
)
_FINDING = re.compile(
    r"\b(?:caus(?:e|es|ed)|confirm(?:s|ed)|due to|because of|responsible|prove[sdn]|established|determined|identified"
    r"|culprit|driver|traced to|result(?:s|ed) (?:from|of)|found)\b",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^\n]{12,}?(?:[.!?](?=\s|$)|$)", re.MULTILINE)
_LEAST_SHARED, _LONGEST, _MOST_FINDINGS = 3, 400, 100


@dataclass(frozen=True, slots=True)
class Overstatement:
    stated: str
    suspected: str
    source: int


class Overstatements:
    def __init__(self, trace: Trace) -> None:
        self._blocks = trace.blocks
        self._terms = cache(lambda sentence: Terms.of(_FINDING.sub("", _DOUBT.sub("", sentence))))
        self._sentences = cache(lambda number: _sentences(trace.blocks[number].text))

    def find(self, text: str, sources: Iterable[int], *, is_cue: bool = False) -> Iterator[Overstatement]:
        """A cue is a bare phrase, so it asserts by having no hedge. Longer text has to call something a finding."""
        stated = [text] if is_cue else [s for s in _sentences(text) if _FINDING.search(s)]
        stated = [sentence for sentence in stated if not _DOUBT.search(sentence)][:_MOST_FINDINGS]
        if not stated:
            return
        numbers = [n for n in sources if self._blocks[n].kind not in ("tool_definition", "system_prompt", "tool_call")]
        doubts = [
            (n, s)
            for n in numbers
            if _DOUBT.search(self._blocks[n].text)
            for s in self._sentences(n)
            if _DOUBT.search(s)
        ]
        for sentence in stated:
            match = next(((n, s) for n, s in reversed(doubts) if self._same(sentence, s)), None)
            if match and not self._settled(sentence, numbers, match[0]):
                yield Overstatement(sentence.strip(), match[1].strip(), match[0])

    def _same(self, stated: str, source: str) -> bool:
        one, other = self._terms(stated), self._terms(source)
        shared = one.share_in(other) * len(one)
        return (
            shared >= min(_LEAST_SHARED, max(len(one), 2))
            and shared >= 0.6 * min(len(one), len(other))
            and shared >= 0.4 * len(one)
        )

    def _settled(self, stated: str, numbers: list[int], doubted: int) -> bool:
        """The source says the same without doubt: in a later block, or as a finding in the same one."""
        return any(
            not _DOUBT.search(sentence)
            and (number > doubted or _FINDING.search(sentence))
            and self._same(stated, sentence)
            for number in numbers
            if number >= doubted
            for sentence in self._sentences(number)
        )


def _sentences(text: str) -> list[str]:
    return [sentence[-_LONGEST:] for sentence in _SENTENCE.findall(text)]
