"""Budget: the preflight of one call, and what a smaller window would have cost it."""

from itertools import groupby

import streamlit as st

from inview.models.analyses.pruning.shrinking import POINTER_TOKENS, SUMMARY_SHARE, TRUNCATED_TOKENS, ShrinkPlan
from inview.models.context.text.plurals import counted
from inview.viewer.report.markup import dim, table
from inview.viewer.web.figures import charts
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.blocks import block_list
from inview.viewer.web.widgets.notices import findings_of, show_findings
from inview.viewer.web.widgets.preflight import preflight_table, waterfall
from inview.viewer.web.widgets.stepping import show_stepper
from inview.viewer.wording import phrases
from inview.viewer.wording.phrases import estimate

_MOST_TOKENS = 10**9


def show(selection: Selection) -> None:
    step = selection.step
    budget = selection.analysis.budgets[step.number - 1]
    layout.verdict(phrases.budget_verdict(step, budget))
    show_stepper(selection, "budget")
    show_findings(selection, findings_of(selection, "budget."))
    with st.container(horizontal=True):
        controls.tokens("Window", "window", 1, _MOST_TOKENS, phrases.figure(budget.window))
        controls.tokens("Output reserve", "reserve", 0, _MOST_TOKENS, phrases.figure(budget.output_reserve))
    if budget.window:
        charts.draw(waterfall(step, budget))
    layout.show(preflight_table(selection))
    _what_if(selection, budget.output_reserve or 0)


def _what_if(selection: Selection, reserve: int) -> None:
    step = selection.step
    layout.section(
        "What if the window were smaller?",
        "Content goes in the shrink order, oldest first, by the policy's rule for its source.",
    )
    suggested = min(_MOST_TOKENS, max(1, int(round(0.7 * step.input_tokens + reserve, -2))))
    window = controls.tokens("A window of", "what-if", 1, _MOST_TOKENS, phrases.figure(suggested)) or suggested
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
    removals = plan.removals[controls.paged(len(plan.removals), 50, "removals")]
    layout.show(block_list(selection, (removal.block for removal in removals), selection.step))
