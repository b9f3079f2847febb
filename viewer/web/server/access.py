"""Who may reach the viewer. One guard stands before every route: pages, uploads, downloads, sockets and OTLP."""

import hmac
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import parse_qs, quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from inview.models.facts.errors import InviewError
from inview.viewer.web.server.otlp_route import failure, media_type_of

_SHORTEST_TOKEN = 16
_LONGEST_FORM = 4096
_COOKIE_SECONDS = 30 * 86400
_POLICY_VIOLATION = 1008
# Should trace text ever be taken for markup, the browser still fetches nothing that it names.
_CONTENT_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)
_SIGN_IN = """<!doctype html><html lang="en"><meta charset="utf-8"><title>inview</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style>form {{ font: 1rem/1.5 system-ui; display: grid; gap: .6rem; width: 22rem; margin: 22vh auto }}
input, button {{ font: inherit; padding: .45rem .6rem }} h1, p {{ margin: 0 }}</style>
<form method="post"><h1>inview</h1><p>{message}</p><label for="token">Access token</label>
<input id="token" name="token" type="password" autocomplete="current-password" autofocus required>
<button>Open</button></form></html>"""


@dataclass(frozen=True)
class AccessRules:
    """Where the server listens, and the token that a visitor must show."""

    address: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    hosts: tuple[str, ...] = ()
    """The names under which a proxy serves it."""

    def __post_init__(self) -> None:
        if self.token is None and (self.hosts or not _is_loopback(self.address)):
            raise InviewError(
                f"serving beyond this machine needs an access token: set INVIEW_TOKEN to {_SHORTEST_TOKEN} or more "
                "random characters"
            )
        if self.token is not None and not (len(self.token) >= _SHORTEST_TOKEN and self.token.isascii()):
            raise InviewError(f"an access token is {_SHORTEST_TOKEN} or more ASCII characters")

    def answers_to(self, host: str) -> bool:
        """Whether this Host header is served. It matters on loopback too: another site can point its name there."""
        if not self.hosts and not _is_loopback(self.address):
            return True
        name = _hostname(host)
        return _is_loopback(name) or name in map(_hostname, (self.address, *self.hosts))


class Guard:
    """Middleware that applies the access rules, and adds the security headers to every response."""

    def __init__(self, app: ASGIApp, access: AccessRules, port: int) -> None:
        self.app = app
        self.access = access
        self.token = (access.token or "").encode()
        # Browsers share cookies between a host's ports.
        self.cookie_name = f"inview-{port}"
        self.cookie_value = hmac.new(self.token, b"browser", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({"Content-Security-Policy": _CONTENT_POLICY, "X-Content-Type-Options": "nosniff"})
            await send(message)

        app = await self._responder(scope, receive)
        await app(scope, receive, with_policy)

    async def _responder(self, scope: Scope, receive: Receive) -> ASGIApp:
        """What answers a request: the viewer, or else the guard itself."""
        if scope["type"] == "lifespan":
            return self.app
        refusal = await self._refusal(HTTPConnection(scope), receive)
        if refusal is None:
            return self.app
        return refusal if scope["type"] == "http" else WebSocketClose(_POLICY_VIOLATION)

    async def _refusal(self, connection: HTTPConnection, receive: Receive) -> Response | None:
        host = connection.headers.get("host", "")
        origin = connection.headers.get("origin")
        if not self.access.answers_to(host):
            return PlainTextResponse("This host name is not served. See --allow-host.", 400)
        if origin is not None and origin.partition("://")[2] != host:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not self.token or self._is_signed_in(connection):
            return None
        if connection.scope["path"].startswith("/v1/"):
            return failure(
                401, "send Authorization: Bearer TOKEN", media_type_of(connection), {"WWW-Authenticate": "Bearer"}
            )
        return await self._sign_in(connection, receive)

    def _is_signed_in(self, connection: HTTPConnection) -> bool:
        cookie = connection.cookies.get(self.cookie_name, "")
        if hmac.compare_digest(cookie.encode(), self.cookie_value.encode()):
            return True
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self._is_token(bearer)

    async def _sign_in(self, connection: HTTPConnection, receive: Receive) -> Response:
        """Shows the sign-in form, or checks the token that the form sent."""
        message = "This server holds a team's traces."
        if connection.scope.get("method") == "POST" and "urlencoded" in connection.headers.get("content-type", ""):
            if self._is_token(await _token_in_form(Request(connection.scope, receive))):
                return self._admission(connection)
            message = "That is not the token."
        return HTMLResponse(_SIGN_IN.format(message=message), 401, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, offered: str) -> bool:
        return hmac.compare_digest(offered.strip().encode(), self.token.strip())

    def _admission(self, connection: HTTPConnection) -> Response:
        """Sets the cookie, and leads back to the link that was asked for."""
        url = "/" + quote(connection.scope["path"].lstrip("/"))
        if query := connection.scope["query_string"].decode(errors="replace"):
            url += f"?{query}"
        response = RedirectResponse(url, 303)
        secure = connection.headers.get("origin", "").startswith("https:")
        response.set_cookie(self.cookie_name, self.cookie_value, max_age=_COOKIE_SECONDS, httponly=True, secure=secure)
        return response


async def _token_in_form(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return ""
    return parse_qs(body.decode(errors="replace")).get("token", [""])[0]


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
