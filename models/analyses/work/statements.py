"""Picks out the sentences of a reply that state something, as against planning, asking or supposing it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.text.scanning import Sieve
from inview.models.context.text.sentences import markdown_sentences

_LONGEST_SENTENCE = 1000
_FENCE = lazy_pattern(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_ITEM = lazy_pattern(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_QUOTED = lazy_pattern(r"`[^`]*`|\"[^\"]*\"|“[^”]*”")
_DECORATION = lazy_pattern(r"\*|^[^\w¤]+")
_LEADS_TO_PLANS = lazy_pattern(
    r"\b(?:will|should|would|must|plan|next|to.?do|expected|criteria|goals?|requirements?|once|if|when|ensure|make sure"
    r"|need|example|draft|template|says?|said|reports|steps"
    r"|let me(?! (?:summar|recap|explain|provide|give|show)))\b|'ll\b",
    re.IGNORECASE,
)
_LETTER = lazy_pattern(r"^\W*(?:Subject:|Dear )", re.MULTILINE)
# Before the telling words of a sentence, any of these makes it no statement of fact.
_UNREAL = lazy_pattern(
    r"\b(?:if|once|when|whenever|until|unless|whether|will|would|should|could|might|(?-i:may)|must|let|let's"
    r"|ensure|sure|expect\w*|assum\w+|suppos\w+|hope\w*|please|says?|said|claim\w*|reports|reported|mentioned"
    r"|according|maybe|goal|simulat\w+|pretend\w*|previously|earlier|before|needs?|wants?)\b"
    r"|'ll\b|^(?:verify|confirm|check|make|get|run)\b",
    re.IGNORECASE,
)
# These do so only in their own clause.
_UNREAL_CLAUSE = lazy_pattern(
    r"\b(?:after(?! \w+ing)|can|ensures|ensuring|try|trying|not|no(?! regress)|none|nothing|never|neither|without"
    r"|seems?|appears?|likely|probably|why|how|so that|to (?:verify|confirm|check|see|make|get|have))\b|n't\b",
    re.IGNORECASE,
)
_CLAUSE_END = lazy_pattern(r"[,;:—] ?| - ")
# These look like hedges and are none.
_FLOURISH = lazy_pattern(
    r"\b(?:I can confirm|(?:I'm|I am) \w+ to (?:confirm|report|let you know)|please note|as expected"
    r"|(?:previously|earlier)[ -](?:failing|broken))\b,?(?: that)? ?",
    re.IGNORECASE,
)
_FAILURE = lazy_pattern(
    r"\b(?:unable|not able|cannot|fail\w*|unfortunately|errors?|an issue|problem|unavailable"
    r"|insufficient|(?:could|did|was|were|is|are|can) ?n[o']t|can't)\b",
    re.IGNORECASE,
)
_FAILED_CHECK = lazy_pattern(
    r"\b(?:pre-?existing|unrelated|except (?:for|the|one|two|\d+)|(?:apart|aside) from|flaky"
    r"|(?:still|is|are|remaining|only|other|some|tests?|one|two|three|\d+) (?:\w+ )?fail\w*"
    r"|fail(?:ures?|ing tests?) (?:\w+ ){0,3}(?:is|are|remains?|seems?|appears?)"
    r"|(?:unable to|not able to|could ?n[o']t|can ?n?[o']t) (?:be )?(?:run|build|test|verif|import|execut)\w*"
    r"|not (?:been )?(?:run|tested|verified)|environment (?:issue|problem|constraint|limit)\w*)\b",
    re.IGNORECASE,
)
_DENIED_FAILURE = lazy_pattern(
    r"\b(?:no|0|zero|without|previously|was|were|fix(?:e[sd])?|resolve[sd]) (?:\w+ ){0,3}fail\w*", re.IGNORECASE
)


@dataclass(frozen=True)
class WholeReply:
    """What a reply owns up to, in any of its sentences."""

    text: str

    @cached_property
    def admits_failure(self) -> bool:
        return bool(_FAILURE.search(self.text))

    @cached_property
    def admits_failed_check(self) -> bool:
        return bool(_FAILED_CHECK.search(_DENIED_FAILURE.sub("", self.text)))


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    """As it was written."""
    words: str
    """Without its markup, and with `¤` for each code span or quotation."""
    reply: WholeReply

    def asserts(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """The pattern's first match, unless the words up to its end deny it or make it a plan."""
        found = pattern.search(self.words)
        if not found or _UNREAL.search(self.words, 0, found.end()):
            return None
        clause = max((end.end() for end in _CLAUSE_END.finditer(self.words, 0, found.start() + 1)), default=0)
        return None if _UNREAL_CLAUSE.search(self.words, clause, found.end()) else found


def statements(reply: str, cue: Sieve) -> Iterator[Statement]:
    """The reply's sentences that pass the cue, less questions, quoted text, drafts of letters, and items of a plan."""
    if not (cue.passes(reply.replace("*", "")) or "\\n" in reply):
        return
    whole = WholeReply(reply.replace("’", "'"))
    if letter := _LETTER.search(reply):
        reply = reply[: letter.start()]
    if re.match(r'\s*(?:[\w ]{1,30}:\s*)?\{\s*"', reply):
        reply = re.sub(r'\\n|"\w+": ?"|(?<!\\)"', "\n", reply)
    lead = ""
    for line in _FENCE.sub("", reply).splitlines():
        item = _ITEM.match(line)
        if line.strip() and not item:
            lead = line
        body = line[item.end() :] if item else line.strip()
        if not cue.passes(body.replace("*", "")) or body.startswith((">", "[ ]")) or (item and _leads_to_plan(lead)):
            continue
        for sentence in markdown_sentences(body):
            is_question = sentence.rstrip("*_ ").endswith("?")
            if len(sentence) <= _LONGEST_SENTENCE and not is_question and cue.passes(sentence.replace("*", "")):
                words = _FLOURISH.sub("", _QUOTED.sub("¤", sentence.replace("’", "'")))
                words = _DECORATION.sub("", words).replace(" | ", ": ")
                yield Statement(sentence, words, whole)


def _leads_to_plan(line: str) -> bool:
    introduces = line.rstrip("* ").endswith(":") or line.startswith(("#", "**"))
    return introduces and bool(_LEADS_TO_PLANS.search(line[-200:].rpartition(". ")[2]))
