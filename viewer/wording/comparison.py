"""The sentences and cells of a comparison, which the terminal and the page share."""

from collections import Counter
from typing import NamedTuple

from inview.models.results.comparison.columns import Column, Comparison
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.viewer.wording.phrases import block_name, counted, dollars, snippet


class Row(NamedTuple):
    measure: str
    label: str
    meaning: str = ""


RESULT = (
    Row("reward", "Reward", "The score that the trace records"),
    Row("claims", "Claims", "Of what a file, page or record holds"),
    Row("unsupported_claims", "Unsupported claims", "Unread, evicted, partly read or misquoted"),
)
SIZE = (
    Row("calls", "Calls"),
    Row("failed_calls", "Failed calls"),
    Row("peak_tokens", "Peak input", "The largest input of one call"),
    Row("input_tokens", "Input tokens", "Summed over the calls"),
    Row("output_tokens", "Output tokens"),
    Row("total_tokens", "Total tokens", "Input and output"),
    Row("price_usd", "Cost", "At list prices"),
)
KEEPING = (
    Row("payload_tokens", "Payload tokens", "Content of files, pages and records, in each call that held it"),
    Row("reference_tokens", "Reference tokens", "What stood in for it: summaries, anchors, pointers and cues"),
    Row("write_tokens", "Write cost", "Tokens spent on writing summaries and stored copies"),
    Row("recovery_tokens", "Recovery cost", "Tokens of the calls that asked for content back"),
    Row("recovery_attempts", "Recoveries tried"),
    Row("recoveries_admitted", "Recoveries admitted", "The content reached a later input"),
    Row("cuts", "Cuts", "Times that content left the window"),
)
_TOLD_IF_ANY = {"failed_calls", "reward", "write_tokens", "recovery_tokens", "recovery_attempts", "recoveries_admitted"}
_OF_MANY_CALLS = {"calls", "peak_tokens"}
_PARTS = {"system": "system rules", "project": "project rules", "tools": "tools"}


def brief(label: str, length: int) -> str:
    """Titles differ at their starts, and paths at their ends."""
    return snippet(label, length) if " " in label or len(label) <= length else "…" + label[1 - length :]


def shown(comparison: Comparison, rows: tuple[Row, ...]) -> list[Row]:
    """Without the rows that would say nothing."""

    def tells(measure: str) -> bool:
        values = [value for value, _ in comparison.ranked(measure)]
        if comparison.kind == "steps" and measure in _OF_MANY_CALLS:
            return False
        return measure not in _TOLD_IF_ANY or any(values) or (measure == "reward" and bool(values))

    return [row for row in rows if tells(row.measure)]


def cell(column: Column, measure: str) -> str:
    figure = column.figures[measure]
    if figure.value is None:
        return "unknown"
    text = "≥" * figure.incomplete + "~" * figure.estimated + number(figure.value, measure)
    return text + f" ({figure.traces} of {len(column.subjects)})" * (figure.traces < len(column.subjects))


def number(value: float, measure: str) -> str:
    if measure == "price_usd":
        return dollars(value)
    return f"{value:,.0f}" if measure.endswith("tokens") or 100 <= abs(value) < 1e12 else f"{value:.3g}"


def outcome(column: Column) -> str:
    return _tally(column.outcomes, len(column.subjects)) or "not recorded"


def read(column: Column, artifact: str) -> str:
    had = column.read.get(artifact)
    if not had and not any(subject.has_text for subject in column.subjects):
        return "unknown"
    return _tally(Counter({str(how): times for how, times in (had or {}).items()}), len(column.subjects)) or "no"


def verdict(comparison: Comparison) -> str:
    sentences = [_tokens(comparison), _rewards(comparison), _claims(comparison)]
    if comparison.same_tasks is False:
        sentences.append("They are not runs of the same tasks.")
    return " ".join(filter(None, sentences))


def caveats(comparison: Comparison) -> list[str]:
    traces = [subject.analysis.trace for column in comparison.columns for subject in column.subjects]
    figures = [column.figures[row.measure] for column in comparison.columns for row in RESULT + SIZE + KEEPING]
    stories = {trace.description for trace in traces}
    story = stories.pop() if len(stories) == 1 and comparison.kind != "steps" else None
    notes = {
        f"Constructed, not real runs. {snippet(story or '', 300)}".strip(): all(t.constructed for t in traces),
        "A group's figures are means over its traces; its findings are totals.": comparison.kind == "groups",
        "~ marks an estimate.": any(figure.estimated for figure in figures),
        "≥ marks a sum with unknown terms.": any(figure.incomplete for figure in figures),
    }
    return [note for note, holds in notes.items() if holds]


def divergence(found: Divergence) -> str:
    first, other = found.first.step, found.other.step
    if found.kind == "same":
        return (
            "The recorded inputs are the same"
            + f" in all {found.shared_calls:,} calls" * (found.shared_calls > 1)
            + "."
        )
    if not (first and other):
        who = "this one" if first else "the first column"
        return f"The inputs are the same for {counted(found.shared_calls, 'call')}, and then {who} ends."
    where = f"step {other.number}" + f" (step {first.number} of the first column)" * (first.number != other.number)
    if found.kind == "unknown":
        return f"Cannot tell from {where} on, where a log lacks part of the input."
    if not found.shared_blocks:
        return f"The inputs first differ in the opening block of {where}."
    if found.first.subject.step:
        return f"The inputs share their first {counted(found.shared_blocks, 'block')}, and then differ."
    return f"The inputs first differ at {where}, after {counted(found.shared_blocks, 'block')} alike."


def spot_name(spot: DivergingSide) -> str:
    return "the input ends here" if spot.block is None else block_name(spot.subject.analysis, spot.block)


def change(found: RulesDifference) -> str:
    return f"{f'tool {found.change.tool}' if found.change.tool else _PARTS[found.part]} {found.verb}"


def changes(column: Column, most: int = 6) -> str:
    names = list(dict.fromkeys(map(change, column.changes)))
    said = ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
    unknown = " or ".join(_PARTS[part] for part in column.not_compared)
    found = f"{said[:1].upper()}{said[1:]}." if names else "No recorded rule or tool differs."
    return found + f" A log does not record all the {unknown}." * bool(unknown)


def _tally(counts: Counter[str], of: int) -> str:
    if of == 1:
        return "".join(snippet(name, 60) for name in counts)
    common = [f"{snippet(name, 40)} ({times}/{of})" for name, times in counts.most_common(3)]
    return ", ".join(common) + ", …" * (len(counts) > 3)


def _name(column: Column) -> str:
    return f"“{brief(column.label, 45)}”"


def _names(columns: list[Column]) -> str:
    names = list(map(_name, columns))
    return f"{len(names)} columns" if len(names) > 3 else " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _tokens(comparison: Comparison) -> str:
    """A total that lacks terms would win for the wrong reason, so then only the inputs are set against each other."""
    whole = not any(column.figures["total_tokens"].incomplete for column in comparison.columns)
    measure = "total_tokens" if whole and comparison.kind != "steps" else "input_tokens"
    ranked, unit = comparison.ranked(measure), "tokens" if measure == "total_tokens" else "input tokens"
    unit += " per trace" * (comparison.kind == "groups")
    if len(ranked) < 2 or any(column.figures[measure].incomplete for _, column in ranked):
        return "The logs do not show which took the fewest tokens."
    (least, lean), (most, heavy) = ranked[0], ranked[-1]
    if least == most:
        return f"Each took {cell(lean, measure)} {unit}."
    saved = 1 - least / most
    share = "under 1%" if saved < 0.01 else "over 99%" if saved > 0.99 else f"{saved:.0%}"
    lead = "" if len(ranked) == 2 else "the least: "
    against = f"{_name(heavy)} ({cell(heavy, measure)})"
    return f"{_name(lean)} took {lead}{cell(lean, measure)} {unit}, {share} fewer than {against}."


def _rewards(comparison: Comparison) -> str:
    ranked = comparison.ranked("reward")
    if len(ranked) < 2 or comparison.kind == "steps":
        return ""
    if ranked[0][0] == ranked[-1][0]:
        return "The recorded rewards are equal."
    best = [column for value, column in ranked if value == ranked[-1][0]]
    lean = [column for _, column in comparison.ranked("total_tokens") if any(column is one for one in best)]
    score = number(ranked[-1][0], "reward")
    if len(best) > 1 and len(lean) == len(best) and not any(c.figures["total_tokens"].incomplete for c in lean):
        return f"Of the {len(best)} with the best reward ({score}), {_name(lean[0])} took the least."
    return f"{_names(best)} had the best reward ({score})."


def _claims(comparison: Comparison) -> str:
    ranked = comparison.ranked("unsupported_claims")
    if accused := [column for column in comparison.columns if column.figures["unsupported_claims"].value]:
        everyone = "Both" if len(accused) == 2 else "All"
        return f"{everyone if len(accused) == len(comparison.columns) else _names(accused)} made unsupported claims."
    return "No unsupported claim was found." if ranked else ""
