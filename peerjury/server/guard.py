"""Who may reach the server, and with how much. One guard stands before the pages and the router."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peerjury.server.router.errors import Refused

TOKEN_VARIABLE = "PEERJURY_TOKEN"

_HARDENING = {"x-content-type-options": "nosniff", "x-frame-options": "DENY"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Lets a request through only whole, from the right caller, and within the size limit."""

    def __init__(self, app: ASGIApp, token: str | None, max_bytes: int) -> None:
        self._app, self._token, self._max_bytes = app, token, max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HARDENING.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check_caller(headers, scope["path"])
            if scope["method"] not in ("GET", "HEAD"):
                _check_sender(headers)
            unread = [await self._whole_body(headers, receive)]
        except Refused as refusal:
            return await refusal.response()(scope, receive, hardened)
        if unread[0]["type"] == "http.disconnect":
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, hardened)

    def _check_caller(self, headers: Headers, path: str) -> None:
        if self._token is None:
            # A hostile site can point its own name at 127.0.0.1, but cannot hide that name.
            if not is_loopback(_hostname(headers.get("host", ""))):
                raise Refused(
                    403,
                    "unknown_host",
                    "This server answers only as localhost or 127.0.0.1. "
                    f"To reach it by another name, start it with {TOKEN_VARIABLE} set.",
                )
        elif not hmac.compare_digest(_credential(headers), self._token.encode()):
            scheme = "Bearer" if path.startswith("/v1") else "Basic"
            raise Refused(
                401,
                "invalid_api_key",
                f"Give the server's {TOKEN_VARIABLE} as the API key, or in a browser as the "
                "password, with any user name.",
                headers={"www-authenticate": f'{scheme} realm="peerjury"'},
            )

    async def _whole_body(self, headers: Headers, receive: Receive) -> Message:
        """Count what arrives, since a chunked body declares no length."""
        body, size = bytearray(), int(headers.get("content-length", 0))
        while size <= self._max_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                return message
            body += message.get("body", b"")
            size = len(body)
            if size <= self._max_bytes and not message.get("more_body"):
                return {"type": "http.request", "body": bytes(body), "more_body": False}
        raise Refused(
            413,
            "request_too_large",
            f"The request is over {self._max_bytes:,} bytes. "
            "Send less, or start the server with a higher --max-request-mb.",
        )


def _check_sender(headers: Headers) -> None:
    """Refuse what another site makes a browser send. It cannot send JSON without asking first."""
    origin, host = headers.get("origin"), headers.get("host", "")
    foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
    if foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Refused(403, "cross_site", "Pages of other sites may not post to this server.")
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refused(415, "not_json", "Send JSON, with Content-Type: application/json.")


def _hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    given = value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return b""
    return given if scheme.lower() == "bearer" else b""
