"""Finds the set that "I reviewed all the files" speaks of: the one that the agent was last given a list of."""

import re

from inview.models.analyses.audit.claims import Sweep
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.steps import Step
from inview.models.context.text.names import is_url, mentions
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.trace import Trace

_NUMBERS = dict(
    zip(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), range(2, 11), strict=True)
)
_ANY_ARTIFACT = re.compile(r"\b(?:files?|documents?|docs|articles?|pages?|results?|sources?|them)\b", re.IGNORECASE)
_LISTER = re.compile(r"\b(?:ls|find|fd|tree|dir|ls-files|--files|--name-only)\b|\b(?:rg|grep) -\w*l")
_FOLDER = re.compile(r"\b(?:in|under|inside|from|of) (?:the )?`?([\w.-]+(?:/[\w.-]+)*)(?:/`?|`| (?:folder|directory))")


def swept(sweep: Sweep, step: Step, trace: Trace, calls: dict[int, ToolCall], deliveries: list[Delivery]) -> list[str]:
    """Empty unless the sentence points at one listing beyond doubt: by a count, by a folder, or as the only one."""
    ids = [delivery for delivery in deliveries if delivery.is_id and delivery.extent == "name"]
    listings = []
    for number in runs.members(step.call.input):
        if (call := calls.get(number)) and number in call.results:
            asked = trace.blocks[call.block].text
            names = [delivery.artifact for delivery in ids if delivery.block == number]
            if call.action in ("list", "search") or (call.action == "shell" and _LISTER.search(asked)):
                names = names or _names(trace.blocks[number].text)
            if len(names) > 1:
                listings.append((asked, names))

    folder = _FOLDER.search(sweep.sentence)
    stems = [
        word.lower().rstrip("s") for word in sweep.noun.split() if len(word) > 3 and not _ANY_ARTIFACT.fullmatch(word)
    ]
    count = sweep.count and (int(sweep.count) if sweep.count.isdecimal() else _NUMBERS.get(sweep.count.lower(), -1))
    for asked, names in reversed(listings):
        if folder:
            names = names if folder[1] in asked else [name for name in names if folder[1] in name]
        by_noun = [name for name in names if any(stem in f"{asked} {name}".lower() for stem in stems[:1])]
        if (
            not by_noun
            and not _ANY_ARTIFACT.match(sweep.noun.strip())
            and not (count and _ANY_ARTIFACT.search(sweep.noun))
        ):
            continue
        names = by_noun or names
        if len(names) == count or (names and not count and (folder or by_noun or len(listings) == 1)):
            return names
    return []


def _names(text: str) -> list[str]:
    """The names of a listing, in which each line ends with one."""
    found = [mention for mention in mentions(text) if not is_url(mention.name) and not mention.lines]
    lines = text.count("\n") + 1
    return list(dict.fromkeys(mention.name for mention in found)) if 3 * len(found) >= lines else []
