"""Audits every reply of a trace, and every final answer that was given through a tool."""

import re
from collections import defaultdict
from collections.abc import Iterator

from inview.models.analyses.audit import grammar
from inview.models.analyses.audit.claims import Claim, Sweep, find_claims
from inview.models.analyses.audit.consulted import Sources
from inview.models.analyses.audit.judging import MadeClaim, judge_all
from inview.models.analyses.audit.prose import Sentence, read_sentences, replies, unmarked
from inview.models.analyses.audit.shown import shown_claims
from inview.models.analyses.audit.sweeps import Listings
from inview.models.analyses.audit.verdicts import Judgement
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.memory import remembered
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import base_name, is_file_name, is_url, may_name
from inview.models.context.text.scanning import StringFinder


def review(facts: Reconstruction, origins: list[ValueOrigin]) -> list[Judgement]:
    made_up: dict[int | None, set[str]] = defaultdict(set)
    for origin in origins:
        if origin.made_up and origin.value.kind not in ("path", "url"):
            made_up[origin.block].add(origin.value.text)
    sources = Sources(facts)
    shown = shown_claims(facts, origins)
    ids = {delivery.artifact for delivery in facts.deliveries if delivery.is_id}
    known_names = _KnownNames(ids, _unusual_file_names(facts.deliveries))
    read = [(step, number, *_read_reply(text, known_names.pattern_for(text))) for step, number, text in replies(facts)]
    listings = Listings(facts, (one for _, _, _, found in read for one in found if isinstance(one, Sweep)))
    made = []
    for step, number, sentences, found in read:
        claims = list(_with_sweeps_spelled_out(found, step, listings))
        judged = {claim.sentence for claim in claims}
        others = [sentence for sentence in sentences if sentence.text not in judged]
        claims += sources.unfetched(others, step, made_up[number])
        claims += shown.get(number, ())
        made += [MadeClaim(claim, step, number, made_up[number], facts.unexplained_fall(step)) for claim in claims]
    return judge_all(facts, made)


@remembered
def _read_reply(text: str, known_names: re.Pattern[str] | None) -> tuple[list[Sentence], list[Claim | Sweep]]:
    """A reply's sentences and their claims. Most replies name no artifact, set or source, and give neither."""
    words = unmarked(text)
    if not (known_names or may_name(text) or grammar.MAY_SWEEP.passes(words) or grammar.MAY_HAVE_SOURCE.passes(words)):
        return [], []
    sentences = read_sentences(text, known_names)
    return sentences, list(dict.fromkeys(find_claims(sentences)))


def _with_sweeps_spelled_out(found: list[Claim | Sweep], step: Step, listings: Listings) -> Iterator[Claim]:
    """A sweep gives one claim for each member of its set."""
    for one in found:
        if isinstance(one, Claim):
            yield one
        else:
            for name in listings.members(one, step):
                yield Claim(name, one.sentence, assertion="", of_reading=True)


def _unusual_file_names(deliveries: list[Delivery]) -> set[str]:
    """The names of files that were opened, but that prose would not show to be files."""
    names = {
        delivery.artifact.rpartition("/")[2]
        for delivery in deliveries
        if delivery.asked is not None and delivery.extent != "derived" and not is_url(delivery.artifact)
    }
    return {name for name in names if "." in name and not is_file_name(name)}


class _KnownNames:
    """The words that look like no file, and that the trace shows to be artifacts."""

    def __init__(self, ids: set[str], file_names: set[str]) -> None:
        self._ids = ids
        self._file_names = file_names
        self._finder = StringFinder(ids | file_names)

    def pattern_for(self, text: str) -> re.Pattern[str] | None:
        """A pattern for those that the text has."""
        if not self._finder.found_in(text):
            return None
        words = {word.rstrip(".:") for word in re.findall(r"[\w./\\:#-]+", text)}
        known = [word for word in words if word in self._ids or base_name(word) in self._file_names]
        if not known:
            return None
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        return re.compile(rf"(?<![\w/-])(?:{longest_first})(?![\w/-])")
