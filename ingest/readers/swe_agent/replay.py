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
from inview.ingest.readers.swe_agent.messages import RETRY, HistoryDecoder, text_of
from inview.ingest.readers.swe_agent.processors import HistoryProcessors, placeholder_rule
from inview.models.facts.trace import Trace

# The harness ends a run by writing a step in the model's name.
_GIVES_UP = re.compile(r"Exit(?:ing)? due to ", re.IGNORECASE)


class SweAgentReplay:
    def __init__(self, document: JsonDocument, run: Json, builder: TraceBuilder) -> None:
        self.document = document
        self.run = run
        self.builder = builder
        self.transcript = Transcript(builder)
        self.config = _unpacked(run.get("replay_config") or document.value.get("replay_config"))
        self.steps = self._objects(run["trajectory"])
        self.history = self._main_history()
        self.replies = [message for message in self.history if _is_reply(message)]
        self.project = next((folder for folder in map(_folder, self.steps) if folder), None)
        window = member(self.config, "agent", "model", "max_input_tokens")
        self.facts: dict[str, Any] = {
            "model": text_at(self.config, "agent", "model", "name"),
            "window": window if isinstance(window, int) and 0 < window < 10**9 else None,
            "unrecorded": ("tools",) if any(message.get("tool_calls") for message in self.replies) else (),
        }

    def read(self, format_name: str) -> Trace:
        if any(map(_snapshot, self.steps)):
            self._from_snapshots()
        else:
            self._from_history()
        outcome = text_at(self.run, "info", "exit_status")
        self._check_total(outcome or "")
        file = PurePosixPath(self.document.place.file.removesuffix(".gz").removesuffix(".zst"))
        task = text_at(self.config, "problem_statement", "id")
        if not task and file.suffix == ".traj":
            task = file.stem
        identity = run_id(self.builder, *(step.get("execution_time") for step in self.steps[:1]))
        return self.builder.build(identity, format_name, title=task, task=task, outcome=outcome, project=self.project)

    def _main_history(self) -> list[Json]:
        """The first agent's messages. Those of its subroutines are reported and left out."""
        # The history comes after the steps, so a file that was cut off has only their snapshots.
        snapshots = (snapshot for snapshot in map(_snapshot, reversed(self.steps)) if snapshot)
        history = self._objects(self.run.get("history") or next(snapshots, []))
        agent = history[0].get("agent") if history else None
        own = []
        for message in history:
            if message.get("agent", agent) == agent:
                own.append(message)
            else:
                self.builder.anomalies.note("message", self.document.at(message), "of a subroutine, left out")
        return own

    def _check_total(self, outcome: str) -> None:
        """Reports a run that counted more calls than its file holds."""
        info = self.run.get("info")
        counted = member(info, "model_stats", "api_calls")
        held = len(self.builder.calls)
        # The reply that passes the cost limit is counted and thrown away.
        expected = held + 1 if "exit_cost" in outcome else held
        if isinstance(counted, int) and counted > expected:
            detail = f"of {counted:,} model calls, where the file records {held:,}"
            self.builder.anomalies.note("total", self.document.at(info), detail)

    def _from_snapshots(self) -> None:
        replies = deque(self.replies)
        cwd = self.project
        retry_unlogged = False
        first_reply = next((n for n, message in enumerate(self.history) if _is_reply(message)), len(self.history))
        following = self.history[:first_reply]
        for step in self.steps:
            with self.builder.anomalies.guard(place := self.document.at(step)):
                given = step.get("query", following)
                following = step.get("messages", following)
                is_ending = step is self.steps[-1] and "query" not in step
                if not any(given) or (is_ending and _GIVES_UP.match(as_text(step["response"]))):
                    continue
                accepted = bool(replies) and _same_turn(replies[0], step)
                reply = replies.popleft() if accepted else {"role": "assistant", "content": step["response"]}
                decoder = HistoryDecoder()
                parts = [part for message in given for part in decoder.parts(message)]
                if retry_unlogged:
                    parts.append(Part("notice", "user", label=RETRY, opaque=True))
                self._resend(parts, self.document.at(given[-1]))
                fidelity = "replayed" if retry_unlogged else "exact"
                self.transcript.call(None, decoder.parts(reply), place, fidelity=fidelity, cwd=cwd, **self.facts)
                cwd = _folder(step) or cwd
                # Version 1.0 does not log the two messages that a retry adds.
                retry_unlogged = not accepted and "query" not in step

    def _resend(self, parts: list[Part], place: Place) -> None:
        """Replaces the history with a snapshot, and declares the cuts that its placeholders show."""
        self.transcript.resend(parts, place)
        entered, left = self.transcript.changes_since(self.transcript.parent_input())
        results = (block for block in entered.values() if block.kind == "tool_result")
        rules = {block.call_id: placeholder_rule(block.text) for block in results}
        cleared = defaultdict(list)
        for number, block in left.items():
            if rule := rules.get(block.call_id):
                cleared[rule].append(number)
        for rule, numbers in cleared.items():
            self.transcript.cut("cleared", rule, numbers)
        if any(block.label == RETRY for block in left.values()):
            retry = [number for number, block in left.items() if block.label == RETRY or block.kind == "reply"]
            self.transcript.cut("rewound", "the end of a retry", retry)

    def _from_history(self) -> None:
        decoder = HistoryDecoder()
        processors = HistoryProcessors(self.transcript, member(self.config, "agent", "history_processors"))
        folders = self._folders()
        for message in self.history:
            with self.builder.anomalies.guard(place := self.document.at(message)):
                if not _is_reply(message):
                    processors.add(message, decoder.parts(message), place)
                elif message is self.replies[-1] and _GIVES_UP.match(text_of(message)):
                    break
                else:
                    processors.apply(place)
                    self.transcript.partial = not processors.known
                    cwd = next(folders, None) or self.project
                    self.transcript.call(None, decoder.parts(message), place, cwd=cwd, **self.facts)

    def _folders(self) -> Iterator[str | None]:
        """Each reply's folder. Version 0.x logs the state before a step, as a string. Later versions log it after."""
        if len(self.steps) != len(self.replies):
            return
        after = None
        for step in self.steps:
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
    """Whether the model wrote this message and the harness could use it."""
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
