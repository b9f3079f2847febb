"""Budget: the preflight of one call, and what a smaller window would have cost it."""

from itertools import groupby

import streamlit as st

from inview.models.analyses.pruning.shrinking import POINTER_TOKENS, SUMMARY_SHARE, TRUNCATED_TOKENS, ShrinkPlan
from inview.viewer.report.markup import dim, table
from inview.viewer.web.figures import charts
from inview.viewer.web.state.selection import Selection, choose
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.web.widgets.notices import findings_of, show_findings
from inview.viewer.web.widgets.preflight import preflight_table, waterfall
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import counted, estimate

_MOST_TOKENS = 10**9


def show(selection: Selection) -> None:
    step = selection.step
    budget = selection.analysis.budgets[step.number - 1]
    layout.verdict(phrases.budget_verdict(step, budget))
    show_stepper(selection)
    show_findings(selection, findings_of(selection, "budget."))
    with st.container(horizontal=True):
        _limit("Window", "window", selection.analysis.window, budget.window, 1)
        _limit("Output reserve", "reserve", selection.analysis.output_reserve, budget.output_reserve, 0)
    if budget.window:
        charts.draw(waterfall(step, budget))
    layout.show(preflight_table(selection))
    _what_if(selection, budget.output_reserve or 0)


def _limit(label: str, name: str, chosen: int | None, in_force: int | None, least: int) -> None:
    """An input for the URL parameter `name`. While it is empty, it shows the limit that is in force."""
    key = f"limit-{name}"
    st.session_state[key] = chosen

    def apply() -> None:
        tokens = st.session_state[key]
        choose(**{name: None if tokens is None else str(tokens)})

    hint = phrases.figure(in_force)
    st.number_input(label, least, _MOST_TOKENS, None, 1000, key=key, on_change=apply, placeholder=hint, width=220)


def _what_if(selection: Selection, reserve: int) -> None:
    step = selection.step
    layout.section(
        "What if the window were smaller?",
        "Content goes in the shrink order, oldest first, by the policy's rule for its source.",
    )
    suggested = min(_MOST_TOKENS, max(1, int(round(0.7 * step.input_tokens + reserve, -2))))
    window = st.number_input("A window of", 1, _MOST_TOKENS, suggested, 1000, key=f"what-if-{step.call.id}", width=220)
    plan = selection.analysis.shrinker.what_if(step, window, reserve)
    if plan.error:
        layout.callout(
            f"{plan.error}: the protected content alone is {estimate(plan.protected)} tokens, and the window "
            f"leaves {plan.room:,}.",
            "error",
        )
    elif not plan.removals:
        layout.callout(f"Nothing would go: {estimate(plan.before)} tokens fit in {plan.room:,}.")
    else:
        _plan(selection, plan)


def _plan(selection: Selection, plan: ShrinkPlan) -> None:
    layout.callout(
        f"{counted(len(plan.removals), 'block')} would go or shrink, taking the input from {estimate(plan.before)} to "
        f"{estimate(plan.after)} tokens. {estimate(plan.protected)} are protected."
    )
    rows = []
    for shrink, series in groupby(plan.removals, lambda removal: removal.shrink):
        removals = list(series)
        rules = ", ".join(dict.fromkeys(removal.rule for removal in removals))
        freed = sum(removal.tokens - removal.kept for removal in removals)
        rows.append((phrases.SHRINK_CLASSES[shrink], rules, len(removals), estimate(freed)))
    layout.show(
        table(["Class", "Rule", ">Blocks", ">Freed"], rows),
        dim(
            f"Assumed: truncating keeps {TRUNCATED_TOKENS} tokens, externalising {POINTER_TOKENS}, and a summary "
            f"{SUMMARY_SHARE:.0%}."
        ),
    )
    removals = plan.removals[layout.paged(len(plan.removals), 50, "removals")]
    layout.show(block_list(selection, (removal.block for removal in removals), selection.step))
