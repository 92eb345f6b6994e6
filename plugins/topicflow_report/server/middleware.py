"""Validation of each request's host, size and permission to write, and the security headers of each response."""

import socket
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 1 << 20
_LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback IP address."""
    return host.lower() == "localhost" or (_is_ip_address(host) and ip_address(host).is_loopback)


def is_allowed_host(host_header: str, server_host: str) -> bool:
    """Return whether `host_header` identifies the server that listens on `server_host`.

    This prevents DNS rebinding, which needs a domain name. A server on a non-loopback interface therefore accepts any
    IP address, but only its own host names.
    """
    try:
        hostname = urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return False
    if hostname in _LOOPBACK_HOSTS | {server_host.lower()}:
        return True
    return not is_loopback(server_host) and (_is_ip_address(hostname) or hostname == socket.gethostname().lower())


def _is_ip_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def create_error_response(status_code: int, detail: str) -> Response:
    """Return a JSON response with the body `{"detail": detail}`. Unpaired surrogates in `detail` are replaced."""
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status_code)


class SecurityMiddleware:
    """ASGI middleware that rejects invalid requests, and adds the security headers to every response."""

    def __init__(self, app: ASGIApp, server_host: str) -> None:
        self._app, self._server_host = app, server_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        error_response = _validate_request(Request(scope), self._server_host) if scope["type"] == "http" else None
        await (error_response or self._app)(scope, receive, send_with_headers)


def authorize_write(request: Request, server_host: str, token: str | None) -> None:
    """Raise `HTTPException` unless `request` has `token`, or comes directly from this machine to a loopback server.

    A browser cannot send JSON to another site without a CORS preflight, which this server never approves. `Origin` and
    `Sec-Fetch-Site` are checked as well.
    """
    headers = request.headers
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "an edit must have the header Content-Type: application/json")
    is_same_origin = "origin" not in headers or headers["origin"].partition("://")[2] == headers["host"]
    if not is_same_origin or headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "an edit must come from this server's own page")
    is_direct = request.client and is_loopback(request.client.host) and _PROXY_HEADERS.isdisjoint(headers)
    has_token = token and compare_digest(headers.get("authorization", "").encode(), f"Bearer {token}".encode())
    if not (has_token or (is_direct and is_loopback(server_host))):
        raise HTTPException(403, "editing needs the server's token; open the address for editing that it printed")


def _validate_request(request: Request, server_host: str) -> Response | None:
    """Return an error response, or None if `request` is valid."""
    if not is_allowed_host(request.headers.get("host", ""), server_host):
        return create_error_response(400, "the Host header does not match this server; use the URL that it printed")
    if "transfer-encoding" in request.headers:
        return create_error_response(411, "a request with a body must have a Content-Length header")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        detail = f"the request body exceeds {MAX_BODY_BYTES:,} bytes; split the texts across several requests"
        return create_error_response(413, detail)
    return None
