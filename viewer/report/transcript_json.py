"""A transcript, one of its steps or one of its blocks as JSON. `json_output.document` masks it."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.steps import Step
from inview.models.facts import runs
from inview.models.results.transcript.calls import diff_of, main_argument
from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.reading import RunTranscript
from inview.viewer.wording.masking import masked_title
from inview.viewer.wording.transcript import masked_call

Json = dict[str, Any]


def shown_json(transcript: RunTranscript, path: str, step: Step | None, block: int | None) -> Json:
    """What `inview show` prints: the whole run, or else a step, a block, or a block as it stood at a step."""
    trace = transcript.analysis.trace
    row: Json = {"id": trace.id, "path": path, "format": trace.format, "title": masked_title(trace)}
    entries = transcript.entries
    if step:
        row["view"] = view_json(transcript, step)
        entries = transcript.entries_of(step)
    if block is None:
        return row | {"entries": [entry_json(transcript, entry) for entry in entries]}
    presence = transcript.view(step).presence(block) if step else None
    stays = [
        {"agent": agent.id, "first_step": first, "last_step": last}
        for agent in trace.agents
        for first, last in transcript.analysis.residency.stays(agent.id, block)
    ]
    return row | {"part": block_json(transcript, block) | {"stays": stays, "presence": presence}}


def entry_json(transcript: RunTranscript, entry: Entry) -> Json:
    row: Json = {
        "id": entry.key,
        "kind": entry.kind,
        "step": entry.step.number,
        "agent": entry.step.call.agent,
        # Under the name `blocks`, masking would take them for ids.
        "parts": [block_json(transcript, number) for number in entry.blocks],
        "findings": [
            {"id": one.id, "rule": one.rule, "severity": one.severity, "quote": one.quote, "message": one.message}
            for one in transcript.findings_on(entry)
        ],
        "values": [_origin(transcript, origin) for origin in transcript.origins_in(entry)],
    }
    if entry.call:
        call = masked_call(transcript.analysis.trace, entry.call)
        row["call"] = {
            "tool": call.tool,
            "argument": main_argument(call),
            "outcome": transcript.outcome(entry),
            "diff": diff_of(call) or None,
        }
    if cut := entry.cut:
        row["cut"] = {"kind": cut.kind, "basis": cut.basis, "trigger": cut.trigger, "tokens": cut.tokens}
        row["cut"]["blocks"] = _ids(transcript, cut.blocks)
    if entry.kind == "failure":
        row["error"] = entry.step.call.error
    return row


def block_json(transcript: RunTranscript, number: int) -> Json:
    analysis = transcript.analysis
    block = analysis.trace.blocks[number]
    first_step = analysis.first_step_by_block.get(number)
    return {
        "id": block.id,
        "kind": block.kind,
        "role": block.role,
        "source": analysis.labels[number].source,
        "tier": analysis.labels[number].tier,
        "tokens": analysis.estimator.size(number, first_step.profile) if first_step else None,
        "first_step": first_step.number if first_step else None,
        "file": block.file,
        "line": block.line,
        "text": block.text,
    }


def view_json(transcript: RunTranscript, step: Step) -> Json:
    """One call's input: its make-up, its budget, what changed, and what had left by then."""
    budget = transcript.analysis.budgets[step.number - 1]
    view = transcript.view(step)
    return {
        "id": step.call.id,
        "step": step.number,
        "agent": step.call.agent,
        "model": step.call.model,
        "fidelity": step.call.fidelity,
        "reported_tokens": step.reported_tokens,
        "estimated_tokens": step.estimated_tokens,
        "unrecorded_tokens": step.unrecorded_tokens,
        "estimate_error": asdict(step.profile.error),
        "by_source": step.by_source,
        "by_tier": step.by_tier,
        "budget": {name: value for name, value in asdict(budget).items() if name != "objective_blocks"}
        | {"allocatable": budget.allocatable},
        "input": {"blocks": _ids(transcript, runs.members(step.call.input))},
        "entered": {"blocks": _ids(transcript, runs.members(step.entered))},
        "left": {"blocks": _ids(transcript, runs.members(step.left))},
        "gone": {"blocks": _ids(transcript, runs.members(view.blocks["left"]))},
        "uncertain": {"blocks": _ids(transcript, runs.members(view.blocks["unknown"]))},
    }


def _origin(transcript: RunTranscript, origin: ValueOrigin) -> Json:
    holder = None if origin.holder is None else transcript.analysis.trace.blocks[origin.holder].id
    return {"text": origin.value.text, "origin": origin.origin, "block": holder, "working": origin.working}


def _ids(transcript: RunTranscript, numbers: Iterable[int]) -> list[str]:
    return [transcript.analysis.trace.blocks[number].id for number in numbers]
