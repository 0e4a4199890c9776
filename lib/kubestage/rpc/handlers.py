"""Runs a stage's handlers the same way however a call arrived."""

import logging
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, nullcontext
from typing import Any, NamedTuple

from google.protobuf.message import Message

from kubestage import notes
from kubestage.api.errors import ApiError, internal
from kubestage.rpc import scope
from kubestage.rpc.methods import Method, NotYet
from kubestage.telemetry import conventions, load, metrics
from kubestage.telemetry.tracing import Span, Tracing, trace_headers

log = logging.getLogger(__name__)

_UNTRACED = nullcontext()


class Origin(NamedTuple):
    """What travels with a call, besides its request."""

    caller: str
    timeout: float | None
    traceparent: str
    tracestate: str
    explain: bool

    @classmethod
    def here(cls, caller: str, timeout: float | None) -> "Origin":
        return cls(caller, timeout, *trace_headers(), notes.explaining())

    def enter(self) -> notes.Notes:
        scope.set_caller(self.caller)
        scope.set_deadline(self.timeout)
        return notes.begin(self.explain)


class Handlers:
    def __init__(self, stage: str, tracing: Tracing) -> None:
        self.stage = stage
        self.methods: dict[str, Method[Any, Any]] = {}
        self.in_flight = 0
        self._handlers: dict[Method[Any, Any], Callable[[Any], Any]] = {}
        self._tracing = tracing
        self._served = load.served[stage]
        metrics.CALLS_IN_FLIGHT.labels(stage).set_function(lambda: self.in_flight)

    def add(self, method: Method[Any, Any], handler: Callable[[Any], Any]) -> None:
        self.methods[method.path] = method
        self._handlers[method] = handler

    def _handler(self, method: Method[Any, Any], caller: str) -> Callable[[Any], Any]:
        if caller not in method.callers:
            who = f"the {caller} stage" if caller else "a caller that is no stage"
            raise ApiError(403, "Forbidden", f"{who} may not call {method.name}")
        return self._handlers[method]

    def failure(self, method: str, error: Exception) -> ApiError:
        if isinstance(error, ApiError):
            return error
        log.error("a handler crashed", exc_info=error, extra={"method": method})
        return internal(f"the {self.stage} stage failed with {type(error).__name__}; see its log")

    def _span(self, method: Method[Any, Any], origin: Origin) -> Span:
        span = self._tracing.resume(method.name, origin.traceparent, origin.tracestate)
        span.update(conventions.of_rpc(method.name))
        return span

    def _measure(self, method: Method[Any, Any], code: int, seconds: float) -> None:
        metrics.call_duration(self.stage, method.name, code).observe(seconds)
        self._served.count += 1
        if code >= 500:
            self._served.errors += 1

    async def unary(self, method: Method[Any, Any], request: Message, origin: Origin) -> Any:
        """Raises nothing but ApiError. The task must have entered `origin`."""
        started, code = time.perf_counter(), 200
        self.in_flight += 1
        try:
            with self._span(method, origin) if origin.traceparent else _UNTRACED:
                handler = self._handler(method, origin.caller)
                while True:
                    try:
                        return await handler(request)
                    except NotYet as early:
                        if not method.retry:
                            raise
                        await early.wait()
        except Exception as error:
            code = error.code if isinstance(error, ApiError) else 500
            raise self.failure(method.name, error) from None
        finally:
            self.in_flight -= 1
            elapsed = time.perf_counter() - started
            self._measure(method, code, elapsed)
            if origin.explain:
                notes.finding(self.stage, "time", method=method.name, seconds=elapsed)

    async def streaming(
        self, method: Method[Any, Any], request: Any, origin: Origin
    ) -> AsyncGenerator[Any, None]:
        """As `unary`. A stream's latency is the time to its first reply."""
        started: float | None = time.perf_counter()

        def answered(code: int) -> None:
            nonlocal started
            if started is not None:
                elapsed, started = time.perf_counter() - started, None
                self._measure(method, code, elapsed)

        try:
            with self._span(method, origin) if origin.traceparent else _UNTRACED:
                async with aclosing(self._handler(method, origin.caller)(request)) as replies:
                    async for reply in replies:
                        answered(200)
                        yield reply
        except Exception as error:
            failure = self.failure(method.name, error)
            answered(failure.code)
            raise failure from None
