"""`inview capture` with real processes, since they are the point. Every upstream is the local stand-in."""

import json
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from inview.ingest.capture.command import run_command
from inview.ingest.loading.scan import load

from serving import eventually, has_ended

AGENT = """
import json, os, sys, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Ahoy"}]}).encode()
reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
print(json.load(reply)["choices"][0]["message"]["content"], flush=True)
"""


def started(server, *arguments):
    program = [sys.executable, "-c", "from inview.viewer.cli.app import main; main()"]
    command = [*program, "capture", "-o", "run.jsonl", "--upstream", server.url, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.cluster
def test_a_command_is_recorded_and_keeps_its_output_and_status(inview, server):
    Path("run.jsonl").write_text("an earlier run")
    agent = [sys.executable, "-c", AGENT + "sys.exit(7)"]
    result = inview("capture", "-o", "run.jsonl", "--upstream", server.url, "--", *agent)
    assert (result.status, result.out) == (7, "You said: Ahoy\n")
    assert "Calls recorded: 1. To open: inview view run-2.jsonl" in result.err
    (trace,) = load("run-2.jsonl")
    assert (trace.outcome, trace.warnings, trace.invocations[0].fidelity) == ("exit status 7", (), "exact")
    assert stat.S_IMODE(Path("run-2.jsonl").stat().st_mode) == 0o600
    assert Path("run.jsonl").read_text() == "an earlier run"


@pytest.mark.cluster
def test_a_signal_reaches_the_command_and_ends_capture_the_same_way(server):
    with started(server, "--", sys.executable, "-c", AGENT + "import signal; signal.pause()") as capture:
        assert capture.stdout.readline() == "You said: Ahoy\n"
        capture.terminate()
        assert capture.wait(60) == -signal.SIGTERM
    assert load("run.jsonl")[0].outcome == "signal 15"


@pytest.mark.cluster
def test_alone_it_prints_the_settings_and_a_kill_keeps_the_calls(server):
    import psutil

    with started(server) as capture:
        name, _, url = capture.stdout.readline().strip().partition("=")
        assert name == "export OPENAI_BASE_URL"
        (writer,) = psutil.Process(capture.pid).children()
        for question in ("Ahoy", "In flight"):
            body = {"model": "m", "messages": [{"role": "user", "content": question}]}
            urlopen(f"{url}/chat/completions", json.dumps(body).encode()).read()
        capture.kill()
    eventually(lambda: has_ended(writer))
    assert "You said: Ahoy" in [block.text for block in load("run.jsonl")[0].blocks]


def test_a_command_that_cannot_start_raises():
    with pytest.raises(FileNotFoundError):
        run_command(["./no-such-agent"], {})


def test_a_wrong_address_or_a_taken_port_gets_one_line(inview, server):
    result = inview("capture", "--upstream", "localhost:11434")
    assert (result.status, result.err) == (2, "error: --upstream: not an address such as https://api.example.com/v1\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = inview("capture", "--upstream", server.url, "--port", port)
    assert (result.status, result.err) == (2, f"error: cannot listen on port {port}: Address already in use\n")


def test_a_missing_extra_is_named(inview, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    result = inview("capture", "--upstream", "not an address")
    assert result.status == 2 and "pip install '.[capture]'" in result.err
