"""Gives each block its source and tier, and records which rule decided."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind, Role, Shrink, Source, Tier, lowest
from inview.models.facts.trace import Block, Invocation, Trace
from inview.models.rules.policy import Action, Policy, Rule, default_policy, names_tool

Decider = Literal["your policy", "the trace", "the default policy"]
_ID_OF = re.compile(r"(\w{1,60})(?:_id|Id)s?")


@dataclass(frozen=True, slots=True)
class Label:
    source: Source
    tier: Tier
    rule: str
    decided_by: Decider
    inherited: bool = False
    shrink: Shrink | None = None
    """Its class in the shrink order, where a rule gives one."""


def classify(trace: Trace, policy: Policy, calls: dict[int, ToolCall], reads: dict[int, bool]) -> list[Label]:
    """`reads` holds the results that deliver an artifact's content, and whether that came from a URL."""
    rules: list[tuple[Decider, str, Rule]] = [
        ("your policy", rule.id or f"rules.{place}", rule) for place, rule in enumerate(policy.rules)
    ]
    rules += [("the default policy", rule.id or "", rule) for rule in default_policy().rules]

    @cache
    def candidates(
        kind: Kind, role: Role, tool: str, action: Action | None, failed: bool
    ) -> list[tuple[Decider, str, Rule]]:
        return [entry for entry in rules if _meets(entry[2], kind, role, tool, action, failed)]

    def first_met(block: Block, tool: str, action: Action | None) -> tuple[Decider, str, Rule]:
        met = candidates(block.kind, block.role, tool, action, block.failed)
        return next(entry for entry in met if not entry[2].pattern or entry[2].pattern.search(block.text))

    labels: list[Label] = []
    for number, block in enumerate(trace.blocks):
        call = calls.get(number)
        tool, action = (call.tool, call.action) if call else (block.tool or "", None)
        if action == "shell" and number in reads:
            action = "fetch" if reads[number] else "read"
        decider, name, rule = first_met(block, tool, action)
        if call and rule is default_policy().rules[-1]:
            # A tool that no rule names is known by what it returned, or else by what it was given the id of.
            if number in reads:
                guises: list[tuple[str, Action | None]] = [("", "fetch" if reads[number] else "read")]
            else:
                guises = [(f"get_{found[1]}", None) for key in call.arguments if (found := _ID_OF.fullmatch(key))]
            met = (first_met(block, *guise) for guise in guises)
            decider, name, rule = next((entry for entry in met if entry[2] is not rule), (decider, name, rule))
        label = _label(block, policy, decider, name, rule)
        label = replace(label, shrink=rule.shrink) if rule.shrink else label
        if block.tagged and label.rule == name and rule in default_policy().rules:
            results = [labels[result].tier for result in call.results if result < number] if call else []
            carriers = results or ["EXTERNAL_UNTRUSTED" if block.role == "tool" else "USER"]
            label = replace(label, tier=lowest(label.tier, *carriers))
        labels.append(label)
    _inherit(trace, labels, calls)
    return labels


def _meets(rule: Rule, kind: Kind, role: Role, tool: str, action: Action | None, failed: bool) -> bool:
    kinds = rule.kind or (("tool_result",) if rule.tool or rule.action else (kind,))
    return (
        kind in kinds
        and (not rule.role or role in rule.role)
        and (not rule.tool or names_tool(rule.tool, tool))
        and (not rule.action or action in rule.action)
        and rule.failed in (None, failed)
    )


def _label(block: Block, policy: Policy, decider: Decider, name: str, rule: Rule) -> Label:
    source, tier = rule.source, rule.tier
    if decider != "your policy" and (block.source or block.tier):
        tier = block.tier or (tier if block.source == source else None)
        source, decider, name = block.source or source, "the trace", "declared"
    own_tier = policy.sources[source].tier if source in policy.sources else None
    if own_tier and decider != "your policy":
        tier, decider, name = own_tier, "your policy", f"sources.{source}.tier"
    if tier == "inherit":
        return Label(source, "EXTERNAL_UNTRUSTED", name, decider, inherited=True)
    usual = own_tier or default_policy().sources[source].tier
    assert usual, "the default policy gives every source a tier"
    return Label(source, tier or usual, name, decider)


def _inherit(trace: Trace, labels: list[Label], calls: dict[int, ToolCall]) -> None:
    """Stand-in text takes the lowest tier that went into it. If the log does not show that, it stays untrusted."""
    waiting = runs.of(number for number, label in enumerate(labels) if label.inherited)
    latest: dict[str, Invocation] = {}
    for call in trace.invocations:
        parent = trace.invocations[trace.step_numbers[call.parent] - 1] if call.parent else None
        later = runs.minus(waiting, call.input + call.output)
        for number in runs.members(runs.minus(waiting, later)):
            block = trace.blocks[number]
            inputs: Iterable[int] = ()
            if block.author in latest:
                inputs = runs.members(latest[block.author].input)
            elif runs.holds(call.output, number):
                inputs = runs.members(call.input)
            elif block.kind == "summary":
                cut = [trace.block_numbers[i] for cut in call.cuts for i in cut.blocks if i in trace.block_numbers]
                inputs = cut or (_summarised(parent, calls) if parent else ())
            if tiers := {labels[other].tier for other in inputs}:
                labels[number] = replace(labels[number], tier=lowest("RETRIEVED", *tiers))
        waiting, latest[call.agent] = later, call


def _summarised(parent: Invocation, calls: dict[int, ToolCall]) -> list[int]:
    """The parent's input, and the results that answered it and went into the summary without reaching any call."""
    answers = (result for number in runs.members(parent.output) if number in calls for result in calls[number].results)
    return [*runs.members(parent.input), *answers]
