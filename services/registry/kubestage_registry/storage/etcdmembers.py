"""Connections to etcd's members, and moving from one that fails to the next."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2_grpc as stubs
from google.protobuf.message import Message

from kubestage.api.errors import ApiError, timeout, too_large, too_many_requests, unavailable
from kubestage.flags import Settings
from kubestage.reloading import Loaded
from kubestage.rpc import time_left
from kubestage.rpc.channel import CallError, Channel
from kubestage_registry.flags.etcd import ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE
from kubestage_registry.storage.backend import Compacted
from kubestage_registry.storage.etcdaddress import Address, Keys

log = logging.getLogger(__name__)

# Without this, a member that is cut off from the others hangs where it could say so.
_REQUIRE_LEADER = (("hasleader", "true"),)

_STUBS = {
    "KV": stubs.KVStub,
    "Lease": stubs.LeaseStub,
    "Maintenance": stubs.MaintenanceStub,
    "Watch": stubs.WatchStub,
}
_SILENCE_SECONDS = 10.0
_CONNECT_SECONDS = 1.0
# A member that was given less time than this has not failed by running out of it.
_FAIR_SECONDS = 2.0


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        files = (settings[flag] for flag in (ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE))
        self._keys = Loaded("the old certificates for etcd", files, lambda: Keys.read(settings))
        self.address = Address.parse(url, self.keys)
        self._channel: Channel | None = None
        self._stubs: dict[str, Any] = {}
        self._connecting = asyncio.Lock()
        self._last_heard = 0.0

    @property
    def keys(self) -> Keys:
        return self._keys.value

    def _current_tls(self) -> grpc.ChannelCredentials | None:
        """Each new connection takes up certificates that have changed on disk."""
        return self._keys.refresh().for_grpc() if self.address.tls else None

    async def connect(self) -> None:
        """Raises CallError."""
        if self._channel is not None and self._channel.is_connected:
            return
        try:
            async with asyncio.timeout(_CONNECT_SECONDS), self._connecting:
                while not (self._channel and self._channel.is_connected) and not await self._dial():
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise CallError("it does not answer") from None

    async def _dial(self) -> bool:
        if self._channel is not None:
            self._channel.retire()
        channel = self._channel = Channel(self.address.target, self._current_tls())
        self._stubs = {name: stub(channel.grpc) for name, stub in _STUBS.items()}
        self._last_heard = time.monotonic()
        return await channel.connect()

    def open(self, method: str, *sent: object, **options: object) -> AbstractContextManager[Any]:
        """`method` is such as `KV/Range`. Raises CallError unless it is connected."""
        # Left to itself, grpcio would connect again with the old certificates.
        if self._channel is None or not self._channel.is_connected:
            raise CallError("the connection was lost")
        service, _, name = method.partition("/")
        send = getattr(self._stubs[service], name)
        return self._channel.holding(send(*sent, metadata=_REQUIRE_LEADER, **options))

    async def call(self, method: str, request: Message, seconds: float) -> Any:
        """Raises CallError or TimeoutError."""
        is_stream = method == "Lease/LeaseKeepAlive"
        try:
            with self.open(method, [request] if is_stream else request, timeout=seconds) as call:
                reply = await (anext(aiter(call), None) if is_stream else call)
        except CallError as error:
            if error.code is not grpc.StatusCode.DEADLINE_EXCEEDED:
                raise
            # etcd may forbid pings. The member may come back at another address.
            if time.monotonic() - self._last_heard > _SILENCE_SECONDS:
                self.close()
            raise TimeoutError from None
        if reply is None:
            raise CallError("it gave no answer")
        self._last_heard = time.monotonic()
        return reply

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()


class Members:
    def __init__(self, urls: Sequence[str], settings: Settings) -> None:
        self.all = [Member(url, settings) for url in urls]
        self.current = self.all[0]
        self.on_move: Callable[[], object] = lambda: None

    def failed(self, member: Member, why: str | None) -> None:
        if member is self.current and len(self.all) > 1:
            self.current = self.all[(self.all.index(member) + 1) % len(self.all)]
            log.warning("leaving etcd at %s for %s: %s", member.url, self.current.url, why)
            self.on_move()

    async def call(
        self, method: str, request: Message, seconds: float, repeatable: bool = True
    ) -> Any:
        """Tries each member in turn, unless the request may have changed something."""
        why = "it cannot be reached"
        for _ in range(len(self.all) + 1):
            member, patience = self.current, min(seconds, time_left())
            if patience <= 0:
                break
            try:
                await member.connect()
            except CallError:
                self.failed(member, "it cannot be reached")
                continue
            try:
                return await member.call(method, request, patience)
            except (CallError, TimeoutError) as error:
                why = str(error) or "it did not answer in time"
                if refusal := _refusal(why):
                    raise refusal from None
                if isinstance(error, TimeoutError) and patience < _FAIR_SECONDS:
                    raise timeout("etcd did not answer within the request's time") from None
                self.failed(member, why)
                if "no leader" in why:
                    await asyncio.sleep(0.3)
                elif not repeatable:
                    lost = f"etcd failed during the write, which may or may not be stored: {why}"
                    raise unavailable(lost, retry_after=0) from None
        raise unavailable(f"etcd at {self.current.url} is not available: {why}")


def _refusal(why: str) -> Exception | None:
    """An answer that every member would give."""
    if "has been compacted" in why:
        return Compacted()
    if "too large" in why or "larger than max" in why:
        return too_large("the object is larger than etcd accepts")
    if "future revision" in why:
        return timeout("Too large resource version")
    if "too many requests" in why:
        return too_many_requests("etcd is overloaded")
    if "permission denied" in why or "lease not found" in why:
        return unavailable(f"etcd refused the request: {why}")
    if "database space exceeded" in why:
        return ApiError(507, "InsufficientStorage", f"etcd is full: {why}")
    return None
