"""Posts one request and reads its reply. It follows no redirect, and runs nothing that a reply asks for."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx2

from inview.ingest.decoders.responses import Response, read_response
from inview.ingest.files.records import Json
from inview.ingest.replay.endpoint import KEY_VARIABLE, Endpoint
from inview.ingest.replay.tools import as_object
from inview.models.analyses.cost.prices import price_of
from inview.models.analyses.replay.records import CalledTool, Reply
from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Invocation, Usage

Send = Callable[[Json], Reply]

_TIMEOUT = httpx2.Timeout(600, connect=10)
# The server did no work for these, so another try is not paid for twice.
_BUSY = (429, 503, 529)
_RETRY_SECONDS = (2, 8, 30)
_LONGEST_WAIT = 60
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_SHORTEST_SECRET = 8


@contextmanager
def sender(endpoint: Endpoint) -> Iterator[Send]:
    headers = {}
    if endpoint.api == "messages":
        headers["anthropic-version"] = "2023-06-01"
        if endpoint.key():
            headers["x-api-key"] = endpoint.key()
    elif endpoint.key():
        headers["authorization"] = f"Bearer {endpoint.key()}"
    # What is meant for this machine must not go to the environment's proxy.
    with httpx2.Client(headers=headers, timeout=_TIMEOUT, trust_env=not endpoint.is_local) as client:
        yield partial(_send, client, endpoint)


def list_price(endpoint: Endpoint, model: str, usage: Usage) -> float | None:
    served = usage.model_copy(update={"provider": endpoint.address})
    return price_of(Invocation(id="replay", model=model, usage=served)).dollars


def _send(client: httpx2.Client, endpoint: Endpoint, body: Json) -> Reply:
    answer = _post(client, endpoint, body)
    status = answer.status_code
    if status in (401, 403):
        if endpoint.key_variable:
            raise InviewError(f"{endpoint.address} refused the key in {endpoint.key_variable} (HTTP {status})")
        raise InviewError(f"{endpoint.address} wants a key (HTTP {status}); set {KEY_VARIABLE}, or give --key-env")
    if 300 <= status < 400:
        raise InviewError(f"{endpoint.address} redirects elsewhere (HTTP {status}); give the final address")
    response = _decoded(_without_key(answer.text, endpoint), status)
    if response is None:
        raise InviewError(f"{endpoint.address} gave no model's reply (HTTP {status}); check the address and --api")
    if response.error:
        raise InviewError(f"{endpoint.address} refused the request (HTTP {status}): {response.error[:300]}")
    calls = [part for part in response.parts if part.kind == "tool_call"]
    return Reply(
        text="\n".join(part.text for part in response.parts if part.kind == "reply"),
        calls=tuple(CalledTool(name=call.tool or "", arguments=call.text) for call in calls),
        cut_off=response.stop_reason in _CUT_OFF,
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        dollars=list_price(endpoint, body["model"], response.usage),
    )


def _post(client: httpx2.Client, endpoint: Endpoint, body: Json) -> httpx2.Response:
    try:
        answer = client.post(endpoint.url, json=body)
        for seconds in _RETRY_SECONDS:
            if answer.status_code not in _BUSY:
                break
            asked = answer.headers.get("retry-after", "")
            time.sleep(min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else seconds)
            answer = client.post(endpoint.url, json=body)
    except httpx2.HTTPError as error:
        reason = _without_key(str(error), endpoint) or type(error).__name__
        raise InviewError(f"no answer from {endpoint.address}: {reason}") from None
    return answer


def _decoded(text: str, status: int) -> Response | None:
    """The response, or None if it is no model API's."""
    body = as_object(text)
    if body is None or not any(body.get(key) is not None for key in ("choices", "output", "content", "error")):
        if status < 400 or status == 404 or text.lstrip().startswith("<"):
            return None
        return Response(error=text or "no reason given")
    try:
        return read_response(body, status)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _without_key(text: str, endpoint: Endpoint) -> str:
    """Some servers repeat the key in what they answer. A short one is a local server's dummy, and may be a word."""
    for secret in (endpoint.key(), *endpoint.url.params.get_list("key"), *endpoint.url.params.get_list("api-key")):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return text
