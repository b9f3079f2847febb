"""Forwards an agent's requests to their upstreams, and the replies back, byte for byte and as they come."""

import asyncio
import logging
import os
import socket
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from inview.ingest.capture.messages import CaptureProblem, Checkpoint
from inview.ingest.capture.observer import ExchangeObserver
from inview.ingest.capture.routes import LOOPBACK, Route
from inview.ingest.capture.sockets import relay_socket
from inview.ingest.recorder.pending_call import ABANDONED
from inview.models.facts.errors import InviewError

# These are about one connection, and the proxy has two.
_HOP_HEADERS = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
_PROXY_HEADERS = {"proxy-authorization", "proxy-authenticate", "proxy-connection"}
_LONGEST_HEADER = 2**17
# Longer than any client keeps an idle connection, so that none is closed just as it is used again.
_IDLE_SECONDS = 24 * 3600
# How long a writer that is stuck may hold up a call.
_HANDOVER_SECONDS = 2
# The proxy makes the agent's connections, so it trusts what the agent was told to trust.
_CERTIFICATE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE")


class Proxy:
    def __init__(
        self, routes: Sequence[Route], session: aiohttp.ClientSession, report: Callable[[object], None]
    ) -> None:
        self._routes = {route.name: route for route in routes}
        self._session = session
        self._report = report
        self._numbers = count(1)
        self._latest_end: Checkpoint | None = None

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # A web page can reach loopback through a name of its own.
        if request.host.partition(":")[0] not in (LOOPBACK, "localhost"):
            return _refusal(403, f"use the address {LOOPBACK}")
        name = request.raw_path.partition("?")[0].removeprefix("/").partition("/")[0]
        route = self._routes.get(name)
        if route is None or not request.raw_path.startswith("/"):
            return _refusal(404, f"the path must start with one of /{', /'.join(self._routes)}")
        base = route.url
        if route.chatgpt_url and "ChatGPT-Account-ID" in request.headers:
            base = route.chatgpt_url
        target = URL(str(URL(base)) + request.raw_path.removeprefix(f"/{name}"), encoded=True)
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._socket(request, route, target)
        await self._hand_over_ended_calls()
        observer = ExchangeObserver(next(self._numbers), request, target, self._report)
        failure: str | None = ABANDONED
        try:
            response = await self._forward(request, target, observer, (base, f"http://{request.host}/{name}"))
            failure = None
            return response
        except aiohttp.ClientConnectorError as error:
            failure = self._unreachable(target, error)
            # The attempt is recorded too.
            async for _ in observer.request_body():
                pass
            return _refusal(502, failure)
        except (aiohttp.ClientError, ConnectionError):
            # The agent must find the reply broken off, and not ended.
            if request.transport and not request.transport.is_closing():
                failure = "the upstream broke off the connection"
                request.transport.close()
            raise asyncio.CancelledError from None
        finally:
            observer.ended(failure)
            self._latest_end = Checkpoint(Future())
            self._report(self._latest_end)

    async def _hand_over_ended_calls(self) -> None:
        """Waits until the writer has them, as it nearly always does already. A kill then loses only calls under way."""
        if self._latest_end and not self._latest_end.reached.done():
            await asyncio.wait([asyncio.wrap_future(self._latest_end.reached)], timeout=_HANDOVER_SECONDS)

    async def _forward(
        self, request: web.BaseRequest, target: URL, observer: ExchangeObserver, bases: tuple[str, str]
    ) -> web.StreamResponse:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with self._session.request(
            request.method,
            target,
            headers=_end_to_end(request.headers),
            data=observer.request_body() if request.body_exists else None,
            allow_redirects=False,
            proxy=_network_proxy(target.origin()),
        ) as reply:
            observer.reply = reply
            if reply.status == 401:
                self._report(CaptureProblem(f"{target.host} refused the agent's key (HTTP 401)"))
            response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=_end_to_end(reply.headers))
            if 300 <= reply.status < 400 and "Location" in reply.headers:
                response.headers["Location"] = _redirection(target, reply.headers["Location"], *bases)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                try:
                    await response.write(chunk)
                finally:
                    observer.replied(chunk)
            return response

    async def _socket(self, request: web.BaseRequest, route: Route, target: URL) -> web.StreamResponse:
        if route.falls_back_to_post and target.path.endswith("/responses"):
            return _refusal(426, "send this call as a POST")
        self._report(CaptureProblem("a WebSocket was passed on, and any calls in it were not recorded"))
        headers = _end_to_end(request.headers)
        try:
            return await relay_socket(request, self._session, target, headers, _network_proxy(target.origin()))
        except aiohttp.ClientError as error:
            return _refusal(502, self._unreachable(target, error))

    def _unreachable(self, target: URL, error: aiohttp.ClientError) -> str:
        reason = type(error).__name__
        if isinstance(error, aiohttp.ClientSSLError):
            reason = "its certificate is not trusted, or it does not speak TLS"
        elif isinstance(error, aiohttp.ClientConnectorDNSError):
            reason = "no such host"
        elif isinstance(error, OSError) and error.errno:
            reason = os.strerror(error.errno)
        problem = f"could not reach {target.origin()}: {reason}"
        self._report(CaptureProblem(problem))
        return problem


def listening_socket(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port or 0), backlog=1024)
    except OSError as error:
        raise InviewError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def address_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


@contextmanager
def serving(listener: socket.socket, routes: Sequence[Route], report: Callable[[object], None]) -> Iterator[None]:
    """Runs the proxy in a thread. `report` gets the writer's messages, and must not wait."""
    loop = asyncio.new_event_loop()
    stop = asyncio.Event()
    thread = threading.Thread(target=loop.run_until_complete, args=[_serve(listener, routes, report, stop)])
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()


async def _serve(
    listener: socket.socket, routes: Sequence[Route], report: Callable[[object], None], stop: asyncio.Event
) -> None:
    # Timeouts, retries, cookies and redirects are the agent's own business.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_trusted_certificates()),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
    ) as session:
        # What aiohttp logs of a bad request quotes its headers.
        silent = logging.Logger("inview.capture", logging.CRITICAL)
        server = web.Server(
            Proxy(routes, session, report).handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=silent,
            keepalive_timeout=_IDLE_SECONDS,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        await stop.wait()
        await runner.cleanup()


def _trusted_certificates() -> ssl.SSLContext:
    context = ssl.create_default_context()
    for variable in _CERTIFICATE_VARIABLES:
        if path := os.environ.get(variable):
            with suppress(OSError):
                context.load_verify_locations(path)
    return context


@cache
def _network_proxy(origin: URL) -> str | None:
    """The proxy that the network asks for. aiohttp's own lookup would also add passwords from `.netrc`."""
    if origin.host in (LOOPBACK, "localhost", "::1") or proxy_bypass(origin.raw_authority):
        return None
    proxies = getproxies()
    url = proxies.get(origin.scheme) or proxies.get("all")
    if url and "://" not in url:
        return f"http://{url}"
    return url


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    named = {name.strip().lower() for name in headers.get("Connection", "").split(",")}
    dropped = _HOP_HEADERS | _PROXY_HEADERS | named
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in dropped)


def _redirection(target: URL, location: str, upstream_base: str, proxy_base: str) -> str:
    """Where a redirect leads from the proxy. Within the upstream, that is through the proxy again."""
    with suppress(ValueError):
        location = str(target.join(URL(location, encoded=True)))
    if location.startswith(f"{upstream_base}/"):
        return proxy_base + location.removeprefix(upstream_base)
    return location


def _refusal(status: int, reason: str) -> web.Response:
    """An error in a shape that each provider's SDK shows."""
    error = {"type": "api_error", "message": f"inview capture: {reason}"}
    return web.json_response({"type": "error", "error": error}, status=status)
