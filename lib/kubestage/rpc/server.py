"""Serves a stage's methods: batched, and as ordinary gRPC methods."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import orjson
from google.protobuf.message import DecodeError

from kubestage.api.errors import ApiError, bad_request, no_such_path
from kubestage.flags import FlagError
from kubestage.pb import batch_pb2
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Results
from kubestage.rpc import wire
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.discovery import split_address
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.listener import Listener, Served
from kubestage.rpc.methods import Duplex, Method, Stream, Unary, Unreachable
from kubestage.rpc.outbox import Outbox
from kubestage.rpc.standard import StandardServices
from kubestage.rpc.wire import Status

_STATUSES = {
    400: Status.INVALID_ARGUMENT,
    401: Status.UNAUTHENTICATED,
    403: Status.PERMISSION_DENIED,
    404: Status.NOT_FOUND,
    503: Status.UNAVAILABLE,
    504: Status.DEADLINE_EXCEEDED,
}


def _caller(served: Served) -> str:
    return served.caller.removesuffix(wire.DOMAIN) if served.caller.endswith(wire.DOMAIN) else ""


def _origin(served: Served) -> Origin:
    traced = served.text(b"traceparent"), served.text(b"tracestate")
    return Origin(_caller(served), served.timeout, *traced, wire.EXPLAIN_KEY in served.metadata)


def _fail(served: Served, error: ApiError, notes: bytes) -> None:
    trailers = wire.binary(wire.STATUS_KEY, orjson.dumps(error.status()))
    trailers += wire.binary(wire.NOTES_KEY, notes)
    served.finish(_STATUSES.get(error.code, Status.UNKNOWN), error.message[:1000], trailers)


async def _requests(method: Method[Any, Any], served: Served) -> AsyncIterator[Any]:
    while messages := await served.read():
        for message in messages:
            yield method.request.FromString(message)


class _Exchange:
    """One caller's stream of batches."""

    def __init__(self, handlers: Handlers, served: Served) -> None:
        self._handlers = handlers
        self._served = served
        self._caller = _caller(served)
        self._running: dict[int, asyncio.Task[None]] = {}
        self._outbox = Outbox(Results, served)

    def announce(self, state: ReplicaState) -> None:
        self._outbox.batch(0).state = state

    async def run(self) -> None:
        start = self._served.link.loop.create_task
        try:
            while messages := await self._served.read():
                for batch in map(Calls.FromString, messages):
                    for call in batch.calls:
                        self._running[call.id] = start(self._serve(call))
                    for cancelled in batch.cancelled:
                        if task := self._running.pop(cancelled, None):
                            task.cancel()
        finally:
            for task in self._running.values():
                task.cancel()
        self._served.finish(Status.OK)

    async def _serve(self, call: Call) -> None:
        timeout = call.timeout_seconds
        origin = Origin(self._caller, timeout, call.traceparent, call.tracestate, call.explain)
        notes, reply, status = origin.enter(), b"", b""
        try:
            method = self._handlers.methods.get(call.method)
            if not isinstance(method, Unary):
                raise no_such_path()
            request = method.request.FromString(call.request)
            reply = (await self._handlers.unary(method, request, origin)).SerializeToString()
        except DecodeError as error:
            status = orjson.dumps(bad_request(str(error)).status())
        except Exception as error:
            status = orjson.dumps(self._handlers.failure(call.method, error).status())
        finally:
            self._running.pop(call.id, None)
        results = self._outbox.batch(len(reply)).results
        results.add(id=call.id, reply=reply, status=status, notes=notes.dump())


class Server:
    def __init__(self, handlers: Handlers) -> None:
        self._handlers = handlers
        self._state = batch_pb2.STARTING
        self._exchanges: set[_Exchange] = set()
        self._endless: set[asyncio.Timeout] = set()
        self._listener = Listener(self._serve)
        self._standard = StandardServices(
            lambda: self._state == batch_pb2.SERVING, [wire.EXCHANGE, *handlers.methods]
        )

    async def start(self, address: str, credentials: Credentials) -> None:
        try:
            await self._listener.open(*split_address(address), credentials.for_server())
        except OSError as error:
            raise FlagError(f"--rpc-address: cannot listen on {address}: {error}") from None

    async def set_state(self, state: ReplicaState) -> None:
        if state != self._state:
            self._state = state
            self._standard.changed.fire()
            for exchange in self._exchanges:
                exchange.announce(state)

    async def drain(self, seconds: float) -> None:
        """Tells callers to go elsewhere, and waits until their calls have finished."""
        await self.set_state(batch_pb2.DRAINING)
        for stream in self._endless:
            stream.reschedule(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._exchanges:
                    await asyncio.sleep(0.02)
        await self._listener.close(grace=min(seconds, 5))

    async def _serve(self, served: Served) -> None:
        method = self._handlers.methods.get(served.path)
        if served.path == wire.EXCHANGE:
            await self._exchange(served)
        elif method is None:
            await self._standard.serve(served)
        elif isinstance(method, Duplex):
            await self._stream(method, _requests(method, served), served)
        else:
            request = method.request.FromString(await served.only_message())
            await (self._unary if isinstance(method, Unary) else self._stream)(
                method, request, served
            )

    async def _exchange(self, served: Served) -> None:
        exchange = _Exchange(self._handlers, served)
        exchange.announce(self._state)
        self._exchanges.add(exchange)
        try:
            await exchange.run()
        finally:
            self._exchanges.discard(exchange)

    async def _unary(self, method: Method[Any, Any], request: Any, served: Served) -> None:
        origin = _origin(served)
        notes = origin.enter()
        try:
            served.send((await self._handlers.unary(method, request, origin)).SerializeToString())
        except ApiError as error:
            _fail(served, error, notes.dump())
        else:
            served.finish(Status.OK, trailers=wire.binary(wire.NOTES_KEY, notes.dump()))

    async def _stream(self, method: Method[Any, Any], request: Any, served: Served) -> None:
        origin = _origin(served)
        notes, until_drained = origin.enter(), asyncio.timeout(None)
        try:
            async with until_drained:
                if isinstance(method, Stream) and method.endless:
                    if self._state == batch_pb2.DRAINING:
                        raise TimeoutError
                    self._endless.add(until_drained)
                async with aclosing(self._handlers.streaming(method, request, origin)) as replies:
                    async for reply in replies:
                        if not served.begun:
                            served.begin(wire.binary(wire.NOTES_KEY, notes.dump()))
                        served.send(reply.SerializeToString())
                        await served.drained()
        except TimeoutError:
            _fail(served, Unreachable(method.stage), b"")
        except ApiError as error:
            _fail(served, error, b"" if served.begun else notes.dump())
        else:
            served.finish(Status.OK)
        finally:
            self._endless.discard(until_drained)
