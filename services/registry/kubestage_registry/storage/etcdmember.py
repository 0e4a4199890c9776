"""The connection to one member of etcd, and the calls on it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2_grpc as stubs
from google.protobuf.message import Message

from kubestage.flags import Settings
from kubestage.reloading import Loaded
from kubestage.rpc.channel import CallError, Channel
from kubestage.rpc.outbox import STREAM_HAS_ENDED
from kubestage.tasks import detach, listening_time, patience
from kubestage_registry.flags.etcd import ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE
from kubestage_registry.storage.etcdaddress import Address, Keys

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
SLOW_SECONDS = 1.0
_ROUND_SECONDS = 0.1

# With no retry policy, grpcio sends again only what it knows that the server never began: a call
# that had not left, or that came after the last one that a GOAWAY accepted.
_RESEND_UNSEEN = {"grpc.enable_retries": 1, "grpc.per_rpc_retry_buffer_size": 4 << 20}
_NOT_CONNECTED = "it is not connected"
# grpcio's words when it has no connection to send a call on, or to send it again.
NEVER_SENT = (_NOT_CONNECTED, "failed to connect to all addresses", "errors resolving")


@dataclass(slots=True)
class _Pending:
    method: str
    began: float
    seconds: float
    is_late: bool = False


class Member:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        files = (settings[flag] for flag in (ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE))
        self._keys = Loaded("the old certificates for etcd", files, lambda: Keys.read(settings))
        self.address = Address.parse(url, self.keys)
        self.on_slow: Callable[[], object] = lambda: None
        self._channel: Channel | None = None
        self._stubs: dict[str, Any] = {}
        self._dialling: asyncio.Task[bool] | None = None
        self._pending: dict[Any, _Pending] = {}
        self._next_round: asyncio.TimerHandle | None = None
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
        is_stream = method == "Lease/LeaseKeepAlive"
        pending = _Pending(method, listening_time(), seconds)
        try:
            with self.open(method) if is_stream else self.open(method, request) as call:
                self._pending[call] = pending
                self._plan_round()
                try:
                    reply = await (_exchange(call, request) if is_stream else call)
                finally:
                    del self._pending[call]
        except CallError:
            if not pending.is_late:
                raise
            # etcd may forbid pings. The member may come back at another address.
            if listening_time() - self._last_heard > _SILENCE_SECONDS and self.is_connected:
                self.close()
            raise TimeoutError from None
        self._last_heard = listening_time()
        return reply

    def _plan_round(self) -> None:
        if self._next_round is None and self._pending:
            self._next_round = asyncio.get_running_loop().call_later(_ROUND_SECONDS, self._round)

    def _round(self) -> None:
        """Ends calls that are late. grpcio's own deadlines would run while this process did not."""
        now, self._next_round = listening_time(), None
        for call, pending in list(self._pending.items()):
            if now - pending.began > pending.seconds:
                pending.is_late = True
                call.cancel()
            elif now - pending.began > SLOW_SECONDS:
                self.on_slow()
        self._plan_round()

    def abandon_reads(self) -> None:
        for call, pending in list(self._pending.items()):
            if pending.method == "KV/Range":
                call.cancel()

    def close(self) -> None:
        if self._dialling is not None:
            self._dialling.cancel()
        if self._channel is not None:
            self._channel.close()


async def _exchange(call: Any, request: Message) -> Any:
    """One message each way. grpc-proxy gives no answer on a stream that we have ended."""
    with suppress(*STREAM_HAS_ENDED):
        await call.write(request)
    async for reply in call:
        return reply
    raise CallError("it gave no answer")
