"""Who may reach the viewer, tried on a real server."""

import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from inview.viewer.web.server.access import AccessRules

from serving import INVIEW, eventually, viewer
from stores import folder_of_logs

TOKEN = "a-made-up-token-for-tests"
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "YSBtYWRlLXVwIG5vbmNlIQ==",
}
ROUTES = [
    ("GET", "/", {}),
    ("GET", "/audit?trace=x", {}),
    ("GET", "/media/0123.html", {}),
    ("GET", "/_stcore/health", {}),
    ("PUT", "/_stcore/upload_file/a/b", {}),
    ("POST", "/v1/traces", {"Content-Type": "application/x-protobuf"}),
    ("GET", "/_stcore/stream", SOCKET),
]


def ask(url, method, path, headers, body=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    connection.request(method, path, body, headers)
    answer = connection.getresponse()
    connection.close()
    return answer


def statuses(url, **headers):
    return [ask(url, method, path, own | headers).status for method, path, own in ROUTES]


@pytest.mark.cluster
def test_on_loopback_a_foreign_host_or_origin_is_refused_on_every_route():
    with viewer("--otlp") as url:
        assert statuses(url, Origin=url)[-2:] == [200, 101]
        assert statuses(url, Host="elsewhere.example") == [400] * 6 + [403]
        assert ask(url, "GET", "/v1/traces", {}).status == 405
        for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
            assert statuses(url, Origin=origin) == [403] * 7
        assert "default-src 'self'" in ask(url, "GET", "/", {"Host": "localhost"}).getheader("Content-Security-Policy")


@pytest.mark.cluster
def test_the_token_guards_every_route():
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with viewer("--otlp", "--token", TOKEN, "--allow-host", "traces.example") as url:
        for wrong in ({}, {"Authorization": "Bearer wr\xf6ng"}, {"Cookie": f"inview-{urlsplit(url).port}=1"}):
            assert statuses(url, **wrong) == [401] * 6 + [403]
        assert ask(url, "POST", "/", form, "token=wrong").status == 401
        admitted = ask(url, "POST", "//audit?trace=x", form, f"token={TOKEN}")
        assert (admitted.status, admitted.getheader("Location")) == (303, "/audit?trace=x")
        cookie, *flags = admitted.getheader("Set-Cookie").split("; ")
        assert TOKEN not in cookie and {"HttpOnly", "SameSite=lax"} <= set(flags)
        for right in ({"Cookie": cookie}, {"Authorization": f"Bearer {TOKEN}", "Host": "traces.example"}):
            found = statuses(url, **right)
            assert (found[:2], found[-2:]) == ([200, 200], [200, 101])


@pytest.mark.parametrize(
    "options", [["--host", "0.0.0.0"], ["--host", "::"], ["--allow-host", "traces.example"], ["--token", "short"]]
)
def test_serving_others_needs_a_good_token(options, inview, monkeypatch):
    monkeypatch.setattr("inview.viewer.web.server.serve.serve", None)
    refused = inview("view", *options)
    assert (refused.status, "access token" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("access", "host", "answered"),
    [
        (AccessRules(), "[::1]:8501", True),
        (AccessRules(), "localhost.elsewhere.example", False),
        (AccessRules(), "[", False),
        (AccessRules(token=TOKEN), "traces.example", False),
        (AccessRules("0.0.0.0", TOKEN), "traces.example:8501", True),
        (AccessRules("0.0.0.0", TOKEN, ("traces.example",)), "elsewhere.example", False),
    ],
)
def test_which_names_are_answered(access, host, answered):
    assert access.answers_to(host) is answered


@pytest.mark.cluster
def test_two_loads_the_receiver_and_a_reader_work_at_once(store, tmp_path):
    def send(number):
        values = {"gen_ai.operation.name": "chat", "gen_ai.response.id": f"r{number}", "gen_ai.request.model": "m"}
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        span = {"traceId": f"{number:032x}", "spanId": f"{number:016x}", "name": "chat", "attributes": pairs}
        body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        tries = (ask(url, "POST", "/v1/traces", {"Content-Type": "application/json"}, body).status for _ in range(5))
        return next((status for status in tries if status != 503), 503)

    folders = [folder_of_logs(tmp_path / f"logs{side}", 20, start=20 * side) for side in (0, 1)]
    with viewer("--otlp") as url, ThreadPoolExecutor(3) as pool:
        loads, sent = [subprocess.Popen([*INVIEW, "ingest", path], stdout=subprocess.DEVNULL) for path in folders], []
        while not sent or (len(sent) < 300 and any(process.poll() is None for process in loads)):
            sent += pool.map(send, range(len(sent) + 1, len(sent) + 4))
            store.traces()
        assert ([process.wait(600) for process in loads], set(sent)) == ([0, 0], {200})
        eventually(lambda: len(store.traces()) == 40 + len(sent))
