"""The calling end of `Batch/Exchange`."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable
from typing import Any

from kubestage import notes
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Result, Results
from kubestage.rpc import outcomes, scope, wire
from kubestage.rpc.channel import Channel
from kubestage.rpc.deadlines import Deadlines
from kubestage.rpc.methods import Lost, Method, NeverSent, out_of_time
from kubestage.rpc.outbox import Outbox, batch_of
from kubestage.tasks import detach
from kubestage.telemetry.tracing import trace_headers

# A failure is a value, since a stream's reader may leave without looking at it.
_Awaited = asyncio.Future[Result | Exception]


class Batches:
    def __init__(self, channel: Channel) -> None:
        self.carries_streams = False
        self._channel = channel
        self._stream: Any = channel.grpc.stream_stream(wire.EXCHANGE)(metadata=(wire.CONTRACT,))
        self._outbox = Outbox()
        self._ids = itertools.count(1)
        self._pending: dict[int, _Awaited] = {}
        self._deadlines = Deadlines(lambda call_id: self._settle(call_id, out_of_time()))
        self._loop = asyncio.get_running_loop()
        self._has_ended = False

    async def call(self, method: Method[Any, Any], request: bytes) -> bytes:
        """Raises ApiError or Lost."""
        seconds = scope.time_left()
        call_id = self._send(method, request, seconds)
        self._deadlines.set(call_id, seconds)
        result = None
        try:
            result = await self._expect(call_id)
        finally:
            self._deadlines.drop(call_id)
            if not isinstance(result, Result):
                self._cancel(call_id)
        if isinstance(result, Exception):
            raise result
        if failure := outcomes.read(result):
            raise failure
        return result.reply

    async def stream(self, method: Method[Any, Any], request: bytes) -> AsyncGenerator[Any, None]:
        """Asks for the next result with the last reply of each, so an unread stream holds one."""
        call_id, more = self._send(method, request, 0), True
        awaited = self._expect(call_id)
        try:
            while more:
                if isinstance(result := await awaited, Exception):
                    raise result
                more, failure = result.more, outcomes.read(result)
                replies = [method.reply.FromString(each) for each in reversed(result.replies)]
                # These keep a whole batch in memory.
                del result, awaited
                while len(replies) > 1:
                    yield replies.pop()
                if more:
                    awaited = self._expect(call_id)
                    self._outbox.put(-call_id, Calls(wanted=[call_id]).SerializeToString())
                if replies:
                    yield replies.pop()
                if failure:
                    raise failure
        finally:
            if more:
                self._cancel(call_id)

    def _send(self, method: Method[Any, Any], request: bytes, seconds: float) -> int:
        call_id = next(self._ids)
        call = Call(id=call_id, method=method.path, timeout_seconds=seconds)
        if (traced := trace_headers())[0]:
            call.traceparent, call.tracestate = traced
        if notes.explaining():
            call.explain = True
        self._outbox.put(call_id, batch_of(call, Call.REQUEST_FIELD_NUMBER, (request,)))
        return call_id

    def _expect(self, call_id: int) -> _Awaited:
        awaited = self._pending[call_id] = self._loop.create_future()
        if self._has_ended:
            self._settle(call_id, Lost())
        return awaited

    def _settle(self, call_id: int, result: Result | Exception) -> None:
        awaited = self._pending.pop(call_id, None)
        if awaited is not None and not awaited.done():
            awaited.set_result(result)

    def _cancel(self, call_id: int) -> None:
        self._pending.pop(call_id, None)
        if not self._outbox.withdraw(call_id):
            self._outbox.put(call_id, Calls(cancelled=[call_id]).SerializeToString())

    async def run(self, heard: Callable[[ReplicaState], None]) -> None:
        """Until the stream ends, which loses the calls that are outstanding. Raises CallError."""
        sending = detach(self._outbox.pour(self._stream.write))
        try:
            with self._channel.holding(self._stream):
                async for message in self._stream:
                    batch = Results.FromString(message)
                    for result in batch.results:
                        self._settle(result.id, result)
                    if batch.state:
                        self.carries_streams = batch.carries_streams
                    heard(batch.state)
        finally:
            sending.cancel()
            self._has_ended = True
            for call_id in list(self._pending):
                self._settle(call_id, NeverSent() if self._outbox.withdraw(call_id) else Lost())

    def end(self) -> None:
        self._stream.cancel()
