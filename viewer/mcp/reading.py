"""Answers that show a trace's own text: a range of steps, one call's input, and one block."""

from dataclasses import dataclass

from inview.models.context.steps import Step
from inview.models.context.text.plurals import counted
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import MAIN
from inview.models.results.transcript.entries import Entry
from inview.viewer.mcp import citing
from inview.viewer.mcp.opening import OpenTrace
from inview.viewer.mcp.replies import PAGE_CHARACTERS, Mistake, as_data, identifier, page, quoted, reply
from inview.viewer.wording import phrases

_MOST_MARKS = 3
_PRESENCES = {
    "held": "in the input",
    "unknown": "may have left",
    "left": "had left",
}


@dataclass(frozen=True, slots=True)
class _EntryPart:
    """One block of an entry, or an entry that has none."""

    entry: Entry
    block: int | None
    opens_step: bool


def steps(opened: OpenTrace, first: int, last: int | None, length: int, start: int) -> str:
    total = len(opened.analysis.steps)
    _step(opened, first)
    if last is not None and last < first:
        raise Mistake(f"last_step {last} is before step {first}", "Leave out last_step to read on to the end.")
    rows: list[_EntryPart] = []
    for step in opened.analysis.steps[first - 1 : last]:
        opens_step = True
        for entry in opened.transcript.entries_of(step):
            for number in _shown_blocks(opened, entry):
                rows.append(_EntryPart(entry, number, opens_step))
                opens_step = False

    def render(row: _EntryPart) -> str:
        lines = _row_lines(opened, row, length)
        if row.opens_step or row is rows[start]:
            lines.insert(0, _step_heading(row.entry.step, total))
        return "\n".join(lines)

    return reply(page(rows, render, start))


def step_input(opened: OpenTrace, number: int, largest_first: bool, start: int) -> str:
    analysis = opened.analysis
    step = _step(opened, number)
    view = opened.transcript.view(step)
    held = list(runs.members(step.call.input))
    absent = runs.minus(runs.union(view.blocks["left"], view.blocks["unknown"]), step.call.input)
    gone = list(runs.members(absent))
    if largest_first:
        for numbers in (held, gone):
            numbers.sort(key=lambda block: -analysis.size(block, step))
    counts = f"{counted(len(held), 'block')} in the input."
    if gone:
        counts += f" From start={len(held)} come {len(gone):,} that the agent had earlier."

    def line(block: int) -> str:
        label = analysis.labels[block]
        size = phrases.estimate(analysis.estimator.size(block, step.profile))
        presence = _PRESENCES[view.presence(block)]
        return f"{presence}: {citing.named(opened, block)}, {label.source}, {label.tier}, {size} tokens"

    sources = ", ".join(f"{source} {phrases.estimate(tokens)}" for source, tokens in step.by_source.items())
    unrecorded = ""
    if step.call.unrecorded:
        unrecorded = f" The log leaves out: {', '.join(step.call.unrecorded)}."
    return reply(
        _step_heading(step, len(analysis.steps)),
        phrases.budget_verdict(step, analysis.budgets[number - 1], "inview analyze takes it as --window"),
        f"Fidelity {step.call.fidelity}. Unrecorded tokens: {phrases.estimate(step.unrecorded_tokens)}.{unrecorded}",
        f"Recorded tokens: {sources or 'none'}.",
        counts,
        page(held + gone, line, start),
    )


def block_text(opened: OpenTrace, name: str, offset: int) -> str:
    analysis = opened.analysis
    try:
        number = opened.transcript.block_named(name)
    except InviewError as error:
        raise Mistake(error, "Call read_steps or search for the ids of blocks.") from None
    block = analysis.trace.blocks[number]
    size = len(block.text)
    if offset and offset >= size:
        raise Mistake(f"the block has only {size:,} characters", "Call again with offset=0.")
    end = min(size, offset + PAGE_CHARACTERS)
    # Each line gets a mark, so a page holds fewer short ones.
    end = offset + sum(map(len, block.text[offset:end].splitlines(keepends=True)[:300]))
    label = analysis.labels[number]
    facts = [citing.named(opened, number), label.source, label.tier, f"characters {offset} to {end} of {size}"]
    if block.file:
        facts.append(f"from {quoted(block.file)}" + (f" line {block.line}" if block.line else ""))
    note = phrases.content_note(block)
    return reply(
        ", ".join(facts),
        _stays(opened, number),
        quoted(note) if note else None,
        as_data(opened.redactor.part(block.text, offset, end)),
        f"More: repeat this call with offset={end}." if end < size else None,
    )


def _step(opened: OpenTrace, number: int) -> Step:
    try:
        return opened.transcript.step_named(str(number))
    except InviewError as error:
        raise Mistake(error, "Call again with one of those.") from None


def _step_heading(step: Step, total: int) -> str:
    agent = "" if step.call.agent == MAIN else f", agent {quoted(step.call.agent, 60)}"
    return f"## Step {step.number} of {total}{agent}, input {phrases.input_size(step)} tokens"


def _shown_blocks(opened: OpenTrace, entry: Entry) -> list[int | None]:
    """An entry's blocks, less the tools' schemas, which `step_input` lists."""
    if not entry.blocks:
        return [None]
    blocks = opened.analysis.trace.blocks
    return [number for number in entry.blocks if blocks[number].kind not in ("tool_definition", "tool_preamble")]


def _row_lines(opened: OpenTrace, row: _EntryPart, length: int) -> list[str]:
    entry = row.entry
    if row.block is not None:
        lines = [_block_heading(opened, entry, row.block), citing.excerpt(opened, row.block, length)]
    elif entry.cut:
        lines = [citing.cut_line(opened, entry.cut)]
    elif entry.step.call.error:
        lines = [f"The model call failed: {quoted(entry.step.call.error, 600)}"]
    else:
        lines = ["The log has no response."]
    if row.block is None or row.block == entry.blocks[0]:
        findings = opened.transcript.findings_on(entry)
        lines += [f"Finding: {citing.finding_headline(finding)}" for finding in findings[:_MOST_MARKS]]
        if len(findings) > _MOST_MARKS:
            lines.append(f"And {len(findings) - _MOST_MARKS:,} more: call list_findings.")
    return lines


def _block_heading(opened: OpenTrace, entry: Entry, number: int) -> str:
    block = opened.analysis.trace.blocks[number]
    heading = f"block {identifier(block.id)}: {block.kind.replace('_', ' ')}"
    if entry.call and block.kind == "tool_call":
        heading += f" {quoted(entry.call.tool, 80)}, outcome: {opened.transcript.outcome(entry)}"
    if not opened.transcript.was_sent(number):
        heading += ", never sent to the model"
    return heading


def _stays(opened: OpenTrace, number: int) -> str:
    """At which steps a block was in an input."""
    analysis = opened.analysis
    holding = [step for step in analysis.steps if runs.holds(step.call.input, number)]
    if not holding:
        return "It was in no call's recorded input."
    spans = tuple((first, stop - 1) for first, stop in runs.of(step.number for step in holding))
    fall = analysis.doubted_since(holding[-1], number)
    doubt = f" An unexplained fall at step {fall} may have removed it." if fall else ""
    return f"Steps whose input had it: {phrases.spans(spans)}.{doubt}"
