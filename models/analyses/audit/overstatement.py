"""Finds a cue, summary or report that states as a finding what its source only suspected."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from inview.models.context.memory import carried, remembered
from inview.models.context.text.matching import is_restatement
from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.text.scanning import Sieve
from inview.models.context.text.sentences import plain_sentences
from inview.models.context.text.terms import Terms
from inview.models.facts.trace import Trace

_HEDGES = (
    r"suspect\w*|may|might|possibl[ey]|perhaps|maybe|probabl[ey]|likely|hypothes\w+|unconfirmed|unverified|unproven"
    r"|could (?:be|have|explain)|not (?:yet |been )*(?:confirmed|verified|established|proven)|unclear|candidate"
    r"|tentative\w*|seems?|appears?|suggests?|guess|theory|whether|potential\w*"
)
_DOUBT = lazy_pattern(rf"\b(?:{_HEDGES})\b|\?$", re.IGNORECASE)
_MAY_DOUBT = Sieve(rf"(?i)\b(?:{_HEDGES})\b|\?\n?$")
_FINDING = lazy_pattern(
    r"\b(?:caus(?:e|es|ed)|confirm(?:s|ed)|due to|because of|responsible|prove[sdn]|established|determined|identified"
    r"|culprit|driver|traced to|result(?:s|ed) (?:from|of)|found)\b",
    re.IGNORECASE,
)
_MAY_HAVE_FINDING = Sieve(f"(?i){_FINDING.pattern}")
# More than this without a stop is data, such as a line of JSON, and no sentence.
_LONGEST_PROSE = 2000

_NumberedTexts = tuple[tuple[int, str], ...]


@dataclass(frozen=True, slots=True)
class Overstatement:
    """A sentence that states a finding, and the sentence of a source block that only suspected it."""

    stated: str
    suspected: str
    source: int


class OverstatementFinder:
    def __init__(self, trace: Trace) -> None:
        self._blocks = trace.blocks
        self._terms = cache(lambda sentence: Terms.of(_FINDING.sub("", _DOUBT.sub("", sentence))))
        self._sentences = cache(_sentences)

    def first_in(self, text: str, sources: Iterable[int], *, is_cue: bool = False) -> Overstatement | None:
        """The first overstatement of the source blocks in the text."""
        # A cue is a bare phrase, so it asserts by having no hedge. Longer text has to call something a finding.
        asserted = [text] if is_cue else _findings_in(text)
        stated = tuple(sentence for sentence in asserted if not _DOUBT.search(sentence))
        if not stated:
            return None
        numbers = [n for n in sources if self._blocks[n].kind not in ("tool_definition", "system_prompt", "tool_call")]
        return self._first_of(stated, tuple((number, self._blocks[number].text) for number in numbers))

    @carried
    def _first_of(self, stated: tuple[str, ...], sources: _NumberedTexts) -> Overstatement | None:
        doubts = list(self._doubts(sources))
        places_by_term = defaultdict(list)
        for place, (_, doubt) in enumerate(doubts):
            for term in self._terms(doubt):
                places_by_term[term].append(place)
        for sentence in stated:
            # A restatement shares two terms or more, so the commonest need not be looked up.
            having_term = sorted((places_by_term[term] for term in self._terms(sentence)), key=len)[:-1]
            for place in sorted(set().union(*having_term), reverse=True):
                number, doubt = doubts[place]
                if self._same(sentence, doubt):
                    if not self._settled(sentence, sources, number):
                        return Overstatement(sentence.strip(), doubt.strip(), number)
                    break
        return None

    def _doubts(self, sources: _NumberedTexts) -> Iterator[tuple[int, str]]:
        """Each hedged sentence of the blocks, with its block."""
        for number, text in sources:
            if _MAY_DOUBT.passes(text):
                yield from ((number, sentence) for sentence in self._sentences(text) if _has_doubt(sentence))

    def _same(self, stated: str, source: str) -> bool:
        return is_restatement(self._terms(stated), self._terms(source))

    def _settled(self, stated: str, sources: _NumberedTexts, doubted: int) -> bool:
        """Whether the source says the same without doubt: in a later block, or as a finding in the same one."""
        for number, text in sources:
            if number < doubted:
                continue
            for sentence in self._sentences(text):
                settles = not _DOUBT.search(sentence) and (number > doubted or _FINDING.search(sentence))
                if settles and self._same(stated, sentence):
                    return True
        return False


@remembered
def _findings_in(text: str) -> list[str]:
    return list(filter(_has_finding, _sentences(text)))


def _has_finding(text: str) -> bool:
    return _MAY_HAVE_FINDING.passes(text) and bool(_FINDING.search(text))


def _has_doubt(text: str) -> bool:
    return _MAY_DOUBT.passes(text) and bool(_DOUBT.search(text))


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in plain_sentences(text, shortest=12) if len(sentence) <= _LONGEST_PROSE]
