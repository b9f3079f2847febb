"""One call's budget, as a table and as a waterfall."""

import plotly.graph_objects as go
from markupsafe import Markup

from inview.models.context.budget import Budget
from inview.models.context.steps import Step
from inview.viewer.report.markup import link, table, tag
from inview.viewer.web.figures import charts
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import palette
from inview.viewer.wording.phrases import estimate, figure

_UNLOGGED = "Not in the log; part of the unrecorded overhead"


def preflight_table(selection: Selection) -> Markup:
    step = selection.step
    budget = selection.analysis.budgets[step.number - 1]

    def source_link(text: str, only: str, tokens: int | None) -> object:
        return _UNLOGGED if tokens is None else link(text, selection.url("step", step, only=only))

    bound = "at most " if budget.output_reserve is None and budget.window else ""
    rows = [
        ("Window", figure(budget.window), _origin(budget.window_from)),
        ("less the output reserve", figure(budget.output_reserve), _origin(budget.output_reserve_from)),
        (
            "less the tool definitions",
            estimate(budget.tool_definitions),
            source_link("The blocks of that source", "tool_definitions", budget.tool_definitions),
        ),
        (
            "less the rules",
            estimate(budget.rules),
            source_link("The system prompt and managed policy", "system_instructions", budget.rules),
        ),
        ("less the objective", estimate(budget.objective), _objective_link(selection, budget)),
        (
            "less the unrecorded overhead",
            estimate(budget.unrecorded_overhead),
            "The gap at this agent's first call, if the log lacks tools or rules",
        ),
        (
            tag("b", "Allocatable"),
            tag("b", bound + estimate(budget.allocatable)),
            "What is left for history, files and results",
        ),
        (
            tag("b", "Used"),
            tag("b", estimate(budget.used)),
            link("The input, less the four parts above", selection.url("step", step)),
        ),
    ]
    return table(["", ">Tokens", "Where the figure comes from"], rows)


def waterfall(step: Step, budget: Budget) -> go.Figure:
    level = budget.window or 0
    used = budget.used
    bars = [("Window", 0, level, palette.NEUTRAL)]
    for name, tokens, colour in (
        ("Output reserve", budget.output_reserve, palette.NEUTRAL),
        ("Tool definitions", budget.tool_definitions, palette.SOURCES["tool_definitions"]),
        ("Rules", budget.rules, palette.SOURCES["system_instructions"]),
        ("Objective", budget.objective, palette.SOURCES["user_input"]),
        ("Unrecorded", budget.unrecorded_overhead, palette.NEUTRAL),
    ):
        if tokens:
            bars.append((name, level, -tokens, colour))
            level -= tokens
    bars += [
        ("Allocatable", 0, level, palette.STANDINGS["part"]),
        ("Used", 0, used, palette.ACCENT if used <= level else palette.SEVERITIES["error"]),
    ]
    names, bases, sizes, colours = zip(*bars, strict=True)
    bar = go.Bar(
        x=names,
        base=bases,
        y=sizes,
        marker={"color": colours},
        text=[f"{size:,}" for size in sizes],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    return charts.styled(go.Figure(bar), 300, legend=False).update_layout(yaxis_tickformat="~s", margin={"t": 24})


def _objective_link(selection: Selection, budget: Budget) -> object:
    if not budget.objective_blocks:
        return "None was found"
    text = "A guess: the first and the latest request" if budget.objective_guessed else "Declared by the trace"
    return link(text, selection.block_url(budget.objective_blocks[0]))


def _origin(origin: str | None) -> str:
    return f"From {origin}" if origin else "Not known; you can set it above"
