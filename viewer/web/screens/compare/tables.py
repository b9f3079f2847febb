"""The tables of a comparison: figures, what filled the input, what was read, and findings."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from inview.models.context.text.plurals import counted
from inview.models.results.comparison.columns import Column, Comparison
from inview.models.rules.registry import RULES
from inview.viewer.report.display_table import TableColumn
from inview.viewer.report.markup import badge, dim, join, link, stacked_bar, swatch, table, tag
from inview.viewer.web.screens.compare.links import column_link
from inview.viewer.web.state.urls import page_url
from inview.viewer.web.widgets import controls, layout
from inview.viewer.wording import comparison as words
from inview.viewer.wording import palette
from inview.viewer.wording.phrases import estimate, snippet

_EVIDENCE_PAGES = {
    "claims": "audit",
    "unsupported_claims": "audit",
    "total_tokens": "timeline",
    "peak_tokens": "step",
    "price_usd": "cost",
    "payload_tokens": "references",
    "recovery_tokens": "recovery",
    "cuts": "pruning",
}


def show_figures(comparison: Comparison) -> None:
    columns = comparison.columns
    rows: list[Sequence[object]] = []
    if any(column.outcomes for column in columns):
        rows.append(["Outcome", *map(words.outcome, columns)])
    if len({tuple(column.models) for column in columns}) > 1:
        rows.append(["Models", *(snippet(", ".join(column.models)) or dim("unknown") for column in columns)])
    rows += _measure_rows(comparison, words.RESULT)
    rows += _measure_rows(comparison, words.SIZE)
    _show_table(comparison, rows)
    layout.section(
        "What keeping content cost",
        "These are parts of the total, and can overlap. An anchor is a short text that is usable without its source; "
        "a pointer is an address; a cue describes what is behind it.",
    )
    _show_table(comparison, _measure_rows(comparison, words.KEEPING))


def _measure_rows(comparison: Comparison, measures: tuple[words.Row, ...]) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = []
    for row in words.shown(comparison, measures):
        name = join([row.label, tag("small", row.meaning)])
        rows.append([name, *(_measure_cell(column, row.measure) for column in comparison.columns)])
    return rows


def _measure_cell(column: Column, measure: str) -> Markup:
    figure = column.figures[measure]
    if figure.value is None:
        return dim("unknown")
    text = words.cell(column, measure)
    has_evidence = figure.value and measure in _EVIDENCE_PAGES
    parts = [column_link(text, column, _EVIDENCE_PAGES[measure]) if has_evidence else text]
    ends = [words.number(end, measure) for end in (figure.low, figure.high) if end is not None]
    if len(set(ends)) > 1:
        parts.append(tag("small", " to ".join(ends)))
    return join(parts)


def show_composition(comparison: Comparison) -> None:
    layout.section(
        "What filled the input",
        "Summed over the calls. A source is where a text came from, and a tier is how far it is trusted. "
        "Unrecorded is the gap between the provider's total and the text in the log.",
    )
    by_tier = controls.tabs("By", "stack", {"source": "Source", "tier": "Tier"}) == "tier"
    colours = palette.TIERS if by_tier else palette.SOURCES
    columns = comparison.columns
    compositions = [column.by_tier if by_tier else column.by_source for column in columns]
    _show_bars(columns, compositions, colours)
    rows = []
    for name in colours:
        if any(name in sizes for sizes in compositions):
            cells = [estimate(sizes[name]) if name in sizes else "–" for sizes in compositions]
            rows.append([swatch(name, colours), *cells])
    if comparison.ranked("unrecorded_tokens"):
        rows.append([swatch("unrecorded", colours), *(words.cell(column, "unrecorded_tokens") for column in columns)])
    _show_table(comparison, rows)


def _show_bars(columns: Sequence[Column], compositions: Sequence[dict[str, int]], colours: dict[str, str]) -> None:
    """One stacked bar a column, all to the same scale."""
    stacks = []
    for column, sizes in zip(columns, compositions, strict=True):
        gap = max(0, round(column.figures["unrecorded_tokens"].value or 0))
        stacks.append({"unrecorded": gap, **sizes})
    longest = max(1, *(sum(stack.values()) for stack in stacks))
    rows = []
    for column, stack in zip(columns, stacks, strict=True):
        bar = tag("div", stacked_bar(stack, colours), style=f"width:{sum(stack.values()) / longest:.2%}")
        rows.append(tag("div", tag("span", words.brief(column.label, 60)), bar, cls="scaled"))
    layout.show(*rows)


def show_artifacts(comparison: Comparison) -> None:
    artifacts = comparison.artifacts
    if not artifacts:
        layout.section("What each one read", "No log shows a file or page being read.")
        return
    if differing := sum(artifacts.values()):
        verdict = f"They differ in {differing:,} of {counted(len(artifacts), 'artifact')}, which come first."
    else:
        verdict = "They read the same artifacts."
    terms = "An artifact is a file, page or record. A digest describes one; evicted means read, and since gone."
    layout.section("What each one read", f"{verdict} {terms}")
    names = list(artifacts)[controls.paged(len(artifacts), 25, "compared-artifacts")]
    rows = ([name, *(_artifact_cell(column, name) for column in comparison.columns)] for name in names)
    _show_table(comparison, rows)


def _artifact_cell(column: Column, name: str) -> object:
    text = words.read(column, name)
    return column_link(text, column, "references") if name in column.read else dim(text)


def show_findings(comparison: Comparison) -> None:
    if not comparison.rules:
        layout.section("Findings", "None has any.")
        return
    layout.section("Findings", "Each count leads to the first of them.")
    rows = []
    for rule, severity in comparison.rules.items():
        name = join([badge(severity, palette.SEVERITIES[severity]), " ", RULES[rule].title, tag("small", rule)])
        rows.append([name, *(_findings_cell(column, rule) for column in comparison.columns)])
    _show_table(comparison, rows)


def _findings_cell(column: Column, rule: str) -> Markup:
    findings = column.findings.get(rule)
    if not findings:
        return dim("0")
    subject, first = findings[0]
    return link(
        f"{len(findings):,}",
        page_url("transcript", trace=subject.analysis.trace.id, step=first.invocation, finding=first.id),
    )


def _show_table(comparison: Comparison, rows: Iterable[Sequence[object]]) -> None:
    """Draws rows of a name and one cell a column. All tables have the same widths, so the eye can run down the page."""
    headers: list[str | TableColumn] = [
        "",
        *(TableColumn(_column_title(comparison, column)) for column in comparison.columns),
    ]
    layout.show(tag("div", table(headers, rows, style=f"--columns:{len(comparison.columns)}"), cls="compared"))


def _column_title(comparison: Comparison, column: Column) -> str:
    if comparison.kind == "groups":
        return join([column.label, tag("small", counted(len(column.subjects), "trace"))])
    page = "step" if comparison.kind == "steps" else "overview"
    return column_link(words.brief(column.label, 70), column, page)
