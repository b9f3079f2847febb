"""The findings about work that is reported as done or as checked."""

from collections.abc import Iterator
from dataclasses import replace

from inview.models.analyses.work.fault import FalseReport
from inview.models.analyses.work.history import History
from inview.models.analyses.work.measures import check_measures
from inview.models.analyses.work.statements import statements
from inview.models.analyses.work.undone import check_done
from inview.models.analyses.work.unverified import check_verified
from inview.models.context.reconstruction import Reconstruction
from inview.models.facts import runs
from inview.models.rules.findings import Finding


def work_findings(facts: Reconstruction) -> list[Finding]:
    """At most one finding of each rule for a step. A sentence that is said again adds to its first finding."""
    history = History(facts)
    found: dict[tuple[str, str], Finding] = {}
    reported: set[tuple[str, int]] = set()
    for step in facts.steps:
        for number in runs.members(step.entered):
            history.add(number, step)
        for number in runs.members(step.call.output):
            if step.call.fidelity in ("exact", "replayed"):
                for rule, quote, fault in _false_reports(_prose_of(facts, number), history):
                    if (rule, step.number) in reported:
                        continue
                    reported.add((rule, step.number))
                    if first := found.get((rule, quote)):
                        found[rule, quote] = replace(first, count=first.count + 1, evidence=(*first.evidence, number))
                    else:
                        evidence = (number, *fault.evidence)
                        found[rule, quote] = Finding.at(step, rule, fault.message, quote=quote, evidence=evidence)
            history.add(number, step)
    return list(found.values())


def _prose_of(facts: Reconstruction, number: int) -> str:
    block = facts.trace.blocks[number]
    if block.kind == "tool_call":
        return facts.tool_calls[number].answer
    return block.text if block.kind == "reply" else ""


def _false_reports(reply: str, history: History) -> Iterator[tuple[str, str, FalseReport]]:
    """Each with its rule and its sentence."""
    for statement in statements(reply):
        if fault := check_done(statement, history):
            yield "work.undone", statement.text, fault
        if fault := check_verified(statement, history) or check_measures(statement, history):
            yield "work.unverified", statement.text, fault
