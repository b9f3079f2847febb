"""Records a small tool loop that uses the OpenAI SDK. A scripted server on loopback stands in for the model.

python -m inview.sample_traces.examples.own_loop [FILE]
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import TYPE_CHECKING, Any

from inview.ingest.recorder import Recorder

if TYPE_CHECKING:
    from openai import OpenAI

FILES = {"stock.csv": "item,count\nlamp,4\ndesk,11\nrug,0\n", "orders.csv": "item,ordered\nlamp,20\n"}
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS: Any = [
    {"type": "function", "function": {"name": "read_file", "description": "Read a file.", "parameters": PATH}}
]


def run(client: "OpenAI", recorder: Recorder) -> str:
    client = recorder.wrap(client)
    question = recorder.declare("Check stock.csv and orders.csv. Are we short of lamps?", objective=True)
    messages: list[Any] = [
        {"role": "system", "content": "You keep the stock of a furniture shop."},
        {"role": "user", "content": question},
    ]
    while True:
        reply = client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            assert call.type == "function"
            text = recorder.declare(FILES[json.loads(call.function.arguments)["path"]], source="business_state")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


class _ScriptedModel(BaseHTTPRequestHandler):
    """A model that opens one of the two files and describes both, which gives the audit something to find."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        read = {"name": "read_file", "arguments": '{"path": "stock.csv"}'}
        message: dict[str, Any] = {"tool_calls": [{"id": "call-1", "type": "function", "function": read}]}
        if request["messages"][-1]["role"] == "tool":
            message = {"content": "stock.csv lists 4 lamps. orders.csv shows that no more are on order."}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": request["model"], "choices": [choice]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def _stand_in() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _ScriptedModel) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Record a small tool loop against a scripted server on loopback.")
    parser.add_argument("file", nargs="?", default="own-loop.jsonl", help="the trace to write (default: %(default)s)")
    path = parser.parse_args(arguments).file
    try:
        from openai import DefaultHttpxClient, OpenAI
    except ImportError:
        sys.exit("This example needs the OpenAI SDK: pip install openai")
    with _stand_in() as url, Recorder(path, title="Are we short of lamps?", window=8000, constructed=True) as recorder:
        print(run(OpenAI(base_url=url, api_key="unused", http_client=DefaultHttpxClient(trust_env=False)), recorder))
        recorder.close("answered")
    if recorder.problems:
        sys.exit(2)
    print(f"\nNext: inview audit {recorder.path}")


if __name__ == "__main__":
    main()
