"""Serves a stage's methods with grpcio: batched, and as ordinary gRPC methods."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from kubestage.api.errors import ApiError, bad_request
from kubestage.flags import FlagError
from kubestage.notes import Notes
from kubestage.pb import batch_pb2
from kubestage.pb.batch_pb2 import ReplicaState
from kubestage.rpc import outcomes, wire
from kubestage.rpc.calling import REFUSALS
from kubestage.rpc.credentials import Credentials, Pems
from kubestage.rpc.discovery import split_address
from kubestage.rpc.exchange import Exchange
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.methods import Duplex, Method, Stream, Unary, Unreachable
from kubestage.tasks import without_frames

_STATUSES = {code: status for status, (code, _) in REFUSALS.items()} | {
    503: grpc.StatusCode.UNAVAILABLE,
    504: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_OPTIONS = (
    *wire.OPTIONS,
    ("grpc.so_reuseport", 0),
    # Finds the callers that have gone without a word.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Callers of the first contract ping every two seconds.
    ("grpc.http2.max_ping_strikes", 0),
    # Gateways limit what they send. By default a burst of 1,000 streams has some cancelled.
    ("grpc.server.max_pending_requests", 1 << 20),
    ("grpc.server.max_pending_requests_hard_limit", 1 << 20),
)


class _Served:
    """One gRPC call."""

    def __init__(self, context: Any) -> None:
        self.context = context
        metadata = dict(context.invocation_metadata())
        self.typed = wire.CONTRACT[0] in metadata
        name = b"".join(context.auth_context().get("x509_common_name", ())).decode()
        self.origin = Origin(
            name.removesuffix(wire.DOMAIN) if name.endswith(wire.DOMAIN) else "",
            context.time_remaining(),
            metadata.get("traceparent", ""),
            metadata.get("tracestate", ""),
            wire.EXPLAIN_KEY in metadata,
        )

    def finish(self, error: ApiError | None, notes: Notes | None) -> None:
        if error is not None:
            without_frames(error)
            self.context.set_code(_STATUSES.get(error.code, grpc.StatusCode.UNKNOWN))
            self.context.set_details(error.message[:1000])
        self.context.set_trailing_metadata(outcomes.as_metadata(error, notes, self.typed))


def _guarded(serve: Callable[[Any, _Served], Awaitable[bytes | None]]) -> Callable[..., Any]:
    async def handle(sent: Any, context: Any) -> bytes | None:
        served = _Served(context)
        try:
            return await serve(sent, served)
        except DecodeError as error:
            served.finish(bad_request(str(error)), None)
        except grpc.aio.BaseError:
            context.set_code(grpc.StatusCode.CANCELLED)  # The caller left during a write.
        return None

    return handle


async def _decoded(method: Method[Any, Any], messages: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    async for message in messages:
        yield method.request.FromString(message)


def _renewing(credentials: Credentials) -> grpc.ServerCredentials:
    """Each handshake has the certificate and the authorities of that moment."""
    in_use = credentials.current()

    def configuration(pems: Pems) -> grpc.ServerCertificateConfiguration:
        pairs = [(pems.key, pems.certificate)]
        return grpc.ssl_server_certificate_configuration(pairs, pems.authorities)

    def changed() -> Any:
        nonlocal in_use
        return configuration(in_use) if in_use != (in_use := credentials.current()) else None

    return grpc.dynamic_ssl_server_credentials(
        configuration(in_use), changed, require_client_authentication=True
    )


class Server:
    def __init__(self, handlers: Handlers) -> None:
        self._handlers = handlers
        self._state = batch_pb2.STARTING
        self._exchanges: set[Exchange] = set()
        self._endless: set[asyncio.Timeout] = set()
        self._health: Any = health.aio.HealthServicer()
        self._server: Any = grpc.aio.server(options=_OPTIONS)

    def _served_paths(self) -> Iterator[tuple[str, Any]]:
        yield wire.EXCHANGE, grpc.stream_stream_rpc_method_handler(_guarded(self._exchange))
        for path, method in self._handlers.methods.items():
            shape: Any = grpc.unary_stream_rpc_method_handler
            if isinstance(method, Unary):
                shape = grpc.unary_unary_rpc_method_handler
            elif isinstance(method, Duplex):
                shape = grpc.stream_stream_rpc_method_handler
            serve = self._unary if isinstance(method, Unary) else self._stream
            yield path, shape(_guarded(partial(serve, method)))

    async def start(self, address: str, credentials: Credentials) -> None:
        services: dict[str, dict[str, Any]] = {}
        for path, handler in self._served_paths():
            _, service, name = path.split("/")
            services.setdefault(service, {})[name] = handler
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(*each) for each in services.items()]
        )
        await self._tell_health()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([health.SERVICE_NAME, *services], self._server)
        host, port = split_address(address)
        try:
            place = address if host else f"[::]:{port}"
            self._server.add_secure_port(place, _renewing(credentials))
        except RuntimeError:
            why = _why_not_bound(host, port)
            raise FlagError(f"--rpc-address: cannot listen on {address}: {why}") from None
        await self._server.start()

    async def _tell_health(self) -> None:
        answers = health_pb2.HealthCheckResponse
        is_serving = self._state == batch_pb2.SERVING
        await self._health.set("", answers.SERVING if is_serving else answers.NOT_SERVING)

    async def set_state(self, state: ReplicaState) -> None:
        if state != self._state:
            self._state = state
            for exchange in self._exchanges:
                exchange.announce(state)
            await self._tell_health()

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

    async def _exchange(self, messages: AsyncIterator[bytes], served: _Served) -> None:
        exchange = Exchange(self._handlers, served.origin.caller, served.typed)
        exchange.announce(self._state)
        self._exchanges.add(exchange)
        try:
            await exchange.run(messages, served.context.write)
        finally:
            self._exchanges.discard(exchange)

    async def _unary(self, method: Method[Any, Any], sent: bytes, served: _Served) -> bytes:
        request, notes = method.request.FromString(sent), served.origin.enter()
        try:
            reply = await self._handlers.unary(method, request, served.origin)
        except ApiError as error:
            served.finish(error, notes)
            return b""
        served.finish(None, notes)
        return bytes(reply.SerializeToString())

    async def _stream(self, method: Method[Any, Any], sent: Any, served: _Served) -> None:
        is_duplex = isinstance(method, Duplex)
        request = _decoded(method, sent) if is_duplex else method.request.FromString(sent)
        unsent: Notes | None = served.origin.enter()
        until_drained = asyncio.timeout(None)
        try:
            async with until_drained:
                if isinstance(method, Stream) and method.endless:
                    if self._state == batch_pb2.DRAINING:
                        raise TimeoutError
                    self._endless.add(until_drained)
                streaming = self._handlers.streaming(method, request, served.origin)
                async with aclosing(streaming) as replies:
                    async for reply in replies:
                        if unsent and (head := outcomes.as_metadata(None, unsent, served.typed)):
                            await served.context.send_initial_metadata(head)
                        unsent = None
                        await served.context.write(reply.SerializeToString())
        except TimeoutError:
            served.finish(Unreachable(method.stage), None)
        except ApiError as error:
            served.finish(error, unsent)
        finally:
            self._endless.discard(until_drained)


def _why_not_bound(host: str, port: int) -> str:
    """grpcio does not say."""
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        return str(error)
    return "grpcio refused it"
