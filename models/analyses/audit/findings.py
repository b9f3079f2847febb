"""Chooses the judgements that are worth a reader's time, and makes one finding of a statement that is repeated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from inview.models.analyses.audit.verdicts import Judgement, Verdict
from inview.models.context.memory import remembered
from inview.models.context.text.terms import Terms
from inview.models.rules.findings import Finding

_WORST_FIRST: tuple[Verdict, ...] = ("misquoted", "unread", "evicted", "partial", "secondhand")


def claim_findings(judgements: list[Judgement]) -> Iterator[Finding]:
    repeats: dict[tuple[object, ...], list[Judgement]] = defaultdict(list)
    for judgement in _worst_by_step_and_artifact(judgements):
        said = Terms.of(judgement.claim.assertion)
        repeats[judgement.step.call.agent, judgement.artifact, judgement.verdict, said].append(judgement)
    for alike in repeats.values():
        first, *later = map(_finding, alike)
        yield first.with_repeats(later)


def _worst_by_step_and_artifact(judgements: list[Judgement]) -> list[Judgement]:
    faulty = [one for one in judgements if one.verdict in _WORST_FIRST and not one.is_only_a_fact]
    worst: dict[tuple[int, str], Judgement] = {}
    for judgement in sorted(faulty, key=lambda one: (_WORST_FIRST.index(one.verdict), one.is_inferred)):
        worst.setdefault((judgement.step.number, judgement.artifact), judgement)
    return sorted(worst.values(), key=lambda judgement: judgement.step.number)


@remembered
def _finding(judgement: Judgement) -> Finding:
    claim = judgement.claim
    finding = Finding.at(
        judgement.step,
        f"claim.{judgement.verdict}",
        f"{judgement.artifact}: {judgement.reason}" if judgement.artifact else judgement.reason,
        artifact=judgement.artifact or None,
        quote=claim.unseen_lines[0] if claim.unseen_lines else claim.sentence,
        evidence=(judgement.block, *judgement.evidence),
    )
    return replace(finding, severity="warning") if judgement.is_inferred else finding
