"""Cost: what the context cost, and what was waste."""

import plotly.graph_objects as go
import streamlit as st

from inview.models.analyses.cost.idle import IDLE_CALLS, LARGE, Option, externalised
from inview.models.analyses.cost.tools import ToolCost, by_server
from inview.models.analyses.cost.use import METHOD
from inview.models.context.text.names import short
from inview.viewer.report import markup
from inview.viewer.report.markup import composition, dim, link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import thinned
from inview.viewer.web.state.selection import Selection, go_to
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import palette, phrases
from inview.viewer.wording.phrases import counted, estimate, figure


def show(selection: Selection) -> None:
    layout.verdict(phrases.cost_verdict(selection.analysis))
    views = {
        "What to change": _savings,
        "Tools": _tools,
        "Working set": _working_set,
        "Externalising": _externalising,
        "Cache and money": _money,
    }
    view = st.segmented_control(
        "Show",
        views,
        default="What to change",
        required=True,
        key="cost-view",
        label_visibility="collapsed",
        persist_state="session",
    )
    views[view](selection)


def _savings(selection: Selection) -> None:
    savings = selection.analysis.savings
    layout.show(
        dim(
            "Hindsight, for all agents, in input tokens summed over calls. The changes overlap, and cached "
            "tokens cost less than others."
            if savings
            else "No change that inview knows of would have saved a hundredth of the input."
        )
    )
    for saving in savings:
        layout.section(
            saving.change, f"{estimate(saving.tokens)} tokens, {saving.share:.0%} of all input. Most of all:"
        )
        layout.show(block_list(selection, saving.blocks[:4]))


def _tools(selection: Selection) -> None:
    tools = selection.analysis.tools
    if not tools:
        return layout.show(dim("This trace has no tools."))

    def rows(costs: list[ToolCost]) -> markup.Html:
        cells = (
            (
                block_link(selection, max(cost.blocks, key=selection.analysis.size), cost.name),
                cost.calls or markup.badge("never called", palette.SEVERITIES["warning"]),
                *map(estimate, (cost.schema, cost.arguments, cost.results, cost.carried)),
            )
            for cost in costs
        )
        return table(["", ">Calls", ">Schema", ">Arguments", ">Results", ">Carried"], cells)

    never = [tool for tool in tools if not tool.calls]
    idle = (
        f" {counted(len(never), 'tool')} went unused, and carrying them took "
        f"{estimate(sum(tool.carried for tool in never))}." * bool(never)
    )
    layout.show(
        dim(f"Carried is a block's size times the calls that held it. A name leads to its largest block.{idle}")
    )
    layout.show(rows(tools[layout.paged(len(tools), 25, "tools")]))
    if servers := by_server(tools):
        layout.section("By MCP server")
        layout.show(rows(servers))
    return None


def _working_set(selection: Selection) -> None:
    show_stepper(selection)
    step = selection.step
    found = selection.analysis.use.working_set(step)
    if found.share is None:
        return layout.show(dim("The log has none of this call's input."))
    said = f"Step {step.number} drew on an estimated {found.share:.0%} of its recorded input"
    layout.callout(
        f"{said}, which is under a third." if found.share < 1 / 3 else f"{said}.",
        "warning" if found.share < 1 / 3 else "note",
    )
    parts = {"raw tool output": found.tool_output, "history": found.history, "instructions": found.instructions}
    layout.show(
        composition(parts, step.unrecorded_tokens, palette.WORKING_SET),
        tag("p", f"{METHOD} Prose that is used without being repeated is missed, so the estimate runs low.", cls="dim"),
    )
    if found.unused:
        layout.section("The largest blocks that it showed no sign of using")
        layout.show(block_list(selection, found.unused[:15], step))
    return None


def _externalising(selection: Selection) -> None:
    analysis = selection.analysis
    idle = [payload for payload in analysis.idle if selection.shows(payload.agent)]
    layout.section(
        "What externalising would have saved, in hindsight",
        f"Results of {LARGE:,} tokens or more that went unused for {IDLE_CALLS} calls or more. A recovery is one "
        "more call with the whole input."
        if idle
        else "No large result sat idle.",
    )
    if idle:
        headers = ["All of them, kept as", ">Spared", ">Reference tokens", ">Recoveries", ">Lost cache", ">Net saving"]
        forms = map(_form_row, zip(*(payload.options for payload in idle), strict=True))
        layout.show(table([*headers, ">Net, only where it pays"], forms))
        rows = (
            (
                block_link(selection, p.block),
                estimate(p.tokens),
                f"{p.resident_calls} of {p.agent_calls}",
                p.idle_calls,
                f"{p.needed_again} in {p.agent_calls}",
                f"{p.options[-2].net:,}",
            )
            for p in idle[layout.paged(len(idle), 15, "idle")]
        )
        layout.show(
            table(["Payload", ">Tokens", ">Calls resident", ">Idle", ">Needed again", ">Net, with a cue"], rows)
        )
    if real := externalised(analysis, analysis.recoveries):
        layout.section("What really happened to the payloads that were externalised")
        cells = (
            (
                tag("span", link(short(one.pointer, selection.trace.project), selection.url("recovery")), cls="path"),
                estimate(one.tokens),
                f"{one.resident_calls} of {one.agent_calls}",
                f"{one.attempts} in {one.agent_calls}",
                one.successes,
                figure(one.write_tokens),
                figure(one.recovery_tokens),
            )
            for one in real[:50]
        )
        layout.show(
            table(
                ["Payload", ">Tokens", ">Calls resident", ">Attempts", ">Recovered", ">Write cost", ">Recovery cost"],
                cells,
            )
        )


def _form_row(options: tuple[Option, ...]) -> list[str]:
    names = ("spared", "reference", "recoveries", "lost_cache", "net")
    totals = [sum(getattr(option, name) for option in options) for name in names]
    return [options[0].form, *map(figure, totals), figure(sum(max(0, option.net) for option in options))]


def _money(selection: Selection) -> None:
    analysis = selection.analysis
    if any(step.reported_tokens for step in selection.steps):
        if number := charts.clicked(_cache_figure(selection), "cache"):
            go_to("step", step=analysis.steps[number - 1].call.id)
    else:
        layout.show(dim("The log has no usage, so neither the cache nor the price is known."))
    misses = [
        (bill.step, bill.miss, bill.dollars)
        for bill in analysis.bills
        if bill.miss and selection.shows(bill.step.call.agent)
    ]
    layout.section(
        f"Cache misses: {len(misses)}",
        "Calls that read less than three quarters of what their parent could have left in the cache.",
    )
    rows = []
    for step, miss, dollars in misses[layout.paged(len(misses), 15, "misses")]:
        differs = (
            "no recorded block: the cache expired, or unrecorded input changed"
            if miss.first_difference is None
            else block_link(selection, miss.first_difference)
        )
        pause = "unknown" if miss.pause is None else f"{miss.pause.total_seconds() / 60:,.0f} min"
        rows.append(
            (
                link(step.number, selection.step_url(step.number)),
                f"{miss.tokens:,}",
                phrases.dollars(dollars),
                pause,
                differs,
            )
        )
    layout.show(
        table([">Step", ">Missed", ">Price", ">Pause before", "The first block that differs"], rows) if rows else None
    )
    twice = analysis.duplicates
    layout.section(f"Resident twice: {len(twice)}", "The same text, or the whole of the same file, in one input.")
    cells = [
        (
            block_link(selection, d.block),
            block_link(selection, d.copy_of, "the earlier copy"),
            estimate(d.tokens),
            d.calls,
        )
        for d in twice[:25]
    ]
    layout.show(table(["Block", "Beside", ">Tokens", ">Calls"], cells) if cells else None)


def _cache_figure(selection: Selection) -> go.Figure:
    steps, chart = thinned([step for step in selection.steps if step.reported_tokens]), go.Figure()
    numbers, prices = (
        [step.number for step in steps],
        [selection.analysis.bills[step.number - 1].dollars for step in steps],
    )
    read, written = (
        [getattr(step.call.usage, name) or 0 for step in steps] for name in ("cache_read_tokens", "cache_write_tokens")
    )
    fresh = [step.input_tokens - a - b for step, a, b in zip(steps, read, written, strict=True)]
    shared = {"x": numbers, "customdata": numbers, "hovertext": list(map(phrases.dollars, prices))}
    for (name, colour), sizes in zip(palette.CACHE.items(), (read, written, fresh), strict=True):
        marker = {"color": colour, "line": {"color": colour, "width": 0.6}}
        chart.add_bar(
            name=name,
            y=sizes,
            marker=marker,
            hovertemplate="Step %{x}: %{y:,} " + name + ", %{hovertext}<extra></extra>",
            **shared,
        )
    if any(prices):
        chart.add_bar(
            name="price",
            y=prices,
            yaxis="y2",
            marker={"color": palette.NEUTRAL, "line": {"width": 0}},
            hovertemplate="Step %{x}: %{hovertext}<extra></extra>",
            **shared,
        )
        chart.update_layout(yaxis_domain=[0.34, 1], yaxis2={"domain": [0, 0.26], "tickprefix": "$"}, xaxis_anchor="y2")
    return charts.styled(chart.update_layout(barmode="relative", yaxis_tickformat="~s", xaxis_title="Step"), 380)
