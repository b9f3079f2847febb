"""Runs a recording's work one piece at a time, and keeps its failures from the agent."""

import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import ValidationError

from inview.ingest.decoders.responses import Response
from inview.ingest.files.anomalies import MALFORMED
from inview.ingest.files.records import parse
from inview.ingest.recorder.capture import Capture
from inview.ingest.recorder.journal import Journal
from inview.models.facts.errors import first_problem

_ENDPOINTS = ("/chat/completions", "/responses", "/responses/compact", "/messages")
_CREDENTIAL = re.compile(r"auth|(?<!idempotency-)key|token|secret|cookie", re.IGNORECASE)


class Recording:
    def __init__(self, journal: Journal) -> None:
        self.journal, self.output = journal, journal.output
        self._lock = threading.RLock()
        self._jobs = deque[tuple[str, Callable[[], object]]]()
        self._under_way: dict[Capture, None] = {}
        self._busy = self._closed = False
        self._process = os.getpid()

    def do(self, what: str, job: Callable[[], object], *, wait: bool = True) -> None:
        """The garbage collector can end a dropped stream in the middle of a job, so a job within a job waits."""
        if os.getpid() != self._process:
            return self.output.problem("a forked process needs a recorder of its own")
        self._jobs.append((what, job))
        if self._lock.acquire(blocking=wait):
            try:
                if not self._busy:
                    self._drain()
            finally:
                self._lock.release()
        return None

    def _drain(self) -> None:
        try:
            self._busy = True
            while self._jobs:
                self._run(*self._jobs.popleft())
        finally:
            self._busy = False

    def _run(self, what: str, job: Callable[[], object]) -> None:
        if self._closed:
            return self.output.problem(f"{what} came after the recorder was closed")
        with self.guard(what):
            job()
            if not self._closed:
                self.output.flush()
        return None

    @contextmanager
    def guard(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = type(error).__name__
            with suppress(Exception):
                reason = first_problem(error) if isinstance(error, ValidationError) else f"{reason}: {error}"
            self.output.problem(f"{what} was not recorded ({reason})")

    def listen(self, request: Any, agent: str | None, window: int | None) -> Capture | None:
        with self.guard("a call"):
            if request.method != "POST" or not request.url.path.endswith(_ENDPOINTS):
                return None
            body = parse(request.content.decode(errors="replace"))
            # A message posted to an assistant's thread has the same path.
            if request.url.path.endswith("/messages") and "messages" not in body:
                return None
            secrets = [value for name, value in request.headers.items() if _CREDENTIAL.search(name)]
            capture = Capture(body, self._end, agent, window, request.url.path.endswith("/compact"), _caller())
            self.do("a call", lambda: self._begin(capture, secrets))
            return capture
        return None

    def close(self, outcome: str | None = None, reward: float | None = None) -> None:
        def finish() -> None:
            self._closed = True
            for loose_end in self.journal.loose_ends():
                self.output.problem(loose_end)
            self.output.close(outcome, reward)

        def abandon() -> None:
            for capture in list(self._under_way):
                capture.end()
            self.do("the outcome", finish)

        if os.getpid() == self._process and not (self._closed and outcome is None and reward is None):
            self.do("the outcome", abandon)

    def _begin(self, capture: Capture, secrets: list[str]) -> None:
        for secret in secrets:
            self.output.hide(secret.strip().rpartition(" ")[2])
        # A stream that was dropped and not closed must still come before the call that follows it.
        for earlier in list(self._under_way):
            if earlier.status and capture.continues(earlier):
                earlier.end()
        self._under_way[capture] = None

    def _end(self, capture: Capture) -> None:
        self.do("a call", lambda: self._write(capture), wait=not capture.collected)

    def _write(self, capture: Capture) -> None:
        self._under_way.pop(capture, None)
        if capture.status and 300 <= capture.status < 400:
            return
        try:
            response = capture.response()
        except MALFORMED:
            self.output.problem("a response could not be read, so its call has no output")
            response = Response()
        self.journal.add_call(capture, response)


def _caller() -> tuple[int, int]:
    task = None
    if asyncio := sys.modules.get("asyncio"):
        with suppress(RuntimeError):
            task = asyncio.current_task()
    return threading.get_ident(), id(task)
