"""What it cost to keep content: in the window, behind a stand-in, and in getting it back."""

from collections.abc import Iterator
from itertools import pairwise

from inview.models.analyses.recovery.attempts import Recovery
from inview.models.analyses.recovery.checks import Observation
from inview.models.analyses.recovery.states import Phase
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
    """What stood in for content. A summary counts whole; of a block with a pointer, the lines that show it."""
    analysis = subject.analysis
    blocks = analysis.trace.blocks
    addresses: dict[int, set[str]] = {}
    for recovery in analysis.recoveries:
        address = recovery.payload.address
        for number in recovery.presence.pointers:
            if blocks[number].role != "assistant":
                addresses.setdefault(number, set()).add(address)
    shares = {number: _share(blocks[number].text, names) for number, names in addresses.items()}
    shares |= {number: 1 for number, block in enumerate(blocks) if block.kind == "summary"}
    shares |= {delivery.block: 1 for delivery in analysis.deliveries if delivery.extent == "digest"}
    shares |= {number: 1 for cut in analysis.cuts if cut.kind != "truncated" for number in cut.replaced_by}
    standing_in = shares.keys() - _payloads(analysis)
    sizes = [round(shares[number] * subject.carried(number)) for number in standing_in]
    terms: list[int | None] = [size for size in sizes if size]
    # An encrypted summary can have no known size.
    if any(blocks[n].opaque and not analysis.size(n) and subject.calls_holding(n) for n in standing_in):
        terms.append(None)
    return total(terms, estimated=True)


def write_tokens(subject: Subject) -> Figure:
    return total(_writes(subject), estimated=True)


def recovery_tokens(subject: Subject) -> Figure:
    """What recoveries cost: as the trace declares it, or else the calls that asked, each counted once."""
    trace = subject.analysis.trace
    declared: dict[int, int] = {}
    asking_steps = set[int]()
    costed = [(n, event) for n, event in enumerate(trace.events) if event.tokens is not None]
    for recovery in subject.analysis.recoveries:
        name = canonical(recovery.payload.contract.pointer)
        declared_steps = set()
        for number, event in costed:
            step = trace.step_numbers.get(event.invocation)
            if fits(canonical(event.artifact), name) and subject.covers(step):
                declared[number] = event.tokens or 0
                declared_steps.add(step)
        for attempt in _after_leaving(recovery):
            if attempt.step and subject.covers(attempt.step) and attempt.step not in declared_steps:
                asking_steps.add(attempt.step)
    calls = [_whole_call(subject, subject.analysis.steps[step - 1]) for step in asking_steps]
    return total([*declared.values(), *calls], estimated=bool(calls))


def attempts(subject: Subject) -> list[Observation]:
    return [
        one for recovery in subject.analysis.recoveries for one in _after_leaving(recovery) if subject.covers(one.step)
    ]


def _after_leaving(recovery: Recovery) -> list[Observation]:
    """A file is read and written in the ordinary way too. That is a recovery only once it has left the window."""
    if recovery.payload.origin not in ("named after compaction", "the agent's note"):
        return recovery.attempts
    phases = recovery.presence.phases
    first_held = min((phase.first_step for phase in phases if phase.state == "resident" or phase.anchored), default=0)
    absences = [
        phase
        for previous, phase in pairwise(phases)
        if previous.agent == phase.agent and phase.state != "resident" and phase.first_step > first_held
    ]
    return [attempt for attempt in recovery.attempts if any(_falls_in(attempt, phase) for phase in absences)]


def _falls_in(attempt: Observation, phase: Phase) -> bool:
    return phase.agent == attempt.agent and phase.first_step <= (attempt.step or 0) <= phase.last_step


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
        payload = recovery.payload
        away = (phase.first_step for phase in recovery.presence.phases if phase.state != "resident")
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
        reply = "".join(blocks[n].text for n in runs.members(step.call.output) if blocks[n].kind == "reply")
        reply = reply.rpartition("<summary>")[2].partition("</summary>")[0].strip()
        if 2 * len(reply) > len(summary) and reply and reply in summary:
            return _whole_call(subject, step)
    return None


def _whole_call(subject: Subject, step: Step) -> int:
    return step.input_tokens + (subject.output_tokens(step) or 0)
