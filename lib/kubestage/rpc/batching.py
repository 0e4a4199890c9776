"""The calling end of `Batch/Exchange`."""

import asyncio
import itertools
import math
from collections.abc import Callable
from typing import Any

from kubestage import notes
from kubestage.pb.batch_pb2 import Calls, ReplicaState, Result, Results
from kubestage.rpc import scope, wire
from kubestage.rpc.channel import Channel
from kubestage.rpc.methods import Lost, Method, out_of_time
from kubestage.rpc.outbox import Outbox
from kubestage.tasks import detach
from kubestage.telemetry.tracing import trace_headers


class _Deadlines:
    """Fails the calls that are overdue. One timer costs less than one for each call."""

    def __init__(self) -> None:
        self.of: dict[asyncio.Future[Result], float] = {}
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._next = math.inf

    def new_future(self, seconds: float) -> asyncio.Future[Result]:
        waiting: asyncio.Future[Result] = self._loop.create_future()
        due = self.of[waiting] = self._loop.time() + seconds
        if due < self._next:
            self._check_at(due)
        return waiting

    def _check_at(self, due: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._next, self._timer = due, self._loop.call_at(due, self._check)

    def _check(self) -> None:
        now, self._next = max(self._next, self._loop.time()), math.inf
        for waiting, due in self.of.items():
            if due <= now and not waiting.done():
                waiting.set_exception(out_of_time())
        if later := [due for due in self.of.values() if due > now]:
            self._check_at(min(later))


class Batches:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._stream: Any = channel.grpc.stream_stream(wire.EXCHANGE)(metadata=(wire.CONTRACT,))
        self._outbox = Outbox(Calls)
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Result]] = {}
        self._deadlines = _Deadlines()

    async def call(self, method: Method[Any, Any], request: bytes) -> Result:
        call_id, seconds = next(self._ids), scope.time_left()
        call = self._outbox.batch(len(request)).calls.add(
            id=call_id, method=method.path, request=request, timeout_seconds=seconds
        )
        if (traced := trace_headers())[0]:
            call.traceparent, call.tracestate = traced
        if notes.explaining():
            call.explain = True
        waiting = self._pending[call_id] = self._deadlines.new_future(seconds)
        try:
            return await waiting
        finally:
            del self._deadlines.of[waiting]
            if self._pending.pop(call_id, None) is not None:
                self._outbox.batch(0).cancelled.append(call_id)

    async def run(self, heard: Callable[[ReplicaState], None]) -> None:
        """Until the stream ends, which loses the calls that are outstanding. Raises CallError."""
        sending = detach(self._outbox.pour(self._stream.write))
        try:
            with self._channel.holding(self._stream):
                async for message in self._stream:
                    batch = Results.FromString(message)
                    for result in batch.results:
                        waiting = self._pending.pop(result.id, None)
                        if waiting is not None and not waiting.done():
                            waiting.set_result(result)
                    heard(batch.state)
        finally:
            sending.cancel()
            pending, self._pending = self._pending, {}
            for waiting in pending.values():
                if not waiting.done():
                    waiting.set_exception(Lost())

    def end(self) -> None:
        self._stream.cancel()
