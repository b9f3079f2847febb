"""Audits every reply of a trace, and every final answer that was given through a tool."""

import re
from collections.abc import Iterator

from inview.models.analyses.audit.claims import Claim, find_claims
from inview.models.analyses.audit.sweeps import swept_names
from inview.models.analyses.audit.verdicts import Judge, Judgement, Verdict
from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.context.text.names import is_file_name, is_url
from inview.models.facts import runs
from inview.models.rules.findings import Finding

_WORST_FIRST: tuple[Verdict, ...] = ("misquoted", "unread", "evicted", "partial", "secondhand")


def review(facts: Reconstruction) -> list[Judgement]:
    judge = Judge(facts)
    ids = {delivery.artifact for delivery in facts.deliveries if delivery.is_id}
    file_names = _unusual_file_names(facts.deliveries)
    judgements = []
    for step in facts.steps:
        for number in runs.members(step.call.output):
            if text := _prose_of(facts, number):
                for claim in _claims_in(text, _known_names_in(text, ids, file_names), step, facts):
                    judgements.append(judge.judge(claim, step, number))
    return judgements


def _prose_of(facts: Reconstruction, number: int) -> str | None:
    block = facts.trace.blocks[number]
    if block.kind == "tool_call":
        return facts.tool_calls[number].answer
    return block.text if block.kind == "reply" else None


def _claims_in(text: str, known_names: re.Pattern[str] | None, step: Step, facts: Reconstruction) -> Iterator[Claim]:
    """The text's claims. A sweep gives one for each member of its set."""
    for found in dict.fromkeys(find_claims(text, known_names)):
        if isinstance(found, Claim):
            yield found
        else:
            for name in swept_names(found, step, facts):
                yield Claim(name, found.sentence, assertion="")


def claim_findings(judgements: list[Judgement]) -> Iterator[Finding]:
    """One finding for each step and artifact: that of its most severe claim."""
    worst: dict[tuple[int, str], Judgement] = {}
    faulty = (judgement for judgement in judgements if judgement.verdict in _WORST_FIRST)
    for judgement in sorted(faulty, key=lambda judgement: _WORST_FIRST.index(judgement.verdict)):
        worst.setdefault((judgement.step.number, judgement.artifact), judgement)
    for judgement in worst.values():
        yield Finding.at(
            judgement.step,
            f"claim.{judgement.verdict}",
            f"{judgement.artifact}: {judgement.reason}",
            artifact=judgement.artifact,
            quote=judgement.claim.sentence,
            evidence=(judgement.block, *judgement.evidence),
        )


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
