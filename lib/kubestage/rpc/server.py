"""Serves a stage's handlers over gRPC: as ordinary methods, and batched."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, NoReturn

import grpc
import orjson
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from kubestage.api.errors import ApiError, no_such_path
from kubestage.flags import FlagError
from kubestage.pb import batch_pb2
from kubestage.pb.batch_pb2 import Call, Calls, ReplicaState, Results
from kubestage.rpc import wire
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.methods import Duplex, Method, Stream, Unary, Unreachable
from kubestage.rpc.outbox import Outbox

Servicing = grpc.aio.ServicerContext[Any, Any]

_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    503: grpc.StatusCode.UNAVAILABLE,
    504: grpc.StatusCode.DEADLINE_EXCEEDED,
}


def _caller(servicing: Servicing) -> str:
    name = next(iter(servicing.auth_context().get("x509_common_name", ())), b"").decode()
    return name.removesuffix(wire.DOMAIN) if name.endswith(wire.DOMAIN) else ""


def _origin(servicing: Servicing) -> Origin:
    sent: dict[str, Any] = dict(servicing.invocation_metadata() or ())
    traced = sent.get("traceparent", ""), sent.get("tracestate", "")
    return Origin(_caller(servicing), servicing.time_remaining(), *traced, wire.EXPLAIN_KEY in sent)


async def _abort(servicing: Servicing, error: ApiError, notes: bytes) -> NoReturn:
    code = _GRPC_CODES.get(error.code, grpc.StatusCode.UNKNOWN)
    trailers = ((wire.STATUS_KEY, orjson.dumps(error.status())), (wire.NOTES_KEY, notes))
    await servicing.abort(code, error.message[:1000], trailers)


class _Exchange:
    """One caller's stream of batches."""

    def __init__(self, handlers: Handlers, servicing: Servicing) -> None:
        self._handlers = handlers
        self._servicing = servicing
        self._caller = _caller(servicing)
        self._running: dict[int, asyncio.Task[None]] = {}
        self._outbox = Outbox(Results)

    def announce(self, state: ReplicaState) -> None:
        self._outbox.batch(0).state = state

    async def run(self) -> None:
        sending = asyncio.create_task(self._outbox.send_to(self._servicing.write))
        try:
            while isinstance(batch := await self._servicing.read(), Calls):
                for call in batch.calls:
                    self._running[call.id] = asyncio.create_task(self._serve(call))
                for cancelled in batch.cancelled:
                    if task := self._running.pop(cancelled, None):
                        task.cancel()
        finally:
            for task in (sending, *self._running.values()):
                task.cancel()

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
        except ApiError as error:
            status = orjson.dumps(error.status())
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
        self._health = health.aio.HealthServicer()
        self._server = grpc.aio.server(options=[*wire.OPTIONS, ("grpc.so_reuseport", 0)])

    async def start(self, address: str, credentials: Credentials) -> None:
        exchange: Any = grpc.stream_stream_rpc_method_handler(
            self._exchange, Calls.FromString, Results.SerializeToString
        )
        services = {"kubestage.v1.Batch": {"Exchange": exchange}}
        for path, method in self._handlers.methods.items():
            _, service, name = path.split("/")
            services.setdefault(service, {})[name] = self._ordinary(method)
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(*each) for each in services.items()]
        )
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*services, health.SERVICE_NAME], self._server)
        await self.set_state(batch_pb2.STARTING)
        try:
            self._server.add_secure_port(address, credentials.for_server())
        except RuntimeError:
            raise FlagError(f"--rpc-address: cannot listen on {address}") from None
        await self._server.start()

    async def set_state(self, state: ReplicaState) -> None:
        if state != self._state:
            self._state = state
            for exchange in self._exchanges:
                exchange.announce(state)
        statuses = health_pb2.HealthCheckResponse
        serving = state == batch_pb2.SERVING
        await self._health.set("", statuses.SERVING if serving else statuses.NOT_SERVING)

    async def drain(self, seconds: float) -> None:
        """Tells callers to go elsewhere, and waits until their calls have finished."""
        await self.set_state(batch_pb2.DRAINING)
        for stream in self._endless:
            stream.reschedule(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._exchanges:
                    await asyncio.sleep(0.02)
        await self._server.stop(grace=min(seconds, 5))

    async def _exchange(self, _: object, servicing: Servicing) -> None:
        exchange = _Exchange(self._handlers, servicing)
        exchange.announce(self._state)
        self._exchanges.add(exchange)
        try:
            await exchange.run()
        finally:
            self._exchanges.discard(exchange)

    def _ordinary(self, method: Method[Any, Any]) -> Any:
        codec = method.request.FromString, method.reply.SerializeToString
        if isinstance(method, Unary):
            return grpc.unary_unary_rpc_method_handler(partial(self._unary, method), *codec)
        if isinstance(method, Duplex):
            return grpc.stream_stream_rpc_method_handler(partial(self._stream, method), *codec)
        return grpc.unary_stream_rpc_method_handler(partial(self._stream, method), *codec)

    async def _unary(self, method: Unary[Any, Any], request: Any, servicing: Servicing) -> Any:
        origin = _origin(servicing)
        notes = origin.enter()
        try:
            reply = await self._handlers.unary(method, request, origin)
        except ApiError as error:
            await _abort(servicing, error, notes.dump())
        servicing.set_trailing_metadata(((wire.NOTES_KEY, notes.dump()),))
        return reply

    async def _stream(
        self, method: Method[Any, Any], request: Any | AsyncIterator[Any], servicing: Servicing
    ) -> None:
        origin = _origin(servicing)
        notes, begun = origin.enter(), False
        until_drained = asyncio.timeout(None)
        try:
            async with until_drained:
                if isinstance(method, Stream) and method.endless:
                    if self._state == batch_pb2.DRAINING:
                        raise TimeoutError
                    self._endless.add(until_drained)
                async with aclosing(self._handlers.streaming(method, request, origin)) as replies:
                    async for reply in replies:
                        if not begun and (noted := notes.dump()):
                            await servicing.send_initial_metadata(((wire.NOTES_KEY, noted),))
                        begun = True
                        await servicing.write(reply)
        except TimeoutError:
            await _abort(servicing, Unreachable(method.stage), b"")
        except ApiError as error:
            await _abort(servicing, error, b"" if begun else notes.dump())
        finally:
            self._endless.discard(until_drained)
