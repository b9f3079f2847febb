"""Gives each block its source and tier, and records which rule decided."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from inview.models.context.deliveries.delivery import Delivery
from inview.models.context.text.names import is_url
from inview.models.context.tools.calls import ToolCall
from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind, Role, Shrink, Source, Tier, lowest
from inview.models.facts.trace import Block, Invocation, Trace
from inview.models.rules.policy import Action, Policy, Rule, default_policy, names_tool

Decider = Literal["your policy", "the trace", "the default policy"]
_ID_OF = re.compile(r"(\w{1,60})(?:_id|Id)s?")


@dataclass(frozen=True, slots=True)
class Label:
    """A block's source and tier, and the rule that gave them."""

    source: Source
    tier: Tier
    rule: str
    decided_by: Decider
    inherited: bool = False
    shrink: Shrink | None = None
    """Its class in the shrink order, where a rule gives one."""

    @property
    def is_outsiders(self) -> bool:
        """It is text that anyone could have written: a web page, an e-mail or a search result."""
        return self.source == "retrieved_data" and self.tier == "EXTERNAL_UNTRUSTED"


@dataclass(frozen=True, slots=True, eq=False)
class _NamedRule:
    rule: Rule
    name: str
    decided_by: Decider


def classify(trace: Trace, policy: Policy, calls: dict[int, ToolCall], deliveries: list[Delivery]) -> list[Label]:
    """One label for each block, in order."""
    finder = _RuleFinder(policy)
    shown_actions = _shown_actions(deliveries, calls)
    label_by = cache(partial(_label, policy))
    labels: list[Label] = []
    for number, block in enumerate(trace.blocks):
        call = calls.get(number)
        found = finder.rule_for(block, call, shown_actions.get(number))
        label = label_by(found, block.source, block.tier)
        # A tag cannot raise a text above the message or the result that carried it.
        if block.tagged and label.rule == found.name and found.rule in default_policy().rules:
            label = replace(label, tier=lowest(label.tier, _carrier_tier(block, call, labels)))
        labels.append(label)
    _inherit(trace, labels, calls)
    return labels


def _shown_actions(deliveries: list[Delivery], calls: dict[int, ToolCall]) -> dict[int, Action]:
    """For each result that holds an artifact's content: `fetch` if any came from a URL, else `read`."""
    actions: dict[int, Action] = {}
    for delivery in deliveries:
        if delivery.has_content and delivery.asked is not None and delivery.block in calls and not delivery.is_id:
            if is_url(delivery.artifact):
                actions[delivery.block] = "fetch"
            else:
                actions.setdefault(delivery.block, "read")
    return actions


class _RuleFinder:
    """Finds the first rule that a block meets. The user's rules come before the default ones."""

    def __init__(self, policy: Policy) -> None:
        own = [_NamedRule(rule, rule.id or f"rules.{place}", "your policy") for place, rule in enumerate(policy.rules)]
        self._rules = own + [_NamedRule(rule, rule.id or "", "the default policy") for rule in default_policy().rules]
        self._catch_all = default_policy().rules[-1]
        self._candidates = cache(self._find_candidates)

    def rule_for(self, block: Block, call: ToolCall | None, shown_action: Action | None) -> _NamedRule:
        if not call:
            return self._first_met(block, block.tool or "", None)
        action = shown_action if shown_action and call.action == "shell" else call.action
        found = self._first_met(block, call.tool, action)
        if found.rule is not self._catch_all:
            return found
        # A tool that no rule names is known by what it returned, or else by what it was given the id of.
        if shown_action:
            return self._first_met(block, "", shown_action)
        for key in call.arguments:
            if id_of := _ID_OF.fullmatch(key):
                found = self._first_met(block, f"get_{id_of[1]}", None)
                if found.rule is not self._catch_all:
                    break
        return found

    def _first_met(self, block: Block, tool: str, action: Action | None) -> _NamedRule:
        candidates = self._candidates(block.kind, block.role, tool, action, block.failed)
        return next(one for one in candidates if not one.rule.pattern or one.rule.pattern.search(block.text))

    def _find_candidates(
        self, kind: Kind, role: Role, tool: str, action: Action | None, failed: bool
    ) -> list[_NamedRule]:
        return [one for one in self._rules if _meets(one.rule, kind, role, tool, action, failed)]


def _meets(rule: Rule, kind: Kind, role: Role, tool: str, action: Action | None, failed: bool) -> bool:
    """Whether every condition but the pattern holds. A rule on tools that names no kind is about their results."""
    if not rule.kind and (rule.tool or rule.action) and kind != "tool_result":
        return False
    return (
        (not rule.kind or kind in rule.kind)
        and (not rule.role or role in rule.role)
        and (not rule.tool or names_tool(rule.tool, tool))
        and (not rule.action or action in rule.action)
        and rule.failed in (None, failed)
    )


def _label(policy: Policy, found: _NamedRule, declared_source: Source | None, declared_tier: Tier | None) -> Label:
    """The user's policy wins over what the trace declares, and that wins over a default rule."""
    source = found.rule.source
    tier = found.rule.tier
    name = found.name
    decider = found.decided_by
    if decider != "your policy" and (declared_source or declared_tier):
        if declared_tier or declared_source != source:
            tier = declared_tier
        source = declared_source or source
        name = "declared"
        decider = "the trace"
    users_tier = policy.sources[source].tier if source in policy.sources else None
    if users_tier and decider != "your policy":
        tier = users_tier
        name = f"sources.{source}.tier"
        decider = "your policy"
    if tier == "inherit":
        return Label(source, "EXTERNAL_UNTRUSTED", name, decider, inherited=True, shrink=found.rule.shrink)
    usual = users_tier or default_policy().sources[source].tier
    assert usual, "the default policy gives every source a tier"
    return Label(source, tier or usual, name, decider, shrink=found.rule.shrink)


def _carrier_tier(block: Block, call: ToolCall | None, earlier: list[Label]) -> Tier:
    """The tier of the result or the message that a tagged block came in."""
    results = call.results if call else []
    if tiers := [earlier[result].tier for result in results if result < len(earlier)]:
        return lowest(*tiers)
    return "EXTERNAL_UNTRUSTED" if block.role == "tool" else "USER"


def _inherit(trace: Trace, labels: list[Label], calls: dict[int, ToolCall]) -> None:
    """Gives stand-in text the lowest tier that went into it. If the log does not show that, it stays untrusted."""
    waiting = {number for number, label in enumerate(labels) if label.inherited}
    if not waiting:
        return
    blocks_by_tier: dict[Tier, list[int]] = defaultdict(list)
    for number, label in enumerate(labels):
        blocks_by_tier[label.tier].append(number)
    latest: dict[str, Invocation] = {}
    for call in trace.invocations:
        if not waiting:
            break
        before = trace.invocations[trace.step_numbers[call.parent] - 1].input if call.parent else ()
        arrived = waiting.intersection(runs.members(runs.minus(call.input, before) + call.output))
        for number in sorted(arrived):
            block = trace.blocks[number]
            if block.author in latest:
                inputs = latest[block.author].input
            elif runs.holds(call.output, number):
                inputs = call.input
            elif block.kind == "summary":
                inputs = _summarised(trace, call, calls)
            else:
                continue
            tiers = [tier for tier, numbers in blocks_by_tier.items() if runs.holds_any(inputs, numbers)]
            if tiers:
                old = blocks_by_tier[labels[number].tier]
                del old[bisect_left(old, number)]
                labels[number] = replace(labels[number], tier=lowest("RETRIEVED", *tiers))
                insort(blocks_by_tier[labels[number].tier], number)
        waiting -= arrived
        latest[call.agent] = call


def _summarised(trace: Trace, call: Invocation, calls: dict[int, ToolCall]) -> runs.Runs:
    """The blocks that went into a summary that this call is the first to hold."""
    declared = trace.numbers_of(name for cut in call.cuts for name in cut.blocks)
    if declared or not call.parent:
        return runs.of(declared)
    parent = trace.invocations[trace.step_numbers[call.parent] - 1]
    # The results that answered the parent went into the summary without reaching any call.
    answers = (result for number in runs.members(parent.output) if number in calls for result in calls[number].results)
    return parent.input + runs.of(answers)
