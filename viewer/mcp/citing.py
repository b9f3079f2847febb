"""Blocks, cuts and findings as lines of a reply, each with the step and the block to ask for next."""

from collections.abc import Sequence

from inview.ingest.store.notes import Note
from inview.models.context.departures import Departure
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.mcp.opening import OpenTrace
from inview.viewer.mcp.replies import as_data, identifier, quoted, with_spacing
from inview.viewer.wording import phrases

_MOST_CITED = 5
_AROUND = 100


def place(opened: OpenTrace, number: int) -> str:
    """`block ID (step 3)`, with the step that wrote it or first held it."""
    step = opened.analysis.first_step_by_block.get(number)
    when = f"step {step.number}" if step else "never sent"
    return f"block {identifier(opened.analysis.trace.blocks[number].id)} ({when})"


def places(opened: OpenTrace, numbers: Sequence[int]) -> str:
    cited = ", ".join(place(opened, number) for number in numbers[:_MOST_CITED])
    return f"{cited} and {len(numbers) - _MOST_CITED:,} more" if len(numbers) > _MOST_CITED else cited


def named(opened: OpenTrace, number: int) -> str:
    return f"{place(opened, number)} {quoted(phrases.block_name(opened.analysis, number))}"


def excerpt(opened: OpenTrace, number: int, length: int) -> str:
    """A block's text, or its start and its end: a command's verdict usually comes last."""
    block = opened.analysis.trace.blocks[number]
    if not block.text.strip():
        return "(content that the log does not show)" if block.opaque or block.media else "(empty)"
    size = len(block.text)
    # A note of what is left out takes room too.
    if size <= length + 80:
        return as_data(opened.redactor.part(block.text, 0, size))
    head = length * 2 // 3
    return "\n".join(
        [
            as_data(opened.redactor.part(block.text, 0, head)),
            f"({size - length:,} characters left out, from offset {head})",
            as_data(opened.redactor.part(block.text, size - (length - head), size)),
        ]
    )


def match_line(opened: OpenTrace, number: int, start: int, end: int) -> str:
    text = opened.analysis.trace.blocks[number].text
    around = opened.redactor.part(text, max(0, start - _AROUND), min(end, start + 3 * _AROUND) + _AROUND)
    return f"{named(opened, number)}, offset {start}: {with_spacing(around)}"


def cut_line(opened: OpenTrace, cut: Departure) -> str:
    line = f"Cut before step {cut.step}: {phrases.cut_size(cut)}; {phrases.BASES[cut.basis]}."
    if cut.blocks:
        line += f" Left: {places(opened, cut.blocks)}."
    if cut.replaced_by:
        line += f" Replaced by: {places(opened, cut.replaced_by)}."
    return line


def finding_headline(finding: Finding) -> str:
    return f"{finding.severity} {finding.rule} at step {finding.step}: {RULES[finding.rule].title}"


def finding_lines(opened: OpenTrace, finding: Finding, note: Note | None) -> str:
    lines = [finding_headline(finding), f"  {quoted(finding.message, 600)}"]
    if finding.quote:
        lines.append(f"  Quote: {quoted(opened.redactor.quote(finding), 240)}")
    if finding.evidence:
        lines.append(f"  Evidence: {places(opened, finding.evidence)}")
    if note:
        lines.append(f"  The user's note ({note.status or 'open'}): {quoted(note.text)}")
    return "\n".join(lines)
