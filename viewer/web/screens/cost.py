"""Cost: what the context cost, and what was waste."""

import plotly.graph_objects as go
from markupsafe import Markup

from inview.models.analyses.cost.advice import externalising_dollars
from inview.models.analyses.cost.idle import IDLE_CALLS, LARGE, externalised, totals_by_form
from inview.models.analyses.cost.tools import ToolCost, by_server, never_called, total_of
from inview.models.context.text.names import short
from inview.models.context.text.plurals import counted
from inview.viewer.report import markup
from inview.viewer.report.markup import composition, dim, link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.figures.timeline import thinned
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_link, block_list
from inview.viewer.web.widgets.notices import all_agents
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import advice, palette, phrases
from inview.viewer.wording.phrases import estimate, figure

_WORKING_SET_METHOD = (
    "A block counts as used if it is an instruction, if it entered at this step, if it defines a tool that the "
    "response calls, or if the response names its artifact or repeats two identifiers or numbers that few other blocks "
    "have. Prose that is used without being repeated is missed, so the estimate runs low."
)


def show(selection: Selection) -> None:
    layout.verdict(phrases.cost_verdict(selection.analysis), all_agents(selection))
    views = {
        "What to change": _savings,
        "Tools": _tools,
        "Working set": _working_set,
        "Externalising": _externalising,
        "Cache and money": _money,
    }
    view = controls.tabs("Show", "view", list(views))
    views[view](selection)


def _savings(selection: Selection) -> None:
    savings = selection.analysis.savings
    if not savings:
        layout.show(dim("No change that inview knows of would have saved a hundredth of what the input cost."))
        return
    layout.show(dim(f"{advice.REPLAY_METHOD} {advice.replay_check(savings[0])}"), all_agents(selection))
    for saving in savings:
        setting = advice.setting_for(saving, selection.trace)
        layout.section(saving.change, f"Saves {advice.amount_saved(saving)}. {setting} Most of all:")
        layout.show(block_list(selection, saving.blocks[:4]))


def _tools(selection: Selection) -> None:
    tools = selection.analysis.tools
    if not tools:
        layout.show(dim("This trace has no tools."))
        return
    note = "Carried is a block's size times the calls that held it. A name leads to its largest block."
    if unused := never_called(tools):
        carried = total_of("unused", unused).carried
        note += f" {counted(len(unused), 'tool')} went unused, and carrying them took {estimate(carried)}."
    layout.show(dim(note), all_agents(selection))
    layout.show(_tool_table(selection, tools[controls.paged(len(tools), 25, "tools")], unused))
    if servers := by_server(tools):
        layout.section("By MCP server")
        layout.show(_tool_table(selection, servers, never_called(servers)))


def _tool_table(selection: Selection, costs: list[ToolCost], unused_costs: list[ToolCost]) -> Markup:
    unused = {cost.name for cost in unused_costs}
    never = markup.badge("never called", palette.SEVERITIES["warning"])
    rows = (
        (
            block_link(selection, max(cost.blocks, key=selection.analysis.size), cost.name),
            never if cost.name in unused else cost.calls,
            *map(estimate, (cost.schema, cost.arguments, cost.results, cost.carried)),
        )
        for cost in costs
    )
    return table(["", ">Calls", ">Schema", ">Arguments", ">Results", ">Carried"], rows)


def _working_set(selection: Selection) -> None:
    show_stepper(selection, "cost")
    step = selection.step
    found = selection.analysis.use.working_set(step)
    if found.share is None:
        layout.show(dim("The log has none of this call's input."))
        return
    sentence = f"Step {step.number} drew on an estimated {found.share:.0%} of its recorded input"
    if found.is_low:
        layout.callout(f"{sentence}, which is under a third.", "warning")
    else:
        layout.callout(f"{sentence}.", "note")
    parts = {"raw tool output": found.tool_output, "history": found.history, "instructions": found.instructions}
    layout.show(
        composition(parts, step.unrecorded_tokens, palette.WORKING_SET),
        tag("p", _WORKING_SET_METHOD, cls="dim"),
    )
    if found.unused:
        layout.section("The largest blocks that it showed no sign of using")
        layout.show(block_list(selection, found.unused[:15], step))


def _externalising(selection: Selection) -> None:
    _idle_payloads(selection)
    _externalised_payloads(selection)


def _idle_payloads(selection: Selection) -> None:
    title = "What externalising would have saved, in hindsight"
    idle = [payload for payload in selection.analysis.idle if selection.shows(payload.agent)]
    if not idle:
        layout.section(title, "No large result sat idle.")
        return
    layout.section(
        title,
        f"Results of {LARGE:,} tokens or more that went unused for {IDLE_CALLS} calls or more. A recovery is one "
        "more call with the whole input.",
    )
    headers = ["All of them, kept as", ">Spared", ">Reference tokens", ">Recoveries", ">Lost cache", ">Net saving"]
    forms = (
        (total.form, *map(figure, (total.spared, total.reference, total.recoveries, total.lost_cache, total.net, gain)))
        for total, gain in totals_by_form(idle)
    )
    layout.show(table([*headers, ">Net, only where it pays"], forms))
    money = externalising_dollars(selection.analysis, idle)
    if money is not None:
        effect = "saved" if money > 0 else "added"
        layout.show(
            dim(f"Those are tokens. In money, pointers with cues would have {effect} ~{phrases.dollars(abs(money))}.")
        )
    rows = (
        (
            block_link(selection, payload.block),
            estimate(payload.tokens),
            f"{payload.resident_calls} of {payload.agent_calls}",
            payload.idle_calls,
            f"{payload.needed_again} in {payload.agent_calls}",
            f"{payload.net_with_cue:,}",
        )
        for payload in idle[controls.paged(len(idle), 15, "idle")]
    )
    layout.show(table(["Payload", ">Tokens", ">Calls resident", ">Idle", ">Needed again", ">Net, with a cue"], rows))


def _externalised_payloads(selection: Selection) -> None:
    payloads = externalised(selection.analysis, selection.analysis.recoveries)
    if not payloads:
        return
    layout.section("What really happened to the payloads that were externalised")
    headers = ["Payload", ">Tokens", ">Calls resident", ">Attempts", ">Recovered", ">Write cost", ">Recovery cost"]
    rows = (
        (
            tag("span", link(short(payload.pointer, selection.trace.project), selection.url("recovery")), cls="path"),
            estimate(payload.tokens),
            f"{payload.resident_calls} of {payload.agent_calls}",
            f"{payload.attempts} in {payload.agent_calls}",
            payload.successes,
            figure(payload.write_tokens),
            figure(payload.recovery_tokens),
        )
        for payload in payloads[controls.paged(len(payloads), 50, "externalised")]
    )
    layout.show(all_agents(selection), table(headers, rows))


def _money(selection: Selection) -> None:
    if any(step.reported_tokens for step in selection.steps):
        if number := charts.clicked(_cache_figure(selection), "cache"):
            selection.open_step(number)
    else:
        layout.show(dim("The log has no usage, so neither the cache nor the price is known."))
    _cache_misses(selection)
    _duplicates(selection)


def _cache_misses(selection: Selection) -> None:
    misses = [
        (bill.step, bill.miss, phrases.call_price(bill))
        for bill in selection.analysis.bills
        if bill.miss and selection.shows(bill.step.call.agent)
    ]
    layout.section(
        f"Cache misses: {len(misses)}",
        "Calls that read less than three quarters of what their parent could have left in the cache.",
    )
    rows = []
    for step, miss, price in misses[controls.paged(len(misses), 15, "misses")]:
        differs = (
            "no recorded block: the cache expired, or unrecorded input changed"
            if miss.first_difference is None
            else block_link(selection, miss.first_difference)
        )
        pause = "unknown" if miss.pause is None else f"{miss.pause.total_seconds() / 60:,.0f} min"
        step_link = link(step.number, selection.step_url(step.number))
        rows.append((step_link, f"{miss.tokens:,}", price, pause, differs))
    layout.show(
        table([">Step", ">Missed", ">Price", ">Pause before", "The first block that differs"], rows) if rows else None
    )


def _duplicates(selection: Selection) -> None:
    twice = selection.analysis.duplicates
    layout.section(f"Resident twice: {len(twice)}", "The same text, or the whole of the same file, in one input.")
    cells = [
        (
            block_link(selection, duplicate.block),
            block_link(selection, duplicate.copy_of, "the earlier copy"),
            estimate(duplicate.tokens),
            duplicate.calls,
        )
        for duplicate in twice[controls.paged(len(twice), 25, "twice")]
    ]
    layout.show(all_agents(selection), table(["Block", "Beside", ">Tokens", ">Calls"], cells) if cells else None)


def _cache_figure(selection: Selection) -> go.Figure:
    steps = thinned([step for step in selection.steps if step.reported_tokens])
    numbers = [step.number for step in steps]
    bills = [selection.analysis.bills[number - 1] for number in numbers]
    prices = [bill.dollars for bill in bills]
    shared = {"x": numbers, "customdata": numbers, "hovertext": list(map(phrases.call_price, bills))}
    chart = go.Figure()
    for part, (name, colour) in enumerate(palette.CACHE.items()):
        sizes = [bill.input_parts[part] for bill in bills]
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
