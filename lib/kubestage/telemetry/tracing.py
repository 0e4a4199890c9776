"""Spans that cost next to nothing while a request is not traced.

Attributes name things (paths, users, kinds, codes). They never hold values from objects,
credentials or error messages, which can quote either.
"""

from collections.abc import Mapping
from contextvars import ContextVar, Token
from time import perf_counter, time_ns
from types import TracebackType
from typing import TYPE_CHECKING, Self

from kubestage import offloop
from kubestage.api.errors import ApiError
from kubestage.pb.timing_pb2 import Step
from kubestage.telemetry import environment, load, timeline

if TYPE_CHECKING:
    from kubestage.telemetry.recording import Recorder, Recording

Attribute = str | int | float | bool | list[str]

_QUICK_SECONDS = 0.025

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


def failure_of(error: BaseException) -> str:
    """Empty for what is no fault of the server's: a refusal, or a caller that left."""
    if isinstance(error, ApiError):
        return reason_of(error) if error.code >= 500 else ""
    is_fault = isinstance(error, Exception) and not getattr(error, "is_routine", False)
    return type(error).__name__ if is_fault else ""


def wall_ns(moment: float) -> int:
    """A time of `perf_counter`'s, as a span has it."""
    return time_ns() - int((perf_counter() - moment) * 1e9)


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

    def update(self, attributes: Mapping[str, Attribute]) -> None:
        for key, value in attributes.items():
            self.set(key, value)

    @property
    def traceparent(self) -> str:
        return "" if self._recording is None else self._recording.headers()[0]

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
        if error is not None and (failure := failure_of(error)):
            self.fail(failure)
        self.end()
        _current.reset(self._token)


class _Timed(Span):
    """One that also has its place in the request's timeline, traced or not."""

    error = ""
    _code = 0
    _ended = 0.0

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Attribute],
        waits_for: str = "",
        is_call: bool = False,
        total: load.Total | None = None,
        started: float = 0.0,
    ) -> None:
        parent = _current.get()
        if parent is not None:
            kind = "CLIENT" if is_call else "INTERNAL"
            parent = parent.child(name, attributes, kind, wall_ns(started) if started else None)
        self._recording = parent
        self._about = name, attributes, waits_for, is_call
        self._total = total
        self.entries: list[timeline.Entry] = []
        self.started = started or perf_counter()

    @property
    def expects_more(self) -> bool:
        return timeline.expect_more(self.entries)

    def fail(self, reason: str) -> None:
        self.error = reason
        super().fail(reason)

    def __enter__(self) -> Self:
        self._is_placed = timeline.add(self)
        self._place = timeline.current.set(self.entries)
        if self._recording is not None:
            self._token = _current.set(self._recording)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._ended = perf_counter()
        timeline.current.reset(self._place)
        # It holds the list that holds this.
        del self._place
        if error is not None:
            self._code = error.code if isinstance(error, ApiError) else 0
            self.error = failure_of(error) or self.error
        if (total := self._total) is not None:
            total.count += 1
            total.errors += bool(self.error)
            total.seconds += self._ended - self.started
        if not self._is_placed:
            timeline.add_notable(self)
        if self._recording is not None:
            super().__exit__(kind, error, traceback)

    def describe(self, step: Step) -> None:
        step.name, attributes, step.waits_for, is_call = self._about
        step.seconds = (self._ended or perf_counter()) - self.started
        step.kind = Step.OUTSIDE_CALL if is_call else Step.WORK
        step.code, step.error = self._code, self.error
        for key, value in attributes.items():
            step.attributes[key] = str(value)
        timeline.describe(self.entries, self.started, step)


_UNTRACED = Span(None)
_current: "ContextVar[Recording | None]" = ContextVar("span", default=None)
current_recording = _current.get


def span(name: str, **attributes: Attribute) -> Span:
    """A child of the current span."""
    return _Timed(name, attributes)


def waiting(name: str, cause: str, **attributes: Attribute) -> Span:
    """One whose time is charged to something other than this stage's work."""
    return _Timed(name, attributes, cause)


def calling(
    name: str, peer: str, attributes: Mapping[str, Attribute], *, is_counted: bool = True
) -> Span:
    """A call to something that is no stage. `kubestage top` shows those that are counted."""
    return _Timed(name, attributes, peer, True, load.waits[peer] if is_counted else None)


def _note(past: _Timed, error: BaseException | None) -> None:
    entries = timeline.current.get()
    while entries and entries[-1].started >= past.started:
        past.entries.insert(0, entries.pop())
    past.__enter__().__exit__(None, error, None)


def note_past(name: str, started: float, cause: str = "") -> None:
    """A span for what has just ended, if it took long enough to leave a gap without one."""
    if perf_counter() - started >= timeline.NOTABLE_SECONDS:
        _note(_Timed(name, {}, cause, started=started), None)


def note_call(
    name: str,
    peer: str,
    attributes: Mapping[str, Attribute],
    started: float,
    error: BaseException | None,
) -> None:
    """As `calling`, for one that every read makes. Untraced, a quick one leaves nothing."""
    if error or _current.get() or perf_counter() - started > _QUICK_SECONDS:
        _note(_Timed(name, attributes, peer, True, started=started), error)


def _long_work() -> Span:
    return _Timed("long work", {}, total=load.own)


def trace_headers() -> tuple[str, str]:
    """The `traceparent` and `tracestate` that continue the current trace, or empty strings."""
    recording = _current.get()
    return ("", "") if recording is None else recording.headers()


def trace_id() -> str:
    """The current trace's ID, or an empty string."""
    return trace_headers()[0][3:35]


def live_trace_id() -> str:
    """Empty once the span has ended: a callback or a task may outlive the request that made it."""
    recording = _current.get()
    return trace_id() if recording is not None and recording.span.is_recording() else ""


class Tracing:
    """Starts one stage's spans. It is off until the `OTEL_*` settings say where spans go."""

    def __init__(self, stage: str) -> None:
        self._recorder: Recorder | None = None
        offloop.report_through(_long_work)
        if exporters := environment.exporter_names():
            # The SDK takes a fifth of a second to import.
            from kubestage.telemetry import recording

            self._recorder = recording.Recorder(stage, exporters)
        self.retells = self.enabled and not environment.samples_nothing()
        """Whether a request that was not sampled may be given a trace afterwards."""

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
        self,
        name: str,
        traceparent: str,
        tracestate: str = "",
        *,
        start_ns: int | None = None,
        kind: str = "SERVER",
    ) -> Span:
        """Work for another stage: traced exactly if that stage's is."""
        if self._recorder is None or not traceparent:
            return _UNTRACED
        return Span(self._recorder.start(name, traceparent, tracestate, True, start_ns, kind))

    def retell(
        self, trace_id: str, root: Step, start_ns: int, facts: Mapping[str, Attribute]
    ) -> None:
        """Makes a whole trace, of every stage, from a request's steps."""
        if self._recorder is not None:
            self._recorder.retell(trace_id, root, start_ns, facts)

    def flush(self) -> None:
        if self._recorder is not None:
            self._recorder.flush()
