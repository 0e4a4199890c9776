"""The serving end of `Batch/Exchange`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from google.protobuf.message import DecodeError

from kubestage.api.errors import ApiError, bad_request, no_such_path
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Results
from kubestage.rpc import outcomes
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.methods import Unary
from kubestage.rpc.outbox import Outbox
from kubestage.tasks import detach


class Exchange:
    """One caller's stream of batches."""

    def __init__(self, handlers: Handlers, caller: str, typed: bool) -> None:
        self._handlers = handlers
        self._caller = caller
        self._typed = typed
        self._running: dict[int, asyncio.Task[None]] = {}
        self._outbox = Outbox(Results)

    def announce(self, state: ReplicaState) -> None:
        self._outbox.batch(0).state = state

    async def run(
        self, messages: AsyncIterator[bytes], write: Callable[[bytes], Awaitable[None]]
    ) -> None:
        start, sending = asyncio.get_running_loop().create_task, detach(self._outbox.pour(write))
        try:
            async for message in messages:
                batch = Calls.FromString(message)
                for call in batch.calls:
                    self._running[call.id] = start(self._serve(call))
                for cancelled in batch.cancelled:
                    if task := self._running.pop(cancelled, None):
                        task.cancel()
        finally:
            for task in (sending, *self._running.values()):
                task.cancel()

    async def _serve(self, call: Call) -> None:
        timeout = call.timeout_seconds
        origin = Origin(self._caller, timeout, call.traceparent, call.tracestate, call.explain)
        notes, reply = origin.enter(), b""
        failure: ApiError | None = None
        try:
            method = self._handlers.methods.get(call.method)
            if not isinstance(method, Unary):
                raise no_such_path()
            request = method.request.FromString(call.request)
            reply = (await self._handlers.unary(method, request, origin)).SerializeToString()
        except DecodeError as error:
            failure = bad_request(str(error))
        except Exception as error:
            failure = self._handlers.failure(call.method, error)
        finally:
            self._running.pop(call.id, None)
        result = self._outbox.batch(len(reply)).results.add(id=call.id, reply=reply)
        try:
            outcomes.write(result, failure, notes, self._typed)
        except Exception as error:
            result.ClearField("outcome")
            outcomes.write(result, self._handlers.failure(call.method, error), None, self._typed)
