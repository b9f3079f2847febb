"""A stand-in on loopback for the four APIs, and a recording proxy in front of it, all in this process."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from inview.ingest.capture.messages import CallEnded, CallStarted, Checkpoint
from inview.ingest.capture.proxy import address_of, listening_socket, serving
from inview.ingest.capture.routes import plan_routes
from inview.ingest.capture.writer import CaptureWriter
from inview.ingest.loading.scan import load
from inview.ingest.recorder.output import RecordingFile

from providers import Handler, halves, provider, sse


def gemini(reply, name):
    def chunk(parts, **candidate):
        content = {"role": "model", "parts": parts}
        return {"responseId": name, "modelVersion": "gemini-test", "candidates": [{"content": content, **candidate}]}

    usage = {"usageMetadata": {"promptTokenCount": 40, "candidatesTokenCount": 7, "totalTokenCount": 47}}
    calls = [{"functionCall": {"name": reply.tool[1], "args": reply.tool[2]}}] if reply.tool else []
    first, second = halves(reply.text)
    whole = chunk([{"text": reply.text}, *calls], finishReason="STOP") | usage
    return whole, [chunk([{"text": first}])], [chunk([{"text": second}, *calls], finishReason="STOP") | usage]


class UpstreamHandler(Handler):
    """Adds Gemini. A test that sets `server.script` answers every request itself, given this handler."""

    def do_POST(self):
        server = self.server
        if server.script:
            return server.script(self)
        if "enerateContent" not in self.path:
            return super().do_POST()
        server.requests.append((json.loads(self.body()), self.headers))
        reply = server.replies.popleft()
        whole, first, rest = gemini(reply, f"id-{next(server.numbers)}")
        if "stream" in self.path:
            return self.send(reply, "text/event-stream", sse(first), sse(rest))
        return self.send(reply, "application/json", json.dumps(whole).encode())

    do_GET = do_POST

    def body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def answer(self, status, body=b"", headers=()):
        self.send_response_only(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def upstream():
    with provider() as server:
        server.RequestHandlerClass = UpstreamHandler
        server.script = None
        server.socket.listen(128)
        yield server


class SharedProxy:
    """One proxy for many tests. `begin` gives it a new file."""

    def __init__(self, server):
        self.server = server
        self._changed = threading.Condition()

    def begin(self, path):
        self.server.script = None
        self.server.replies.clear()
        self.server.requests.clear()
        with self._changed:
            self.path = path
            self.problems = []
            self._begun = datetime.now(UTC)
            self._own_calls = set()
            self._ended = 0
            self._writer = CaptureWriter(RecordingFile(path, self.problems.append), "test")

    def report(self, message):
        if isinstance(message, Checkpoint):
            message.reached.set_result(None)
            return
        with self._changed:
            if isinstance(message, CallStarted):
                # A call is reported after its reply is sent, so the last test's can come late.
                if message.time < self._begun:
                    return
                self._own_calls.add(message.number)
            self._writer.take(message)
            if isinstance(message, CallEnded) and message.number in self._own_calls:
                self._ended += 1
                self._changed.notify_all()

    def trace(self, calls):
        """The file as it is once this many calls have ended. It is still open."""
        with self._changed:
            assert self._changed.wait_for(lambda: self._ended >= calls, 60)
            (trace,) = load(self.path)
        return trace


@contextmanager
def proxied(url, report):
    """A proxy whose every upstream is `url`."""
    plan = plan_routes([url], {}, for_codex=True)
    with listening_socket(None) as listener, serving(listener, plan.routes, report):
        address = address_of(listener)
        yield SimpleNamespace(address=address, settings=plan.settings(address))
