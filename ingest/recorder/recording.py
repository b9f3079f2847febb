"""Runs a recording's work one piece at a time, and keeps its failures from the agent."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import ValidationError

from inview.ingest.decoders.responses import Response
from inview.ingest.decoders.usage import with_billing
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.recorder.bedrock import BedrockStream
from inview.ingest.recorder.call_writer import CallWriter
from inview.ingest.recorder.endpoints import call_body, credentials_in, is_bedrock_stream, unrecorded_work
from inview.ingest.recorder.pending_call import PendingCall
from inview.models.facts.errors import first_problem


class Recording:
    """A queue of jobs that any thread may add to, and the calls that are under way."""

    def __init__(self, writer: CallWriter) -> None:
        self.writer = writer
        self.output = writer.output
        self._lock = threading.RLock()
        self._jobs = deque[tuple[str, Callable[[], object]]]()
        self._under_way: dict[PendingCall, None] = {}
        self._busy = False
        self._closed = False
        self._process = os.getpid()

    def do(self, what: str, job: Callable[[], object], *, wait: bool = True) -> None:
        """Runs a job in its turn. The garbage collector can end a stream in the middle of a job, so jobs queue."""
        if os.getpid() != self._process:
            self.output.problem("a forked process needs a recorder of its own")
            return
        self._jobs.append((what, job))
        if self._lock.acquire(blocking=wait):
            try:
                if not self._busy:
                    self._drain()
            finally:
                self._lock.release()

    def _drain(self) -> None:
        try:
            self._busy = True
            while self._jobs:
                self._run(*self._jobs.popleft())
        finally:
            self._busy = False

    def _run(self, what: str, job: Callable[[], object]) -> None:
        if self._closed:
            self.output.problem(f"{what} came after the recorder was closed")
            return
        with self.guard(what):
            job()
            if not self._closed:
                self.output.flush()

    @contextmanager
    def guard(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = type(error).__name__
            with suppress(Exception):
                reason = first_problem(error) if isinstance(error, ValidationError) else f"{reason}: {error}"
            self.output.problem(f"{what} was not recorded ({reason})")

    def listen(self, request: Any, agent: str | None, window: int | None) -> PendingCall | None:
        with self.guard("a call"):
            if request.method != "POST":
                return None
            secrets = credentials_in(request.headers.items())
            pending = self.start(request.url.path, lambda: request.content, secrets, caller=_caller())
            if pending:
                pending.agent = agent
                pending.window = window
            return pending
        return None

    def start(self, path: str, content: Callable[[], bytes], secrets: list[str], caller: object) -> PendingCall | None:
        """The call that a POST begins, if it is one."""
        body = call_body(path, content)
        if body is None:
            if problem := unrecorded_work(path):
                self.output.problem(problem)
            return None
        pending = PendingCall(body, self._end, compacts=path.endswith("/compact"), caller=caller)
        if is_bedrock_stream(path):
            pending.unframe = BedrockStream().events
        self.do("a call", lambda: self._begin(pending, secrets))
        return pending

    def close(self, outcome: str | None = None, reward: float | None = None) -> None:
        def finish() -> None:
            self._closed = True
            for loose_end in self.writer.loose_ends():
                self.output.problem(loose_end)
            self.output.close(outcome, reward)

        def abandon() -> None:
            for pending in list(self._under_way):
                pending.end()
            self.do("the outcome", finish)

        repeated = self._closed and outcome is None and reward is None
        if os.getpid() == self._process and not repeated:
            self.do("the outcome", abandon)

    def _begin(self, pending: PendingCall, secrets: list[str]) -> None:
        for secret in secrets:
            self.output.hide(secret.strip().rpartition(" ")[2])
        # A stream that was dropped and not closed must still come before the call that follows it.
        for earlier in list(self._under_way):
            if earlier.status and pending.continues(earlier):
                earlier.end()
        self._under_way[pending] = None

    def _end(self, pending: PendingCall) -> None:
        self.do("a call", lambda: self._write(pending), wait=not pending.collected)

    def _write(self, pending: PendingCall) -> None:
        self._under_way.pop(pending, None)
        if pending.status and 300 <= pending.status < 400:
            return
        try:
            response = pending.response()
        except MALFORMED:
            self.output.problem("a response could not be read, so its call has no output")
            response = Response()
        response.usage = with_billing(response.usage, provider=pending.provider)
        self.writer.add_call(pending, response)


def _caller() -> tuple[int, int]:
    task = None
    if asyncio := sys.modules.get("asyncio"):
        with suppress(RuntimeError):
            task = asyncio.current_task()
    return threading.get_ident(), id(task)
