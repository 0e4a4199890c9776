"""One try of a call, as its caller saw it: a client span, and a step in the request's timeline.

Time that the called stage did not spend on the call is a wait. It is the caller's own while the
call has yet to leave, or the answer lies unread, and otherwise the called stage's.
"""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from kubestage.api.errors import ApiError
from kubestage.notes import Notes
from kubestage.pb.timing_pb2 import Step
from kubestage.rpc.methods import Method
from kubestage.telemetry import conventions, load, timeline
from kubestage.telemetry.tracing import current_recording, failure_of, wall_ns

if TYPE_CHECKING:
    from kubestage.telemetry.recording import Recording

DETAILED_FROM = 0.05
"""A call that takes this long gives its steps, and not only its length."""
TIMED_FROM = 0.001
"""In a batch, a call that took less gives no timing, and counts as having taken `AT_ONCE`."""
AT_ONCE = 1e-6
_NO_TRACE = ("", "")


def write_timing(timing: Step, made: Notes, is_wanted: bool) -> None:
    """The serving end's account. Most calls are quick reads, whose steps nobody will ask for."""
    timing.started_at = started = made.started
    timing.seconds = seconds = perf_counter() - started
    if made.steps and (is_wanted or made.explain or seconds > DETAILED_FROM):
        timeline.describe(made.steps, started, timing)


class Leg:
    """Times are the caller's `perf_counter`."""

    __slots__ = (
        "_code",
        "_is_placed",
        "_recording",
        "answer",
        "arrived",
        "detail",
        "ended",
        "error",
        "expects_more",
        "headers",
        "left",
        "method",
        "replica",
        "served",
        "served_at",
        "started",
    )
    answer: Any
    """For the transport that waits for it."""

    def __init__(self, method: Method[Any, Any]) -> None:
        self.method = method
        self.replica = self.error = ""
        self.started = perf_counter()
        self.left: Sequence[float] = ()
        """When the caller's loop was next free to send it, once that is known."""
        self.arrived = self.ended = self.served_at = 0.0
        self.served = 0.0
        """Seconds, if the called stage has said."""
        self.detail: bytes | Notes = b""
        """Its steps: encoded or, within one process, as it makes them."""
        self.expects_more = False
        self.headers = _NO_TRACE
        """The `traceparent` and `tracestate` to send."""
        self._code = 0
        self._is_placed = timeline.add(self)
        self._recording = current_recording()
        if self._recording is not None:
            about = conventions.of_rpc(method.name) | {"peer.service": method.stage}
            self._recording = self._recording.child(method.path[1:], about, "CLIENT")
            self.headers = self._recording.headers()

    def hear(self, timing: Step, clock_offset: float | None = None) -> None:
        self.served = timing.seconds
        if clock_offset is not None:
            self.served_at = timing.started_at + clock_offset
        if timing.steps:
            # The message itself would keep a whole batch in memory.
            self.detail = timing.SerializeToString()

    def end(self, error: BaseException | None = None) -> None:
        """At the answer, or a stream's first. A second call does nothing."""
        if self.ended:
            return
        self.ended = ended = perf_counter()
        own = (self.left[0] - self.started if self.left else 0.0) + ended - (self.arrived or ended)
        total = load.waits[self.method.stage]
        total.count += 1
        if (queued := ended - self.started - self.served - own) > 0:
            total.seconds += queued
        load.own.seconds += own
        if error is not None:
            self._code = error.code if isinstance(error, ApiError) else 0
            self.error = failure_of(error)
            total.errors += bool(self.error)
        if not self._is_placed:
            timeline.add_notable(self)
        if self._recording is not None:
            self._record(self._recording)

    def _serving(self, ended: float) -> tuple[float, float]:
        """When the called stage's work began and ended. Without its clock, as late as can be."""
        latest = max(self.started, (self.arrived or ended) - self.served)
        began = min(max(self.served_at, self.started), latest) if self.served_at else latest
        return began, began + self.served

    def _waits(self, ended: float) -> Iterator[tuple[str, str, float, float]]:
        """The notable ones: each with its name, its cause, its start and its end."""
        stage, left = self.method.stage, self.left[0] if self.left else self.started
        arrived = self.arrived or ended
        began, finished = self._serving(ended) if self.served else (left, arrived)
        for name, cause, start, end in (
            ("waiting for its own event loop", "", self.started, left),
            (f"queued at {stage}", stage, left, began),
            (f"answer held up at {stage}", stage, finished, arrived),
            ("waiting for its own event loop", "", arrived, ended),
        ):
            if end - start >= timeline.NOTABLE_SECONDS:
                yield name, cause, start, end

    def _record(self, recording: "Recording") -> None:
        recording.span.set_attributes(conventions.of_server(self.replica))
        if self.served:
            queued = max(0.0, self.ended - self.started - self.served)
            recording.set("kubestage.queued_seconds", round(queued, 6))
        for name, _, start, end in self._waits(self.ended):
            recording.child(name, {}, start_ns=wall_ns(start)).span.end(wall_ns(end))
        if self._code:
            recording.set("status.code", self._code)
        if self.error:
            recording.fail(self.error)
        recording.span.end()

    def describe(self, step: Step) -> None:
        ended = self.ended or perf_counter()
        step.kind, step.name, step.waits_for = Step.STAGE_CALL, self.method.name, self.method.stage
        step.seconds, step.replica = ended - self.started, self.replica
        step.code, step.error = self._code, self.error
        for name, cause, start, end in self._waits(ended):
            after, seconds = start - self.started, end - start
            step.steps.add(name=name, waits_for=cause, after=after, seconds=seconds)
        if not self.served:
            return
        served = step.steps.add()
        if isinstance(self.detail, Notes):
            timeline.describe(self.detail.steps, self.detail.started, served)
        else:
            served.ParseFromString(self.detail)
        served.kind, served.name, served.seconds = Step.SERVED, step.name, self.served
        served.after = self._serving(ended)[0] - self.started
        served.code, served.error = self._code, self.error
