"""Connections to etcd's members, and moving from one that fails to the next."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2_grpc

from kubestage.api.errors import ApiError, timeout, too_large, too_many_requests, unavailable
from kubestage.flags import FlagError, Settings
from kubestage.rpc import time_left
from kubestage.tasks import detach
from kubestage_registry.storage.backend import Compacted
from kubestage_registry.storage.etcdaddress import Address, Keys

log = logging.getLogger(__name__)

# Without this, a member that is cut off from the others hangs where it could say so.
REQUIRE_LEADER = (("hasleader", "true"),)

_CONNECT_SECONDS = 1.0
# A member that was given less time than this has not failed by running out of it.
_FAIR_SECONDS = 2.0
_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # etcd closes a connection that pings more often than every five seconds.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self.keys = Keys.read(settings)
        self.address = Address.parse(url, self.keys)
        self._settings = settings
        self._open()

    def renew(self) -> None:
        """Takes up certificates that have changed on disk. For a member that is not connected."""
        with suppress(FlagError):
            if self.address.tls and (keys := Keys.read(self._settings)) != self.keys:
                log.info("loaded new certificates for etcd at %s", self.url)
                detach(self.channel.close(_CONNECT_SECONDS))
                self.keys = keys
                self._open()

    def _open(self) -> None:
        target = self.address.target
        if self.address.tls:
            self.channel = grpc.aio.secure_channel(target, self.keys.credentials(), _OPTIONS)
        else:
            self.channel = grpc.aio.insecure_channel(target, _OPTIONS)
        self.kv = rpc_pb2_grpc.KVStub(self.channel)
        self.watch = rpc_pb2_grpc.WatchStub(self.channel)
        self.lease = rpc_pb2_grpc.LeaseStub(self.channel)
        self.maintenance = rpc_pb2_grpc.MaintenanceStub(self.channel)

    async def connected(self) -> bool:
        if self.channel.get_state(try_to_connect=True) != grpc.ChannelConnectivity.READY:
            self.renew()
            with suppress(TimeoutError, grpc.aio.UsageError):
                await asyncio.wait_for(self.channel.channel_ready(), _CONNECT_SECONDS)
        return self.channel.get_state() == grpc.ChannelConnectivity.READY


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
        self, method: Callable[[Member], Any], request: Any, seconds: float, repeatable: bool = True
    ) -> Any:
        """Tries each member in turn, unless the request may have changed something."""
        why = "it cannot be reached"
        for _ in range(len(self.all) + 1):
            member, patience = self.current, min(seconds, time_left())
            if patience <= 0:
                break
            if not await member.connected():
                self.failed(member, "it cannot be reached")
                continue
            try:
                return await method(member)(request, timeout=patience, metadata=REQUIRE_LEADER)
            except grpc.aio.AioRpcError as error:
                why = error.details() or error.code().name
                if refusal := _refusal(why):
                    raise refusal from None
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED and patience < _FAIR_SECONDS:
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
