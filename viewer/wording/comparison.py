"""The sentences and cells of a comparison, which the terminal and the page share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from inview.models.context.text.plurals import counted
from inview.models.results.comparison.columns import Column, Comparison
from inview.models.results.comparison.divergence import Divergence, DivergingSide
from inview.models.results.comparison.rules import RulesDifference
from inview.viewer.wording.masking import mask, mask_around
from inview.viewer.wording.phrases import block_name, dollars, snippet


class Row(NamedTuple):
    """One measure, as a row of the comparison."""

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
_HIDDEN_IF_ZERO = {"failed_calls", "write_tokens", "recovery_tokens", "recovery_attempts", "recoveries_admitted"}
_OF_MANY_CALLS = {"calls", "peak_tokens"}
_PARTS = {"system": "system rules", "project": "project rules", "tools": "tools"}


def brief(label: str, length: int) -> str:
    """A label cut to `length`. A title keeps its start, and a path its end."""
    label = mask(label)
    return snippet(label, length) if " " in label or len(label) <= length else "…" + label[1 - length :]


def excerpt(side: DivergingSide) -> str | None:
    """The side's text around the first difference. It is masked before it is cut."""
    text = "" if side.block is None else side.subject.analysis.trace.blocks[side.block].text
    if not text:
        return None
    start, stop = side.span
    before, shown, after = mask_around(text[:start], text[start:stop], text[stop:])
    return f"{'…' if before else ''}{shown}{'…' if after else ''}"


def shown(comparison: Comparison, rows: tuple[Row, ...]) -> list[Row]:
    """The rows that say something in this comparison."""
    return [row for row in rows if _is_worth_showing(comparison, row.measure)]


def _is_worth_showing(comparison: Comparison, measure: str) -> bool:
    if comparison.kind == "steps" and measure in _OF_MANY_CALLS:
        return False
    values = [value for value, _ in comparison.ranked(measure)]
    if measure == "reward":
        return bool(values)
    return measure not in _HIDDEN_IF_ZERO or any(values)


def cell(column: Column, measure: str) -> str:
    figure = column.figures[measure]
    if figure.value is None:
        return "unknown"
    text = number(figure.value, measure)
    if figure.estimated:
        text = f"~{text}"
    if figure.incomplete:
        text = f"≥{text}"
    if figure.traces < len(column.subjects):
        text += f" ({figure.traces} of {len(column.subjects)})"
    return text


def number(value: float, measure: str) -> str:
    if measure == "price_usd":
        return dollars(value)
    return f"{value:,.0f}" if measure.endswith("tokens") or 100 <= abs(value) < 1e12 else f"{value:.3g}"


def outcome(column: Column) -> str:
    return _tally(column.outcomes, len(column.subjects)) or "not recorded"


def read(column: Column, artifact: str) -> str:
    """How much of an artifact the column's traces read."""
    amounts = column.read.get(artifact)
    if amounts:
        return _tally(Counter({str(amount): times for amount, times in amounts.items()}), len(column.subjects))
    return "no" if any(subject.has_text for subject in column.subjects) else "unknown"


def verdict(comparison: Comparison) -> str:
    sentences = [_tokens(comparison), _rewards(comparison), _claims(comparison)]
    if comparison.same_tasks is False:
        sentences.append("They are not runs of the same tasks.")
    return " ".join(filter(None, sentences))


def caveats(comparison: Comparison) -> list[str]:
    traces = [subject.analysis.trace for column in comparison.columns for subject in column.subjects]
    figures = [column.figures[row.measure] for column in comparison.columns for row in RESULT + SIZE + KEEPING]
    notes = []
    if all(trace.constructed for trace in traces):
        descriptions = {trace.description for trace in traces}
        shared = descriptions.pop() if len(descriptions) == 1 and comparison.kind != "steps" else None
        notes.append(f"Constructed, not real runs. {snippet(shared or '', 300)}".strip())
    if comparison.kind == "groups":
        notes.append("A group's figures are means over its traces; its findings are totals.")
    if any(figure.estimated for figure in figures):
        notes.append("~ marks an estimate.")
    if any(figure.incomplete for figure in figures):
        notes.append("≥ marks a sum with unknown terms.")
    return notes


def divergence(found: Divergence) -> str:
    if found.kind == "same":
        if found.shared_calls > 1:
            return f"The recorded inputs are the same in all {found.shared_calls:,} calls."
        return "The recorded inputs are the same."
    first, other = found.first.step, found.other.step
    if not (first and other):
        shorter = "this one" if first else "the first column"
        return f"The inputs are the same for {counted(found.shared_calls, 'call')}, and then {shorter} ends."
    where = f"step {other.number}"
    if first.number != other.number:
        where += f" (step {first.number} of the first column)"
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
    subject = f"tool {found.change.tool}" if found.change.tool else _PARTS[found.part]
    return f"{subject} {found.verb}"


def changes(column: Column, most: int = 6) -> str:
    names = list(dict.fromkeys(map(change, column.changes)))
    listed = ", ".join(names[:most])
    if len(names) > most:
        listed += f" and {len(names) - most:,} more"
    text = f"{listed[:1].upper()}{listed[1:]}." if names else "No recorded rule or tool differs."
    if unrecorded := " or ".join(_PARTS[part] for part in column.not_compared):
        text += f" A log does not record all the {unrecorded}."
    return text


def _tally(counts: Counter[str], traces: int) -> str:
    """The commonest values among some traces: "done (2/3), gave up (1/3)"."""
    if traces == 1:
        return "".join(snippet(name, 60) for name in counts)
    common = [f"{snippet(name, 40)} ({times}/{traces})" for name, times in counts.most_common(3)]
    if len(counts) > 3:
        common.append("…")
    return ", ".join(common)


def _name(column: Column) -> str:
    return f"“{brief(column.label, 45)}”"


def _names(columns: list[Column]) -> str:
    if len(columns) > 3:
        return f"{len(columns)} columns"
    *others, last = map(_name, columns)
    return f"{', '.join(others)} and {last}" if others else last


def _any_incomplete(columns: Iterable[Column], measure: str) -> bool:
    return any(column.figures[measure].incomplete for column in columns)


def _tokens(comparison: Comparison) -> str:
    """Which column took the fewest tokens."""
    # A total that lacks terms would win for the wrong reason, so then only the inputs are compared.
    inputs_only = comparison.kind == "steps" or _any_incomplete(comparison.columns, "total_tokens")
    measure = "input_tokens" if inputs_only else "total_tokens"
    unit = "input tokens" if inputs_only else "tokens"
    if comparison.kind == "groups":
        unit += " per trace"
    ranked = comparison.ranked(measure)
    if len(ranked) < 2 or _any_incomplete((column for _, column in ranked), measure):
        return "The logs do not show which took the fewest tokens."
    least, smallest = ranked[0]
    most, largest = ranked[-1]
    if least == most:
        return f"Each took {cell(smallest, measure)} {unit}."
    took = "took" if len(ranked) == 2 else "took the least:"
    saving = f"{_share(1 - least / most)} fewer than {_name(largest)} ({cell(largest, measure)})"
    return f"{_name(smallest)} {took} {cell(smallest, measure)} {unit}, {saving}."


def _share(fraction: float) -> str:
    if fraction < 0.01:
        return "under 1%"
    if fraction > 0.99:
        return "over 99%"
    return f"{fraction:.0%}"


def _rewards(comparison: Comparison) -> str:
    """Which column had the best reward. Among several, the one that took the fewest tokens."""
    ranked = comparison.ranked("reward")
    if len(ranked) < 2 or comparison.kind == "steps":
        return ""
    lowest, highest = ranked[0][0], ranked[-1][0]
    if lowest == highest:
        return "The recorded rewards are equal."
    best = [column for reward, column in ranked if reward == highest]
    by_tokens = [column for _, column in comparison.ranked("total_tokens") if any(column is one for one in best)]
    score = number(highest, "reward")
    if len(best) > 1 and len(by_tokens) == len(best) and not _any_incomplete(best, "total_tokens"):
        return f"Of the {len(best)} with the best reward ({score}), {_name(by_tokens[0])} took the least."
    return f"{_names(best)} had the best reward ({score})."


def _claims(comparison: Comparison) -> str:
    accused = [column for column in comparison.columns if column.figures["unsupported_claims"].value]
    if not accused:
        return "No unsupported claim was found." if comparison.ranked("unsupported_claims") else ""
    if len(accused) < len(comparison.columns):
        return f"{_names(accused)} made unsupported claims."
    return f"{'Both' if len(accused) == 2 else 'All'} made unsupported claims."
