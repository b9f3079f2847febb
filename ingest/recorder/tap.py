"""Listens to an SDK's HTTP client.

Every way to call a model (create, parse, stream, raw responses, tool runners) ends in one HTTP request, so that is
where this listens, and the SDK's own objects and exceptions reach the caller untouched. The hook is below `send`,
because the OpenAI SDK handles retries differently once `send` is overridden. Nothing here imports httpx or httpx2:
the classes come from the client at hand.
"""

import inspect
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from inview.ingest.recorder.capture import Capture

Listener = Callable[[Any], Capture | None]
"""Takes an HTTP request, and gives a capture if it is a model call. It raises nothing."""


def tapped(http: Any, listener: Listener) -> Any:
    """A twin that shares the client's connections and state. The client itself stays unheard."""
    http = http._inview_original if hasattr(type(http), "_inview_original") else http
    twin = object.__new__(_twin_class(http.__class__))
    twin.__dict__ = http.__dict__
    twin._inview_original, twin._inview_listener = http, listener
    return twin


@cache
def _twin_class(base: Any) -> type[Any]:
    def send(self: Any, request: Any) -> Any:
        if not (capture := self._inview_listener(request)):
            return base._send_single_request(self, request)
        with _failures_to(capture):
            return _listened_to(base._send_single_request(self, request), capture, _Body, "SyncByteStream")

    async def send_async(self: Any, request: Any) -> Any:
        if not (capture := self._inview_listener(request)):
            return await base._send_single_request(self, request)
        with _failures_to(capture):
            return _listened_to(await base._send_single_request(self, request), capture, _AsyncBody, "AsyncByteStream")

    members = {
        "__slots__": ("_inview_original", "_inview_listener"),
        "_send_single_request": send_async if inspect.iscoroutinefunction(base._send_single_request) else send,
        # The SDKs close their connections when their HTTP client is collected, and these are the original's.
        "__del__": lambda self: None,
    }
    return type(base.__name__, (base,), members)


@contextmanager
def _failures_to(capture: Capture) -> Iterator[None]:
    try:
        yield
    except (GeneratorExit, StopAsyncIteration):
        raise
    except BaseException as error:
        capture.end(error)
        raise


def _listened_to(response: Any, capture: Capture, body: type, interface: str) -> Any:
    try:
        library = next(filter(None, map(_http_library, type(response).__mro__)))
        capture.status = response.status_code
        if response.is_closed:
            # A mock transport hands over a response that is read already.
            capture.feed(response.content)
            capture.end(whole=True)
            return response
        if (encoding := response.headers.get("content-encoding", "identity")) != "identity":
            capture.decode = lambda raw: _decoded(library, encoding, raw)
        response.stream = _body_class(body, getattr(library, interface))(response.stream, capture)
    except Exception as error:
        capture.end(error)
    return response


def _http_library(kind: type) -> Any:
    name = kind.__module__.partition(".")[0]
    return sys.modules[name] if name.startswith("httpx") else None


def _decoded(library: Any, encoding: str, raw: bytes) -> bytes:
    """As much as can be decompressed."""
    response = library.Response(200, headers={"content-encoding": encoding}, content=iter([raw]))
    decoded = bytearray()
    with suppress(library.DecodingError):
        for chunk in response.iter_bytes():
            decoded += chunk
    return bytes(decoded)


@cache
def _body_class(body: type, interface: type) -> type[Any]:
    return type(body.__name__, (body, interface), {})


class _Relay:
    def __init__(self, stream: Any, capture: Capture) -> None:
        self._stream, self._capture = stream, capture

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stream"), name)

    def __del__(self) -> None:
        self._capture.collected = True
        self._capture.end()


class _Body(_Relay):
    def __iter__(self) -> Iterator[bytes]:
        with _failures_to(self._capture):
            for chunk in self._stream:
                self._capture.feed(chunk)
                yield chunk
        self._capture.end(whole=True)

    def close(self) -> None:
        self._capture.end()
        self._stream.close()


class _AsyncBody(_Relay):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncChunks(aiter(self._stream), self._capture)

    async def aclose(self) -> None:
        self._capture.end()
        await self._stream.aclose()


class _AsyncChunks(AsyncGenerator[bytes, None]):
    """Written out, since the event loop would finalise a real generator in a race with the one that it reads."""

    def __init__(self, chunks: Any, capture: Capture) -> None:
        self._chunks, self._capture = chunks, capture

    async def asend(self, value: None) -> bytes:
        try:
            with _failures_to(self._capture):
                chunk: bytes = await anext(self._chunks)
        except StopAsyncIteration:
            self._capture.end(whole=True)
            raise
        self._capture.feed(chunk)
        return chunk

    async def athrow(self, *error: Any) -> Any:
        return await self._chunks.athrow(*error)

    async def aclose(self) -> None:
        if isinstance(self._chunks, AsyncGenerator):
            await self._chunks.aclose()
