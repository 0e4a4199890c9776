"""A connection that tells a busy replica from one that is paused or cut off.

Both are silent, and neither closes anything. But gRPC's own threads accept a new connection
while the stage's code is busy, and nothing does in a process that is paused or out of reach.
A ping would tell as much, but a server with gRPC's defaults drops a caller that sends them.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from kubestage.rpc import scope, wire
from kubestage.rpc.channel import CallError, Channel
from kubestage.rpc.credentials import Credentials
from kubestage.tasks import detach, listening_time

_TICK = 0.5
_PROBE_AFTER = 2.0
_QUIET_AFTER = 3.0
_LOST_AFTER = 6.0
# By then its calls have run out of time, and it is more likely stuck than busy.
_LONGEST_BUSY = scope.DEFAULT_TIMEOUT
_KNOCK_EVERY = 1.0


class StageChannel(Channel):
    def __init__(self, address: str, stage: str, credentials: Credentials) -> None:
        pems = credentials.current()
        tls = grpc.ssl_channel_credentials(pems.authorities, pems.key, pems.certificate)
        target = f"{'ipv6' if address.startswith('[') else 'ipv4'}:{address}"
        super().__init__(target, tls, stage + wire.DOMAIN, overrides=dict(wire.OPTIONS))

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
        return serving


class Watched(StageChannel):
    """Closes when its replica is lost, and calls `changed` when `is_quiet` does."""

    def __init__(
        self,
        address: str,
        stage: str,
        credentials: Credentials,
        changed: Callable[[], None],
        has_calls: Callable[[], bool],
    ) -> None:
        super().__init__(address, stage, credentials)
        self.is_quiet = False
        self._dial = partial(StageChannel, address, stage, credentials)
        self._changed = changed
        self._has_calls = has_calls
        self._silent = 0.0
        """The seconds since this connection carried an answer."""
        self._lifeless = 0.0
        """Those for which an answer was due, since the replica's process last showed life."""
        self._probing: asyncio.Task[None] | None = None
        self._knocking: asyncio.Task[None] | None = None
        self._tick = asyncio.get_running_loop().call_later(_TICK, self._count, listening_time())

    def heard(self) -> None:
        self._silent = self._lifeless = 0.0
        if self.is_quiet:
            self.is_quiet = False
            self._stop_knocking()
            self._changed()

    async def is_serving(self) -> bool:
        serving = await super().is_serving()
        self.heard()
        return serving

    def _count(self, since: float) -> None:
        now = listening_time()
        self._tick = asyncio.get_running_loop().call_later(_TICK, self._count, now)
        self._silent += now - since
        if self._silent > _PROBE_AFTER + _TICK or self._has_calls():
            self._lifeless += now - since
        if self._lifeless > _LOST_AFTER or self._silent > _LONGEST_BUSY:
            self.close()
            return
        if self._silent >= _PROBE_AFTER and (self._probing is None or self._probing.done()):
            self._probing = detach(self._probe())
        if self._silent >= _QUIET_AFTER and not self.is_quiet and self.is_connected:
            self.is_quiet, self._knocking = True, detach(self._knock())
            self._changed()

    async def _probe(self) -> None:
        with suppress(CallError):
            await self.is_serving()

    async def _knock(self) -> None:
        """Stops if the stage's code answers there: it is then this connection that is at fault."""
        while True:
            with closing(self._dial()) as second, suppress(CallError, TimeoutError):
                if await second.connect():
                    self._lifeless = 0.0
                    async with asyncio.timeout(_KNOCK_EVERY):
                        await second.is_serving()
                    return
            await asyncio.sleep(_TICK)

    def _stop_knocking(self) -> None:
        if self._knocking is not None:
            self._knocking.cancel()

    def close(self) -> None:
        self._tick.cancel()
        self._stop_knocking()
        super().close()
