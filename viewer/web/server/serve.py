"""Serves the viewer, with nothing sent anywhere else."""

import errno
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from inview.ingest.live.background import BackgroundLoad
from inview.ingest.live.following import Follower
from inview.ingest.live.inbox import Inbox
from inview.ingest.store.library import Store
from inview.models.facts.errors import InviewError
from inview.models.rules.policy import Policy
from inview.viewer.web.frame import main
from inview.viewer.web.server.access import AccessRules, Guard
from inview.viewer.web.server.otlp_route import otlp_routes
from inview.viewer.web.state.site import Site
from inview.viewer.web.state.urls import page_url
from inview.viewer.wording import palette

_PORTS = range(8501, 8601)
_LAST_WRITE_SECONDS = 15
_CONFIG = {
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 4096,
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": palette.ACCENT,
    "theme.dark.primaryColor": "#5b9bf0",
}


def serve(
    store: Store,
    policy: Policy | None,
    access: AccessRules,
    *,
    port: int | None,
    open_browser: bool,
    trace_id: str | None,
    loading: BackgroundLoad | None,
    follower: Follower | None,
    otlp: bool,
    tell: Callable[[str, str], None],
    warn: Callable[[str], None],
) -> None:
    store.traces()  # A store that cannot be opened is better refused here than on the first page.
    port = _free_port(access.address, port)
    root = _root_url(access.address, port)
    first_page = page_url("overview", trace=trace_id) if trace_id else ""
    url = f"{root}/{first_page}"
    shared = access.token is not None
    site = Site(store, policy, shared=shared, following=follower is not None, receiving=otlp, loading=loading)
    inbox = Inbox(store, policy, warn) if otlp else None

    def read_logs(stop: threading.Event) -> None:
        if loading:
            loading.run(stop)
        if follower:
            follower.run(stop)

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        tell(f"inview is at {url} (Ctrl+C stops it)", "bold")
        if inbox:
            settings = f"OTEL_EXPORTER_OTLP_ENDPOINT={root}"
            if site.shared:
                settings += ' OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20$INVIEW_TOKEN"'
            tell(f"To send it telemetry, set {settings}", "")
        stop = threading.Event()
        feeds = [read_logs, inbox.run] if inbox else [read_logs]
        threads = [threading.Thread(target=feed, args=[stop], daemon=True) for feed in feeds]
        for thread in threads:
            thread.start()
        if open_browser:
            threading.Timer(0.3, webbrowser.open, [url]).start()
        yield
        stop.set()
        # A thread that is inside DuckDB when Python ends aborts the process.
        for thread in threads:
            thread.join(_LAST_WRITE_SECONDS)

    def page() -> None:
        main(site)

    app = st.App(page, lifespan=lifespan, routes=otlp_routes(inbox), middleware=[Middleware(Guard, access, port)])
    # A visitor is shown that a page failed, and not the server's paths and code.
    details = {"client.showErrorDetails": "type"} if site.shared else {}
    app.run(config={**_CONFIG, **details, "server.address": access.address, "server.port": port})


def _root_url(address: str, port: int) -> str:
    """Where a browser on this machine reaches the server."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _free_port(address: str, asked_for: int | None) -> int:
    candidates = [asked_for] if asked_for else _PORTS
    for port in candidates:
        if _is_free(address, port):
            return port
    raise InviewError("that port is in use; choose another with --port")


def _is_free(address: str, port: int) -> bool:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InviewError(f"cannot listen on {address}: {error.strerror}") from None
        return False
    return True
