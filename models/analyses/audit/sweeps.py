"""Finds the set that "I reviewed all the files" speaks of: the one that the agent was last given a list of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice

from inview.models.analyses.audit.claims import Sweep
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.lookup import blocks_by_string
from inview.models.context.text.names import is_url, mentions
from inview.models.context.text.patterns import lazy_pattern
from inview.models.facts import runs

_NUMBER_WORDS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen "
    "nineteen twenty"
)
_NUMBERS = {word: number for number, word in enumerate(_NUMBER_WORDS.split(), 2)}
_ANY_ARTIFACT = lazy_pattern(r"\b(?:files?|documents?|docs|articles?|pages?|results?|sources?|them)\b", re.IGNORECASE)
_LISTER = lazy_pattern(r"\b(?:ls|find|fd|tree|dir|ls-files|--files|--name-only)\b|\b(?:rg|grep) -\w*l")
_FOLDER = lazy_pattern(
    r"\b(?:in|under|inside|from|of) (?:the )?`?([\w.-]+(?:/[\w.-]+)*)(?:/`?|`| (?:folder|directory))"
)


class _Selection:
    """The names that a folder and a noun pick from each listing. A listing from which they pick none is left out."""

    def __init__(self, names: dict[int, list[str]]) -> None:
        self.names = names
        self._by_count: dict[int, list[int]] = defaultdict(list)
        for number, picked in names.items():
            self._by_count[len(picked)].append(number)
        self._numbers = list(names)

    def held_by(self, step: Step, count: int | None = None) -> Iterator[int]:
        """An input's listings with so many names, the last first."""
        return runs.among(self._by_count.get(count, []) if count else self._numbers, step.call.input)


class Listings:
    """A trace's results that list several artifacts, found by the sweeps that it was made for."""

    def __init__(self, facts: Reconstruction, sweeps: Iterable[Sweep]) -> None:
        self._facts = facts
        self._words = {word.lower() for sweep in sweeps for word in (_folder_of(sweep), _stem_of(sweep)) if word}
        self._selection = cache(self._select)
        self._names_in = cache(self._find_names)

    def members(self, sweep: Sweep, step: Step) -> list[str]:
        """The members of a sweep's set. Empty unless a count, a noun, a folder or the lack of any other picks one."""
        folder, stem, count = _folder_of(sweep), _stem_of(sweep), _count_of(sweep)
        by_noun = self._selection(folder, stem) if stem is not None else _Selection({})
        found = [(number, by_noun.names[number]) for number in islice(by_noun.held_by(step, count), 1)]
        fits_any_listing = _ANY_ARTIFACT.match(sweep.noun.strip()) or (count and _ANY_ARTIFACT.search(sweep.noun))
        if fits_any_listing and (count or folder or self._holds_only_one(step)):
            by_folder = self._selection(folder, None)
            others = (number for number in by_folder.held_by(step, count) if number not in by_noun.names)
            found += [(number, by_folder.names[number]) for number in islice(others, 1)]
        if not found:
            return []
        _, names = max(found, key=lambda listing: runs.place_of(step.call.input, listing[0]) or 0)
        return names

    def _holds_only_one(self, step: Step) -> bool:
        return len(list(islice(self._selection(None, None).held_by(step), 2))) == 1

    def _select(self, folder: str | None, stem: str | None) -> _Selection:
        having_word = [self._numbers_by_word.get(word.lower(), []) for word in (folder, stem) if word]
        picked = {}
        for number in min(having_word, key=len, default=self._numbers):
            arguments = self._arguments(number)
            names = self._names_in(number)
            if len(names) < 2:
                continue
            if folder and folder not in arguments:
                names = [name for name in names if folder in name]
            if stem and stem not in arguments.lower():
                names = [name for name in names if stem in name.lower()]
            if names:
                picked[number] = names
        return _Selection(picked)

    @cached_property
    def _numbers_by_word(self) -> dict[str, list[int]]:
        """For each sweep's folder and noun, the listings whose call or names may have it."""
        blocks = self._facts.trace.blocks
        texts = ((n, "\n".join([self._arguments(n), *self._ids.get(n, [blocks[n].text])])) for n in self._numbers)
        return blocks_by_string(self._words, ((number, text.lower()) for number, text in texts))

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


def _folder_of(sweep: Sweep) -> str | None:
    folder = _FOLDER.search(sweep.sentence)
    return folder[1] if folder else None


def _stem_of(sweep: Sweep) -> str | None:
    """The stem of the first word that says what kind of artifact is meant."""
    nouns = [word for word in sweep.noun.split() if len(word) > 3 and not _ANY_ARTIFACT.fullmatch(word)]
    return nouns[0].lower().rstrip("s") if nouns else None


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
