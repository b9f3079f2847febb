"""Replays a trajectory, its continuations and its subagents, each context window as one agent."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inview.ingest.assembly.builder import TraceBuilder, read_time
from inview.ingest.assembly.episodes import content_id
from inview.ingest.assembly.transcript import Transcript, Unrecorded, unrecorded
from inview.ingest.decoders.content import content_parts
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.atif import steps, terminus
from inview.ingest.readers.atif.links import Trajectory, TrajectoryFiles, listed, references
from inview.models.facts import runs
from inview.models.facts.taxonomy import CutKind, Kind
from inview.models.facts.trace import MAIN, Agent

_TOOLS = ("tool_preamble", "tool_definition")
_STANDING = (*_TOOLS, "system_prompt")
# Their harnesses write the tags in user messages, and their exports leave out the system prompt.
_KNOWN_HARNESSES = ("claude-code", "codex")


class _StepResult(NamedTuple):
    step: Json
    record: Json
    parts: list[Part]


def folder_of(trajectory: Json) -> str | None:
    extra = member(trajectory, "agent", "extra")
    return text_at(extra, "cwd") or next(map(as_text, listed(extra, "cwds")), None)


class AtifReplay:
    def __init__(self, library: TrajectoryFiles, builder: TraceBuilder, agent: str, trajectory: Trajectory) -> None:
        self.library = library
        self.builder = builder
        self.agent = agent
        self._open(trajectory)
        self.transcript = Transcript(builder, agent)
        self.sidechains: dict[str, AtifReplay] = {}
        self.turn: list[Json] = []
        """The steps of a response that may not be complete yet."""
        self.copied: list[Part] | None = None
        """The context that a continuation opens with, while it is being read."""
        self.summary_due = False
        """The next user message is a compaction's summary."""
        self.summariser: str | None = None

    def run(self) -> None:
        current: Trajectory | None = self.trajectory
        read: set[int] = set()
        while current:
            read.add(id(current.value))
            self.library.open.add(id(current.value))
            self._document(current)
            path = text_at(current.value, "continued_trajectory_ref")
            following = self.library.at(path, current)
            if path and not following:
                self.builder.anomalies.note("continuation", current.document.place, "not found")
            current = following if following and self._take(following) else None
        self.library.open -= read

    def _take(self, trajectory: Trajectory) -> bool:
        if id(trajectory.value) in self.library.open:
            self.builder.anomalies.circle("reference", self.at(self.trajectory.value))
        return self.library.take(trajectory)

    def _document(self, trajectory: Trajectory) -> None:
        self._open(trajectory)
        value = trajectory.value
        entries = listed(value, "steps")
        with self.builder.anomalies.guard(self.at(value.get("agent"))):
            copies = self.is_terminus or any(member(step, "is_copied_context") for step in entries)
            if self.transcript.history and copies:
                held = map(self.builder.part, self.transcript.members())
                self.copied = [part for part in held if part.kind in _TOOLS]
            elif not self.transcript.history:
                self._add(definition_parts(member(value, "agent", "tool_definitions")), self.at(value.get("agent")))
        for step in _without_repeats(entries):
            with self.builder.anomalies.guard(self.at(step)):
                # A continuation copies steps from the trajectory before it, which is no repeat.
                identity = (id(value), content_id(step)) if step.get("step_id") and step.get("timestamp") else None
                if not self.builder.anomalies.is_repeat(identity, self.at(step), "step"):
                    self._replay_for(step)._step(step)
        for replay in (self, *self.sidechains.values()):
            replay._end_turn(last=True)
        for embedded in listed(value, "subagent_trajectories"):
            with self.builder.anomalies.guard(self.at(embedded)):
                self._subagent(Trajectory(embedded, trajectory.document))

    def _open(self, trajectory: Trajectory) -> None:
        self.trajectory = trajectory
        self.at = trajectory.document.at
        self.harness = text_at(trajectory.value, "agent", "name")
        self.is_terminus = terminus.is_terminus(trajectory.value)
        self.is_metered = self.library.any_step_has(trajectory, "metrics")
        self.has_tools = self.library.any_step_has(trajectory, "tool_calls") and not self.is_terminus

    def _replay_for(self, step: Json) -> "AtifReplay":
        """The replay of the step's agent. Claude Code mixes in its subagents, which older exports do not name."""
        if not member(step, "extra", "is_sidechain"):
            return self
        name = text_at(step, "extra", "agent_id")
        key = name or ""
        if key not in self.sidechains or (not name and step["source"] == "user"):
            if key in self.sidechains:
                self.sidechains[key]._end_turn(last=True)
            self.sidechains[key] = self._child(name or "sidechain", None, self.trajectory)
            self.sidechains[key].transcript.partial = not name
        if self.sidechains[key].trajectory is not self.trajectory:
            self.sidechains[key]._open(self.trajectory)
        return self.sidechains[key]

    def _child(self, identity: str, name: str | None, trajectory: Trajectory) -> "AtifReplay":
        unique = self.builder.unused(identity, lambda name: name in self.builder.agents or name == MAIN)
        self.builder.agents[unique] = Agent(id=unique, name=name, parent=self.agent)
        return AtifReplay(self.library, self.builder, unique, trajectory)

    def _subagent(self, trajectory: Trajectory) -> str | None:
        if not self._take(trajectory):
            return None
        name = text_at(trajectory.value, "agent", "name")
        child = self._child(text_at(trajectory.value, "trajectory_id") or name or "subagent", name, trajectory)
        child.summariser = self.summariser
        # The copy of the history that Terminus logs for a summariser stops one reply short.
        child.transcript.partial = child.is_terminus and (name or "").endswith(("-summary", "-answers"))
        child.run()
        return child.agent

    def _delegated(self, result: Any, place: Place) -> Iterator[tuple[Trajectory, str | None]]:
        for reference in references(result):
            if found := self.library.resolve(reference, self.trajectory):
                yield found, self._subagent(found)
            else:
                self.builder.anomalies.note("subagent reference", place, "leading to no trajectory")

    def _step(self, step: Json) -> None:
        source = step["source"]
        place = self.at(step)
        if source != "agent":
            self._end_turn()
        if source == "user":
            self._user(step, place)
        elif source == "system":
            self._system(step, place)
        elif source != "agent":
            self.builder.anomalies.unknown_record(source, step, place, "step")
        elif self.turn and steps.is_stray(step, self.turn):
            self.builder.unsent(self.agent, as_text(step["tool_calls"][0].get("arguments")), None, place)
        elif not steps.is_blank(step):
            if self.turn and not steps.continues(self.turn, step):
                self._end_turn()
            self.turn.append(step)

    def _user(self, step: Json, place: Place) -> None:
        vouched = self.harness in _KNOWN_HARNESSES
        parts = one_message(content_parts(steps.content_of(step["message"]), "user", vouched))
        has_summary = any(part.kind == "summary" for part in parts)
        if vouched and has_summary and self.transcript.parent and not self.summary_due:
            self._restart("compacted")
        if self.is_terminus:
            parts = [terminus.as_summary(part) for part in parts]
        kind = self._user_kind(step)
        parts = [part._replace(kind=kind) if part.kind == "user_message" else part for part in parts]
        self.summary_due = False
        self._add(self._credited(parts) + _observed(step, "command_output"), place)

    def _user_kind(self, step: Json) -> Kind:
        if self.summary_due:
            return "summary"
        if self.agent != MAIN and not self.transcript.parent and not step.get("is_copied_context"):
            return "task"
        return "user_message"

    def _system(self, step: Json, place: Place) -> None:
        if terminus.is_handover(step):
            self._handover(step, place)
            return
        for result in steps.results_of(step):
            if agents := [agent for _, agent in self._delegated(result, place)]:
                self.summariser = agents[0]
        policy = member(step, "extra", "context_management")
        action = text_at(policy, "type")
        compacts = action == "compaction"
        observed = self._credited(_observed(step, "summary" if compacts else "notice"))
        cut: CutKind = "compacted" if compacts else "dropped"
        if member(policy, "boundary") == "replace":
            self._restart(cut, action)
            self.summary_due = compacts and not observed
        elif member(policy, "boundary") == "truncate":
            # Nothing says which steps went.
            self.transcript.cut(cut, action)
            self.transcript.partial = True
        said = []
        # A boundary's message only describes it for people.
        if not policy or (action == "injection" and not observed):
            said = one_message(content_parts(steps.content_of(step.get("message")), "system"))
        if self.transcript.parent and self.copied is None:
            said = [part._replace(kind="notice") if part.kind == "system_prompt" else part for part in said]
        self._add(said + observed, place)

    def _handover(self, step: Json, place: Place) -> None:
        """Terminus keeps its first prompt, and takes over the exchange in which a fresh agent read the summary."""
        exchange = [Part("summary", "user", opaque=True)]
        for result in steps.results_of(step):
            for found, agent in self._delegated(result, place):
                if (text_at(found.value, "agent", "name") or "").endswith("questions"):
                    asked, questions = listed(found.value, "steps")[-2:]
                    exchange = self._credited([Part("summary", "user", as_text(asked["message"]))])
                    exchange += content_parts(questions["message"], "assistant")
                self.summariser = agent
        self._restart("compacted", "summarization", keep_prompt=True)
        # In a linear history the next file lists all of it.
        if step is not listed(self.trajectory.value, "steps")[-1]:
            self._add(exchange, place)
            self.summary_due = True

    def _restart(self, cut: CutKind, trigger: str | None = None, *, keep_prompt: bool = False) -> None:
        """Empties the history, but for the tools and the system prompt. `keep_prompt` also keeps the first message."""
        held = self.transcript.members()
        messages = [number for number in held if self.builder[number].kind not in _STANDING]
        gone = set(messages[1:] if keep_prompt else messages)
        self.transcript.keep(number for number in held if number not in gone)
        self.transcript.cut(cut, trigger)
        self.transcript.partial = False

    def _end_turn(self, last: bool = False) -> None:
        turn = self.turn
        self.turn = []
        if turn:
            with self.builder.anomalies.guard(self.at(turn[0])):
                self._response(turn, last)

    def _response(self, turn: list[Json], last: bool) -> None:
        first = turn[0]
        reply = steps.reply_parts(turn)
        if self.is_terminus:
            reply = terminus.with_one_call(reply, first)
        calls = [part for part in reply if part.kind == "tool_call"]
        results = [_StepResult(step, *answer) for step in turn for answer in steps.answers(step, _own(calls, step))]
        count = first.get("llm_call_count")
        merged = isinstance(count, int) and count > 1
        if merged:
            self.builder.anomalies.note("step", self.at(first), "adding up several model calls")
            reply = _with_results(reply, results)
        self._reply(turn, reply)
        for step, result, parts in results:
            authors = [agent for _, agent in self._delegated(result, self.at(step))]
            if len(authors) == 1:
                parts = [part._replace(author=authors[0]) for part in parts]
            if self.is_terminus or not calls:
                parts = [part._replace(role="user") for part in parts]
            self._add([] if merged else parts, self.at(result))
        answered = {part.call_id for result in results for part in result.parts}
        unlogged = [call.call_id for call in calls if call.call_id not in answered and not last]
        self._add([Part("tool_result", "tool", call_id=name, opaque=True) for name in unlogged], self.at(turn[-1]))

    def _reply(self, turn: list[Json], reply: list[Part]) -> None:
        first = turn[0]
        model = text_at(first, "model_name") or text_at(self.trajectory.value, "agent", "model_name")
        thoughts = []
        if not self._resends_reasoning(model):
            thoughts = [part for part in reply if part.kind == "reasoning"]
            reply = reply[len(thoughts) :]
        if error := steps.refusal_in(first):
            self._call(turn, [], [], None, error=error)
        elif self._is_call(first):
            self._call(turn, one_message(reply), thoughts, model)
        else:
            self._add(one_message(reply), self.at(first))

    def _is_call(self, step: Json) -> bool:
        # Before version 1.5, only the lack of metrics marks a step that Terminus copied.
        return steps.is_generated(step) and not (self.is_terminus and self.is_metered and not step.get("metrics"))

    def _resends_reasoning(self, model: str | None) -> bool:
        """Whether later calls are given the reasoning. ATIF does not say, but Claude needs it and Codex sends it."""
        return not self.is_terminus and (self.harness == "codex" or "claude" in (model or ""))

    def _call(self, turn: list[Json], reply: list[Part], thoughts: list[Part], model: str | None, **facts: Any) -> None:
        """Records a call. `thoughts` are part of its output, and of no later input."""
        first = turn[0]
        place = self.at(first)
        if self.copied is not None:
            self.transcript.resend(self.copied, self.at(self.trajectory.value))
            self.copied = None
        call = self.transcript.call(
            None,
            reply,
            place,
            model=model,
            time=read_time(first.get("timestamp"), place, self.builder.anomalies),
            usage=steps.turn_usage(turn),
            stop_reason=text_at(turn[-1], "extra", "stop_reason"),
            cwd=text_at(first, "extra", "cwd"),
            **facts,
        )
        # A lane of their own keeps the history one run.
        hidden = runs.of(self.builder.add(f"{self.agent}/reasoning", thoughts, place))
        self.builder.amend_call(call.id, output=hidden + call.output, unrecorded=self._unrecorded(call.unrecorded))
        self.summary_due = False

    def _unrecorded(self, inferred: Unrecorded) -> Unrecorded:
        if self.is_terminus:
            return ()
        lacks_tools = self.has_tools and not member(self.trajectory.value, "agent", "tool_definitions")
        lacks_system = "system" in inferred or self.harness in _KNOWN_HARNESSES
        return unrecorded(system=lacks_system, tools=lacks_tools or "tools" in inferred)

    def _add(self, parts: list[Part], place: Place) -> None:
        if self.copied is None:
            self.transcript.add(parts, place)
        else:
            self.copied += parts

    def _credited(self, parts: list[Part]) -> list[Part]:
        return [part._replace(author=self.summariser) if part.kind == "summary" else part for part in parts]


def _with_results(reply: list[Part], results: list[_StepResult]) -> list[Part]:
    """The output of a step that adds up several calls. The last of them saw the results, and wrote the text."""
    return [
        *(part for part in reply if part.kind != "reply"),
        *(part for result in results for part in result.parts),
        *(part for part in reply if part.kind == "reply"),
    ]


def _own(calls: list[Part], step: Json) -> list[Part]:
    """Those of a response's calls that this step names. If it names none, all of them."""
    named = {text_at(call, "tool_call_id") for call in listed(step, "tool_calls")}
    return [call for call in calls if call.call_id in named] or calls


def _observed(step: Json, kind: Kind) -> list[Part]:
    contents = (steps.content_of(result.get("content")) for result in steps.results_of(step))
    return [part._replace(kind=kind, role="user") for content in contents for part in content_parts(content, "tool")]


def _without_repeats(entries: list[Any]) -> Iterator[Any]:
    """The steps, without the second system prompt and task that some exporters log before the first reply."""
    opening: set[str] | None = set()
    for step in entries:
        if member(step, "source") == "agent":
            opening = None
        if opening is not None:
            key = as_text([member(step, "source"), member(step, "message"), member(step, "extra", "agent_id")])
            if key in opening:
                continue
            opening.add(key)
        yield step
