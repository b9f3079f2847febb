"""What it cost to keep content: in the window, behind a stand-in, and in getting it back."""

from collections.abc import Iterator
from itertools import pairwise

from inview.models.analyses.recovery.attempts import Recovery
from inview.models.analyses.recovery.checks import Observation
from inview.models.context.steps import Step
from inview.models.context.text.names import canonical, fits
from inview.models.facts import runs
from inview.models.results.analysis import Analysis
from inview.models.results.comparison.figures import Figure, total
from inview.models.results.comparison.subjects import Subject

# The call that writes a summary comes just before the cut, though other agents' calls can fall in between.
_LOOK_BACK = 20


def payload_tokens(subject: Subject) -> Figure:
    return total(map(subject.carried, _payloads(subject.analysis)), estimated=True)


def reference_tokens(subject: Subject) -> Figure:
    """A stand-in counts whole. Of a message that only shows a pointer, the lines that show it count."""
    analysis, blocks = subject.analysis, subject.analysis.trace.blocks
    addresses: dict[int, set[str]] = {}
    for recovery in analysis.recoveries:
        name = canonical(recovery.payload.contract.pointer)
        for number in recovery.presence.pointers:
            if blocks[number].role != "assistant":
                addresses.setdefault(number, set()).add(name if "://" in name else name.rpartition("/")[2])
    shares = {number: _share(blocks[number].text, names) for number, names in addresses.items()}
    shares |= {number: 1 for number, block in enumerate(blocks) if block.kind == "summary"}
    shares |= {delivery.block: 1 for delivery in analysis.deliveries if delivery.extent == "digest"}
    shares |= {number: 1 for cut in analysis.cuts if cut.kind != "truncated" for number in cut.replaced_by}
    standing_in = shares.keys() - _payloads(analysis)
    sized = [round(shares[number] * subject.carried(number)) for number in standing_in]
    # An encrypted summary can have no known size.
    hidden = any(blocks[n].opaque and not analysis.size(n) and subject.calls_holding(n) for n in standing_in)
    return total([*filter(None, sized), *[None] * hidden], estimated=True)


def write_tokens(subject: Subject) -> Figure:
    return total(_writes(subject), estimated=True)


def recovery_tokens(subject: Subject) -> Figure:
    """What the trace declares. Otherwise, the calls that asked for it back, each counted once."""
    trace, declared, askers = subject.analysis.trace, dict[int, int](), set[int]()
    costed = [(n, event) for n, event in enumerate(trace.events) if event.tokens is not None]
    for recovery in subject.analysis.recoveries:
        name, told = canonical(recovery.payload.contract.pointer), set()
        for number, event in costed:
            step = trace.step_numbers.get(event.invocation)
            if fits(canonical(event.artifact), name) and subject.covers(step):
                declared[number] = event.tokens or 0
                told.add(step)
        askers |= {one.step for one in _after_leaving(recovery) if one.step and subject.covers(one.step)} - told
    calls = [_whole_call(subject, subject.analysis.steps[step - 1]) for step in askers]
    return total([*declared.values(), *calls], estimated=bool(calls))


def attempts(subject: Subject) -> list[Observation]:
    return [
        one for recovery in subject.analysis.recoveries for one in _after_leaving(recovery) if subject.covers(one.step)
    ]


def _after_leaving(recovery: Recovery) -> list[Observation]:
    """A file is read and written in the ordinary way too. That is a recovery only once it has left the window."""
    if recovery.payload.origin not in ("named after compaction", "the agent's note"):
        return recovery.attempts
    phases = pairwise(recovery.presence.phases)
    away = [then for one, then in phases if one.agent == then.agent and then.state != "resident"]
    held = min(
        (one.first_step for one in recovery.presence.phases if one.state == "resident" or one.anchored), default=0
    )
    return [
        attempt
        for attempt in recovery.attempts
        if any(p.agent == attempt.agent and held < p.first_step <= (attempt.step or 0) <= p.last_step for p in away)
    ]


def _payloads(analysis: Analysis) -> set[int]:
    read = {one.block for one in analysis.deliveries if one.has_content and not one.changes and one.block != one.asked}
    return read.union(*(recovery.presence.copies for recovery in analysis.recoveries))


def _share(text: str, addresses: set[str]) -> float:
    showing = (line for line in text.splitlines(keepends=True) if any(address in line for address in addresses))
    return sum(map(len, showing)) / max(len(text), 1)


def _writes(subject: Subject) -> Iterator[int | None]:
    """For one step, what was written to stand in from that step on."""
    analysis = subject.analysis
    for recovery in analysis.recoveries:
        payload, away = recovery.payload, (p.first_step for p in recovery.presence.phases if p.state != "resident")
        if payload.promise == "externalised" and subject.covers(min(away, default=None)):
            own = payload.block if payload.origin == "the agent's note" else None
            yield payload.contract.write_tokens if own is None else analysis.size(own)
    for cut in analysis.cuts:
        if cut.kind == "compacted" and subject.covers(cut.step):
            yield _summary_cost(subject, cut.step, cut.replaced_by)


def _summary_cost(subject: Subject, cut_step: int, summaries: tuple[int, ...]) -> int | None:
    """The whole call whose reply became the summary. A server that summarises within a call gives no figure."""
    blocks = subject.analysis.trace.blocks
    summary = "".join(blocks[number].text for number in summaries)
    for step in reversed(subject.analysis.steps[max(0, cut_step - 1 - _LOOK_BACK) : cut_step - 1]):
        said = "".join(blocks[n].text for n in runs.members(step.call.output) if blocks[n].kind == "reply")
        said = said.rpartition("<summary>")[2].partition("</summary>")[0].strip()
        if 2 * len(said) > len(summary) and said and said in summary:
            return _whole_call(subject, step)
    return None


def _whole_call(subject: Subject, step: Step) -> int:
    return step.input_tokens + (subject.output_tokens(step) or 0)
