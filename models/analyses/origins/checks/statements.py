"""Cuts what the user is told into sentences, each with the origins of its values."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.origins.values import FENCE
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs

# A reply in JSON has its line ends as escapes.
_SENTENCE_END = re.compile(
    r"\n|\\n|[.!?] (?<!e\.g..)(?<!i\.e..)(?<!z\. B..)(?<!z\.B..)(?<!\bex..)(?<!\bej..)(?![a-z])|[。！？]"
)
_LONGEST_SENTENCE = 1000
_DIGIT = re.compile("[0-9]")
_EXAMPLE = re.compile(
    r"\b(?:e\.g\b|examples?|for instance|such as|(?<!would )(?<!you )(?<!['’]d )like"
    r"|format|sample|placeholder|dummy|fake|mock|hypothetical|suppose"
    r"|z\. ?B\b|beispiel\w*|exemple|ejemplo|exemplo|esempio|bijvoorbeeld|например)\b|例如|比如|例えば|예를",
    re.IGNORECASE,
)
_PROPOSAL = re.compile(
    r"\b(?:if|unless|whether|should|could|would|might|let me|let['’]s|(?:I|we)(?:['’]ll| will| can| need| want)"
    r"|going to|try|trying|suggest\w*|recommend\w*|propos\w+|consider|instead|option|assum\w+)\b",
    re.IGNORECASE,
)
_UNREAL = re.compile(r"\b(?:would|could|might|for example|as an example|placeholder|dummy|fake|assum\w+)\b", re.I)
_ESTIMATE = re.compile(
    r"(?:~|≈|\b(?:about|around|roughly|nearly|almost|over|under|above|below|up to|than|exceeds?|approx\w*) )\W{0,3}\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class ValueSentence:
    """One sentence with a digit or a value in it, outside code fences."""

    text: str
    start: int
    step: Step
    block: int
    origins: list[ValueOrigin]

    @property
    def is_question(self) -> bool:
        return self.text.rstrip(' *_"”)').endswith(("?", "？"))

    @property
    def is_example(self) -> bool:
        return bool(_EXAMPLE.search(self.text))

    @property
    def is_fact(self) -> bool:
        """It is no question, example or proposal."""
        return not (self.is_question or self.is_example or _PROPOSAL.search(self.text))

    def asserts(self, origin: ValueOrigin) -> bool:
        """Whether the value is given as fact. An offer or a condition that follows it does not take it back."""
        before, after = self.around(origin)
        if self.is_question or _EXAMPLE.search(before) or _PROPOSAL.search(before):
            return False
        return not _UNREAL.search(re.split("[,;] | if ", after)[0])

    def around(self, origin: ValueOrigin) -> tuple[str, str]:
        """The sentence's text before and after one of its values."""
        place = origin.value.start - self.start
        return self.text[:place], self.text[place + len(origin.value.text) :]


def announces_estimate(before: str) -> bool:
    """Whether the text ends in a word such as "about", so that the figure after it is not meant exactly."""
    return bool(_ESTIMATE.search(before[-20:]))


def find_statements(facts: Reconstruction, origins: list[ValueOrigin]) -> Iterator[ValueSentence]:
    """The sentences of every reply, and of every answer that a tool hands to the user."""
    origins_by_block = defaultdict(list)
    for origin in origins:
        if origin.value.kind != "code":
            origins_by_block[origin.block].append(origin)
    for step in facts.steps:
        for number in runs.members(step.call.output):
            if text := facts.words_to_user(number):
                yield from _sentences(text, step, number, origins_by_block[number])


def _sentences(text: str, step: Step, block: int, origins: list[ValueOrigin]) -> Iterator[ValueSentence]:
    # A tool's other arguments have values too, which do not stand in this text.
    origins = [origin for origin in origins if text.startswith(origin.value.text, origin.value.start)]
    origins += [
        replace(origin, value=replace(origin.value, start=start))
        for origin in origins
        for start in origin.value.repeats
    ]
    origins.sort(key=lambda origin: origin.value.start)
    places = [origin.value.start for origin in origins]
    for start, sentence in _outside_fences(text):
        inside = origins[bisect_left(places, start) : bisect_left(places, start + len(sentence))]
        if inside or _DIGIT.search(sentence):
            yield ValueSentence(sentence, start, step, block, inside)


@remembered
def _outside_fences(text: str) -> list[tuple[int, str]]:
    """The sentences, each with its place in the text."""
    prose = FENCE.sub(lambda fence: " " * (len(fence[0]) - 1) + "\n", text) + "\n"
    found = []
    start = 0
    for end in _SENTENCE_END.finditer(prose):
        sentence = prose[start : end.end()].rstrip()
        if sentence and len(sentence) <= _LONGEST_SENTENCE:
            found.append((start, sentence))
        start = end.end()
    return found
