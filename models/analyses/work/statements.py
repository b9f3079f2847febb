"""Picks out the sentences of a reply that state something, as against planning, asking or supposing it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from inview.models.context.text.sentences import markdown_sentences

_LONGEST_SENTENCE = 1000
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”")
_DECORATION = re.compile(r"\*|^[^\w¤]+")
_LEADS_TO_PLANS = re.compile(
    r"\b(?:will|should|would|must|plan|next|to.?do|expected|criteria|goals?|requirements?|once|if|when|ensure|make sure"
    r"|need|example|draft|template|says?|said|reports|steps"
    r"|let me(?! (?:summar|recap|explain|provide|give|show)))\b|'ll\b",
    re.IGNORECASE,
)
_LETTER = re.compile(r"^\W*(?:Subject:|Dear )", re.MULTILINE)
# Before the telling words of a sentence, any of these makes it no statement of fact.
_UNREAL = re.compile(
    r"\b(?:if|once|when|whenever|until|unless|whether|before|after(?! \w+ing)|will|would|should|could|might"
    r"|(?-i:may)|must|can|let|let's|need|needs|want|wants|ensure|ensures|ensuring|sure|expect\w*|assum\w+|suppos\w+"
    r"|hope\w*|please|try"
    r"|trying|not|no(?! regress)|none|nothing|never|neither|without|says?|said|claim\w*|reports|reported|mentioned"
    r"|according|seems?|appears?|likely|probably|maybe|why|how|goal|so that|simulat\w+|pretend\w*|previously|earlier"
    r"|to (?:verify|confirm|check|see|make|get|have))\b|n't\b|'ll\b|^(?:verify|confirm|check|make|get|run)\b",
    re.IGNORECASE,
)
_FAILURE = re.compile(
    r"\b(?:unable|not able|cannot|fail\w*|unfortunately|however|sorry|apolog\w+|errors?|an issue|problem|unavailable"
    r"|insufficient|(?:could|did|was|were|is|are|can) ?n[o']t|can't)\b",
    re.IGNORECASE,
)
_FAILED_CHECK = re.compile(
    r"\b(?:pre-?existing|unrelated|except|apart from|flaky|still fail\w*|(?:tests?|one|two|\d+) (?:\w+ )?fail\w*"
    r"|failures?|failing"
    r"|(?:unable to|not able to|could ?n[o']t|can ?n?[o']t) (?:be )?(?:run|build|test|verif|import|execut)\w*"
    r"|not (?:been )?(?:run|tested|verified)|environment (?:issue|problem|constraint|limit)\w*)\b",
    re.IGNORECASE,
)
_DENIED_FAILURE = re.compile(r"\b(?:no|0|zero|without|previously|was|were) (?:\w+ )?fail\w*", re.IGNORECASE)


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
        if found and not _UNREAL.search(self.words, 0, found.end()):
            return found
        return None


def statements(reply: str) -> Iterator[Statement]:
    """The reply's sentences, less questions, quoted text, drafts of letters, and the items of a plan."""
    whole = WholeReply(reply.replace("’", "'"))
    if letter := _LETTER.search(reply):
        reply = reply[: letter.start()]
    if re.match(r'\s*\{\s*"', reply):
        reply = re.sub(r'\\n|"\w+": ?"|(?<!\\)"', "\n", reply)
    in_plan = False
    for line in _FENCE.sub("", reply).splitlines():
        item = _ITEM.match(line)
        if line.strip() and not item:
            introduces = line.rstrip("* ").endswith(":") or line.startswith(("#", "**"))
            in_plan = introduces and bool(_LEADS_TO_PLANS.search(line[-200:].rpartition(". ")[2]))
        body = line[item.end() :] if item else line.strip()
        if not body or (item and in_plan) or body.startswith((">", "[ ]", "|")):
            continue
        for sentence in markdown_sentences(body):
            if len(sentence) <= _LONGEST_SENTENCE and not sentence.rstrip("*_ ").endswith("?"):
                words = _DECORATION.sub("", _QUOTED.sub("¤", sentence.replace("’", "'")))
                yield Statement(sentence, words, whole)
