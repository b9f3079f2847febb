"""The texts that differ between the first column and each other one: inputs, rules and tools."""

from markupsafe import Markup

from inview.models.context.text.plurals import counted
from inview.models.results.comparison.columns import Comparison
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.models.results.comparison.subjects import Subject
from inview.viewer.report.markup import dim, link, tag
from inview.viewer.web.screens.compare.links import subject_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.web.widgets.folds import coloured_diff, folded
from inview.viewer.wording import comparison as words
from inview.viewer.wording.phrases import snippet

_MOST_DIVERGENCES = 20


def show_divergences(comparison: Comparison) -> None:
    first, *others = comparison.columns
    layout.section(
        "Where the inputs first diverge",
        f"Each against “{first.label}”, along the main agent's calls. A block is one message, result or definition.",
    )
    rows = []
    for column in others:
        if not column.divergences:
            rows.append(tag("p", tag("b", column.label), " shares no task with it, so no inputs are lined up."))
        for divergence in column.divergences[:_MOST_DIVERGENCES]:
            task = divergence.other.subject.analysis.trace.task if comparison.kind == "groups" else None
            rows.append(_divergence_row(divergence, first.label, column.label, task, opened=not rows))
        hidden = len(column.divergences) - _MOST_DIVERGENCES
        if hidden > 0:
            rows.append(tag("p", f"And {counted(hidden, 'more task')}; inview compare --json lists them.", cls="dim"))
    layout.show(*rows)


def _divergence_row(
    divergence: Divergence, first_label: str, other_label: str, task: str | None, opened: bool
) -> Markup:
    name = words.brief(other_label, 40)
    if task:
        name += f", {snippet(task, 40)}"
    title = [tag("b", name), " ", words.divergence(divergence)]
    if divergence.kind != "differs":
        return tag("p", *title)
    halves = tag("div", _half(first_label, divergence.first), _half(other_label, divergence.other), cls="halves")
    return folded(title, halves, opened=opened)


def _half(label: str, side: DivergingSide) -> Markup:
    where = link(words.spot_name(side), subject_url("transcript", side.subject, side.step, side.block))
    excerpt = words.excerpt(side)
    text = tag("pre", tag("span", excerpt)) if excerpt else None
    return tag("div", tag("p", dim(f"{words.brief(label, 40)}: "), where), text)


def show_rule_changes(comparison: Comparison) -> None:
    first, *others = comparison.columns
    layout.section(
        "Rules and tools", f"The system prompt, project rules and tool definitions, against “{first.label}”."
    )
    if not any(column.changes or column.not_compared for column in others):
        layout.show(tag("p", "No recorded rule or tool differs."))
        return
    for place, column in enumerate(others):
        layout.show(tag("p", tag("b", words.brief(column.label, 60), ": "), words.changes(column)))
        if page := column.changes[controls.paged(len(column.changes), 8, f"compared-changes-{place}")]:
            layout.show(*map(_change_row, page))


def _change_row(difference: RulesDifference) -> Markup:
    change = difference.change
    caption: list[object] = []
    if change.before:
        caption += [link("Before", _block_url(difference.first, change.before[0])), " "]
    if change.after:
        caption += [link("After", _block_url(difference.other, change.after[0])), " "]
    lost = dim(f" (lost {', '.join(change.lost)})") if change.lost else None
    return folded([words.change(difference), lost], tag("p", *caption, cls="dim"), coloured_diff(change.diff))


def _block_url(subject: Subject, block: int) -> str:
    return subject_url("step", subject, subject.step or subject.analysis.first_step_by_block.get(block), block)
