"""Connections to etcd's members, and moving from one that fails to the next."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2 as pb
from aetcd.rpc import rpc_pb2_grpc as stubs
from google.protobuf.message import Message

from kubestage.api.errors import ApiError, timeout, too_large, too_many_requests, unavailable
from kubestage.flags import Settings
from kubestage.reloading import Loaded
from kubestage.rpc import time_left
from kubestage.rpc.channel import CallError, Channel
from kubestage.rpc.outbox import STREAM_HAS_ENDED
from kubestage.tasks import detach, listening_time, patience
from kubestage_registry.flags.etcd import ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE, key_prefix
from kubestage_registry.storage.backend import Compacted, Denied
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
_CONNECT_SECONDS = 20.0
# A member that refuses connections may be restarting.
_REFUSED_SECONDS = 1.0
# A member that was given less time than this has not failed by running out of it.
_FAIR_SECONDS = 2.0
_HEAD_START_SECONDS = 1.0
_PROBE_SECONDS = 5.0

# With no retry policy, grpcio sends again only what it knows that the server never began: a call
# that had not left, or that came after the last one that a GOAWAY accepted.
_RESEND_UNSEEN = {"grpc.enable_retries": 1, "grpc.per_rpc_retry_buffer_size": 4 << 20}
_NOT_CONNECTED = "it is not connected"
# grpcio's words when it has no connection to send a call on, or to send it again.
_NEVER_SENT = (_NOT_CONNECTED, "failed to connect to all addresses", "errors resolving")


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        files = (settings[flag] for flag in (ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE))
        self._keys = Loaded("the old certificates for etcd", files, lambda: Keys.read(settings))
        self.address = Address.parse(url, self.keys)
        self._channel: Channel | None = None
        self._stubs: dict[str, Any] = {}
        self._dialling: asyncio.Task[bool] | None = None
        self._reads: set[Any] = set()
        self._last_heard = 0.0

    @property
    def keys(self) -> Keys:
        return self._keys.value

    def _current_tls(self) -> grpc.ChannelCredentials | None:
        """Each new connection takes up certificates that have changed on disk."""
        return self._keys.refresh().for_grpc() if self.address.tls else None

    @property
    def is_connected(self) -> bool:
        return self._channel is not None and self._channel.is_connected

    async def connect(self) -> None:
        """Raises CallError."""
        if not self.is_connected and not await asyncio.shield(self.dial()):
            raise CallError("it does not answer")

    def dial(self) -> asyncio.Task[bool]:
        """The attempt to connect, which goes on when those who wait for it leave."""
        if self._dialling is None or self._dialling.done():
            self._dialling = detach(self._keep_dialling())
        return self._dialling

    async def _keep_dialling(self) -> bool:
        give_up = time.monotonic() + _REFUSED_SECONDS
        with suppress(TimeoutError):
            async with patience(_CONNECT_SECONDS):
                while not await self._dial_once() and time.monotonic() < give_up:
                    await asyncio.sleep(0.1)
        return self.is_connected

    async def _dial_once(self) -> bool:
        if self._channel is not None:
            self._channel.retire()
        channel = Channel(self.address.target, self._current_tls(), overrides=_RESEND_UNSEEN)
        self._channel = channel
        self._stubs = {name: stub(channel.grpc) for name, stub in _STUBS.items()}
        self._last_heard = listening_time()
        return await channel.connect()

    def open(self, method: str, *sent: object, **options: object) -> AbstractContextManager[Any]:
        """`method` is such as `KV/Range`. Raises CallError unless it is connected."""
        # Left to itself, grpcio would connect again with the old certificates.
        if self._channel is None or not self._channel.is_connected:
            raise CallError(_NOT_CONNECTED)
        service, _, name = method.partition("/")
        send = getattr(self._stubs[service], name)
        return self._channel.holding(send(*sent, metadata=_REQUIRE_LEADER, **options))

    async def call(self, method: str, request: Message, seconds: float) -> Any:
        """Raises CallError or TimeoutError."""
        send = self._exchange if method == "Lease/LeaseKeepAlive" else self._call
        try:
            async with patience(seconds):
                reply = await send(method, request)
        except TimeoutError:
            # etcd may forbid pings. The member may come back at another address.
            if listening_time() - self._last_heard > _SILENCE_SECONDS and self.is_connected:
                self.close()
            raise
        self._last_heard = listening_time()
        return reply

    async def _call(self, method: str, request: Message) -> Any:
        with self.open(method, request) as call:
            if method == "KV/Range":
                self._reads.add(call)
            try:
                return await call
            finally:
                self._reads.discard(call)

    async def _exchange(self, method: str, request: Message) -> Any:
        """One message each way. grpc-proxy gives no answer on a stream that we have ended."""
        with self.open(method) as call:
            with suppress(*STREAM_HAS_ENDED):
                await call.write(request)
            async for reply in call:
                return reply
        raise CallError("it gave no answer")

    def abandon_reads(self) -> None:
        for call in list(self._reads):
            call.cancel()

    def close(self) -> None:
        if self._dialling is not None:
            self._dialling.cancel()
        if self._channel is not None:
            self._channel.close()


class Members:
    """A member is left when it fails, or when another answers sooner. Being slow is no failure."""

    def __init__(self, urls: Sequence[str], settings: Settings) -> None:
        self.all = [Member(url, settings) for url in urls]
        self.current = self.all[0]
        self.on_move: Callable[[], object] = lambda: None
        health = f"{key_prefix(settings).rstrip('/')}/health"
        self.least_read = pb.RangeRequest(key=health.encode(), count_only=True)
        """Its key is under the prefix, to which etcd's user may be limited."""
        self._racing: asyncio.Task[None] | None = None

    def failed(self, member: Member, why: str | None) -> None:
        if member is self.current:
            self._move(self.all[(self.all.index(member) + 1) % len(self.all)], why)

    def _move(self, to: Member, why: str | None) -> None:
        if to is not self.current:
            left, self.current = self.current, to
            log.warning("leaving etcd at %s for %s: %s", left.url, to.url, why)
            left.abandon_reads()
            self.on_move()

    def _doubt(self) -> None:
        if len(self.all) > 1 and (self._racing is None or self._racing.done()):
            self._racing = detach(self._race())

    async def _race(self) -> None:
        """Moves to the first member to answer the same small read, which ours is asked first."""
        ours = self.current
        probes = [
            asyncio.create_task(self._probe(each, 0 if each is ours else _HEAD_START_SECONDS))
            for each in self.all
        ]
        try:
            await asyncio.wait(probes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            answered = [each for each, probe in zip(self.all, probes, strict=True) if probe.done()]
            for probe in probes:
                probe.cancel()
        if ours is self.current and ours not in answered:
            self._move(answered[0], "it is slower to answer")

    async def _probe(self, member: Member, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            with suppress(CallError, TimeoutError):
                await member.connect()
                await member.call("KV/Range", self.least_read, _PROBE_SECONDS)
                return
            pause = 0.3

    async def connected(self, seconds: float) -> Member:
        """The current member, once it is connected. Raises ApiError."""
        if self.current.is_connected:
            return self.current
        began, refusals = listening_time(), 0
        while not (member := self.current).is_connected:
            waited = listening_time() - began
            if waited >= seconds or refusals > len(self.all):
                raise _out_of_reach(member, "it cannot be reached")
            if waited > _HEAD_START_SECONDS:
                self._doubt()
            await asyncio.wait([dialling := member.dial()], timeout=min(0.1, seconds - waited))
            if dialling.done() and not member.is_connected and member is self.current:
                refusals += 1
                # A member that is stopping gracefully waits for its watches to end.
                self.on_move()
                self.failed(member, "it cannot be reached")
        return member

    async def call(
        self, method: str, request: Message, seconds: float, repeatable: bool = True
    ) -> Any:
        """Tries each member in turn, unless the request may have changed something."""
        why = "it cannot be reached"
        for _ in range(len(self.all) + 1):
            member = await self.connected(min(seconds, time_left()))
            if (allowed := min(seconds, time_left())) <= 0:
                break
            try:
                return await self._call_doubting(member, method, request, allowed)
            except (CallError, TimeoutError) as error:
                why = str(error) or "it did not answer in time"
                if refusal := _refusal(why):
                    raise refusal from None
                is_late = isinstance(error, TimeoutError)
                if is_late and allowed < _FAIR_SECONDS:
                    raise timeout("etcd did not answer within the request's time") from None
                if not is_late:
                    self.failed(member, why)
                if "no leader" in why:
                    await asyncio.sleep(0.3)
                elif not repeatable and not why.startswith(_NEVER_SENT):
                    lost = f"etcd failed during the write, which may or may not be stored: {why}"
                    raise unavailable(lost, retry_after=0) from None
                elif is_late and member is self.current:
                    break
        raise _out_of_reach(self.current, why)

    async def _call_doubting(
        self, member: Member, method: str, request: Message, seconds: float
    ) -> Any:
        if len(self.all) == 1:
            return await member.call(method, request, seconds)
        doubt = asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._doubt)
        try:
            return await member.call(method, request, seconds)
        finally:
            doubt.cancel()

    def close(self) -> None:
        if self._racing is not None:
            self._racing.cancel()
        for member in self.all:
            member.close()


def _out_of_reach(member: Member, why: str) -> ApiError:
    return unavailable(f"etcd at {member.url} is not available: {why}")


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
    if "permission denied" in why:
        return Denied.from_status(unavailable(f"etcd refused the request: {why}").status())
    if "lease not found" in why:
        return unavailable(f"etcd refused the request: {why}")
    if "database space exceeded" in why:
        return ApiError(507, "InsufficientStorage", f"etcd is full: {why}")
    return None
