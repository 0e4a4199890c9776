"""Ordinary gRPC calls to a stage: every stream, and unary calls where it offers no batching."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import Message
from grpc import StatusCode

from kubestage import notes
from kubestage.api.errors import ApiError
from kubestage.rpc import outcomes, scope, wire
from kubestage.rpc.channel import CallError, Channel
from kubestage.rpc.legs import Leg
from kubestage.rpc.methods import Duplex, Lost, out_of_time
from kubestage.rpc.outbox import STREAM_HAS_ENDED

log = logging.getLogger(__name__)

REFUSALS = {
    StatusCode.INVALID_ARGUMENT: (400, "BadRequest"),
    StatusCode.UNAUTHENTICATED: (401, "Unauthorized"),
    StatusCode.PERMISSION_DENIED: (403, "Forbidden"),
    StatusCode.NOT_FOUND: (404, "NotFound"),
}
_SETTLING_SECONDS = 1.0


def _metadata(leg: Leg) -> list[tuple[str, str]]:
    names = ("traceparent", "tracestate", wire.EXPLAIN_KEY)
    values = (*leg.headers, "1" if notes.explaining() else "")
    return [wire.CONTRACT, *(pair for pair in zip(names, values, strict=True) if pair[1])]


def _failure(leg: Leg, error: CallError) -> ApiError | Lost:
    method = leg.method
    if described := outcomes.read_metadata(error.trailers, leg):
        return described
    if error.code in REFUSALS:
        return ApiError(*REFUSALS[error.code], str(error))
    if error.code is StatusCode.DEADLINE_EXCEEDED:
        return out_of_time()
    if error.code is StatusCode.UNIMPLEMENTED:
        return ApiError(501, "NotImplemented", f"the {method.stage} stage lacks {method.name}")
    if error.code is not StatusCode.UNAVAILABLE:
        log.info("%s failed with %s: %s", method.name, error.code.name, error)
    return Lost()


async def unary(channel: Channel, leg: Leg, request: bytes) -> bytes:
    send: Any = channel.grpc.unary_unary(leg.method.path)
    call = send(request, timeout=scope.time_left(), metadata=_metadata(leg))
    try:
        with channel.holding(call):
            reply: bytes = await call
            if failure := outcomes.read_metadata(await call.trailing_metadata(), leg):
                raise failure
            return reply
    except CallError as error:
        raise _failure(leg, error) from None


class _Sending:
    """The requests of a duplex call, whose server may end it before they have all been sent.

    A write that meets that ending makes grpcio report INTERNAL in place of the server's status.
    """

    def __init__(self, call: Any, requests: AsyncIterator[Message]) -> None:
        self._call = call
        self._failure: Exception | None = None
        task = asyncio.create_task(self._send_each(requests))
        # If the status comes first, this keeps the write from replacing it.
        call.add_done_callback(lambda _: task.cancel())

    async def _send_each(self, requests: AsyncIterator[Message]) -> None:
        try:
            async for request in requests:
                await self._call.write(request.SerializeToString())
            await self._call.done_writing()
        except STREAM_HAS_ENDED:
            pass
        except Exception as error:
            # Half of a body must not pass for the whole. Whoever reads the replies is told why.
            self._failure = error
            self._call.cancel()

    async def true_ending(self, error: CallError) -> CallError | None:
        if self._failure is not None:
            raise self._failure
        if error.code is not StatusCode.INTERNAL:
            return error
        # If the write came first, the status is about to replace what it left.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLING_SECONDS):
                while await self._call.code() is StatusCode.INTERNAL:
                    await asyncio.sleep(0.001)
        if (code := await self._call.code()) is StatusCode.OK:
            return None
        return CallError(await self._call.details(), code, await self._call.trailing_metadata())


async def replies(channel: Channel, leg: Leg, request: Any) -> AsyncGenerator[Any, None]:
    call: Any
    method, metadata = leg.method, _metadata(leg)
    if isinstance(method, Duplex):
        call = channel.grpc.stream_stream(method.path)(metadata=metadata)
        sending = _Sending(call, request)
    else:
        encoded = request.SerializeToString()
        call, sending = channel.grpc.unary_stream(method.path)(encoded, metadata=metadata), None
    try:
        with channel.holding(call):
            outcomes.read_metadata(await call.initial_metadata(), leg)
            async for message in call:
                yield method.reply.FromString(message)
    except CallError as error:
        if ending := (await sending.true_ending(error) if sending else error):
            raise _failure(leg, ending) from None
