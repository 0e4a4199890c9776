"""The serving end of `Batch/Exchange`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

from google.protobuf.message import DecodeError, Message

from kubestage.api.errors import ApiError, bad_request, no_such_path
from kubestage.notes import Notes
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Result, Results
from kubestage.rpc import outcomes, wire
from kubestage.rpc.deadlines import Deadlines
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.legs import DETAILED_FROM, TIMED_FROM, write_timing
from kubestage.rpc.methods import Stream, Unary, out_of_time
from kubestage.rpc.outbox import Outbox, batch_of
from kubestage.rpc.turnstile import Turnstile
from kubestage.tasks import detach, without_frames
from kubestage.telemetry import timeline

ROOM = 4 << 20
"""While more than this waits for a caller, no large reply is made for it."""
BACKLOG = 32 << 20
"""While more than this does, its calls are not read."""
PIECE = 384 << 10
"""A stream's replies are sent once they pass this. Each result costs a round trip."""
LARGE_PIECES = 2 << 20
"""The pieces of a stream that is being read double, up to its share of this."""

_STATE = -1
# How long a stopped call waits for the last words of those that it made.
_LAST_WORD_SECONDS = 0.1


def _stamp() -> bytes:
    return Results(sent_at=perf_counter()).SerializeToString()


@dataclass(slots=True)
class _Unsent:
    """What a call's next result will hold."""

    notes: Notes | None
    failure: ApiError | None = None
    wants_steps: bool = False
    reply_field: int = Result.REPLY_FIELD_NUMBER
    replies: list[bytes] = field(default_factory=list)


class Exchange:
    """One caller's stream of batches."""

    def __init__(self, handlers: Handlers, caller: str, typed: bool) -> None:
        self._handlers = handlers
        self._caller = caller
        self._typed = typed
        self._running: dict[int, asyncio.Task[None]] = {}
        self._unwanted: dict[int, asyncio.Event] = {}
        """The streams that wait for their callers to ask for more."""
        self._streams = 0
        self._outbox = Outbox(_stamp)
        self._deadlines = Deadlines(self._overdue)
        self._turnstile = Turnstile(partial(self._outbox.until_within, ROOM))

    def announce(self, state: ReplicaState) -> None:
        self._outbox.put(_STATE, Results(state=state, carries_streams=True).SerializeToString())

    async def run(
        self, messages: AsyncIterator[bytes], write: Callable[[bytes], Awaitable[None]]
    ) -> None:
        sending = detach(self._outbox.pour(write))
        self._turnstile.install()
        try:
            async for message in messages:
                self._take(Calls.FromString(message))
                if self._outbox.size > BACKLOG:
                    await self._outbox.until_within(BACKLOG)
        finally:
            sending.cancel()
            for call_id in list(self._running):
                self._stop(call_id)

    def _take(self, batch: Calls) -> None:
        for call in batch.calls:
            self._running[call.id] = asyncio.create_task(self._serve(call))
        for call_id in batch.wanted:
            if wanted := self._unwanted.pop(call_id, None):
                wanted.set()
        for call_id in batch.cancelled:
            self._stop(call_id)

    def _stop(self, call_id: int) -> None:
        self._outbox.withdraw(call_id)
        self._unwanted.pop(call_id, None)
        if task := self._running.pop(call_id, None):
            task.cancel()

    def _overdue(self, call_id: int) -> None:
        """Its caller cancels it too, but may be paused or cut off."""
        self._stop(call_id)
        self._send(call_id, _Unsent(None, out_of_time()))

    async def _serve(self, call: Call) -> None:
        call_id, method = call.id, self._handlers.methods.get(call.method)
        timeout = None if isinstance(method, Stream) else call.timeout_seconds or None
        origin = Origin(self._caller, timeout, call.traceparent, call.tracestate, call.explain)
        if timeout is not None:
            self._deadlines.set(call_id, timeout)
        unsent = _Unsent(origin.enter(), None, method is not None and not method.retry)
        try:
            if isinstance(method, Unary):
                request = method.request.FromString(call.request)
                reply = await self._handlers.unary(method, request, origin)
                unsent.replies.append(reply.SerializeToString())
            elif isinstance(method, Stream) and method.batched:
                request = method.request.FromString(call.request)
                await self._relay(
                    call_id, self._handlers.streaming(method, request, origin), unsent
                )
            else:
                raise no_such_path()
        except DecodeError as error:
            unsent.failure = bad_request(str(error))
        except Exception as error:
            unsent.failure = without_frames(self._handlers.failure(call.method, error))
        except asyncio.CancelledError:
            if unsent.notes is not None and self._typed:
                self._say_last_word(call_id, unsent.notes)
            raise
        finally:
            self._deadlines.drop(call_id)
            self._running.pop(call_id, None)
        self._send(call_id, unsent)

    def _say_last_word(self, call_id: int, made: Notes) -> None:
        """Without it, the trace of a request that timed out would end at this stage's door."""
        if (seconds := perf_counter() - made.started) < DETAILED_FROM:
            return

        def say() -> None:
            result = Result(id=call_id)
            outcomes.write(result, out_of_time(), None, typed=True)
            write_timing(result.timing, made, is_wanted=True)
            result.timing.seconds = seconds
            self._outbox.put(call_id, Results(results=[result]).SerializeToString())

        pause = _LAST_WORD_SECONDS if timeline.expect_more(made.steps) else 0
        asyncio.get_running_loop().call_later(pause, say)

    async def _relay(
        self, call_id: int, replies: AsyncGenerator[Message, None], unsent: _Unsent
    ) -> None:
        """Short replies wait for the next, so that a short stream is one result."""
        size, piece, unsent.reply_field = 0, PIECE, Result.REPLIES_FIELD_NUMBER
        self._streams += 1
        try:
            async for reply in replies:
                unsent.replies.append(reply.SerializeToString())
                if (size := size + len(unsent.replies[-1])) > piece:
                    self._send(call_id, unsent, more=True)
                    size, unsent.replies, unsent.notes = 0, [], None
                    wanted = self._unwanted[call_id] = asyncio.Event()
                    await wanted.wait()
                    await self._turnstile.pass_through()
                    piece = max(PIECE, min(2 * piece, LARGE_PIECES // self._streams))
        finally:
            self._streams -= 1
            await replies.aclose()

    def _send(self, call_id: int, unsent: _Unsent, more: bool = False) -> None:
        result = Result(id=call_id, more=more)
        try:
            outcomes.write(result, unsent.failure, unsent.notes, self._typed)
            if (made := unsent.notes) is not None and (
                perf_counter() - made.started > TIMED_FROM or result.HasField("outcome")
            ):
                is_trouble = unsent.failure is not None and unsent.failure.code >= 429
                write_timing(result.timing, made, unsent.wants_steps or is_trouble)
        except Exception as error:
            result.ClearField("outcome")
            outcomes.write(result, self._handlers.failure(wire.EXCHANGE, error), None, self._typed)
        self._outbox.put(call_id, batch_of(result, unsent.reply_field, unsent.replies))
