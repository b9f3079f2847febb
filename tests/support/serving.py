"""Runs the viewer on a loopback port."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

INVIEW = (sys.executable, "-c", "from inview.viewer.cli.app import main; main()")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def viewer(*arguments, command=INVIEW, **options):
    port = free_port()
    with subprocess.Popen(
        [*command, "view", "--no-browser", "--port", str(port), *map(str, arguments)], **options
    ) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, "the viewer stopped"
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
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
