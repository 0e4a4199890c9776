"""The outermost links: every request gets an ID, an answer, a log line and a measurement."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator

from kubestage import notes
from kubestage.api.errors import ApiError, internal
from kubestage.tasks import without_frames
from kubestage.telemetry import logs
from kubestage.telemetry.tracing import Tracing
from kubestage_gateway import metrics
from kubestage_gateway.filters.facts import basic_facts, operation, span_facts
from kubestage_gateway.filters.tracing import AskingRequest, announce_trace, asks_for_trace
from kubestage_gateway.filters.trouble import Troubles
from kubestage_gateway.http.exchange import Application, Exchange
from kubestage_gateway.request import Handler, Request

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
    request.failure = without_frames(error)
    if request.http.code:
        request.http.abort()
    else:
        request.reply_error(error)


def application(tracing: Tracing, inner: Handler, troubles: Troubles | None = None) -> Application:
    ids = _random_ids()
    announce = troubles.announce if troubles else None

    async def serve(http: Exchange) -> None:
        request: Request
        if tracing.enabled and asks_for_trace(http):
            request = AskingRequest(http, notes.begin())
            span = request.span
        else:
            request, span = Request(http, notes.begin()), tracing.request(http.method)
        request.audit_id = http.header(b"audit-id") or next(ids)
        request.reply_headers.append((b"audit-id", request.audit_id.encode()))
        if troubles is not None:
            request.on_trouble = announce
            if not request.info.long_running:
                request.slow_at = request.notes.started + troubles.slow_after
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
            applies = http.method == "PATCH" and "apply-patch" in http.header(b"content-type")
            metrics.record(request.info, code, seconds, http.sent, applies)
            if log.isEnabledFor(logs.REQUESTS):
                facts = basic_facts(request, code) | {"seconds": round(seconds, 6)}
                log.log(logs.REQUESTS, "request", extra=facts)
            if span:
                span.rename(operation(request.info))
                span.update(span_facts(request, code))
            # A reply that was broken off has had a good code already.
            if code < 300 and request.failure is not None:
                code = request.failure.code
            if code >= 500:
                span.fail(f"HTTP {code}")
            if troubles is not None and request.is_troubled(code):
                troubles.report(request, code, span)

    return serve
