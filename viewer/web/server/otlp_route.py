"""Receives OTLP over HTTP, with the status codes that its specification gives."""

import gzip
import io
import re
import zlib
from functools import partial

from google.rpc.status_pb2 import Status
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route

from inview.ingest.files import limits
from inview.ingest.live.inbox import Inbox
from inview.ingest.live.otlp_messages import JSON, PROTOBUF, SIGNALS, BadRequest, Signal, decode, encode, split_by_trace
from inview.ingest.store.database import StoreError

_METHODS = ["GET", "POST", "PUT"]
_SIGNAL_AT_END = re.compile(rf"/v1/({'|'.join(SIGNALS)})/*$")
_ENCODINGS = ("identity", "gzip", "deflate")
_TOO_LARGE = f"the body is larger than the limit of {limits.in_words(limits.OTLP_BODY_BYTES)}, packed or unpacked"


def otlp_routes(inbox: Inbox | None) -> list[Route]:
    """One route a signal. Without an inbox they still exist and refuse, or the viewer would answer with its page."""
    routes = [Route(f"/v1/{name}", partial(_export, inbox, SIGNALS[name]), methods=_METHODS) for name in SIGNALS]
    return [*routes, Route("/{path:path}", partial(_misaddressed, inbox), methods=["POST"])]


async def _misaddressed(inbox: Inbox | None, request: Request) -> Response:
    """Takes or refuses any other POST. The viewer would redirect it, and exporters count a redirect as success."""
    if found := _SIGNAL_AT_END.search(request.scope["path"]):
        return await _export(inbox, SIGNALS[found[1]], request)
    return failure(404, "send spans to /v1/traces, and log records to /v1/logs", media_type_of(request))


def media_type_of(connection: HTTPConnection) -> str:
    return connection.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _export(inbox: Inbox | None, signal: Signal, request: Request) -> Response:
    media_type = media_type_of(request)
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    if request.method != "POST":
        return failure(405, "send a POST", media_type, {"Allow": "POST"})
    if media_type not in (PROTOBUF, JSON):
        return failure(415, f"send {PROTOBUF} or {JSON}", media_type)
    if inbox is None:
        return failure(404, "start inview view with --otlp to receive telemetry", media_type)
    if encoding not in _ENCODINGS:
        return failure(415, "only gzip and deflate are accepted as content encodings", media_type)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.OTLP_BODY_BYTES:
                return failure(413, _TOO_LARGE, media_type)
    except ClientDisconnect:
        return failure(400, "the body was cut off", media_type)
    return await run_in_threadpool(_take, inbox, signal, bytes(body), media_type, encoding)


def _unpacked(body: bytes, encoding: str) -> bytes:
    """The body unpacked, as far as one byte past the limit."""
    most = limits.OTLP_BODY_BYTES + 1
    if encoding == "gzip":
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)
    if encoding == "deflate":
        stream = zlib.decompressobj()
        unpacked = stream.decompress(body, most)
        if len(unpacked) < most and not stream.eof:
            raise EOFError("it is cut off")
        return unpacked
    return body


def _take(inbox: Inbox, signal: Signal, body: bytes, media_type: str, encoding: str) -> Response:
    try:
        body = _unpacked(body, encoding)
    except (OSError, EOFError, zlib.error) as error:
        return failure(400, f"the body cannot be unpacked: {error}", media_type)
    if len(body) > limits.OTLP_BODY_BYTES:
        return failure(413, _TOO_LARGE, media_type)
    try:
        found = split_by_trace(signal, decode(signal, body, media_type))
        inbox.take(found.requests)
    except BadRequest as error:
        return failure(400, str(error), media_type)
    except StoreError as error:
        inbox.tell_once(f"error: {error}")
        return failure(503, "it could not be stored; send it again", media_type, {"Retry-After": "5"})
    # Most exporters never read a partial success. Metrics and plain log lines are not for inview, so are no failure.
    if found.rejected and signal is SIGNALS["traces"]:
        inbox.tell_once(f"warning: some spans were refused: {found.reason}")
        if not found.requests:
            return failure(400, f"nothing was taken: {found.reason}", media_type)
    fields = {}
    if found.rejected:
        fields["partial_success"] = {signal.rejected: found.rejected, "error_message": found.reason}
    return Response(encode(signal.response(**fields), media_type), media_type=media_type)


def failure(status: int, message: str, media_type: str, headers: dict[str, str] | None = None) -> Response:
    media_type = media_type if media_type == PROTOBUF else JSON
    return Response(encode(Status(message=message), media_type), status, headers, media_type)
