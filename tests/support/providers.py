"""A stand-in on loopback for the three APIs. It answers from a queue of replies, and otherwise echoes."""

import gzip
import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

KEY = "made-up-key-0123456789"


@dataclass
class Reply:
    text: str = ""
    tool: tuple | None = None
    """Its id, name and arguments."""
    status: int = 200
    fault: str | None = None
    """After the first half of the text: `stall`, `drop` the connection, or send an `error` event."""
    gzip: bool = False
    id: str | None = None


def chat(reply, name):
    calls = [reply.tool] if reply.tool else []
    calls = [
        {"index": 0, "id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
        for i, n, a in calls
    ]
    head, stop = {"id": name, "model": "gpt-4.1", "created": 1}, "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": 40, "completion_tokens": 7, "total_tokens": 47}
    message = {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": stop}
    deltas = [{"role": "assistant", "content": half} for half in halves(reply.text)] + [{"tool_calls": calls or None}]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None if "role" in delta else stop}]}
        for delta in deltas
    ]
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, events[:1], [*events[1:], chunk | {"choices": [], "usage": usage}, "[DONE]"]


def responses(reply, name):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [part]}
    head = {"id": name, "object": "response", "model": "gpt-4.1", "created_at": 1, "output": []}
    whole = head | {"status": "completed", "output": [item], "usage": {"input_tokens": 40, "output_tokens": 7}}
    at = {"item_id": "m", "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", **at, "part": part | {"text": ""}},
        *({"type": "response.output_text.delta", **at, "delta": half, "logprobs": []} for half in halves(reply.text)),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    events = [event | {"sequence_number": number} for number, event in enumerate(events)]
    return whole, events[:4], events[4:]


def messages(reply, name):
    head = {"id": name, "type": "message", "role": "assistant", "model": "claude-test"}
    content = [{"type": "text", "text": reply.text}]
    content += [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in filter(None, [reply.tool])]
    whole = head | {"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": 40, "output_tokens": 7}}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": {"input_tokens": 40, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": half}}
            for half in halves(reply.text)
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return whole, events[:3], events[3:]


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def sse(events):
    named = (f"event: {e['type']}\n" if isinstance(e, dict) and "type" in e else "" for e in events)
    data = (e if isinstance(e, str) else json.dumps(e) for e in events)
    return "".join(f"{name}data: {one}\n\n" for name, one in zip(named, data, strict=True)).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.requests.append((body, self.headers))
        reply = server.replies.popleft() if server.replies else server.answer(body)
        shape = {"completions": chat, "responses": responses, "messages": messages}.get(self.path.split("/")[-1])
        if reply.status != 200 or not shape:
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": reply.text}}
            return self.send(reply, "application/json", json.dumps(error if shape else {"input_tokens": 3}).encode())
        whole, first, rest = shape(reply, reply.id or f"id-{next(server.numbers)}")
        if not body.get("stream"):
            data = json.dumps(whole).encode()
            return self.send(reply, "application/json", data[:20], data[20:])
        if reply.fault == "error":
            rest = [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]
        return self.send(reply, "text/event-stream", sse(first), sse(rest))

    def send(self, reply, kind, first, rest=b""):
        first, rest = (gzip.compress(first + rest), b"") if reply.gzip else (first, rest)
        self.send_response(reply.status)
        headers = {"content-type": kind, "content-length": len(first + rest), "retry-after-ms": 1}
        for name, value in (headers | ({"content-encoding": "gzip"} if reply.gzip else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = reply.fault in ("stall", "drop")
        with suppress(OSError):
            self.wfile.write(first)
            if reply.fault == "stall":
                self.server.stopping.wait()
            elif reply.fault != "drop":
                self.wfile.write(rest)

    def log_message(self, *_):
        pass


@contextmanager
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests, server.numbers = deque(), [], count(1)
        server.answer = lambda body: Reply(f"You said: {body['messages'][-1]['content']}")
        server.stopping, server.url = threading.Event(), f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
