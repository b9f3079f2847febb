"""Finds the set that "I reviewed all the files" speaks of: the one that the agent was last given a list of."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice

from inview.models.analyses.audit.claims import Sweep
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import is_url, mentions
from inview.models.facts import runs

_NUMBER_WORDS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen "
    "nineteen twenty"
)
_NUMBERS = {word: number for number, word in enumerate(_NUMBER_WORDS.split(), 2)}
_ANY_ARTIFACT = re.compile(r"\b(?:files?|documents?|docs|articles?|pages?|results?|sources?|them)\b", re.IGNORECASE)
_LISTER = re.compile(r"\b(?:ls|find|fd|tree|dir|ls-files|--files|--name-only)\b|\b(?:rg|grep) -\w*l")
_FOLDER = re.compile(r"\b(?:in|under|inside|from|of) (?:the )?`?([\w.-]+(?:/[\w.-]+)*)(?:/`?|`| (?:folder|directory))")


class Listings:
    """A trace's results that list several artifacts."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._names_in = cache(self._find_names)

    def held_by(self, step: Step) -> Iterator[tuple[str, list[str]]]:
        """Those of an input, the last first, each as its call's arguments and the names."""
        for number in runs.among(self._numbers, step.call.input):
            if len(names := self._names_in(number)) > 1:
                yield self._arguments(number), names

    def _arguments(self, result: int) -> str:
        return self._facts.trace.blocks[self._facts.tool_calls[result].block].text

    def _find_names(self, number: int) -> list[str]:
        return self._ids.get(number) or _names(self._facts.trace.blocks[number].text)

    @cached_property
    def _ids(self) -> dict[int, list[str]]:
        ids = defaultdict(list)
        for delivery in self._facts.deliveries:
            if delivery.is_id and delivery.extent == "name":
                ids[delivery.block].append(delivery.artifact)
        return ids

    @cached_property
    def _numbers(self) -> list[int]:
        numbers = []
        for number, call in sorted(self._facts.tool_calls.items()):
            if number not in call.results:
                continue
            by_shell = call.action == "shell" and _LISTER.search(self._arguments(number))
            if by_shell or call.action in ("list", "search") or number in self._ids:
                numbers.append(number)
        return numbers


def swept_names(sweep: Sweep, step: Step, listings: Listings) -> list[str]:
    """The members of the set. Empty unless a count, a folder or the lack of any other points at one listing."""
    has_only_one = len(list(islice(listings.held_by(step), 2))) == 1
    folder = _FOLDER.search(sweep.sentence)
    count = _count_of(sweep)
    nouns = [word for word in sweep.noun.split() if len(word) > 3 and not _ANY_ARTIFACT.fullmatch(word)]
    stem = nouns[0].lower().rstrip("s") if nouns else None
    fits_any_listing = _ANY_ARTIFACT.match(sweep.noun.strip()) or (count and _ANY_ARTIFACT.search(sweep.noun))
    for arguments, names in listings.held_by(step):
        if folder and folder[1] not in arguments:
            names = [name for name in names if folder[1] in name]
        by_noun = [name for name in names if stem is not None and stem in f"{arguments} {name}".lower()]
        if not by_noun and not fits_any_listing:
            continue
        names = by_noun or names
        if len(names) == count:
            return names
        if names and not count and (folder or by_noun or has_only_one):
            return names
    return []


def _count_of(sweep: Sweep) -> int | None:
    """How many members the sentence gives the set. An unknown number word is -1, which fits no listing."""
    if not sweep.count:
        return None
    return int(sweep.count) if sweep.count.isdecimal() else _NUMBERS.get(sweep.count.lower(), -1)


def _names(text: str) -> list[str]:
    """The names of a listing, in which each line ends with one."""
    found = [mention for mention in mentions(text) if not is_url(mention.name) and not mention.lines]
    lines = text.count("\n") + 1
    return list(dict.fromkeys(mention.name for mention in found)) if 3 * len(found) >= lines else []
