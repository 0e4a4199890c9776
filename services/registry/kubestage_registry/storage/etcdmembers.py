"""Connections to etcd's members, and moving from one that fails to the next."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from aetcd.rpc import rpc_pb2_grpc

from kubestage.api.errors import ApiError, too_large, unavailable
from kubestage.flags import Flag, FlagError, Settings
from kubestage.rpc import time_left
from kubestage_registry.flags import etcd as flags
from kubestage_registry.storage.backend import Compacted

log = logging.getLogger(__name__)

# Without this, a member that is cut off from the others hangs where it could say so.
REQUIRE_LEADER = (("hasleader", "true"),)

_CONNECT_SECONDS = 1.0
_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # etcd closes a connection that pings more often than every five seconds.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
]


def _read(settings: Settings, flag: Flag[str]) -> bytes | None:
    try:
        return Path(settings[flag]).read_bytes() if settings[flag] else None
    except OSError as error:
        raise FlagError(f"--{flag.name}: {error.filename}: {error.strerror}") from None


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise FlagError(f"--etcd-servers: {url!r} is not http://HOST:PORT or https://HOST:PORT")
        if parts.scheme == "https":
            files = (flags.ETCD_CAFILE, flags.ETCD_KEYFILE, flags.ETCD_CERTFILE)
            credentials = grpc.ssl_channel_credentials(*(_read(settings, each) for each in files))
            self.channel = grpc.aio.secure_channel(parts.netloc, credentials, _OPTIONS)
        else:
            self.channel = grpc.aio.insecure_channel(parts.netloc, _OPTIONS)
        self.kv = rpc_pb2_grpc.KVStub(self.channel)
        self.watch = rpc_pb2_grpc.WatchStub(self.channel)
        self.lease = rpc_pb2_grpc.LeaseStub(self.channel)
        self.maintenance = rpc_pb2_grpc.MaintenanceStub(self.channel)

    async def connected(self) -> bool:
        if self.channel.get_state(try_to_connect=True) != grpc.ChannelConnectivity.READY:
            with suppress(TimeoutError):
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
    if "database space exceeded" in why:
        return ApiError(507, "InsufficientStorage", f"etcd is full: {why}")
    return None
