"""Runs the viewer on a loopback port."""

import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection

import psutil

INVIEW = (sys.executable, "-c", "from inview.viewer.cli.app import main; main()")


@contextmanager
def reserved_port():
    """A port for a server. On Linux it stays bound, so that nothing else is given it, and the server can share it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port


@contextmanager
def viewer(*arguments, command=INVIEW, **options):
    def answers():
        """A connection alone proves nothing: the viewer listens for a moment, to see whether the port is free."""
        assert server.poll() is None, "the viewer stopped"
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as client, suppress(OSError):
            client.request("GET", "/_stcore/health")
            return client.getresponse().status != HTTPStatus.SERVICE_UNAVAILABLE

    with reserved_port() as port:
        whole_command = [*command, "view", "--no-browser", "--port", str(port), *map(str, arguments)]
        with subprocess.Popen(whole_command, **options) as server:
            try:
                eventually(answers)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()


def eventually(holds):
    """Waits for another process. The bound only keeps a failure from hanging."""
    for _ in range(1200):
        if found := holds():
            return found
        time.sleep(0.1)
    raise AssertionError("it never came to hold")


def has_ended(process):
    """Whether a psutil process has. One whose parent was killed may never be reaped."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
