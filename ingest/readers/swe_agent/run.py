"""One run's calls. Version 1.1 stores each input, 1.0 stores the next one, and 0.x stores only the unpruned history."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.assembly.episodes import run_id
from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import JsonDocument, member, text_at
from inview.ingest.files.records import Json, as_text, parse
from inview.ingest.readers.swe_agent.messages import RETRY, Conversation, text_of
from inview.ingest.readers.swe_agent.processors import Processors, placeholder_rule
from inview.models.facts import runs
from inview.models.facts.trace import Cut, Trace

# The harness ends a run by writing a step in the model's name.
_GIVES_UP = re.compile(r"Exit(?:ing)? due to ", re.IGNORECASE)


class Run:
    def __init__(self, document: JsonDocument, run: Json, builder: TraceBuilder) -> None:
        self.document, self.run, self.builder, self.transcript = document, run, builder, Transcript(builder)
        self.config = _unpacked(run.get("replay_config") or document.value.get("replay_config"))
        self.steps: list[Json] = self._objects(run["trajectory"])
        # The history comes after the steps, so a file that was cut off has only their snapshots.
        snapshots = (snapshot for step in reversed(self.steps) if (snapshot := _snapshot(step)))
        history = self._objects(run.get("history") or next(snapshots, []))
        agent = next((message.get("agent") for message in history), None)
        self.history = [message for message in history if message.get("agent", agent) == agent]
        for message in history:
            if message.get("agent", agent) != agent:
                builder.anomalies.note("message", document.at(message), "of a subroutine, left out")
        self.replies = [message for message in self.history if _is_reply(message)]
        self.project = next(filter(None, map(_folder, self.steps)), None)
        model, window = member(self.config, "agent", "model"), member(self.config, "agent", "model", "max_input_tokens")
        self.facts: dict[str, Any] = {
            "model": text_at(model, "name"),
            "window": window if isinstance(window, int) and 0 < window < 10**9 else None,
            "unrecorded": ("tools",) if any(message.get("tool_calls") for message in self.replies) else (),
            "cwd": self.project,
        }

    def read(self, format_name: str) -> Trace:
        if any(map(_snapshot, self.steps)):
            self._from_snapshots()
        else:
            self._from_history()
        info, held = self.run.get("info"), len(self.builder.calls)
        counted, outcome = member(info, "model_stats", "api_calls"), text_at(info, "exit_status")
        # The reply that passes the cost limit is counted and thrown away.
        if isinstance(counted, int) and counted > held + ("exit_cost" in (outcome or "")):
            detail = f"of {counted:,} model calls, where the file records {held:,}"
            self.builder.anomalies.note("total", self.document.at(info), detail)
        file = PurePosixPath(self.document.place.file.removesuffix(".gz"))
        task = text_at(self.config, "problem_statement", "id") or (file.stem if file.suffix == ".traj" else None)
        identity = run_id(self.builder, *(step.get("execution_time") for step in self.steps[:1]))
        return self.builder.build(identity, format_name, title=task, task=task, outcome=outcome, project=self.project)

    def _from_snapshots(self) -> None:
        replies, lost = deque(self.replies), False
        first_reply = next((n for n, message in enumerate(self.history) if _is_reply(message)), len(self.history))
        following = self.history[:first_reply]
        for step in self.steps:
            with self.builder.anomalies.guard(place := self.document.at(step)):
                given, following = step.get("query", following), step.get("messages", following)
                if not any(given) or ("query" not in step and _GIVES_UP.match(as_text(step["response"]))):
                    continue
                accepted = bool(replies) and _same_turn(replies[0], step)
                reply = replies.popleft() if accepted else {"role": "assistant", "content": step["response"]}
                conversation = Conversation()
                parts = [part for message in given for part in conversation.parts(message)]
                # Version 1.0 does not log the two messages that a retry adds.
                unlogged = [Part("notice", "user", label=RETRY, opaque=True)] if lost else []
                self._resend(parts + unlogged, self.document.at(given[-1]))
                fidelity = "replayed" if lost else "exact"
                self.transcript.call(None, conversation.parts(reply), place, fidelity=fidelity, **self.facts)
                self.facts["cwd"] = _folder(step) or self.facts["cwd"]
                lost = not accepted and "query" not in step

    def _resend(self, parts: list[Part], place: Place) -> None:
        builder, transcript = self.builder, self.transcript
        transcript.resend(parts, place)
        before = builder.calls[transcript.parent].input if transcript.parent else ()
        entered = (builder[number] for number in runs.members(runs.minus(transcript.history, before)))
        rules = {block.call_id: placeholder_rule(block.text) for block in entered if block.kind == "tool_result"}
        left = [builder[number] for number in runs.members(runs.minus(before, transcript.history))]
        cleared = defaultdict(list)
        for block in left:
            if rule := rules.get(block.call_id):
                cleared[rule].append(block.id)
        transcript.cuts += [Cut(kind="cleared", trigger=rule, blocks=tuple(ids)) for rule, ids in cleared.items()]
        if any(block.label == RETRY for block in left):
            retry = tuple(block.id for block in left if block.label == RETRY or block.kind == "reply")
            transcript.cuts.append(Cut(kind="rewound", trigger="the end of a retry", blocks=retry))

    def _from_history(self) -> None:
        conversation = Conversation()
        processors = Processors(self.transcript, member(self.config, "agent", "history_processors"))
        folders = self._folders()
        for message in self.history:
            with self.builder.anomalies.guard(place := self.document.at(message)):
                if not _is_reply(message):
                    processors.add(message, conversation.parts(message), place)
                elif _GIVES_UP.match(text_of(message)):
                    break
                else:
                    processors.apply(place)
                    doubt = {} if processors.known else {"fidelity": "partial"}
                    facts = {**self.facts, **doubt, "cwd": next(folders, None) or self.project}
                    self.transcript.call(None, conversation.parts(message), place, **facts)

    def _folders(self) -> Iterator[str | None]:
        """Version 0.x logs the state before a step, as a string. Later versions log it after."""
        after = None
        for step in self.steps if len(self.steps) == len(self.replies) else ():
            yield _folder(step) if isinstance(step.get("state"), str) else after
            after = _folder(step)

    def _objects(self, entries: list[Any]) -> list[Json]:
        for entry in entries:
            if not isinstance(entry, dict):
                self.builder.anomalies.lose("malformed record", self.document.at(self.run))
        return [entry for entry in entries if isinstance(entry, dict)]


def _snapshot(step: Json) -> list[Any]:
    messages = step.get("query") or step.get("messages")
    return messages if isinstance(messages, list) and any(messages) else []


def _is_reply(message: Json) -> bool:
    """A reply that the harness could not use has no action, and is in no history."""
    retried = message.get("message_type") == "assistant"
    return message.get("role") == "assistant" and not message.get("is_demo") and not retried


def _same_turn(reply: Json, step: Json) -> bool:
    action = as_text(step.get("action")).strip()
    return action == as_text(reply.get("action")).strip() and bool(action or text_of(reply) == step["response"])


def _folder(step: Json) -> str | None:
    return text_at(_unpacked(step.get("state")), "working_dir")


def _unpacked(value: Any) -> Any:
    with suppress(ValueError):
        return parse(value) if isinstance(value, str) else value
    return None
