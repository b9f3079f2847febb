"""Audits every reply of a trace, and every final answer that was given through a tool."""

import re
from collections import defaultdict
from collections.abc import Iterator

from inview.models.analyses.audit.claims import Claim, find_claims
from inview.models.analyses.audit.consulted import Sources
from inview.models.analyses.audit.prose import Sentence, read_sentences, replies
from inview.models.analyses.audit.shown import shown_claims
from inview.models.analyses.audit.sweeps import Listings, swept_names
from inview.models.analyses.audit.verdicts import Judge, Judgement
from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import is_file_name, is_url


def review(facts: Reconstruction, origins: list[ValueOrigin]) -> list[Judgement]:
    made_up: dict[int | None, set[str]] = defaultdict(set)
    for origin in origins:
        if origin.made_up and origin.value.kind not in ("path", "url"):
            made_up[origin.block].add(origin.value.text)
    sources = Sources(facts)
    listings = Listings(facts)
    shown = shown_claims(facts, origins)
    ids = {delivery.artifact for delivery in facts.deliveries if delivery.is_id}
    file_names = _unusual_file_names(facts.deliveries)
    made = []
    for step, number, text in replies(facts):
        sentences = read_sentences(text, _known_names_in(text, ids, file_names))
        claims = list(_claims_in(sentences, step, listings))
        judged = {claim.sentence for claim in claims}
        others = [sentence for sentence in sentences if sentence.text not in judged]
        claims += sources.unfetched(others, step, made_up[number])
        claims += shown.get(number, ())
        made += [(claim, step, number) for claim in claims]
    judge = Judge(facts, (claim for claim, _, _ in made))
    return [judge.judge(claim, step, number, made_up[number]) for claim, step, number in made]


def _claims_in(sentences: list[Sentence], step: Step, listings: Listings) -> Iterator[Claim]:
    """The sentences' claims. A sweep gives one for each member of its set."""
    for found in dict.fromkeys(find_claims(sentences)):
        if isinstance(found, Claim):
            yield found
        else:
            for name in swept_names(found, step, listings):
                yield Claim(name, found.sentence, assertion="", of_reading=True)


def _unusual_file_names(deliveries: list[Delivery]) -> set[str]:
    """The names of files that were opened, but that prose would not show to be files."""
    names = {
        delivery.artifact.rpartition("/")[2]
        for delivery in deliveries
        if delivery.asked is not None and delivery.extent != "derived" and not is_url(delivery.artifact)
    }
    return {name for name in names if "." in name and not is_file_name(name)}


def _known_names_in(text: str, ids: set[str], file_names: set[str]) -> re.Pattern[str] | None:
    """A pattern for the text's words that look like no file, and that the trace shows to be artifacts."""
    if not ids and not file_names:
        return None
    words = {word.rstrip(".:") for word in re.findall(r"[\w./\\:#-]+", text)}
    known = [word for word in words if word in ids or re.split(r"[\\/]", word)[-1] in file_names]
    if not known:
        return None
    longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    return re.compile(rf"(?<![\w/-])(?:{longest_first})(?![\w/-])")
