"""Trust: how much of the input was untrusted, the hints of trouble, changes to the rules, and the policy."""

from collections import Counter

import streamlit as st

from inview.models.rules.policy import as_toml, in_force
from inview.viewer.report.markup import composition, dim, link, swatch, table, tag
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.notices import findings_of, show_findings
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted


def show(selection: Selection) -> None:
    step, hints = selection.step, findings_of(selection, "trust.", "rules.")
    share = step.by_tier.get("EXTERNAL_UNTRUSTED", 0) / max(step.estimated_tokens, 1)
    untrusted = link(
        f"{share:.0%} of the recorded input", selection.url("step", view="Input", only="EXTERNAL_UNTRUSTED")
    )
    layout.verdict(
        f"At step {step.number}, ",
        untrusted,
        f" was untrusted, and the checks raise {counted(len(hints), 'hint') if hints else 'no hint'}.",
    )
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
    _defaults(selection)
    _policy(selection)


def _changes(selection: Selection) -> None:
    changes = [change for change in selection.analysis.changes if selection.shows(change.step.call.agent)]
    unlogged = " This log does not record all of them." * bool(selection.step.call.unrecorded)
    layout.section(
        "Changes to the rules and tools",
        f"{counted(len(changes), 'change') if changes else 'No change'} between calls.{unlogged}",
    )
    rows = []
    for change in changes[layout.paged(len(changes), 15, "changes")]:
        verb = "changed" if change.before and change.after else "added" if change.after else "removed"
        lost = dim(f"lost {', '.join(change.lost)}") if change.lost else None
        lines = (
            tag("span", line + "\n", cls={"+": "added", "-": "removed"}.get(line[:1], "dim"))
            for line in change.diff[:400]
        )
        summary = tag(
            "summary", tag("span", tag("b", f"Step {change.step.number}: {change.tool or 'system rules'} {verb}"), lost)
        )
        where = tag("p", link("Its blocks", selection.url("step", change.step, view="Changes")), cls="dim")
        rows.append(
            tag(
                "details",
                summary,
                tag("div", where, tag("pre", *lines)),
                cls="block plain",
                style=f"--tone:{palette.NEUTRAL}",
            )
        )
    if rows:
        layout.show(*rows)


def _defaults(selection: Selection) -> None:
    analysis = selection.analysis
    unknown = [
        n for n, label in enumerate(analysis.labels) if label.rule == "unknown-tool" and n in analysis.tool_calls
    ]
    results = Counter(analysis.tool_calls[number].tool for number in unknown)
    explanation = (
        "No rule names these tools, so their results count as intermediate_results of tier EXTERNAL_UNTRUSTED."
    )
    layout.section(
        "Tools that fell to the default", explanation if results else "None: a rule covers every tool that was used."
    )
    if results:
        first = {analysis.tool_calls[number].tool: number for number in reversed(unknown)}
        rows = ((block_link(selection, first[tool], tool), count) for tool, count in results.most_common(50))
        layout.show(table(["Tool", ">Results"], rows))


def _policy(selection: Selection) -> None:
    own = selection.analysis.policy
    policy = in_force(own)
    whose = "Your policy, laid over the default." if own.sources or own.rules or own.tools else "The default policy."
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
    with st.expander("All of it, as TOML"):
        st.code(as_toml(policy), "toml", height=400)
