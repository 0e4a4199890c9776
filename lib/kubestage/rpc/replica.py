"""The connection to one replica of another stage."""

import asyncio
import itertools
import logging
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any

import orjson
from google.protobuf.message import Message

from kubestage import notes
from kubestage.api.errors import ApiError, timeout
from kubestage.pb import batch_pb2
from kubestage.pb.batch_pb2 import Calls, Result, Results
from kubestage.rpc import scope, wire
from kubestage.rpc.channel import Channel, Request
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.discovery import split_address
from kubestage.rpc.link import CallError
from kubestage.rpc.methods import Duplex, Method
from kubestage.rpc.outbox import Outbox
from kubestage.tasks import log_failure
from kubestage.telemetry.tracing import trace_headers

log = logging.getLogger(__name__)

_PATIENCE = 6


class Lost(Exception):
    """The replica went away with a call outstanding."""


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
                late = timeout("request did not complete within the allotted timeout")
                waiting.set_exception(late)
        if later := [due for due in self.of.values() if due > now]:
            self._check_at(min(later))


class Replica:
    def __init__(
        self, stage: str, address: str, credentials: Credentials, changed: Callable[[], None]
    ) -> None:
        self.state = batch_pb2.STARTING
        self.wanted = True
        """Cleared when its address is withdrawn: calls finish, and it does not reconnect."""
        self._stage = stage
        self._address = split_address(address)
        self._credentials = credentials
        self._changed = changed
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Result]] = {}
        self._deadlines = _Deadlines()
        self._streams: dict[Channel, int] = {}
        self._channel: Channel | None = None
        self._exchange: Request | None = None
        self._outbox: Outbox[Calls] | None = None
        self.task = asyncio.create_task(self._stay_connected())
        self.task.add_done_callback(log_failure)

    @property
    def load(self) -> int:
        return len(self._pending)

    async def call(self, method: Method[Any, Any], request: bytes) -> Result:
        if (outbox := self._outbox) is None:
            raise Lost
        call_id, seconds = next(self._ids), scope.time_left()
        call = outbox.batch(len(request)).calls.add(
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
                outbox.batch(0).cancelled.append(call_id)
                self.leave_if_idle()

    async def stream(self, method: Method[Any, Any], request: Any) -> AsyncGenerator[Any, None]:
        if (channel := self._channel) is None:
            raise Lost
        names = (b"traceparent", b"tracestate", wire.EXPLAIN_KEY)
        values = (*trace_headers(), "1" if notes.explaining() else "")
        metadata = [(name, text.encode()) for name, text in zip(names, values, strict=True) if text]
        try:
            call = await channel.open(method.path, metadata)
        except CallError:
            raise Lost from None
        self._streams[channel] += 1
        sending = None
        try:
            if isinstance(method, Duplex):
                sending = asyncio.create_task(_send_each(call, request))
            else:
                call.send(request.SerializeToString(), last=True)
            while messages := await call.read():
                _absorb_notes(call)
                for message in messages:
                    yield method.reply.FromString(message)
        except CallError:
            _absorb_notes(call)
            status = wire.read_binary(call.metadata, wire.STATUS_KEY)
            raise (ApiError.from_status(orjson.loads(status)) if status else Lost()) from None
        finally:
            if sending is not None:
                sending.cancel()
            call.stop()
            self._release(channel)

    def leave_if_idle(self) -> None:
        leaving = self.state == batch_pb2.DRAINING or not self.wanted
        if leaving and not self._pending and self._exchange is not None:
            self._exchange.stop()

    def _release(self, channel: Channel) -> None:
        self._streams[channel] -= 1
        if not self._streams[channel]:
            del self._streams[channel]
            channel.close()

    async def _stay_connected(self) -> None:
        pause, complaint = 0.05, ""
        while self.wanted:
            try:
                await self._converse()
                pause, complaint = 0.05, ""
            except (OSError, CallError) as error:
                if (details := str(error) or type(error).__name__) != complaint:
                    # A refused connection is routine while replicas start and stop.
                    routine = isinstance(error, ConnectionRefusedError)
                    level = logging.DEBUG if routine else logging.INFO
                    log.log(level, "no connection to %s: %s", self._stage, details)
                complaint, pause = details, min(pause * 1.15, 0.5)
            await asyncio.sleep(pause)

    async def _converse(self) -> None:
        tls, name = self._credentials.for_channel, self._stage + wire.DOMAIN
        channel = Channel(self._address, tls, name=name, patience=_PATIENCE)
        async with asyncio.timeout(_PATIENCE):
            await channel.dial()
        self._channel, self._streams[channel] = channel, 1
        try:
            exchange = self._exchange = await channel.open(wire.EXCHANGE, [])
            exchange.on_message, self._outbox = self._receive, Outbox(Calls, exchange)
            await exchange.read()
        finally:
            self._disconnected()
            self._release(channel)

    def _receive(self, message: bytes) -> None:
        batch = Results.FromString(message)
        for result in batch.results:
            waiting = self._pending.pop(result.id, None)
            if waiting is not None and not waiting.done():
                waiting.set_result(result)
        if batch.state:
            self.state = batch.state
            self._changed()
        self.leave_if_idle()

    def _disconnected(self) -> None:
        if self._exchange is not None:
            self._exchange.stop()
        self.state, self._channel, self._exchange = batch_pb2.STARTING, None, None
        self._outbox = None
        self._changed()
        pending, self._pending = self._pending, {}
        for waiting in pending.values():
            if not waiting.done():
                waiting.set_exception(Lost())


async def _send_each(call: Request, requests: AsyncIterator[Message]) -> None:
    try:
        async for request in requests:
            call.send(request.SerializeToString())
            await call.drained()
    except Exception as error:
        # Half of a body must not pass for the whole. Whoever reads the replies is told why.
        call.stop(error)
    else:
        call.stream.send(b"", last=True)


def _absorb_notes(call: Request) -> None:
    if wire.NOTES_KEY in call.metadata:
        notes.absorb(wire.read_binary(call.metadata, wire.NOTES_KEY))
        del call.metadata[wire.NOTES_KEY]
