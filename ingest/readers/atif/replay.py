"""Replays a trajectory, its continuations and its subagents, each context window as one agent."""

from collections.abc import Iterator
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.content import content_parts
from inview.ingest.decoders.messages import definition_parts
from inview.ingest.decoders.parts import Part, as_time, one_message
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member, text_at
from inview.ingest.files.records import Json, as_text
from inview.ingest.readers.atif import steps, terminus
from inview.ingest.readers.atif.links import Library, Trajectory, listed, references
from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import MAIN, Agent, Cut, Usage

_TOOLS = ("tool_preamble", "tool_definition")
_STANDING = (*_TOOLS, "system_prompt")
# Their harnesses write the tags in user messages, and their exports leave out the system prompt.
_KNOWN_HARNESSES = ("claude-code", "codex")


def folder_of(trajectory: Json) -> str | None:
    extra = member(trajectory, "agent", "extra")
    return text_at(extra, "cwd") or next(map(as_text, listed(extra, "cwds")), None)


class Replay:
    def __init__(self, library: Library, builder: TraceBuilder, agent: str, trajectory: Trajectory) -> None:
        self.library, self.builder, self.agent = library, builder, agent
        self._open(trajectory)
        self.transcript = Transcript(builder, agent)
        self.sidechains: dict[str, Replay] = {}
        self.turn: list[Json] = []
        """The steps of a response that may not be complete yet."""
        self.copied: list[Part] | None = None
        """The context that a continuation opens with, while it is being read."""
        self.summary_due, self.partial = False, False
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
        value, at = trajectory.value, trajectory.document.at
        entries = listed(value, "steps")
        with self.builder.anomalies.guard(at(value.get("agent"))):
            copies = self.is_terminus or any(member(step, "is_copied_context") for step in entries)
            if self.transcript.history and copies:
                held = map(self.builder.part, runs.members(self.transcript.history))
                self.copied = [part for part in held if part.kind in _TOOLS]
            elif not self.transcript.history:
                self._add(definition_parts(member(value, "agent", "tool_definitions")), at(value.get("agent")))
        for step in _without_repeats(entries):
            with self.builder.anomalies.guard(at(step)):
                self._lane(step)._step(step)
        for lane in (self, *self.sidechains.values()):
            lane._end_turn(last=True)
        for embedded in listed(value, "subagent_trajectories"):
            with self.builder.anomalies.guard(at(embedded)):
                self._subagent(Trajectory(embedded, trajectory.document))

    def _open(self, trajectory: Trajectory) -> None:
        self.trajectory, self.at, value = trajectory, trajectory.document.at, trajectory.value
        self.is_terminus, self.harness = terminus.is_terminus(value), text_at(value, "agent", "name")
        self.is_metered = self.library.any_step_has(trajectory, "metrics")
        self.has_tools = self.library.any_step_has(trajectory, "tool_calls") and not self.is_terminus

    def _lane(self, step: Json) -> "Replay":
        """Claude Code's subagents are mixed in with the main thread. Older exports do not say which is which."""
        if not member(step, "extra", "is_sidechain"):
            return self
        name = text_at(step, "extra", "agent_id")
        key = name or ""
        if key not in self.sidechains or (not name and step["source"] == "user"):
            if key in self.sidechains:
                self.sidechains[key]._end_turn(last=True)
            self.sidechains[key] = lane = self._child(name or "sidechain", None, self.trajectory)
            lane.partial = not name
        if self.sidechains[key].trajectory is not self.trajectory:
            self.sidechains[key]._open(self.trajectory)
        return self.sidechains[key]

    def _child(self, identity: str, name: str | None, trajectory: Trajectory) -> "Replay":
        unique = self.builder.unused(identity, lambda name: name in self.builder.agents or name == MAIN)
        self.builder.agents[unique] = Agent(id=unique, name=name, parent=self.agent)
        return Replay(self.library, self.builder, unique, trajectory)

    def _subagent(self, trajectory: Trajectory) -> str | None:
        if not self._take(trajectory):
            return None
        name = text_at(trajectory.value, "agent", "name")
        child = self._child(text_at(trajectory.value, "trajectory_id") or name or "subagent", name, trajectory)
        child.summariser = self.summariser
        # The copy of the history that Terminus logs for a summariser stops one reply short.
        child.partial = child.is_terminus and (name or "").endswith(("-summary", "-answers"))
        child.run()
        return child.agent

    def _delegated(self, result: Any, place: Place) -> Iterator[tuple[Trajectory, str | None]]:
        for reference in references(result):
            if found := self.library.resolve(reference, self.trajectory):
                yield found, self._subagent(found)
            else:
                self.builder.anomalies.note("subagent reference", place, "leading to no trajectory")

    def _step(self, step: Json) -> None:
        source, place = step["source"], self.at(step)
        if source != "agent":
            self._end_turn()
        if source == "user":
            self._user(step, place)
        elif source == "system":
            self._system(step, place)
        elif source != "agent":
            self.builder.anomalies.unknown("step", source, place)
        elif self.turn and steps.is_stray(step, self.turn):
            self.builder.unsent(self.agent, as_text(step["tool_calls"][0].get("arguments")), None, place)
        elif not steps.is_blank(step):
            if self.turn and not steps.continues(self.turn, step):
                self._end_turn()
            self.turn.append(step)

    def _user(self, step: Json, place: Place) -> None:
        vouched = self.harness in _KNOWN_HARNESSES
        parts = one_message(content_parts(steps.content_of(step["message"]), "user", vouched))
        if vouched and self.transcript.parent and not self.summary_due and any(p.kind == "summary" for p in parts):
            self._restart(Cut(kind="compacted"))
        opens = self.agent != MAIN and not self.transcript.parent and not step.get("is_copied_context")
        spoken: Kind = "summary" if self.summary_due else "task" if opens else "user_message"
        parts = list(map(terminus.as_summary, parts)) if self.is_terminus else parts
        parts = [part._replace(kind=spoken) if part.kind == "user_message" else part for part in parts]
        self.summary_due = False
        self._add(self._credited(parts) + _observed(step, "command_output"), place)

    def _system(self, step: Json, place: Place) -> None:
        policy = member(step, "extra", "context_management")
        if terminus.is_handover(step):
            return self._handover(step, place)
        for result in steps.results_of(step):
            self.summariser = next((agent for _, agent in list(self._delegated(result, place))), self.summariser)
        kind, boundary = text_at(policy, "type"), member(policy, "boundary")
        observed = self._credited(_observed(step, "summary" if kind == "compaction" else "notice"))
        cut = Cut(kind="compacted" if kind == "compaction" else "dropped", trigger=kind)
        if boundary == "replace":
            self._restart(cut)
            self.summary_due = kind == "compaction" and not observed
        elif boundary == "truncate":
            # Nothing says which steps went.
            self.transcript.cuts.append(cut)
            self.partial = True
        # A boundary's message describes it for people.
        sent = not policy or (kind == "injection" and not observed)
        said = one_message(content_parts(steps.content_of(step.get("message")), "system")) if sent else []
        if self.transcript.parent and self.copied is None:
            said = [part._replace(kind="notice") if part.kind == "system_prompt" else part for part in said]
        return self._add(said + observed, place)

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
        self._restart(Cut(kind="compacted", trigger="summarization"), keep_prompt=True)
        # In a linear history the next file lists all of it.
        if step is not listed(self.trajectory.value, "steps")[-1]:
            self._add(exchange, place)
            self.summary_due = True

    def _restart(self, cut: Cut, keep_prompt: bool = False) -> None:
        held = list(runs.members(self.transcript.history))
        prompt = next((n for n in held if self.builder[n].kind not in _STANDING), None) if keep_prompt else None
        self.transcript.history = runs.of(n for n in held if n == prompt or self.builder[n].kind in _STANDING)
        self.transcript.cuts.append(cut)
        self.partial = False

    def _end_turn(self, last: bool = False) -> None:
        turn, self.turn = self.turn, []
        if turn:
            with self.builder.anomalies.guard(self.at(turn[0])):
                self._response(turn, last)

    def _response(self, turn: list[Json], last: bool) -> None:
        first, reply = turn[0], steps.reply_parts(turn)
        if self.is_terminus:
            reply = terminus.with_one_call(reply, first)
        calls = [part for part in reply if part.kind == "tool_call"]
        results = [(step, *answer) for step in turn for answer in steps.answers(step, _own(calls, step))]
        model = text_at(first, "model_name") or text_at(self.trajectory.value, "agent", "model_name")
        thoughts = [] if self._resends_reasoning(model) else [part for part in reply if part.kind == "reasoning"]
        reply = reply[len(thoughts) :]
        merged = isinstance(count := first.get("llm_call_count"), int) and count > 1
        if merged:
            # The later of its calls saw the results, and wrote the text.
            self.builder.anomalies.note("step", self.at(first), "adding up several model calls")
            words = [part for part in reply if part.kind == "reply"]
            reply = [*(p for p in reply if p.kind != "reply"), *(p for *_, parts in results for p in parts), *words]
        if error := steps.refusal_in(first):
            self._call(turn, [], [], None, error=error)
        elif self._is_call(first):
            self._call(turn, one_message(reply), thoughts, model)
        else:
            self._add(one_message(reply), self.at(first))
        for step, result, parts in results:
            authors = [agent for _, agent in self._delegated(result, self.at(step))]
            facts: Json = {"author": authors[0]} if len(authors) == 1 else {}
            facts |= {"role": "user"} if self.is_terminus or not calls else {}
            self._add([] if merged else [part._replace(**facts) for part in parts], self.at(result))
        answered = {part.call_id for *_, parts in results for part in parts}
        unlogged = [call.call_id for call in calls if call.call_id not in answered and not last]
        self._add([Part("tool_result", "tool", call_id=name, opaque=True) for name in unlogged], self.at(turn[-1]))

    def _is_call(self, step: Json) -> bool:
        # Before version 1.5, only the lack of metrics marks a step that Terminus copied.
        return steps.is_generated(step) and not (self.is_terminus and self.is_metered and not step.get("metrics"))

    def _resends_reasoning(self, model: str | None) -> bool:
        """ATIF does not say. Anthropic's API requires it, and Codex does it."""
        return not self.is_terminus and (self.harness == "codex" or "claude" in (model or ""))

    def _call(self, turn: list[Json], reply: list[Part], thoughts: list[Part], model: str | None, **facts: Any) -> None:
        builder, transcript, first, place = self.builder, self.transcript, turn[0], self.at(turn[0])
        if self.copied is not None:
            transcript.resend(self.copied, self.at(self.trajectory.value))
            self.copied = None
        facts |= {"fidelity": "partial"} if self.partial else {}
        call = transcript.call(
            None,
            reply,
            place,
            model=model,
            time=as_time(first.get("timestamp")),
            usage=next((usage for step in reversed(turn) if (usage := steps.usage_of(step)) != Usage()), Usage()),
            stop_reason=text_at(turn[-1], "extra", "stop_reason"),
            cwd=text_at(first, "extra", "cwd"),
            **facts,
        )
        # A lane of their own keeps the history one run.
        hidden = runs.of(builder.add(f"{self.agent}/reasoning", thoughts, place))
        builder.amend_call(call.id, output=hidden + call.output, unrecorded=self._unrecorded(call.unrecorded))
        self.summary_due = False

    def _unrecorded(self, inferred: tuple[str, ...]) -> tuple[str, ...]:
        if self.is_terminus:
            return ()
        lacks_tools = self.has_tools and not member(self.trajectory.value, "agent", "tool_definitions")
        lacks_system = "system" in inferred or self.harness in _KNOWN_HARNESSES
        return ("system",) * lacks_system + ("tools",) * (lacks_tools or "tools" in inferred)

    def _add(self, parts: list[Part], place: Place) -> None:
        if self.copied is None:
            self.transcript.add(parts, place)
        else:
            self.copied += parts

    def _credited(self, parts: list[Part]) -> list[Part]:
        return [part._replace(author=self.summariser) if part.kind == "summary" else part for part in parts]


def _own(calls: list[Part], step: Json) -> list[Part]:
    named = {text_at(call, "tool_call_id") for call in listed(step, "tool_calls")}
    return [call for call in calls if call.call_id in named] or calls


def _observed(step: Json, kind: Kind) -> list[Part]:
    contents = (steps.content_of(result.get("content")) for result in steps.results_of(step))
    return [part._replace(kind=kind, role="user") for content in contents for part in content_parts(content, "tool")]


def _without_repeats(entries: list[Any]) -> Iterator[Any]:
    """Some exporters log the system prompt and the task twice."""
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
