"""Prints a comparison for people."""

from collections.abc import Iterator

from inview.models.context.text.plurals import counted
from inview.models.facts.taxonomy import SOURCES, TIERS
from inview.models.results.comparison.columns import Column, Comparison
from inview.viewer.cli import terminal
from inview.viewer.cli.terminal import say
from inview.viewer.report.display_table import DisplayTable, TableColumn
from inview.viewer.wording import comparison as words
from inview.viewer.wording.masking import mask
from inview.viewer.wording.phrases import estimate, snippet

_Row = list[str]
"""A label, and then a cell for each column."""

_LABEL_WIDTH = 22
_LEAST_WIDTH, _MOST_WIDTH = 9, 30
_MOST_ARTIFACTS = 8
_MOST_PAIRS = 3


def show_comparison(comparison: Comparison) -> None:
    say(words.verdict(comparison))
    if caveats := words.caveats(comparison):
        say(" ".join(caveats), "dim")
    _show_tables(comparison)
    hidden = sum(comparison.artifacts.values()) - _MOST_ARTIFACTS
    if hidden > 0:
        say(f"They differ in {counted(hidden, 'more artifact')}; --json lists them.", "dim")
    say()
    say(f"Against “{comparison.columns[0].label}”:", "bold")
    for column in comparison.columns[1:]:
        _show_differences(column, comparison)


def _show_tables(comparison: Comparison) -> None:
    """Columns that do not fit the terminal go into a further table."""
    rows: list[_Row] = []
    for section in _sections(comparison):
        if rows and section:
            rows.append([""])
        rows += section
    headers = [
        TableColumn(words.brief(column.label, 60), figures=True, max_width=_MOST_WIDTH) for column in comparison.columns
    ]
    fitting = max(1, (terminal.width() - _LABEL_WIDTH) // _LEAST_WIDTH)
    for start in range(0, len(headers), fitting):
        shown = slice(start, start + fitting)
        table = DisplayTable(
            [TableColumn("", width=_LABEL_WIDTH), *headers[shown]], [[label, *cells[shown]] for label, *cells in rows]
        )
        say()
        terminal.print_table(table, padding=0)


def _sections(comparison: Comparison) -> Iterator[list[_Row]]:
    columns = comparison.columns
    opening = []
    if comparison.kind == "groups":
        opening.append(["Traces", *(f"{len(column.subjects):,}" for column in columns)])
    if any(column.outcomes for column in columns):
        opening.append(["Outcome", *map(words.outcome, columns)])
    yield opening + _figure_rows(comparison, words.RESULT + words.SIZE)
    yield _figure_rows(comparison, words.KEEPING)
    sources = _token_rows(SOURCES, [column.by_source for column in columns])
    if comparison.ranked("unrecorded_tokens"):
        sources.append(["unrecorded", *(words.cell(column, "unrecorded_tokens") for column in columns)])
    yield sources
    yield _token_rows(TIERS, [column.by_tier for column in columns])
    yield [
        [f"{rule} ({severity})", *(f"{len(column.findings.get(rule, ())):,}" for column in columns)]
        for rule, severity in comparison.rules.items()
    ]
    differing = [artifact for artifact, differs in comparison.artifacts.items() if differs]
    yield [_artifact_row(comparison, artifact) for artifact in differing[:_MOST_ARTIFACTS]]


def _figure_rows(comparison: Comparison, measures: tuple[words.Row, ...]) -> list[_Row]:
    return [
        [row.label, *(words.cell(column, row.measure) for column in comparison.columns)]
        for row in words.shown(comparison, measures)
    ]


def _token_rows(names: tuple[str, ...], columns: list[dict[str, int]]) -> list[_Row]:
    """A row for each source or tier that any column has."""
    rows = []
    for name in names:
        if any(name in tokens for tokens in columns):
            rows.append([name, *(estimate(tokens[name]) if name in tokens else "–" for tokens in columns)])
    return rows


def _artifact_row(comparison: Comparison, artifact: str) -> _Row:
    name = mask(artifact)
    if len(name) >= 18:
        name = "…" + name[-16:]
    return [f"Read {name}", *(words.read(column, artifact) for column in comparison.columns)]


def _show_differences(column: Column, comparison: Comparison) -> None:
    grouped = comparison.kind == "groups"
    summary = words.changes(column)
    if not grouped:
        summary = f"{words.divergence(column.divergences[0])} {summary}"
    say(f"“{column.label}”: {summary}")
    for found in column.divergences[:_MOST_PAIRS]:
        if grouped:
            say(f"  {found.other.subject.analysis.trace.task or 'Its trace'}: {words.divergence(found)}")
        elif found.kind == "differs" and len(comparison.columns) == 2:
            for sign, side in (("-", found.first), ("+", found.other)):
                text = words.excerpt(side)
                excerpt = f": {snippet(text, 100)}" if text else ""
                say(f"  {sign} {words.spot_name(side)}{excerpt}")
    if not column.divergences:
        say("  The groups share no task, so no inputs are lined up.", "dim")
    elif len(column.divergences) > _MOST_PAIRS:
        say(f"  And {counted(len(column.divergences) - _MOST_PAIRS, 'more task')}; --json lists them.", "dim")
