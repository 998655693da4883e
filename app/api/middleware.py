"""Gives each request an id, a log line and its metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..logs import log, log_exception
from ..metrics import Metrics
from .errors import HttpError

_REQUEST_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_QUIET_ROUTES = ("/healthz", "/readyz", "/metrics")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class RequestObserver:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, status = time.perf_counter(), 0
        client_request_id = Headers(scope=scope).get("x-request-id", "")
        request_id = (
            client_request_id if _REQUEST_ID.fullmatch(client_request_id) else secrets.token_hex(8)
        )
        # Routes add further fields for the log line to this.
        fields = scope.setdefault("state", {})["log"] = {"request_id": request_id}

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    *_HEADERS,
                    (b"x-request-id", request_id.encode()),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log_exception("request failed", **fields)
            if not status:
                http_error = HttpError(
                    500, "internal", f"a fault in the service; its log has {request_id}"
                )
                await http_error.to_response(scope["path"])(scope, receive, send_with_id)

        # The route's template and never the path, which may hold a key and is unbounded.
        route = getattr(scope.get("route"), "path", "(other)")
        elapsed_seconds = time.perf_counter() - start_time
        self._metrics.requests.labels(route, str(status)).inc()
        self._metrics.request_seconds.labels(route).observe(elapsed_seconds)
        level = logging.DEBUG if route in _QUIET_ROUTES and status == 200 else logging.INFO
        log(
            level,
            "request",
            method=scope["method"],
            route=route,
            status=status,
            ms=round(elapsed_seconds * 1000, 1),
            **fields,
        )
