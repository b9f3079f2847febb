"""Makes one trace of a log and a capture.

The log says who made each call and what its blocks are. The capture says what was sent, and adds the calls that the
log leaves out, such as a failed attempt or a request for a title.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from inview.ingest.assembly.captures import with_agents_renamed
from inview.ingest.loading.captures.blocks import MergedBlocks
from inview.ingest.loading.captures.matching import matching_calls
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Agent, Cut, Invocation, Trace

CAPTURED_AGENT = "captured-"
"""The start of the id of an agent that only the capture has."""
_HEAD = ("system_prompt", "tool_preamble", "tool_definition")


def with_capture(logs: Sequence[Trace], capture: Trace) -> dict[int, Trace]:
    """Those logs that share calls with the capture, each merged with its part of it, by their place in `logs`.

    Each captured call that no log has goes to one of them: the one with its agent, else the one of the call before.
    """
    matches = {place: found for place, log in enumerate(logs) if (found := matching_calls(log, capture))}
    if not matches:
        return {}
    log_by_call = {call: place for place, found in matches.items() for call in found}
    shared = [call for call in capture.invocations if call.id in log_by_call]
    log_by_agent = {call.agent: log_by_call[call.id] for call in reversed(shared)}
    latest = log_by_call[shared[0].id]
    unlogged = defaultdict(set)
    for call in capture.invocations:
        if call.id in log_by_call:
            latest = log_by_agent[call.agent] = log_by_call[call.id]
        else:
            unlogged[log_by_agent.setdefault(call.agent, latest)].add(call.id)
    return {place: _merged(logs[place], capture, found, unlogged[place]) for place, found in matches.items()}


def only_calls(trace: Trace, ids: Collection[str]) -> Trace:
    """The trace with only these calls, and without the blocks that only the others held."""
    kept = [call for call in trace.invocations if call.id in ids]
    held = runs.union(*(call.input + call.output for call in kept))
    gone = runs.minus(runs.union(*(call.input + call.output for call in trace.invocations)), held)
    numbers = runs.members(runs.minus([(0, len(trace.blocks))], gone))
    positions = {number: position for position, number in enumerate(numbers)}

    def moved(old: Runs) -> Runs:
        return runs.join((positions[start], positions[start] + stop - start) for start, stop in old)

    calls = []
    for call in kept:
        parent = call.parent if call.parent in ids else None
        calls.append(
            call.model_copy(update={"input": moved(call.input), "output": moved(call.output), "parent": parent})
        )
    active = {call.agent for call in calls}
    changes = {
        "agents": tuple(agent for agent in trace.agents if agent.id in active),
        "blocks": tuple(trace.blocks[number] for number in positions),
        "invocations": tuple(calls),
    }
    return _changed(trace, changes)


def _merged(log: Trace, capture: Trace, matches: dict[str, str], unlogged: set[str]) -> Trace:
    capture = with_agents_renamed(capture, _agent_names(log, capture, matches))
    merger = _CallMerger(log, capture, matches)
    captured = {matches[call.id]: call for call in capture.invocations if call.id in matches}
    following = _unlogged_after(capture, matches, unlogged)
    for logged in log.invocations:
        twin = captured.get(logged.id)
        for call in following.pop(None, ()) if twin else ():
            merger.add_captured(call)
        if twin and (twin.fidelity == "exact" or logged.fidelity == "usage_only"):
            merger.add_both(logged, twin)
        else:
            merger.add_logged(logged)
        for call in following.pop(logged.id, ()):
            merger.add_captured(call)
    blocks, calls = merger.blocks.laid_out(list(merger.calls.values()))
    agents: dict[str, Agent] = {}
    for agent in (*log.agents, *capture.agents):
        agents.setdefault(agent.id, agent)
    active = {call.agent for call in calls}
    changes = {
        "agents": tuple(agent for agent in agents.values() if agent.id in active),
        "blocks": blocks,
        "invocations": calls,
        "warnings": tuple(dict.fromkeys(log.warnings + capture.warnings)),
    }
    return _changed(log, changes)


def _changed(trace: Trace, changes: dict[str, Any]) -> Trace:
    """Unlike `model_copy`, it checks the links and keeps none of the cached numbers."""
    return Trace.model_validate({name: getattr(trace, name) for name in Trace.model_fields} | changes)


def _agent_names(log: Trace, capture: Trace, matches: dict[str, str]) -> dict[str, str]:
    """The merged trace's id for each of the capture's agents."""
    names: dict[str, str] = {}
    for call in capture.invocations:
        if call.id in matches:
            names.setdefault(call.agent, log.invocations[log.step_numbers[matches[call.id]] - 1].agent)
    for call in capture.invocations:
        # A merged trace that stands in for its capture has these names already.
        if call.agent not in names and capture.id != log.id:
            names[call.agent] = f"{CAPTURED_AGENT}{stable_id(call.id, call.time, length=6)}"
    return names


def _unlogged_after(capture: Trace, matches: dict[str, str], unlogged: set[str]) -> dict[str | None, list[Invocation]]:
    """The calls that the log lacks, by the log's call that they follow. Those before any are under None."""
    following: dict[str | None, list[Invocation]] = defaultdict(list)
    previous = None
    for call in capture.invocations:
        if call.id in matches:
            previous = matches[call.id]
        elif call.id in unlogged:
            following[previous].append(call)
    return following


class _CallMerger:
    def __init__(self, log: Trace, capture: Trace, matches: dict[str, str]) -> None:
        self.blocks = MergedBlocks(log, capture)
        self.calls: dict[str, Invocation] = {}
        self._log = log
        self._ids = dict(matches)
        """The merged trace's id for each captured call."""
        self._continued: set[str] = set()
        """The log's calls that were captured, or that continue one that was."""

    def add_both(self, logged: Invocation, captured: Invocation) -> None:
        self.blocks.pair(captured, logged)
        figures = {name: value for name, value in captured.usage if value is not None}
        # A log can only guess at the passes, and the capture has the ones that were calls of their own.
        figures["passes"] = captured.usage.passes
        changes = {
            "input": self.blocks.of_capture(logged.agent, captured.input),
            "output": self.blocks.of_capture(logged.agent, captured.output),
            "fidelity": captured.fidelity,
            "unrecorded": captured.unrecorded,
            "usage": logged.usage.model_copy(update=figures),
            "cuts": logged.cuts or self._cuts(captured),
        }
        for name in ("model", "time", "error", "stop_reason", "output_reserve"):
            if getattr(logged, name) is None:
                changes[name] = getattr(captured, name)
        self.calls[logged.id] = logged.model_copy(update=changes)
        self._continued.add(logged.id)

    def add_captured(self, captured: Invocation) -> None:
        self.blocks.pair(captured, None)
        identity = captured.id
        while identity in self.calls or identity in self._log.step_numbers:
            identity += "-captured"
        self._ids[captured.id] = identity
        parent = self._ids.get(captured.parent or "")
        changes = {
            "id": identity,
            "parent": parent if parent in self.calls else None,
            "input": self.blocks.of_capture(captured.agent, captured.input),
            "output": self.blocks.of_capture(captured.agent, captured.output),
            "cuts": self._cuts(captured),
        }
        self.calls[identity] = captured.model_copy(update=changes)

    def add_logged(self, logged: Invocation) -> None:
        given = self.blocks.of_log(logged.agent, logged.input)
        changes: dict[str, object] = {"input": given, "output": self.blocks.of_log(logged.agent, logged.output)}
        if logged.parent in self._continued and logged.fidelity in ("replayed", "partial"):
            changes |= {"input": self._carried_on(logged, given), "unrecorded": self.calls[logged.parent].unrecorded}
            self._continued.add(logged.id)
        self.calls[logged.id] = logged.model_copy(update=changes)

    def _carried_on(self, logged: Invocation, given: Runs) -> Runs:
        """The input of a call that was not captured, and continues one that was: its parent's, with the log's changes.

        Taken from the log alone, it would seem to have lost its prompt and its tools.
        """
        logged_parent = self._log.invocations[self._log.step_numbers[logged.parent or ""] - 1]
        before = self.calls[logged_parent.id].input
        logged_before = self.blocks.of_log(logged.agent, logged_parent.input)
        if runs.minus(logged_before, given):
            # Which of the captured blocks left with the log's is not known, so only the prompt and the tools stay.
            unlogged = runs.members(runs.minus(before, logged_before + given))
            head = runs.of([number for number in unlogged if self.blocks.blocks[number].kind in _HEAD])
            return runs.join(head, given)
        return runs.join(before, runs.minus(given, logged_before + before))

    def _cuts(self, captured: Invocation) -> tuple[Cut, ...]:
        return tuple(
            cut.model_copy(update={"blocks": self.blocks.ids_of_captured(cut.blocks)}) for cut in captured.cuts
        )
