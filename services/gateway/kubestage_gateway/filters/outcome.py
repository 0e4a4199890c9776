"""The outermost links: every request gets an ID, an answer, a log line and a measurement."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator

from kubestage import notes
from kubestage.api.errors import ApiError, internal
from kubestage.telemetry import logs
from kubestage.telemetry.tracing import Tracing
from kubestage_gateway import metrics
from kubestage_gateway.filters.tracing import AskingRequest, announce_trace, asks_for_trace
from kubestage_gateway.http.exchange import Application, Exchange
from kubestage_gateway.request import Handler, Request
from kubestage_gateway.requestinfo import RequestInfo

log = logging.getLogger(__name__)

CLIENT_LEFT = 499


def _random_ids() -> Iterator[str]:
    """Version 4 UUIDs, at a fifth of the `uuid` module's cost."""
    while True:
        digits = os.urandom(4096).hex()
        for at in range(0, len(digits), 32):
            d = digits[at : at + 32]
            yield f"{d[:8]}-{d[8:12]}-4{d[13:16]}-a{d[17:20]}-{d[20:]}"


def answer_failure(request: Request, error: Exception) -> None:
    """Sends the error as a Status or, if the reply has begun, breaks it off."""
    if not isinstance(error, ApiError):
        log.error("a handler crashed", exc_info=error, extra={"audit_id": request.audit_id})
        error = internal(f"the gateway failed with {type(error).__name__}; see its log")
    if request.http.code:
        request.http.abort()
    else:
        request.reply_error(error)


def application(tracing: Tracing, inner: Handler) -> Application:
    ids = _random_ids()

    async def serve(http: Exchange) -> None:
        request: Request
        if tracing.enabled and asks_for_trace(http):
            request = AskingRequest(http, notes.begin())
            span = request.span
        else:
            request, span = Request(http, notes.begin()), tracing.request(http.method)
        request.audit_id = http.header(b"audit-id") or next(ids)
        request.reply_headers.append((b"audit-id", request.audit_id.encode()))
        with span:
            if span:
                announce_trace(request)
            try:
                await inner(request)
            except Exception as error:
                answer_failure(request, error)
            except asyncio.CancelledError:
                pass
            finally:
                http.abort()
            code, seconds = http.code or CLIENT_LEFT, time.time() - request.received
            metrics.record(request.info, code, seconds, http.sent)
            if span or log.isEnabledFor(logs.REQUESTS):
                facts = _facts(request, code)
                log.log(logs.REQUESTS, "request", extra=facts | {"seconds": round(seconds, 6)})
                span.rename(_operation(request))
                for key, value in facts.items():
                    span.set(key, value)
                if code >= 500:
                    span.fail(f"HTTP {code}")

    return serve


def _operation(request: Request) -> str:
    info = request.info
    if not info.is_resource:
        return f"{info.verb} /{info.path[1:].partition('/')[0]}"
    return f"{info.verb} {info.resource}/{info.subresource}".removesuffix("/")


def _own_path(info: RequestInfo) -> str:
    """Less the part that is passed on to a pod, a service or a node."""
    return info.path.rstrip("/").rsplit("/", len(info.rest))[0] if info.rest else info.path


def _facts(request: Request, code: int) -> dict[str, str | int]:
    """The query is left out: an exec's command, or a proxied URL, may hold a secret."""
    return {
        "http.request.method": request.http.method,
        "url.path": _own_path(request.info),
        "http.response.status_code": code,
        "user.name": request.user.name,
        "user_agent.original": request.http.header(b"user-agent"),
        "client.address": request.http.connection.peer_ip,
        "audit_id": request.audit_id,
    }
