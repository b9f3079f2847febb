"""Compare: traces, steps or groups of traces side by side."""

from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlencode

import streamlit as st

from inview.ingest.store.library import Store, StoredTrace
from inview.models.context.steps import Step
from inview.models.facts.errors import InviewError
from inview.models.results.analysis import Analysis
from inview.models.results.comparison.columns import Column, Comparison, compare
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.models.results.comparison.subjects import Side, Subject
from inview.models.rules.registry import RULES
from inview.viewer.report.markup import Html, badge, dim, join, link, stacked_bar, swatch, tag
from inview.viewer.web.state import comparison_choice as choosing
from inview.viewer.web.state.comparison_choice import Choice, Member
from inview.viewer.web.state.selection import ALL_AGENTS, go_to
from inview.viewer.web.widgets import layout
from inview.viewer.web.widgets.live import stored_traces
from inview.viewer.wording import comparison as words
from inview.viewer.wording import palette
from inview.viewer.wording.phrases import counted, estimate, snippet

_EXAMPLE = "python -m inview.sample_traces.examples.six_ways six-ways\ninview view six-ways"
_EVIDENCE = {
    "claims": "audit",
    "unsupported_claims": "audit",
    "total_tokens": "timeline",
    "peak_tokens": "step",
    "price_usd": "cost",
    "payload_tokens": "references",
    "recovery_tokens": "recovery",
    "cuts": "pruning",
}
_MOST_PAIRS, _MOST_DIFF_LINES = 20, 400


def show(store: Store) -> None:
    library = stored_traces(store)
    layout.heading("Compare", [])
    if not library:
        layout.verdict("No trace is loaded yet. Load two, and see where they part and what each cost.")
        if st.button("Load traces", type="primary"):
            go_to("traces", trace=None)
        return _example()
    choice, missing = choosing.chosen(library)
    comparison, steps = None, [1] * len(choice.columns)
    if missing:
        layout.callout(f"Not in the store, and left out: {snippet(', '.join(missing), 300)}", "warning")
    if sum(map(bool, choice.columns)) > 1:
        revisions = {stored.summary.id: stored.revision for stored in library}
        used = tuple(revisions[member.trace] for column in choice.columns for member in column)
        try:
            comparison = _comparison(store, str(store.path), choice, used)
        except InviewError as error:
            layout.callout(str(error), "error")
    if comparison and choice.mode == "steps":
        # Links carry ids, which survive a log that grows.
        calls = [(column.subjects[0].analysis.trace, column.subjects[0].steps[0]) for column in comparison.columns]
        choice = Choice("steps", tuple((Member(trace.id, step.call.id),) for trace, step in calls))
        steps = [step.number for _, step in calls]
    choosing.remember(choice)
    layout.verdict(words.verdict(comparison) if comparison else f"Choose at least two {choice.mode} to compare.")
    layout.show(dim(" ".join(words.caveats(comparison)) if comparison else "Each becomes a column."))
    with st.expander("What is compared", expanded=not comparison or "compare-touched" in st.session_state):
        choosing.pickers(choice, library, steps)
    if not comparison:
        st.session_state["compare-touched"] = True
        return _suggestions(library)
    for section in (_figures, _composition, _divergences, _changes, _reading, _findings):
        section(comparison)
    return None


@st.cache_resource(max_entries=2, show_spinner="Comparing…")
def _comparison(_store: Store, path: str, choice: Choice, revisions: tuple[str, ...]) -> Comparison:
    ids = {member.trace for column in choice.columns for member in column}
    analyses = {identity: Analysis(*_store.open(identity)) for identity in ids}
    sides = [
        Side(
            tuple(Subject.at(analyses[member.trace], member.step) for member in column),
            f"Group {place}" if choice.mode == "groups" else None,
        )
        for place, column in enumerate(choice.columns, 1)
        if column
    ]
    return compare(sides)


def _suggestions(library: list[StoredTrace]) -> None:
    batches, latest = list(choosing.batches(library).items()), library[0]
    offers = [(f"The {len(ids)} traces from {path}", choosing.of_traces(ids)) for path, ids in batches if len(ids) < 13]
    if len(batches) > 1:
        (new, later), (old, earlier) = batches[:2]
        offers.insert(0, (f"As groups: {old} against {new}", choosing.of_groups(earlier, later)))
    if len(library) > 1:
        offers.append(("The two latest traces", choosing.of_traces([library[1].summary.id, latest.summary.id])))
    if latest.summary.calls > 1:
        offers.append((f"Two steps of “{latest.summary.title}”", choosing.first_and_peak(latest)))
    if offers:
        layout.section("Or start from one of these")
        layout.show(*(tag("p", link(text, choice.url)) for text, choice in offers[:8]))
    _example()


def _example() -> None:
    layout.section("Try an example", "This records one task with a large source kept six ways, and works offline.")
    st.code(_EXAMPLE, "sh")


def _url(page: str, subject: Subject, step: Step | None = None, block: int | None = None) -> str:
    trace, step = subject.analysis.trace, step or subject.step or subject.analysis.peak
    place = {"trace": trace.id, "agent": ALL_AGENTS, "step": step.call.id}
    return f"{page}?{urlencode(place | ({} if block is None else {'block': trace.blocks[block].id}))}"


def _linked(text: str, column: Column, page: str | None) -> object:
    return link(text, _url(page, column.subjects[0])) if page and len(column.subjects) == 1 else text


def _table(comparison: Comparison, rows: Iterable[tuple[object, Sequence[object]]]) -> None:
    """Every table has the same columns at the same widths, so that the eye can run down the page."""

    def head(column: Column) -> Html:
        if comparison.kind == "groups":
            return tag("th", column.label, tag("small", counted(len(column.subjects), "trace")))
        page = "step" if comparison.kind == "steps" else "timeline"
        return tag("th", _linked(words.brief(column.label, 70), column, page))

    body = (tag("tr", tag("td", name), *(tag("td", cell) for cell in cells)) for name, cells in rows)
    heads = tag("thead", tag("tr", tag("th"), *map(head, comparison.columns)))
    table = tag("table", heads, tag("tbody", *body), style=f"--columns:{len(comparison.columns)}")
    layout.show(tag("div", table, cls="compared"))


def _figures(comparison: Comparison) -> None:
    columns = comparison.columns

    def cell(column: Column, measure: str) -> Html:
        figure, page = column.figures[measure], _EVIDENCE.get(measure)
        if figure.value is None:
            return dim("unknown")
        ends = [words.number(end, measure) for end in (figure.low, figure.high) if end is not None]
        spread = tag("small", " to ".join(ends)) if len(set(ends)) > 1 else ""
        return join([_linked(words.cell(column, measure), column, page if figure.value else None), spread])

    def rows(wanted: tuple[words.Row, ...]) -> list[tuple[object, Sequence[object]]]:
        return [
            (join([row.label, tag("small", row.meaning)]), [cell(column, row.measure) for column in columns])
            for row in words.shown(comparison, wanted)
        ]

    lead: list[tuple[object, Sequence[object]]] = []
    if any(column.outcomes for column in columns):
        lead.append(("Outcome", list(map(words.outcome, columns))))
    if len({tuple(column.models) for column in columns}) > 1:
        lead.append(("Models", [snippet(", ".join(column.models)) or dim("unknown") for column in columns]))
    _table(comparison, lead + rows(words.RESULT) + rows(words.SIZE))
    layout.section(
        "What keeping content cost",
        "These are parts of the total, and can overlap. An anchor is a short text that is usable without its source; "
        "a pointer is an address; a cue describes what is behind it.",
    )
    _table(comparison, rows(words.KEEPING))


def _composition(comparison: Comparison) -> None:
    layout.section(
        "What filled the input",
        "Summed over the calls. A source is where a text came from, and a tier is how far it is trusted. "
        "Unrecorded is the gap between the provider's total and the text in the log.",
    )
    by_tier = st.segmented_control("By", ("Source", "Tier"), default="Source", label_visibility="collapsed") == "Tier"
    colours: Mapping[str, str] = palette.TIERS if by_tier else palette.SOURCES
    columns = comparison.columns
    parts = [column.by_tier if by_tier else column.by_source for column in columns]
    gaps = [max(0, round(column.figures["unrecorded_tokens"].value or 0)) for column in columns]
    drawn = [{"unrecorded": gap, **one} for gap, one in zip(gaps, parts, strict=True)]
    longest = max(1, *(sum(one.values()) for one in drawn))
    bars = (
        tag(
            "div",
            tag("span", words.brief(column.label, 60)),
            tag("div", stacked_bar(one, colours), style=f"width:{sum(one.values()) / longest:.2%}"),
            cls="scaled",
        )
        for column, one in zip(columns, drawn, strict=True)
    )
    layout.show(*bars)
    held = [name for name in colours if any(name in one for one in parts)]
    rows = [(swatch(name, colours), [estimate(one[name]) if name in one else "–" for one in parts]) for name in held]
    if comparison.ranked("unrecorded_tokens"):
        rows.append((swatch("unrecorded", colours), [words.cell(column, "unrecorded_tokens") for column in columns]))
    _table(comparison, rows)


def _divergences(comparison: Comparison) -> None:
    first, *others = comparison.columns
    layout.section(
        "Where the inputs first diverge",
        f"Each against “{first.label}”, along the main agent's calls. A block is one message, result or definition.",
    )
    rows = []
    for column in others:
        if not column.divergences:
            rows.append(tag("p", tag("b", column.label), " shares no task with it, so no inputs are lined up."))
        for found in column.divergences[:_MOST_PAIRS]:
            task = found.other.subject.analysis.trace.task if comparison.kind == "groups" else None
            rows.append(_divergence(found, first.label, column.label, task, opened=not rows))
        if (hidden := len(column.divergences) - _MOST_PAIRS) > 0:
            rows.append(tag("p", f"And {counted(hidden, 'more task')}; inview compare --json lists them.", cls="dim"))
    layout.show(*rows)


def _divergence(found: Divergence, first: str, other: str, task: str | None, opened: bool) -> Html:
    def side(label: str, spot: DivergingSide) -> Html:
        where = link(words.spot_name(spot), _url("step", spot.subject, spot.step, spot.block))
        text = tag("pre", tag("span", spot.excerpt)) if spot.excerpt else None
        return tag("div", tag("p", dim(f"{words.brief(label, 40)}: "), where), text)

    title = [
        tag("b", words.brief(other, 40) + (f", {snippet(task, 40)}" if task else "")),
        " ",
        words.divergence(found),
    ]
    if found.kind != "differs":
        return tag("p", *title)
    return _folded(title, tag("div", side(first, found.first), side(other, found.other), cls="halves"), opened)


def _changes(comparison: Comparison) -> None:
    first, *others = comparison.columns
    layout.section(
        "Rules and tools", f"The system prompt, project rules and tool definitions, against “{first.label}”."
    )
    if not any(column.changes or column.not_compared for column in others):
        return layout.show(tag("p", "No recorded rule or tool differs."))
    for place, column in enumerate(others):
        layout.show(tag("p", tag("b", words.brief(column.label, 60), ": "), words.changes(column)))
        if changes := column.changes[layout.paged(len(column.changes), 8, f"compared-changes-{place}")]:
            layout.show(*map(_change, changes))
    return None


def _change(found: RulesDifference) -> Html:
    change, tones = found.change, {"+": "added", "-": "removed"}
    diff = change.diff
    lines = (tag("span", line + "\n", cls=tones.get(line[:1], "dim")) for line in diff[:_MOST_DIFF_LINES])
    links = [
        join(
            [
                link(
                    name,
                    _url(
                        "step", subject, subject.step or subject.analysis.first_step_by_block.get(blocks[0]), blocks[0]
                    ),
                ),
                " ",
            ]
        )
        for name, subject, blocks in (("Before", found.first, change.before), ("After", found.other, change.after))
        if blocks
    ]
    more = f"The first {_MOST_DIFF_LINES} lines of the difference." * (len(diff) > _MOST_DIFF_LINES)
    lost = dim(f" (lost {', '.join(change.lost)})") if change.lost else ""
    return _folded([words.change(found), lost], join([tag("p", *links, more, cls="dim"), tag("pre", *lines)]), False)


def _folded(title: Sequence[object], body: Html, opened: bool) -> Html:
    summary, tone = tag("summary", tag("span", *title)), f"--tone:{palette.NEUTRAL}"
    return tag("details", summary, tag("div", body), cls="block plain", style=tone, open="" if opened else None)


def _reading(comparison: Comparison) -> None:
    artifacts = comparison.artifacts
    differing = sum(artifacts.values())
    found = (
        f"They differ in {differing:,} of {counted(len(artifacts), 'artifact')}, which come first."
        if differing
        else "They read the same artifacts."
    )
    terms = "An artifact is a file, page or record. A digest describes one; evicted means read, and since gone."
    layout.section("What each one read", f"{found} {terms}" if artifacts else "No log shows a file or page being read.")
    if names := list(artifacts)[layout.paged(len(artifacts), 25, "compared-artifacts")]:

        def cell(column: Column, name: str) -> object:
            text = words.read(column, name)
            return _linked(text, column, "references") if name in column.read else dim(text)

        _table(comparison, ((name, [cell(column, name) for column in comparison.columns]) for name in names))


def _findings(comparison: Comparison) -> None:
    def cell(column: Column, rule: str) -> object:
        if not (found := column.findings.get(rule)):
            return dim("0")
        subject, finding = found[0]
        step = subject.analysis.steps[finding.step - 1]
        return link(f"{len(found):,}", _url("audit" if rule.startswith("claim.") else "step", subject, step))

    def name(rule: str) -> Html:
        severity = RULES[rule].severity
        return join([badge(severity, palette.SEVERITIES[severity]), " ", rule, tag("small", RULES[rule].advice)])

    rules = comparison.rules
    layout.section("Findings", "Each count leads to the first of them." if rules else "None has any.")
    if rules:
        _table(comparison, ((name(rule), [cell(column, rule) for column in comparison.columns]) for rule in rules))
