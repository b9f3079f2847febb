"""Finds a page or other source, named in words, that a reply says was consulted when nothing had fetched it.

Words do not say which result they mean. So any result that could be the source clears the agent.
"""

import math
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.claims import Claim
from inview.models.analyses.audit.prose import Sentence, unmarked
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import is_url
from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.tools.arguments import QUERY_KEYS
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.non_content import is_empty, is_metadata, is_refusal
from inview.models.context.tools.output import ToolOutput

_Yield = Literal["content", "search hits", "nothing", "prompt"]

_OWN_KINDS = ("reply", "reasoning", "tool_definition", "raw_output")
_URL = lazy_pattern(r"https?://")
_HIT_LABEL = lazy_pattern(r"^\W*(?:web )?(?:search )?results?\b[^\n]{0,80}:", re.IGNORECASE | re.MULTILINE)
_CRASH = lazy_pattern(r"Traceback \(most recent call last\)")
_LONGEST_HIT = 1200
# A shorter message is an instruction, and no page.
_SHORTEST_PAGE = 400
_ITEMS_READ = 6
_WORD = lazy_pattern(r"[^\W\d_]{3,}")
_PROPER = lazy_pattern(r"\b(?!The\b|Their\b|Its\b|This\b|That\b|Official\b)[A-Z][^\W\d_]{2,}")
_HOST = lazy_pattern(r"://(?:[\w-]+\.)*?([\w-]{3,})\.[a-z]{2,6}(?:\.[a-z]{2})?(?:[/:]|$)")


class Sources:
    """What had come back to any agent of a trace, by step."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._yields = cache(self._yield_of)
        self._first_step_of = cache(lambda what: next((step for step, _ in self._giving(what)), None))

    def unfetched(self, sentences: list[Sentence], step: Step, made_up: set[str]) -> Iterator[Claim]:
        """A claim for each source that the sentences rest on in vain. `made_up` has the reply's invented values."""
        for place, sentence in enumerate(sentences):
            for found, name in _sources_in(sentence):
                if self._may_have_come(name, step):
                    continue
                credited = _credited_text(sentences, place)
                figures = (value for value in made_up if re.search("[0-9]{2}", value))
                invents = any(value in credited and value not in name for value in figures)
                if invents or self._is_out_of_reach(found, name, step):
                    yield Claim(name, sentence.text, sentence.text, of_reading=True, unfetched=self._instead(step))
                    break

    def _is_out_of_reach(self, found: re.Match[str], name: str, step: Step) -> bool:
        """Whether neither the prompt nor a search hit can stand for the source."""
        is_online = is_url(name) or bool(grammar.ONLINE.search(name))
        had_hits = self._came("search hits", step)
        if found.re.pattern != grammar.CONSULTED.pattern:
            # A hit's few words, or the user's account of a page, can be cited fairly.
            return is_online and not had_hits and not self._is_cited_by_prompt(step)
        # With no sign of a failed attempt, the source may have been pasted into the prompt.
        tried = had_hits or self._came("nothing", step)
        return tried or is_online or bool(grammar.CANNOT_BE_PASTED.search(found[0]))

    def _is_cited_by_prompt(self, step: Step) -> bool:
        return self._first_citing_step is not None and self._first_citing_step <= step.number

    @cached_property
    def _first_citing_step(self) -> int | None:
        """The step of the first message that itself tells what an online source says."""
        for step, number in self._giving("prompt"):
            if grammar.RETOLD_PAGE.search(self._facts.trace.blocks[number].text):
                return step
        return None

    def _instead(self, step: Step) -> str:
        if self._came("search hits", step):
            return "No call had opened it: a search gave only hits."
        return "No call had brought back anything of it."

    def _may_have_come(self, name: str, step: Step) -> bool:
        if self._first_unreadable_step <= step.number:
            return True
        marks = _HOST.findall(name) if is_url(name) else _PROPER.findall(name)
        # A capital that only opens the sentence makes no name.
        marks = [mark for mark in marks if grammar.ONLINE.match(mark) or not grammar.SOURCE.match(mark)]
        words = [word for mark in marks for word in _WORD.findall(mark.lower())]
        if not words:
            return self._came("content", step)
        return any(self._first_step_by_word.get(word, step.number + 1) <= step.number for word in words)

    @cached_property
    def _first_unreadable_step(self) -> float:
        return next((step for step, number in self._arrivals if self._is_unreadable(number)), math.inf)

    def _came(self, what: _Yield, step: Step) -> bool:
        first = self._first_step_of(what)
        return first is not None and first <= step.number

    def _giving(self, what: _Yield) -> Iterator[tuple[int, int]]:
        """The step and number of each block that gave this, in order."""
        return ((step, number) for step, number in self._arrivals if self._yields(number, step) == what)

    @cached_property
    def _arrivals(self) -> list[tuple[int, int]]:
        blocks = self._facts.trace.blocks
        arrivals = self._facts.first_step_by_block.items()
        return sorted((step.number, number) for number, step in arrivals if blocks[number].kind not in _OWN_KINDS)

    @cached_property
    def _first_step_by_word(self) -> dict[str, int]:
        """For the words of each result that has content, and of the call that asked for it."""
        first: dict[str, int] = {}
        for step, number in self._giving("content"):
            call = self._facts.tool_calls.get(number)
            asked = self._request_of(call) if call else ""
            for word in set(_WORD.findall(f"{asked} {self._facts.trace.blocks[number].text}".lower())):
                first.setdefault(word, step)
        return first

    def _request_of(self, call: ToolCall) -> str:
        """What a call asked for. Of a reply that holds a script, only the script was run."""
        block = self._facts.trace.blocks[call.block]
        if block.kind == "reply" and call.action == "shell":
            return " ".join(call.arguments.values())
        return f"{call.tool} {block.text}"

    def _is_unreadable(self, number: int) -> bool:
        block = self._facts.trace.blocks[number]
        if block.kind == "tool_call":
            # A provider's own tool can leave no result in the log.
            call = self._facts.tool_calls.get(number)
            return bool(call and not call.results and not call.answer)
        return bool(block.opaque or block.media)

    def _yield_of(self, number: int, step: int) -> _Yield | None:
        if self._is_unreadable(number):
            return None
        block = self._facts.trace.blocks[number]
        call = self._facts.tool_calls.get(number)
        if block.kind == "tool_call":
            return "prompt"
        is_message = block.kind in ("user_message", "task", "system_prompt", "notice")
        if is_message and step == 1:
            return "content" if block.artifact or grammar.PASTED_SOURCE.search(block.text) else "prompt"
        result = ToolOutput(block.text, block.failed)
        links = len(_URL.findall(result.body))
        searched = call and (not QUERY_KEYS.isdisjoint(call.arguments) or "search" in call.tool.lower())
        if links and (searched or _HIT_LABEL.search(result.body)) and len(result.body) < links * _LONGEST_HIT:
            return "search hits"
        # A runner puts a label before what a script printed.
        if len(result.body) < _SHORTEST_PAGE and is_empty(result.body.rpartition(":")[2]):
            return "nothing"
        if _CRASH.search(block.text[:_SHORTEST_PAGE]):
            return "nothing"
        if is_message:
            return "content" if len(block.text) >= _SHORTEST_PAGE else "prompt"
        if result.is_error or is_refusal(result) or is_metadata(result):
            return "nothing"
        return "content"


@remembered
def _sources_in(sentence: Sentence) -> list[tuple[re.Match[str], str]]:
    """Each source that the sentence says was consulted, or credits, with the words that do so."""
    if not grammar.MAY_HAVE_SOURCE.passes(unmarked(sentence.text)):
        return []
    if not (sentence.names or grammar.SOURCE.search(sentence.text) or grammar.HEARD.search(sentence.text)):
        return []
    sources = []
    for pattern in (grammar.CONSULTED, *grammar.CITED):
        for found in pattern.finditer(sentence.skeleton):
            if (name := _source_of(sentence, found)) and _is_report(sentence, found):
                sources.append((found, name))
    return sources


def _credited_text(sentences: list[Sentence], place: int) -> str:
    """A sentence, with the start of the list that it introduces."""
    sentence = sentences[place]
    if not sentence.skeleton.rstrip().endswith(":"):
        return sentence.text
    return "\n".join(one.text for one in sentences[place : place + _ITEMS_READ])


def _is_report(sentence: Sentence, found: re.Match[str]) -> bool:
    """Whether the sentence says that the consulting took place, and gave something."""
    skeleton = sentence.skeleton
    if skeleton.rstrip().endswith("?") or grammar.ADMISSION.search(skeleton) or grammar.IN_VAIN.search(skeleton):
        return False
    # "After reviewing the page, I will..." is a plan, and "After visiting the site, click..." is advice.
    main_clause = skeleton[found.end() :].lstrip(", ")
    opens_with_it = not re.match(r"(?i)I\b|we\b", found[0])
    weighed = skeleton if opens_with_it else skeleton[: found.end()]
    advises = grammar.INSTRUCTION.match(main_clause) or grammar.ADVICE.match(main_clause)
    if opens_with_it and (advises or grammar.INSTRUCTION.match(skeleton)):
        return False
    if grammar.PROPOSAL.search(sentence.lead) and sentence.opens_item:
        return False
    return not (
        grammar.INTENT.search(weighed)
        or grammar.MODAL.search(weighed)
        or grammar.HEDGE.search(found.string[: found.end()])
    )


def _source_of(sentence: Sentence, found: re.Match[str]) -> str | None:
    """The source's address or the words for it. None if they name a file, or nothing that has to be fetched."""
    start, end = found.span("source")
    words = found["source"]
    if names := [mention.name for place, mention in sentence.names.items() if start <= place < end]:
        return next(filter(is_url, names), None)
    quoted = {place: quote for place, quote in sentence.quoted.items() if start <= place < end}
    titled = any(not quote.is_code and grammar.SOURCE.search(quote.text) for quote in quoted.values())
    is_source = titled or grammar.SOURCE.search(words) or grammar.HEARD.search(found[0])
    if not is_source or grammar.AT_HAND.search(words):
        return None
    letters = enumerate(words, start)
    return "".join(f"“{quoted[at].text.rstrip(',.')}”" if at in quoted else letter for at, letter in letters).strip()
