"""The HTTP server: the report page and a JSON API for the whole corpus. Requires the `serve` extra."""

import logging
import secrets
import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse

import topicflow as tf
from topicflow_report.server.live_result import LiveResult
from topicflow_report.server.middleware import SecurityMiddleware, create_error_response, is_loopback
from topicflow_report.server.routes import create_router
from topicflow_report.server.schemas import Problem

logger = logging.getLogger("topicflow")


def run_server(result: tf.Result, host: str, port: int) -> None:
    """Serve `result` until interrupted. If `port` is 0, the operating system chooses a free port.

    Raises:
        UserError: If `host` is empty, or the address cannot be bound.
    """
    with _create_listener(host, port) as listener:
        token = None if is_loopback(host) else secrets.token_urlsafe()
        app = application(result, host, token)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}"
        if token:
            logger.warning(f"Any client that reaches {host} can read this result. To edit, open {url}/#token={token}")
        logger.info(f"Serving at {url}/ with its API described at {url}/openapi.json. Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    if not host:
        raise tf.UserError("--host is empty; omit it to listen on 127.0.0.1")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise tf.UserError(f"cannot listen on {host}, port {port}: {error}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # avoids waiting for the client's delayed ACK
    return listener


def application(result: tf.Result, host: str = "127.0.0.1", token: str | None = None) -> FastAPI:
    """Create the ASGI application. It maps no request path to a file, so it serves nothing outside `result`.

    Args:
        result: The result to serve. If it is saved, changes to its directory are served, and edits are saved there.
        host: The host name that clients use. The `Host` header of each request is validated against it.
        token: The bearer token that permits edits. Without one, only a loopback `host` permits them.
    """
    live_result = LiveResult(result)
    # FastAPI's documentation pages are disabled because they load scripts from third-party sites.
    app = FastAPI(title="topicflow", version=tf.__version__, docs_url=None, redoc_url=None)
    app.add_middleware(SecurityMiddleware, server_host=host)
    app.include_router(create_router(live_result, host, token), prefix="/api", responses={"4XX": {"model": Problem}})

    @app.get("/", include_in_schema=False)
    def get_page() -> Response:
        return HTMLResponse(live_result.get_service().render_page().encode(errors="replace"))

    @app.exception_handler(tf.UserError)
    def handle_user_error(request: Request, error: tf.UserError) -> Response:
        if not isinstance(error, tf.CorruptDataError):
            return create_error_response(400, live_result.service.privacy.apply_mask(str(error)))
        logger.error(error)  # the message contains a file path, which clients must not see
        return create_error_response(500, "the saved result is corrupt; see the server's log for the file")

    @app.exception_handler(RequestValidationError)
    def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        messages = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()[:5])
        return create_error_response(422, "; ".join(messages))

    return app
