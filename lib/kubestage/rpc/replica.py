"""The connection to one replica of another stage."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

import grpc

from kubestage.pb import batch_pb2
from kubestage.rpc import calling
from kubestage.rpc.batching import Batches
from kubestage.rpc.channel import CallError
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.legs import Leg
from kubestage.rpc.methods import Method, NeverSent, Stream
from kubestage.rpc.watched import Watched
from kubestage.tasks import detach

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self, stage: str, address: str, credentials: Credentials, changed: Callable[[], None]
    ) -> None:
        self.state = batch_pb2.STARTING
        self.wanted = True
        """Cleared when its address is withdrawn: calls finish, and it does not reconnect."""
        self.load = 0
        """Its unary calls that are outstanding, and batched streams that have yet to reply."""
        self.streams: Counter[Method[Any, Any]] = Counter()
        """The ordinary ones that are open."""
        self._awaited_streams = 0
        """Those that a draining replica waits for: batched, or ordinary and yet to reply."""
        self._stage = stage
        self._address = address
        self._credentials = credentials
        self._changed = changed
        self._channel: Watched | None = None
        self._batches: Batches | None = None
        self.task = detach(self._stay_connected())

    @property
    def is_quiet(self) -> bool:
        """It is slow to answer: busy, or not yet known to be lost."""
        return self._channel is not None and self._channel.is_quiet

    def _open_channel(self) -> Watched:
        if self._channel is None or self._channel.is_closed:
            raise NeverSent
        return self._channel

    async def call(self, method: Method[Any, Any], request: bytes, leg: Leg | None = None) -> bytes:
        """Raises ApiError or Lost."""
        leg = leg or Leg(method)
        leg.replica = self._address
        self.load += 1
        try:
            if self._batches is None:
                return await calling.unary(self._open_channel(), leg, request)
            return await self._batches.call(leg, request)
        finally:
            self.load -= 1
            self.leave_if_idle()

    def stream(
        self, method: Method[Any, Any], request: Any, leg: Leg | None = None
    ) -> AsyncGenerator[Any, None]:
        batches, leg = self._batches, leg or Leg(method)
        leg.replica = self._address
        if isinstance(method, Stream) and method.batched and batches and batches.carries_streams:
            return self._batched(batches.stream(leg, request.SerializeToString()))
        return self._ordinary(leg, request)

    async def _batched(self, replies: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        weight = 1
        self.load += weight
        self._awaited_streams += 1
        try:
            async for reply in replies:
                self.load, weight = self.load - weight, 0
                yield reply
        finally:
            self.load -= weight
            self._awaited_streams -= 1
            await replies.aclose()
            self.leave_if_idle()

    async def _ordinary(self, leg: Leg, request: Any) -> AsyncGenerator[Any, None]:
        channel, method = self._open_channel(), leg.method
        self.streams[method] += 1
        # Until it replies, it may be on its way, and a server that stops would never see it.
        weight = 1
        self._awaited_streams += weight
        try:
            async with aclosing(calling.replies(channel, leg, request)) as replies:
                async for reply in replies:
                    channel.heard()
                    if weight:
                        self._awaited_streams, weight = self._awaited_streams - weight, 0
                        self.leave_if_idle()
                    yield reply
        finally:
            self.streams[method] -= 1
            self._awaited_streams -= weight
            self.leave_if_idle()

    @property
    def _is_leaving(self) -> bool:
        return self.state == batch_pb2.DRAINING or not self.wanted

    def leave_if_idle(self) -> None:
        if not (self.load or self._awaited_streams) and self._is_leaving and self._batches:
            self._batches.end()

    async def _stay_connected(self) -> None:
        pause, complaint = 0.05, ""
        while self.wanted:
            channel = Watched(
                self._address, self._stage, self._credentials, self._changed, lambda: self.load > 0
            )
            try:
                await self._converse(channel)
            except CallError as error:
                if str(error) != complaint and not self._is_leaving:
                    # A refused connection is routine while replicas start and stop.
                    level = logging.DEBUG if "refused" in str(error) else logging.WARNING
                    log.log(level, "no connection to %s: %s", self._stage, error)
                complaint, pause = str(error), min(pause * 1.15, 0.5)
            finally:
                if self.state != batch_pb2.STARTING:
                    pause, complaint = 0.05, ""
                self._channel = self._batches = None
                self._set_state(batch_pb2.STARTING)
                channel.retire()
            await asyncio.sleep(pause)

    async def _converse(self, channel: Watched) -> None:
        def heard(state: batch_pb2.ReplicaState) -> None:
            channel.heard()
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
