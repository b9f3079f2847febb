"""The address that the user named, and the key that may go to it."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Literal

import httpx2

from inview.models.facts.errors import InviewError

Api = Literal["chat", "responses", "messages"]

KEY_VARIABLE = "INVIEW_REPLAY_KEY"
_ROUTES: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
# A provider's own key goes only to that provider, or to where the user's SDK is set to send it.
_PROVIDER_KEYS = (
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
)


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: httpx2.URL = field(repr=False)
    api: Api
    key_variable: str | None
    """The name of the environment variable that holds the key. None if no key is sent."""

    @property
    def address(self) -> str:
        """The URL to show and to store: without its query, which may hold a key."""
        return str(self.url.copy_with(query=None, fragment=None))

    @property
    def is_openai(self) -> bool:
        return self.url.host.endswith((".openai.com", ".azure.com"))

    @property
    def is_local(self) -> bool:
        try:
            return ip_address(self.url.host).is_loopback
        except ValueError:
            return self.url.host == "localhost"

    def key(self) -> str:
        return os.environ[self.key_variable].strip() if self.key_variable else ""


def endpoint_at(address: str, api: Api | None = None, key_variable: str | None = None) -> Endpoint:
    """`address` is a whole route, or a base URL as an SDK takes it. By default the route or the host gives the API."""
    url = _parsed(address)
    if url is None:
        raise InviewError("the endpoint must be an http or https address, such as http://localhost:8080/v1")
    if url.userinfo:
        raise InviewError(f"the endpoint must not hold a password; put the key in {KEY_VARIABLE}")
    path = url.path.rstrip("/")
    named = next((name for name, route in _ROUTES.items() if path.endswith(route)), None)
    if named and api and named != api:
        raise InviewError(f"the endpoint's path is that of the {named} API, but --api says {api}")
    api = api or named or ("messages" if url.host == "api.anthropic.com" else "chat")
    if not named:
        if not path or (api == "messages" and not path.endswith("/v1")):
            path += "/v1"
        path += _ROUTES[api]
    if key_variable and not _is_set(key_variable):
        raise InviewError("--key-env takes the name of an environment variable that is set, not the key itself")
    endpoint = Endpoint(url.copy_with(path=path), api, key_variable or _usual_key_variable(url))
    if not (endpoint.key().isascii() and endpoint.key().isprintable()):
        raise InviewError(f"the key in {endpoint.key_variable} has characters that no key has")
    return endpoint


def _parsed(address: str) -> httpx2.URL | None:
    try:
        url = httpx2.URL(address)
        is_valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if is_valid else None


def _usual_key_variable(url: httpx2.URL) -> str | None:
    if _is_set(KEY_VARIABLE):
        return KEY_VARIABLE
    for variable, base_variable, home in _PROVIDER_KEYS:
        # A key that is set beside a base URL is the gateway's, and not the provider's.
        base = _parsed(os.environ.get(base_variable) or home)
        if _is_set(variable) and base and (base.scheme, base.netloc) == (url.scheme, url.netloc):
            return variable
    return None


def _is_set(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())
