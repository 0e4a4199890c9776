"""The connection to one replica of another stage."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from kubestage.pb import batch_pb2
from kubestage.rpc import calling, outcomes, wire
from kubestage.rpc.batching import Batches
from kubestage.rpc.channel import CallError, Channel
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.methods import Lost, Method
from kubestage.tasks import detach

log = logging.getLogger(__name__)

_PATIENCE = 6
_PROBE_AFTER = 2


class _Watched(Channel):
    """Closes when its server falls silent, since one that is paused or cut off closes nothing.

    It asks for health and sends no pings, for which a server with gRPC's defaults would drop it.
    """

    def __init__(self, address: str, stage: str, credentials: Credentials) -> None:
        pems = credentials.current()
        tls = grpc.ssl_channel_credentials(pems.authorities, pems.key, pems.certificate)
        family = "ipv6" if address.startswith("[") else "ipv4"
        super().__init__(f"{family}:{address}", tls, stage + wire.DOMAIN)
        self.silent_seconds = 0
        # Counting ticks keeps a stall of this process from being blamed on the peer.
        self._tick = asyncio.get_running_loop().call_later(1, self._count_silence)

    def _count_silence(self) -> None:
        self.silent_seconds += 1
        self._tick = asyncio.get_running_loop().call_later(1, self._count_silence)
        if self.silent_seconds > _PATIENCE:
            self.close()
        elif self.silent_seconds == _PROBE_AFTER:
            detach(self._probe())

    async def _probe(self) -> None:
        with suppress(CallError):
            await self.is_serving()

    async def is_serving(self) -> bool:
        """A server that has no health service is. Raises CallError."""
        if self.is_closed:
            raise CallError("the connection was lost")
        health: Any = health_pb2_grpc.HealthStub(self.grpc)
        try:
            with self.holding(health.Check(health_pb2.HealthCheckRequest())) as call:
                serving: bool = (await call).status == health_pb2.HealthCheckResponse.SERVING
        except CallError as error:
            if not (serving := error.code is grpc.StatusCode.UNIMPLEMENTED):
                raise
        self.silent_seconds = 0
        return serving

    def close(self) -> None:
        self._tick.cancel()
        super().close()


class Replica:
    def __init__(
        self, stage: str, address: str, credentials: Credentials, changed: Callable[[], None]
    ) -> None:
        self.state = batch_pb2.STARTING
        self.wanted = True
        """Cleared when its address is withdrawn: calls finish, and it does not reconnect."""
        self.load = 0
        """Its unary calls that are outstanding."""
        self._stage = stage
        self._address = address
        self._credentials = credentials
        self._changed = changed
        self._channel: _Watched | None = None
        self._batches: Batches | None = None
        self.task = detach(self._stay_connected())

    def _open_channel(self) -> _Watched:
        if self._channel is None or self._channel.is_closed:
            raise Lost
        return self._channel

    async def call(self, method: Method[Any, Any], request: bytes) -> bytes:
        """Raises ApiError or Lost."""
        self.load += 1
        try:
            if self._batches is None:
                return await calling.unary(self._open_channel(), method, request)
            result = await self._batches.call(method, request)
        finally:
            self.load -= 1
            self.leave_if_idle()
        if failure := outcomes.read(result):
            raise failure
        return result.reply

    async def stream(self, method: Method[Any, Any], request: Any) -> AsyncGenerator[Any, None]:
        channel = self._open_channel()
        async with aclosing(calling.replies(channel, method, request)) as replies:
            async for reply in replies:
                channel.silent_seconds = 0
                yield reply

    @property
    def _is_leaving(self) -> bool:
        return self.state == batch_pb2.DRAINING or not self.wanted

    def leave_if_idle(self) -> None:
        if not self.load and self._is_leaving and self._batches is not None:
            self._batches.end()

    async def _stay_connected(self) -> None:
        pause, complaint = 0.05, ""
        while self.wanted:
            channel = _Watched(self._address, self._stage, self._credentials)
            try:
                await self._converse(channel)
            except CallError as error:
                if str(error) != complaint and not self._is_leaving:
                    # A refused connection is routine while replicas start and stop.
                    level = logging.DEBUG if "refused" in str(error) else logging.INFO
                    log.log(level, "no connection to %s: %s", self._stage, error)
                complaint, pause = str(error), min(pause * 1.15, 0.5)
            finally:
                if self.state != batch_pb2.STARTING:
                    pause, complaint = 0.05, ""
                self._channel = self._batches = None
                self._set_state(batch_pb2.STARTING)
                channel.retire()
            await asyncio.sleep(pause)

    async def _converse(self, channel: _Watched) -> None:
        def heard(state: batch_pb2.ReplicaState) -> None:
            channel.silent_seconds = 0
            if state:
                self._set_state(state)

        self._channel, self._batches = channel, Batches(channel)
        try:
            return await self._batches.run(heard)
        except CallError as error:
            if error.code is not grpc.StatusCode.UNIMPLEMENTED:
                raise
        self._batches = None
        while self.wanted:
            self._set_state(batch_pb2.SERVING if await channel.is_serving() else batch_pb2.STARTING)
            await asyncio.sleep(1)
        return None

    def _set_state(self, state: batch_pb2.ReplicaState) -> None:
        if state != self.state:
            self.state = state
            self._changed()
            self.leave_if_idle()
