"""The calling end of `Batch/Exchange`."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable
from time import perf_counter
from typing import Any

from kubestage import notes
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Result, Results
from kubestage.rpc import outcomes, scope, wire
from kubestage.rpc.channel import Channel
from kubestage.rpc.clocks import PeerClock
from kubestage.rpc.deadlines import Deadlines
from kubestage.rpc.legs import AT_ONCE, DETAILED_FROM, Leg
from kubestage.rpc.methods import Lost, NeverSent, out_of_time
from kubestage.rpc.outbox import Outbox, batch_of
from kubestage.tasks import detach

# A failure is a value, since a stream's reader may leave without looking at it.
_Awaited = asyncio.Future[Result | Exception]

_LAST_WORD_SECONDS = 1.0
# A server makes results of more bytes only for a few streams, whose earlier ones were read.
_BEING_READ = 1 << 20


class Batches:
    def __init__(self, channel: Channel) -> None:
        self.carries_streams = False
        self._channel = channel
        self._stream: Any = channel.grpc.stream_stream(wire.EXCHANGE)(metadata=(wire.CONTRACT,))
        self._outbox = Outbox()
        self._ids = itertools.count(1)
        self._pending: dict[int, Leg] = {}
        self._given_up: dict[int, Leg] = {}
        self._clock = PeerClock()
        self._next_turn: list[float] | None = None
        self._deadlines = Deadlines[int](lambda call_id: self._settle(call_id, out_of_time()))
        self._loop = asyncio.get_running_loop()
        self._has_ended = False

    async def call(self, leg: Leg, request: bytes) -> bytes:
        """Raises ApiError or Lost."""
        seconds = scope.time_left()
        call_id = self._send(leg, request, seconds)
        self._deadlines.set(call_id, seconds)
        result = None
        try:
            result = await self._expect(call_id, leg)
        finally:
            self._deadlines.drop(call_id)
            if not isinstance(result, Result):
                self._cancel(call_id)
            if not leg.served:
                self._await_last_word(call_id, leg)
            # The leg outlives the call, and a result keeps a whole batch in memory.
            del leg.answer
        if isinstance(result, Exception):
            raise result
        if failure := outcomes.read(result):
            raise failure
        return result.reply

    async def stream(self, leg: Leg, request: bytes) -> AsyncGenerator[Any, None]:
        """Asks for the next result with the last reply of each, so an unread stream holds one.

        One that is being read asks with the first, and the two stages then work at the same time.
        """
        call_id, more, method = self._send(leg, request, 0), True, leg.method
        awaited = self._expect(call_id, leg)
        try:
            while more:
                if isinstance(result := await awaited, Exception):
                    raise result
                more, failure = result.more, outcomes.read(result)
                encoded = result.replies[::-1]
                unread = len(encoded) if sum(map(len, encoded)) > _BEING_READ else 1
                replies = list(map(method.reply.FromString, encoded))
                # These keep a whole batch in memory.
                del result, awaited, leg.answer, encoded
                while len(replies) > unread:
                    yield replies.pop()
                if more:
                    awaited = self._expect(call_id, leg)
                    self._outbox.put(-call_id, Calls(wanted=[call_id]).SerializeToString())
                    if len(replies) > 1:
                        # A reader that never has to wait would keep that from being sent.
                        await asyncio.sleep(0)
                while replies:
                    yield replies.pop()
                if failure:
                    raise failure
        finally:
            if more:
                self._cancel(call_id)
            if not leg.served:
                self._await_last_word(call_id, leg)

    def _send(self, leg: Leg, request: bytes, seconds: float) -> int:
        call_id = next(self._ids)
        call = Call(id=call_id, method=leg.method.path, timeout_seconds=seconds)
        if self._next_turn is None:
            self._next_turn = []
            self._loop.call_soon(self._note_turn, self._next_turn)
        leg.left = self._next_turn
        if leg.headers[0]:
            call.traceparent, call.tracestate = leg.headers
        if notes.explaining():
            call.explain = True
        self._outbox.put(call_id, batch_of(call, Call.REQUEST_FIELD_NUMBER, (request,)))
        return call_id

    def _note_turn(self, turn: list[float]) -> None:
        turn.append(perf_counter())
        self._next_turn = None

    def _await_last_word(self, call_id: int, leg: Leg) -> None:
        """A server that is stopped in a long call says what it was waiting for."""
        if self._clock.offset is not None and perf_counter() - leg.started > DETAILED_FROM:
            leg.expects_more = True
            self._given_up[call_id] = leg
            self._loop.call_later(_LAST_WORD_SECONDS, self._given_up.pop, call_id, None)

    def _take(self, batch: Results) -> None:
        clock = self._clock
        arrived = clock.arrival(batch.sent_at, perf_counter())
        for result in batch.results:
            if (leg := self._pending.pop(result.id, None)) is not None:
                if not leg.ended:
                    leg.arrived = arrived
                    if result.HasField("timing"):
                        leg.hear(result.timing, clock.offset)
                    elif clock.offset is not None and not result.HasField("outcome"):
                        leg.served = AT_ONCE
                if not leg.answer.done():
                    leg.answer.set_result(result)
            elif (leg := self._given_up.get(result.id)) and result.HasField("timing"):
                leg.hear(result.timing, clock.offset)

    def _expect(self, call_id: int, leg: Leg) -> _Awaited:
        awaited: _Awaited = self._loop.create_future()
        leg.answer, self._pending[call_id] = awaited, leg
        if self._has_ended:
            self._settle(call_id, Lost())
        return awaited

    def _settle(self, call_id: int, failure: Exception) -> None:
        leg = self._pending.pop(call_id, None)
        if leg is not None and not leg.answer.done():
            leg.answer.set_result(failure)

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
                    self._take(batch)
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
