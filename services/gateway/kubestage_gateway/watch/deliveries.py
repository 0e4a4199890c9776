"""Continues a write's trace to the delivery of its watch event.

The trace's context and the event come by different ways, so either may be here first.
"""

import time
from typing import TypeVar

from kubestage.pb.watch_pb2 import WriteTrace
from kubestage.telemetry.tracing import Tracing

T = TypeVar("T")

_REMEMBERED = 1000


def _remember(recent: dict[int, T], revision: int, value: T) -> None:
    recent[revision] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]


class Deliveries:
    def __init__(self, tracing: Tracing) -> None:
        self._tracing = tracing
        self._traces: dict[int, tuple[str, int]] = {}
        self._delivered: dict[int, tuple[int, int, str]] = {}

    def traced(self, trace: WriteTrace) -> None:
        _remember(self._traces, trace.revision, (trace.traceparent, time.time_ns()))
        if delivery := self._delivered.pop(trace.revision, None):
            self._record(trace.revision, *delivery)

    def delivered(self, revision: int, watchers: int, subject: str = "") -> None:
        if revision in self._traces:
            self._record(revision, watchers, time.time_ns(), subject)
        else:
            _remember(self._delivered, revision, (watchers, time.time_ns(), subject))

    def _record(self, revision: int, watchers: int, at_ns: int, subject: str) -> None:
        traceparent, heard_ns = self._traces[revision]
        since = min(heard_ns, at_ns)
        span = self._tracing.resume("watch delivery", traceparent, start_ns=since, kind="CONSUMER")
        span.update({"messaging.system": "nats", "messaging.operation.type": "process"})
        span.set("messaging.destination.name", subject)
        span.set("revision", revision)
        span.set("watchers", watchers)
        span.end(at_ns)
