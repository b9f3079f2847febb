"""A trace in a few figures, for lists and for the first sentence of a report."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from inview.models.facts.trace import Trace
from inview.models.results.analysis import Analysis


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    title: str
    format: str
    project: str | None
    constructed: bool
    model: str | None
    """The one that most calls used."""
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
    models = Counter(call.model for call in trace.invocations if call.model)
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


def full_title(trace: Trace) -> str:
    """Its own title, else the first request that is not a slash command."""
    requests = (block.text for block in trace.blocks if block.kind in ("user_message", "task") and block.text.strip())
    return trace.title or next((text for text in requests if not text.lstrip().startswith("<")), trace.id)


def title_of(trace: Trace) -> str:
    title = " ".join(full_title(trace)[:400].split())
    return title if len(title) <= 90 else title[:89].rstrip() + "…"
