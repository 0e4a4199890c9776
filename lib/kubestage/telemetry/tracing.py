"""Spans that cost next to nothing while a request is not traced.

Attributes name things (paths, users, kinds, codes). They never hold values from objects,
credentials or error messages, which can quote either.
"""

import os
from contextvars import ContextVar, Token
from types import TracebackType
from typing import TYPE_CHECKING, Self

from kubestage.api.errors import ApiError

if TYPE_CHECKING:
    from kubestage.telemetry.recording import Recorder, Recording

Attribute = str | int | float | bool | list[str]

# A webhook chooses its denial's reason, and may put anything there.
_REASONS = {
    "AlreadyExists",
    "BadRequest",
    "Conflict",
    "Expired",
    "Forbidden",
    "Gone",
    "InsufficientStorage",
    "InternalError",
    "Invalid",
    "MethodNotAllowed",
    "NotAcceptable",
    "NotFound",
    "RequestEntityTooLarge",
    "ServerTimeout",
    "ServiceUnavailable",
    "StorageReadError",
    "Timeout",
    "TooManyRequests",
    "Unauthorized",
    "UnsupportedMediaType",
}


def reason_of(error: ApiError) -> str:
    """All that a span may say of why a request failed."""
    return error.reason if error.reason in _REASONS else f"HTTP {error.code}"


class Span:
    """Use in a `with` statement. It is false, and does nothing, if the request is not traced."""

    __slots__ = ("_recording", "_token")
    _token: "Token[Recording | None]"

    def __init__(self, recording: "Recording | None") -> None:
        self._recording = recording

    def __bool__(self) -> bool:
        return self._recording is not None

    def set(self, key: str, value: Attribute) -> None:
        if self._recording is not None:
            self._recording.set(key, value)

    def become(self, started: "Span") -> None:
        """For an empty span whose `with` statement began before it could be started."""
        self._recording = started._recording
        self.__enter__()

    def rename(self, name: str) -> None:
        if self._recording is not None:
            self._recording.rename(name)

    def fail(self, reason: str) -> None:
        if self._recording is not None:
            self._recording.fail(reason)

    def end(self, at_ns: int | None = None) -> None:
        """For a span that is not used in a `with` statement."""
        if self._recording is not None:
            self._recording.span.end(at_ns)

    def __enter__(self) -> Self:
        if self._recording is not None:
            self._token = _current.set(self._recording)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._recording is None:
            return
        if isinstance(error, ApiError):
            self.set("status.code", error.code)
            self.fail(reason_of(error))
        elif isinstance(error, Exception):
            self.fail(type(error).__name__)
        self.end()
        _current.reset(self._token)


_UNTRACED = Span(None)
_current: "ContextVar[Recording | None]" = ContextVar("span", default=None)


def span(name: str, **attributes: Attribute) -> Span:
    """A child of the current span."""
    parent = _current.get()
    return _UNTRACED if parent is None else Span(parent.child(name, attributes))


def trace_headers() -> tuple[str, str]:
    """The `traceparent` and `tracestate` that continue the current trace, or empty strings."""
    recording = _current.get()
    return ("", "") if recording is None else recording.headers()


def trace_id() -> str:
    """The current trace's ID, or an empty string."""
    return trace_headers()[0][3:35]


class Tracing:
    """Starts one stage's spans. It is off until the `OTEL_*` settings say where spans go."""

    def __init__(self, stage: str) -> None:
        self._recorder: Recorder | None = None
        if exporters := _exporter_names():
            # The SDK takes a fifth of a second to import.
            from kubestage.telemetry import recording

            self._recorder = recording.Recorder(stage, exporters)

    @property
    def enabled(self) -> bool:
        return self._recorder is not None

    def request(
        self,
        name: str,
        traceparent: str = "",
        tracestate: str = "",
        *,
        force: bool = False,
        start_ns: int | None = None,
    ) -> Span:
        """A client's request: traced if the sampler says so, or if forced."""
        if self._recorder is None:
            return _UNTRACED
        return Span(self._recorder.start(name, traceparent, tracestate, force, start_ns))

    def resume(
        self, name: str, traceparent: str, tracestate: str = "", *, start_ns: int | None = None
    ) -> Span:
        """Work for another stage: traced exactly if that stage's is."""
        if self._recorder is None or not traceparent:
            return _UNTRACED
        return Span(
            self._recorder.start(name, traceparent, tracestate, force=True, start_ns=start_ns)
        )

    def flush(self) -> None:
        if self._recorder is not None:
            self._recorder.flush()


def _exporter_names() -> list[str]:
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    default = "otlp" if any(map(os.environ.get, endpoints)) else "none"
    named = (os.environ.get("OTEL_TRACES_EXPORTER") or default).lower().split(",")
    return [name.strip() for name in named if name.strip() != "none"]
