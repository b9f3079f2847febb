"""Audits every reply of a trace, and every final answer that was given through a tool."""

import re
from collections.abc import Iterator
from itertools import islice

from inview.models.analyses.audit.claims import Claim, Sweep, find_claims
from inview.models.analyses.audit.sweeps import swept
from inview.models.analyses.audit.verdicts import Judge, Judgement, Verdict
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import is_file_name, is_url
from inview.models.facts import runs
from inview.models.rules.findings import Finding

_WORST_FIRST: tuple[Verdict, ...] = ("misquoted", "unread", "evicted", "partial", "secondhand")
# Each claim is looked for in the whole input, so their number is bounded.
_LARGEST_SWEEP, _MOST_CLAIMS, _MOST_SWEEPS = 200, 300, 10


def review(facts: Reconstruction) -> list[Judgement]:
    trace, deliveries, calls = facts.trace, facts.deliveries, facts.tool_calls
    judge, judgements = Judge(trace, deliveries, facts.residency, calls), []
    ids = {delivery.artifact for delivery in deliveries if delivery.is_id}
    opened = (
        d.artifact for d in deliveries if d.asked is not None and d.extent != "derived" and not is_url(d.artifact)
    )
    endings = {end for name in opened if "." in (end := name.rpartition("/")[2]) and not is_file_name(end)}
    for step in facts.steps:
        for number in runs.members(step.call.output):
            block = trace.blocks[number]
            text = block.text if block.kind == "reply" else calls[number].answer if block.kind == "tool_call" else ""
            if not text:
                continue
            sweeps = set[Sweep]()
            for found in islice(find_claims(text, _known_in(text, ids, endings)), _MOST_CLAIMS):
                if isinstance(found, Claim):
                    judgements.append(judge.judge(found, step, number))
                    continue
                if found in sweeps or len(sweeps) >= _MOST_SWEEPS:
                    continue
                sweeps.add(found)
                for name in swept(found, step, trace, calls, deliveries)[:_LARGEST_SWEEP]:
                    judgements.append(judge.judge(Claim(name, found.sentence, ""), step, number))
    return judgements


def claim_findings(judgements: list[Judgement]) -> Iterator[Finding]:
    """Each step and artifact reports its most severe claim."""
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


def _known_in(text: str, ids: set[str], endings: set[str]) -> re.Pattern[str] | None:
    """Finds the text's words that look like no file, and that the trace shows to be artifacts."""
    words = {word.rstrip(".:") for word in re.findall(r"[\w./\\:#-]+", text)} if ids or endings else set()
    present = sorted((word for word in words if word in ids or re.split(r"[\\/]", word)[-1] in endings), key=len)
    return re.compile(rf"(?<![\w/-])(?:{'|'.join(map(re.escape, reversed(present)))})(?![\w/-])") if present else None
