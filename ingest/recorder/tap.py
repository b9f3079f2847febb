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

from inview.ingest.recorder.pending_call import PendingCall

Listener = Callable[[Any], PendingCall | None]
"""Takes an HTTP request, and gives a pending call if it is a model call. It raises nothing."""


def tapped(client: Any, listener: Listener) -> Any:
    """A copy of an SDK's client that tells the listener of each request. Raises TypeError if there can be none."""
    refusal = (
        f"the recorder cannot hook {type(client).__name__}: "
        "wrap a client of the openai or anthropic package, or pass each call to `record`"
    )
    try:
        http = _twin(client._client, listener)
        copy = client.with_options(http_client=http)
        is_heard = copy._client is http
    except Exception as error:
        raise TypeError(refusal) from error
    if not is_heard:
        raise TypeError(refusal)
    return copy


def _twin(http: Any, listener: Listener) -> Any:
    """A twin that shares the HTTP client's connections and state. The client itself stays unheard."""
    if hasattr(type(http), "_inview_original"):
        http = http._inview_original
    twin = object.__new__(_twin_class(http.__class__))
    twin.__dict__ = http.__dict__
    twin._inview_original = http
    twin._inview_listener = listener
    return twin


@cache
def _twin_class(base: Any) -> type[Any]:
    def send(self: Any, request: Any) -> Any:
        pending = self._inview_listener(request)
        if pending is None:
            return base._send_single_request(self, request)
        with _failures_to(pending):
            return _listened_to(base._send_single_request(self, request), pending, _SyncRelay, "SyncByteStream")

    async def send_async(self: Any, request: Any) -> Any:
        pending = self._inview_listener(request)
        if pending is None:
            return await base._send_single_request(self, request)
        with _failures_to(pending):
            return _listened_to(await base._send_single_request(self, request), pending, _AsyncRelay, "AsyncByteStream")

    members = {
        "__slots__": ("_inview_original", "_inview_listener"),
        "_send_single_request": send_async if inspect.iscoroutinefunction(base._send_single_request) else send,
        # The SDKs close their connections when their HTTP client is collected, and these are the original's.
        "__del__": lambda self: None,
    }
    return type(base.__name__, (base,), members)


@contextmanager
def _failures_to(pending: PendingCall) -> Iterator[None]:
    try:
        yield
    except (GeneratorExit, StopAsyncIteration):
        raise
    except BaseException as error:
        pending.end(error)
        raise


def _listened_to(response: Any, pending: PendingCall, body: type, interface: str) -> Any:
    try:
        library = _http_library(response)
        pending.status = response.status_code
        if response.is_closed:
            # A mock transport hands over a response that is read already.
            pending.feed(response.content)
            pending.end(whole=True)
            return response
        encoding = response.headers.get("content-encoding", "identity")
        if encoding != "identity":
            pending.decode = lambda raw: _decoded(library, encoding, raw)
        response.stream = _body_class(body, getattr(library, interface))(response.stream, pending)
    except Exception as error:
        pending.end(error)
    return response


def _http_library(response: Any) -> Any:
    """The module, httpx or httpx2, that a response's class or one of its bases comes from."""
    packages = (base.__module__.partition(".")[0] for base in type(response).__mro__)
    return sys.modules[next(name for name in packages if name.startswith("httpx"))]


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
    """Stands in for a response's stream, and gives the pending call each chunk that the caller reads."""

    def __init__(self, stream: Any, pending: PendingCall) -> None:
        self._stream = stream
        self._pending = pending

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stream"), name)

    def __del__(self) -> None:
        self._pending.collected = True
        self._pending.end()


class _SyncRelay(_Relay):
    def __iter__(self) -> Iterator[bytes]:
        with _failures_to(self._pending):
            for chunk in self._stream:
                self._pending.feed(chunk)
                yield chunk
        self._pending.end(whole=True)

    def close(self) -> None:
        self._pending.end()
        self._stream.close()


class _AsyncRelay(_Relay):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncChunks(aiter(self._stream), self._pending)

    async def aclose(self) -> None:
        self._pending.end()
        await self._stream.aclose()


class _AsyncChunks(AsyncGenerator[bytes, None]):
    """Written out, since the event loop would finalise a real generator in a race with the one that it reads."""

    def __init__(self, chunks: Any, pending: PendingCall) -> None:
        self._chunks = chunks
        self._pending = pending

    async def asend(self, value: None) -> bytes:
        try:
            with _failures_to(self._pending):
                chunk: bytes = await anext(self._chunks)
        except StopAsyncIteration:
            self._pending.end(whole=True)
            raise
        self._pending.feed(chunk)
        return chunk

    async def athrow(self, *error: Any) -> Any:
        return await self._chunks.athrow(*error)

    async def aclose(self) -> None:
        if isinstance(self._chunks, AsyncGenerator):
            await self._chunks.aclose()
