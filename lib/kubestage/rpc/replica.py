"""The connection to one replica of another stage."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, Callable
from typing import Any

import grpc
import orjson

from kubestage import notes
from kubestage.api.errors import ApiError, timeout
from kubestage.pb import batch_pb2
from kubestage.pb.batch_pb2 import Calls, Result, Results
from kubestage.rpc import scope, wire
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.methods import Duplex, Method
from kubestage.rpc.outbox import Outbox
from kubestage.telemetry.tracing import trace_headers

log = logging.getLogger(__name__)


class Lost(Exception):
    """The replica went away with a call outstanding."""


def _expire(waiting: asyncio.Future[Result]) -> None:
    if not waiting.done():
        waiting.set_exception(timeout("request did not complete within the allotted timeout"))


class Replica:
    def __init__(
        self, stage: str, address: str, credentials: Credentials, changed: Callable[[], None]
    ) -> None:
        self.state = batch_pb2.STARTING
        self.wanted = True
        """Cleared when its address is withdrawn: calls finish, and it does not reconnect."""
        self._stage = stage
        self._address = address
        self._credentials = credentials
        self._changed = changed
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Result]] = {}
        self._outbox = Outbox(Calls)
        self._streams: dict[grpc.aio.Channel, int] = {}
        self._channel: grpc.aio.Channel | None = None
        self._exchange: grpc.aio.StreamStreamCall[Any, Results] | None = None
        self.task = asyncio.create_task(self._stay_connected())

    @property
    def load(self) -> int:
        return len(self._pending)

    async def call(self, method: Method[Any, Any], request: bytes) -> Result:
        loop, call_id, seconds = asyncio.get_running_loop(), next(self._ids), scope.time_left()
        traceparent, tracestate = trace_headers()
        self._outbox.batch(len(request)).calls.add(
            id=call_id,
            method=method.path,
            request=request,
            timeout_seconds=seconds,
            traceparent=traceparent,
            tracestate=tracestate,
            explain=notes.explaining(),
        )
        waiting: asyncio.Future[Result] = loop.create_future()
        self._pending[call_id] = waiting
        timer = loop.call_later(seconds, _expire, waiting)
        try:
            return await waiting
        finally:
            timer.cancel()
            if self._pending.pop(call_id, None) is not None:
                self._outbox.batch(0).cancelled.append(call_id)
                self.leave_if_idle()

    async def stream(self, method: Method[Any, Any], request: Any) -> AsyncGenerator[Any, None]:
        if (channel := self._channel) is None:
            raise Lost
        opener: Any = channel.stream_stream if isinstance(method, Duplex) else channel.unary_stream
        sent = dict(zip(("traceparent", "tracestate"), trace_headers(), strict=True))
        sent[wire.EXPLAIN_KEY] = "1" if notes.explaining() else ""
        call = opener(method.path, method.request.SerializeToString, method.reply.FromString)(
            request, metadata=tuple(pair for pair in sent.items() if pair[1])
        )
        self._streams[channel] += 1
        try:
            if noted := (await call.initial_metadata()).get(wire.NOTES_KEY):
                notes.absorb(noted)
            while (reply := await call.read()) is not grpc.aio.EOF:
                yield reply
        except grpc.aio.AioRpcError as error:
            raise _stream_failure(error) from None
        finally:
            call.cancel()
            await self._release(channel)

    def leave_if_idle(self) -> None:
        leaving = self.state == batch_pb2.DRAINING or not self.wanted
        if leaving and not self._pending and self._exchange is not None:
            self._exchange.cancel()

    async def _release(self, channel: grpc.aio.Channel) -> None:
        self._streams[channel] -= 1
        if not self._streams[channel]:
            del self._streams[channel]
            await channel.close()

    async def _stay_connected(self) -> None:
        pause, complaint = 0.05, ""
        while self.wanted:
            try:
                await self._converse()
                pause, complaint = 0.05, ""
            except grpc.aio.AioRpcError as error:
                if (details := error.details() or "") != complaint:
                    # A refused connection is routine while replicas start and stop.
                    level = logging.DEBUG if "refused" in details else logging.INFO
                    log.log(level, "no connection to %s: %s", self._stage, details)
                complaint, pause = details, min(pause * 1.15, 0.5)
            await asyncio.sleep(pause)

    async def _converse(self) -> None:
        # A new channel each time, so that it presents the current certificate.
        options = [
            *wire.CLIENT_OPTIONS,
            ("grpc.ssl_target_name_override", self._stage + wire.DOMAIN),
        ]
        channel = grpc.aio.secure_channel(self._address, self._credentials.for_channel(), options)
        self._channel, self._streams[channel], self._outbox = channel, 1, Outbox(Calls)
        exchange = self._exchange = channel.stream_stream(
            wire.EXCHANGE, Calls.SerializeToString, Results.FromString
        )()
        sending = asyncio.create_task(self._outbox.send_to(exchange.write))
        try:
            while isinstance(batch := await exchange.read(), Results):
                self._receive(batch)
        except asyncio.CancelledError:
            # Leaving cancels the call, which gRPC reports as if this task had been cancelled.
            if self.task.cancelling():
                raise
        finally:
            sending.cancel()
            exchange.cancel()
            self._disconnected()
            await self._release(channel)

    def _receive(self, batch: Results) -> None:
        for result in batch.results:
            waiting = self._pending.pop(result.id, None)
            if waiting is not None and not waiting.done():
                waiting.set_result(result)
        if batch.state:
            self.state = batch.state
            self._changed()
        self.leave_if_idle()

    def _disconnected(self) -> None:
        self.state, self._channel, self._exchange = batch_pb2.STARTING, None, None
        self._changed()
        pending, self._pending = self._pending, {}
        for waiting in pending.values():
            if not waiting.done():
                waiting.set_exception(Lost())


def _stream_failure(error: grpc.aio.AioRpcError) -> Exception:
    trailers: dict[str, Any] = dict(tuple(error.trailing_metadata() or ()))
    if noted := trailers.get(wire.NOTES_KEY):
        notes.absorb(noted)
    status = trailers.get(wire.STATUS_KEY)
    return ApiError.from_status(orjson.loads(status)) if status else Lost()
