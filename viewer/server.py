"""Serves the viewer on loopback, with nothing sent anywhere else."""

import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inview.ingest.store.library import Store
from inview.models.errors import InviewError
from inview.models.policy import Policy
from inview.viewer import palette, terminal
from inview.viewer.app import main

_ADDRESS = "127.0.0.1"
_HOSTS = [_ADDRESS, "localhost"]
_PORTS = range(8501, 8601)
# Should trace text ever be taken for markup, the browser still fetches nothing that it names.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)
_CONFIG = {
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.address": _ADDRESS,
    "server.allowedHosts": _HOSTS,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 4096,
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": palette.ACCENT,
    "theme.dark.primaryColor": "#5b9bf0",
}


class _ContentPolicy:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        await self.app(scope, receive, with_policy)


def serve(store: Store, policy: Policy | None, port: int | None, open_browser: bool, trace_id: str | None) -> None:
    store.traces()  # A store that cannot be opened is better refused here than on the first page.
    port = next(filter(_is_free, [port] if port else _PORTS), None)
    if port is None:
        raise InviewError("that port is in use; choose another with --port")
    url = f"http://{_ADDRESS}:{port}/" + (f"timeline?{urlencode({'trace': trace_id})}" if trace_id else "")

    @asynccontextmanager
    async def announce(app: st.App) -> AsyncIterator[None]:
        terminal.tell(f"inview is at {url} (Ctrl+C stops it)", "bold")
        if open_browser:
            threading.Timer(0.3, webbrowser.open, [url]).start()
        yield

    def page() -> None:
        main(store, policy)

    middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=_HOSTS), Middleware(_ContentPolicy)]
    st.App(page, lifespan=announce, middleware=middleware).run(config={**_CONFIG, "server.port": port})


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_ADDRESS, port)).close()
    except OSError:
        return False
    return True
