"""Trust: how much of the input was untrusted, the hints of trouble, changes to the rules, and the policy."""

from collections import defaultdict

import streamlit as st
from markupsafe import Markup

from inview.models.analyses.trust.changes import RulesChange
from inview.models.context.text.plurals import counted
from inview.models.rules.policy import Policy, as_toml, in_force
from inview.models.rules.registry import RULES
from inview.viewer.report.markup import composition, dim, link, swatch, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.folds import coloured_diff, folded
from inview.viewer.web.widgets.notices import all_agents, findings_of, show_findings
from inview.viewer.wording import palette, phrases


def show(selection: Selection) -> None:
    step = selection.step
    hints = findings_of(selection, "trust.", "rules.")
    share = step.by_tier.get("EXTERNAL_UNTRUSTED", 0) / max(step.estimated_tokens, 1)
    untrusted = link(f"{share:.0%} of the recorded input", selection.url("step", step, only="EXTERNAL_UNTRUSTED"))
    raised = counted(len(hints), "hint") if hints else "no hint"
    layout.verdict(f"At step {step.number}, ", untrusted, f" was untrusted, and the checks raise {raised}.")
    _switched_off(selection)
    layout.show(
        composition(step.by_tier, step.unrecorded_tokens, palette.TIERS),
        tag(
            "p",
            "A higher tier wins a conflict, and no text can raise its own. The checks match patterns: they are "
            "hints for you, not a defence for the agent.",
            cls="dim",
        ),
    )
    show_findings(selection, hints)
    if hints:
        layout.show(block_list(selection, dict.fromkeys(finding.evidence[0] for finding in hints)))
    _changes(selection)
    _unknown_tools(selection)
    _policy(selection)


def _switched_off(selection: Selection) -> None:
    policy = selection.analysis.policy
    if off := [rule for rule in RULES if policy.severity_of(rule) == "off"]:
        named = "; ".join(f"{RULES[rule].title} ({rule})" for rule in off)
        layout.callout(f"The policy turned off {counted(len(off), 'check')}: {named}.", "warning")


def _changes(selection: Selection) -> None:
    changes = [change for change in selection.analysis.changes if selection.shows(change.step.call.agent)]
    how_many = counted(len(changes), "change") if changes else "No change"
    unlogged = " This log does not record all of them." if selection.step.call.unrecorded else ""
    layout.section("Changes to the rules and tools", f"{how_many} between calls.{unlogged}")
    if page := changes[controls.paged(len(changes), 15, "changes")]:
        layout.show(*(_change_row(selection, change) for change in page))


def _change_row(selection: Selection, change: RulesChange) -> Markup:
    if not change.after:
        verb = "removed"
    elif not change.before:
        verb = "added"
    else:
        verb = "changed"
    title = tag("b", f"Step {change.step.number}: {change.tool or 'system rules'} {verb}")
    lost = dim(f"lost {', '.join(change.lost)}") if change.lost else None
    where = tag("p", link("Its blocks", selection.url("step", change.step, view="Changes")), cls="dim")
    return folded([title, lost], where, coloured_diff(change.diff))


def _unknown_tools(selection: Selection) -> None:
    analysis = selection.analysis
    results_by_tool = defaultdict(list)
    for number, label in enumerate(analysis.labels):
        if label.rule == "unknown-tool" and number in analysis.tool_calls:
            results_by_tool[analysis.tool_calls[number].tool].append(number)
    title = "Tools that fell to the default"
    if not results_by_tool:
        layout.section(title, "None: a rule covers every tool that was used.")
        return
    layout.section(
        title, "No rule names these tools, so their results count as intermediate results, external and untrusted."
    )
    most_used = sorted(results_by_tool.items(), key=lambda entry: -len(entry[1]))
    page = most_used[controls.paged(len(most_used), 50, "unknown-tools")]
    rows = ((block_link(selection, results[0], tool), len(results)) for tool, results in page)
    layout.show(all_agents(selection), table(["Tool", ">Results"], rows))


def _policy(selection: Selection) -> None:
    own = selection.analysis.policy
    policy = in_force(own)
    whose = "The default policy applied."
    if own != Policy():
        parts = [name for name in Policy.model_fields if getattr(own, name) != getattr(Policy(), name)]
        whose = f"Your own policy applied, laid over the default. It sets: {', '.join(parts)}."
    layout.section(
        "The policy",
        f"{whose} To change it, save what differs as inview.toml, or pass --policy, and load the trace again.",
    )
    rows = (
        (
            swatch(name, palette.SOURCES),
            source.origin,
            swatch(source.tier or "", palette.TIERS),
            source.retention,
            source.pruning,
            phrases.SHRINK_CLASSES[source.shrink or "indirect"],
        )
        for name, source in policy.sources.items()
    )
    layout.show(table(["Source", "Origin", "Tier", "Retention", "Pruning", "Shrink class"], rows))
    if own != Policy():
        layout.show(tag("h2", "What your policy sets"), tag("pre", as_toml(own)))
    with st.expander("All of it, as TOML"):
        st.code(as_toml(policy), "toml", height=400)
