"""Answers "where did this come from?" for a text that a person gives."""

from dataclasses import dataclass, replace

from inview.models.analyses.origins.index import ValueIndex, key_of
from inview.models.analyses.origins.tracing import Tracer, ValueOrigin
from inview.models.analyses.origins.values import as_value
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.facts.errors import InviewError


@dataclass(frozen=True, slots=True)
class Provenance:
    """The origin of a text in one call's input. `origin.block` is None if that call did not write the text."""

    origin: ValueOrigin
    uses: list[tuple[Step, int]]
    """Each block of a response that has the text, in order."""
    in_log: list[int]
    """Every block that has it, sent or not."""


def provenance_of(facts: Reconstruction, text: str, step_number: int | None = None) -> Provenance:
    """By default, at the first step that wrote the text; else at the first that held it; else at the last."""
    if step_number is not None and not 1 <= step_number <= len(facts.steps):
        raise InviewError(f"trace {facts.trace.id} has no step {step_number}; its last is {len(facts.steps)}")
    value = as_value(text)
    key = key_of(value)
    holders = ValueIndex(facts.trace.blocks, [key]).holders(key)
    sent = [(facts.first_step_by_block[number], number) for number in holders if number in facts.first_step_by_block]
    sent.sort(key=lambda place: place[0].number)
    uses = [
        (step, number)
        for step, number in sent
        if runs.holds(step.call.output, number) and facts.trace.blocks[number].kind != "tool_result"
    ]
    if step_number is not None:
        asked = facts.steps[step_number - 1]
    else:
        asked = next((step for step, _ in uses or sent), facts.steps[-1])
    block = next((number for step, number in uses if step is asked), None)
    origin = Tracer(facts, [value]).origin_of(value, asked, block)
    if block is None and origin.began is None:
        origin = replace(origin, made_up=False)
    return Provenance(origin, uses, list(holders))
