"""Tells the writer what passes in one exchange, without holding any of it up."""

from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime

from aiohttp import ClientResponse, web
from yarl import URL

from inview.ingest.capture.messages import CallEnded, CallStarted, CaptureProblem, ReplyChunk
from inview.ingest.files import limits
from inview.ingest.recorder.endpoints import credentials_in, is_call, unrecorded_work


class ExchangeObserver:
    """It keeps nothing of an exchange that is no model call."""

    def __init__(self, number: int, request: web.BaseRequest, target: URL, report: Callable[[object], None]) -> None:
        self.reply: ClientResponse | None = None
        self._number = number
        self._request = request
        self._target = target
        self._report = report
        self._time = datetime.now(UTC)
        self._body: list[bytes] = []
        self._size = 0
        self._started = False
        self._records = request.method == "POST" and is_call(target.path)
        if request.method == "POST" and (problem := unrecorded_work(target.path)):
            report(CaptureProblem(problem))

    async def request_body(self) -> AsyncIterator[bytes]:
        async for chunk in self._request.content.iter_any():
            if self._may_keep(chunk):
                self._body.append(chunk)
            yield chunk

    def replied(self, chunk: bytes) -> None:
        if self._may_keep(chunk):
            self._start()
            self._report(ReplyChunk(self._number, chunk))

    def ended(self, failure: str | None) -> None:
        if self._records:
            self._start()
        # An agent that has had the last byte can hang up before the proxy is done.
        if self.reply and self.reply.content.at_eof() and not self.reply.content.exception():
            failure = None
        if self._started:
            self._report(CallEnded(self._number, failure))

    def _may_keep(self, chunk: bytes) -> bool:
        self._size += len(chunk)
        if self._records and self._size > limits.LINE_CHARACTERS:
            self._records = False
            self._report(CaptureProblem(f"a call of over {limits.in_words(limits.LINE_CHARACTERS)} was not recorded"))
        return self._records

    def _start(self) -> None:
        """Hands the request over. That waits until the reply has begun, so as not to compete with it."""
        if self._started:
            return
        self._started = True
        request = self._request
        started = CallStarted(
            number=self._number,
            time=self._time,
            host=self._target.host or "",
            path=self._target.path,
            credentials=credentials_in([*request.headers.items(), *request.query.items()]),
            body=self._body,
            encoding=request.headers.get("Content-Encoding", ""),
            status=self.reply.status if self.reply else None,
            reply_encoding=self.reply.headers.get("Content-Encoding", "") if self.reply else "",
        )
        self._report(started)
