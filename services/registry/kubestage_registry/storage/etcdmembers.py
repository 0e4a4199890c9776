"""Connections to etcd's members, and moving from one that fails to the next."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from aetcd.rpc import rpc_pb2 as pb
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from kubestage.api.errors import ApiError, timeout, too_large, too_many_requests, unavailable
from kubestage.flags import FlagError, Settings
from kubestage.rpc import time_left
from kubestage.rpc.channel import Channel
from kubestage.rpc.link import Call, CallError
from kubestage_registry.storage.backend import Compacted
from kubestage_registry.storage.etcdaddress import Address, Keys

log = logging.getLogger(__name__)

# Without this, a member that is cut off from the others hangs where it could say so.
_REQUIRE_LEADER = [(b"hasleader", b"true")]

_PACKAGE = "/etcdserverpb."
_CONNECT_SECONDS = 1.0
# A member that was given less time than this has not failed by running out of it.
_FAIR_SECONDS = 2.0


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self.keys = Keys.read(settings)
        self.address = Address.parse(url, self.keys)
        self._settings = settings
        tls = self._current_tls if self.address.tls else None
        self.channel = Channel(self.address.place, tls)

    def _current_tls(self) -> ssl.SSLContext:
        """Each new connection takes up certificates that have changed on disk."""
        with suppress(FlagError):
            if (keys := Keys.read(self._settings)) != self.keys:
                log.info("loaded new certificates for etcd at %s", self.url)
                self.keys = keys
        return self.keys.tls

    async def connect(self) -> None:
        """Raises CallError."""
        if not self.channel.is_connected:
            await self.channel.connect(_CONNECT_SECONDS)

    async def call(self, method: str, request: Message, seconds: float) -> Any:
        """`method` is such as `KV/Range`. Raises CallError or TimeoutError."""
        sent = request.SerializeToString()
        reply = await self.channel.unary(_PACKAGE + method, _REQUIRE_LEADER, sent, seconds)
        return _reply_type(method).FromString(reply)

    async def open(self, method: str) -> Call:
        return await self.channel.open(_PACKAGE + method, _REQUIRE_LEADER)


@cache
def _reply_type(method: str) -> type[Message]:
    service, _, name = method.partition("/")
    return GetMessageClass(
        pb.DESCRIPTOR.services_by_name[service].methods_by_name[name].output_type
    )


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
