"""Measures `inview capture` against a plain forwarder: python tests/benchmarks/capture.py

The upstream, the forwarder and the proxy are processes of their own, on loopback. The upstream answers at once, so
all of the time is overhead. The forwarder uses the proxy's HTTP stack and does nothing else. Requests go to the two in
turn, each with 1 MB of text that is new, so recording competes for the processor as much as it can.
"""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

ROUNDS = 100
STREAMS = 50
EVENTS = 20
EVENT_SECONDS = 0.05
MOST_RATIO = 1.5


def upstream_app():
    numbers = count()

    async def answer(request):
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        chunk = {"id": f"call-{next(numbers)}", "choices": [{"delta": {"content": "word "}}]}
        for _ in range(EVENTS):
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
            if "slow" in request.query:
                await asyncio.sleep(EVENT_SECONDS)
        await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application(client_max_size=2**24)
    app.router.add_post("/{path:.*}", answer)
    return app


async def forwarder_app(upstream):
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def forward(request):
        headers = {"Content-Length": request.headers["Content-Length"]}
        async with session.post(upstream + request.raw_path, data=request.content, headers=headers) as reply:
            response = web.StreamResponse(status=reply.status)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            return response

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


def serve(app):
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"URL=http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


@contextmanager
def started(*arguments):
    """Runs a server, and gives the address that it prints first."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip().partition("=")[2]
        finally:
            process.terminate()


def request_body(number, messages):
    history = [{"role": "user", "content": f"{number:06} {one:06} ".ljust(5200, "x")} for one in range(messages)]
    return json.dumps({"model": "test", "stream": True, "messages": history}).encode()


def first_byte_times(urls):
    connections = {url: HTTPConnection(urlsplit(url).netloc) for url in urls}
    times = {url: [] for url in urls}
    for number in range(ROUNDS):
        body = request_body(number, 200)
        # Each goes first as often as the other.
        for url in urls[::-1] if number % 2 else urls:
            start = time.perf_counter()
            connections[url].request("POST", urlsplit(url).path + "/chat/completions", body)
            reply = connections[url].getresponse()
            reply.read(1)
            times[url].append(time.perf_counter() - start)
            assert reply.read().endswith(b"[DONE]\n\n")
    return [times[url] for url in urls]


async def streams_at_once(url):
    """How many streams had begun before the first one ended, and the seconds that all took."""

    async def stream(session, number):
        async with session.post(f"{url}/chat/completions?slow", data=request_body(ROUNDS + number, 1)) as reply:
            await reply.content.read(1)
            began = time.perf_counter()
            assert (await reply.read()).endswith(b"[DONE]\n\n")
            return began, time.perf_counter()

    start = time.perf_counter()
    async with aiohttp.ClientSession() as session:
        spans = await asyncio.gather(*(stream(session, number) for number in range(STREAMS)))
    first_end = min(end for _, end in spans)
    return len([began for began, _ in spans if began < first_end]), time.perf_counter() - start


def measure(file):
    from inview.ingest import load

    with ExitStack() as stack:
        upstream = stack.enter_context(started(__file__, "upstream"))
        forwarder = stack.enter_context(started(__file__, "forwarder", upstream))
        inview = ["-c", "from inview.viewer.cli.app import main; main()"]
        proxy = stack.enter_context(started(*inview, "capture", "-o", str(file), "--upstream", upstream))
        plain, recorded = map(median, first_byte_times([forwarder, proxy]))
        _, plain_seconds = asyncio.run(streams_at_once(forwarder))
        at_once, seconds = asyncio.run(streams_at_once(proxy))
    (trace,) = load(file)
    whole = len([call for call in trace.invocations if not call.error])
    ratio = recorded / plain
    print(f"First byte, 1 MB, median of {ROUNDS}: {recorded * 1000:.2f} ms, forwarder {plain * 1000:.2f} ms")
    print(f"Ratio: {ratio:.2f} (at most {MOST_RATIO})")
    print(f"Streams at once: {at_once} of {STREAMS}, in {seconds:.2f} s, forwarder {plain_seconds:.2f} s")
    print(f"Recorded whole: {whole} of {ROUNDS + STREAMS}")
    return ratio <= MOST_RATIO and at_once == STREAMS and whole == ROUNDS + STREAMS


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["upstream"]:
            serve(upstream_app())
        case ["forwarder", url]:
            serve(forwarder_app(url))
        case _:
            with tempfile.TemporaryDirectory() as folder:
                sys.exit(0 if measure(Path(folder, "capture.jsonl")) else 1)
