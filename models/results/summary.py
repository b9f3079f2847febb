"""A trace in a few figures, for lists and for the first sentence of a report."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from inview.models.facts import runs
from inview.models.facts.trace import MAIN, Invocation, Trace
from inview.models.results.analysis import Analysis


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    title: str
    format: str
    project: str | None
    constructed: bool
    model: str | None
    """The one that most of the main agent's calls used."""
    started: datetime | None
    calls: int
    agents: int
    peak_tokens: int
    peak_step: int
    cuts: int
    error_findings: int
    warning_findings: int


def summarise(analysis: Analysis) -> Summary:
    trace = analysis.trace
    models = Counter(call.model for call in main_calls(trace) if call.model)
    severities = Counter(finding.severity for finding in analysis.findings)
    return Summary(
        id=trace.id,
        title=title_of(trace),
        format=trace.format,
        project=trace.project,
        constructed=trace.constructed,
        model=max(models, key=models.__getitem__, default=None),
        started=min((call.time for call in trace.invocations if call.time), default=None),
        calls=len(trace.invocations),
        agents=len(trace.agents),
        peak_tokens=analysis.peak.input_tokens,
        peak_step=analysis.peak.number,
        cuts=len(analysis.cuts),
        error_findings=severities["error"],
        warning_findings=severities["warning"],
    )


def main_calls(trace: Trace) -> list[Invocation]:
    """The calls of the agent that the user spoke to. In a subagent's log, read alone, that is the subagent."""
    callers = dict.fromkeys(call.agent for call in trace.invocations)
    started = {agent.id for agent in trace.agents if agent.parent in callers}
    main = MAIN if MAIN in callers else next((agent for agent in callers if agent not in started), None)
    return [call for call in trace.invocations if call.agent == main]


def request_of(trace: Trace) -> int | None:
    """The block of the main agent's first request."""
    held: runs.Runs = ()
    for call in main_calls(trace):
        for number in trace.of_kind(runs.minus(call.input, held), "user_message", "task"):
            if is_request(trace.blocks[number].text):
                return number
        held = call.input
    if len(trace.agents) > 1:
        return None
    # The log may hold a request and not the input that it went into.
    asked = (number for number, block in enumerate(trace.blocks) if block.kind in ("user_message", "task"))
    return next((number for number in asked if is_request(trace.blocks[number].text)), None)


def is_request(text: str) -> bool:
    """False for a slash command, which is wrapped in tags and says nothing of the task."""
    return text.lstrip()[:1] not in ("", "<")


def full_title(trace: Trace) -> str:
    """Its own title, else its request, else its id."""
    if trace.title:
        return trace.title
    request = request_of(trace)
    return trace.id if request is None else trace.blocks[request].text


def title_of(trace: Trace) -> str:
    title = " ".join(full_title(trace)[:400].split())
    return title if len(title) <= 90 else title[:89].rstrip() + "…"
