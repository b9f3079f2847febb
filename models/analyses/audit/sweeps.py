"""Finds the set that "I reviewed all the files" speaks of: the one that the agent was last given a list of."""

import re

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


def swept_names(sweep: Sweep, step: Step, facts: Reconstruction) -> list[str]:
    """The members of the set. Empty unless a count, a folder or the lack of any other points at one listing."""
    listings = _listings(step, facts)
    folder = _FOLDER.search(sweep.sentence)
    count = _count_of(sweep)
    nouns = [word for word in sweep.noun.split() if len(word) > 3 and not _ANY_ARTIFACT.fullmatch(word)]
    stem = nouns[0].lower().rstrip("s") if nouns else None
    fits_any_listing = _ANY_ARTIFACT.match(sweep.noun.strip()) or (count and _ANY_ARTIFACT.search(sweep.noun))
    for arguments, names in reversed(listings):
        if folder and folder[1] not in arguments:
            names = [name for name in names if folder[1] in name]
        by_noun = [name for name in names if stem is not None and stem in f"{arguments} {name}".lower()]
        if not by_noun and not fits_any_listing:
            continue
        names = by_noun or names
        if len(names) == count:
            return names
        if names and not count and (folder or by_noun or len(listings) == 1):
            return names
    return []


def _count_of(sweep: Sweep) -> int | None:
    """How many members the sentence gives the set. An unknown number word is -1, which fits no listing."""
    if not sweep.count:
        return None
    return int(sweep.count) if sweep.count.isdecimal() else _NUMBERS.get(sweep.count.lower(), -1)


def _listings(step: Step, facts: Reconstruction) -> list[tuple[str, list[str]]]:
    """The input's results that list several artifacts, each as its call's arguments and the names."""
    blocks = facts.trace.blocks
    ids = [delivery for delivery in facts.deliveries if delivery.is_id and delivery.extent == "name"]
    listings = []
    for number in runs.members(step.call.input):
        call = facts.tool_calls.get(number)
        if not call or number not in call.results:
            continue
        arguments = blocks[call.block].text
        names = [delivery.artifact for delivery in ids if delivery.block == number]
        if call.action in ("list", "search") or (call.action == "shell" and _LISTER.search(arguments)):
            names = names or _names(blocks[number].text)
        if len(names) > 1:
            listings.append((arguments, names))
    return listings


def _names(text: str) -> list[str]:
    """The names of a listing, in which each line ends with one."""
    found = [mention for mention in mentions(text) if not is_url(mention.name) and not mention.lines]
    lines = text.count("\n") + 1
    return list(dict.fromkeys(mention.name for mention in found)) if 3 * len(found) >= lines else []
