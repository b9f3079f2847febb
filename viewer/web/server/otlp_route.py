"""Receives OTLP over HTTP, with the status codes that its specification gives."""

import gzip
import io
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
_TOO_LARGE = f"the body is larger than the limit of {limits.in_words(limits.OTLP_BODY_BYTES)}, packed or unpacked"


def otlp_routes(inbox: Inbox | None) -> list[Route]:
    """One route a signal. Without an inbox they still exist and refuse, or the viewer would answer with its page."""
    return [Route(f"/v1/{name}", partial(_export, inbox, signal), methods=_METHODS) for name, signal in SIGNALS.items()]


def media_type_of(connection: HTTPConnection) -> str:
    return connection.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _export(inbox: Inbox | None, signal: Signal, request: Request) -> Response:
    media_type = media_type_of(request)
    encoding = request.headers.get("content-encoding", "identity").lower()
    if request.method != "POST":
        return failure(405, "send a POST", media_type, {"Allow": "POST"})
    if media_type not in (PROTOBUF, JSON):
        return failure(415, f"send {PROTOBUF} or {JSON}", media_type)
    if inbox is None:
        return failure(404, "start inview view with --otlp to receive telemetry", media_type)
    if encoding not in ("identity", "gzip"):
        return failure(415, "only gzip is accepted as a content encoding", media_type)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.OTLP_BODY_BYTES:
                return failure(413, _TOO_LARGE, media_type)
    except ClientDisconnect:
        return failure(400, "the body was cut off", media_type)
    return await run_in_threadpool(_take, inbox, signal, bytes(body), media_type, encoding == "gzip")


def _take(inbox: Inbox, signal: Signal, body: bytes, media_type: str, packed: bool) -> Response:
    if packed:
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.OTLP_BODY_BYTES + 1)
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
        inbox.tell(f"error: {error}")
        return failure(503, "it could not be stored; send it again", media_type, {"Retry-After": "5"})
    fields = {}
    if found.rejected:
        fields["partial_success"] = {signal.rejected: found.rejected, "error_message": found.reason}
    return Response(encode(signal.response(**fields), media_type), media_type=media_type)


def failure(status: int, message: str, media_type: str, headers: dict[str, str] | None = None) -> Response:
    media_type = media_type if media_type == PROTOBUF else JSON
    return Response(encode(Status(message=message), media_type), status, headers, media_type)
