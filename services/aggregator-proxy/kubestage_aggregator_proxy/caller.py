"""The client's side of a forwarded request, as the gateway carries it."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

from kubestage.pb.proxy_pb2 import Field, Inbound, Outbound
from kubestage.telemetry.tracing import Span, calling
from kubestage_aggregator_proxy.identity import IDENTITY_PREFIXES, Headers
from kubestage_aggregator_proxy.upstream import Read, Reply, log_unless_broken_off

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_QUEUED = 4


def end_to_end(headers: Headers) -> Headers:
    named = (value.lower().split(b",") for name, value in headers if name == b"connection")
    dropped = _HOP_BY_HOP.union(each.strip() for listed in named for each in listed)
    return [field for field in headers if field[0] not in dropped]


def upgrade_headers(protocol: bytes) -> Headers:
    return [(b"connection", b"Upgrade"), (b"upgrade", protocol)]


class _Throttle:
    def __init__(self, bytes_per_second: int = 0) -> None:
        self._rate = bytes_per_second
        self._free_at = 0.0

    async def spend(self, size: int) -> None:
        if self._rate > 0:
            # One second's worth may go in a burst.
            now = time.monotonic()
            self._free_at = max(self._free_at, now - 1) + size / self._rate
            await asyncio.sleep(self._free_at - now)


class Caller:
    def __init__(self, first: Outbound, following: AsyncIterator[Outbound]) -> None:
        self.head = first.head
        self.fields = [(field.name, field.value) for field in first.head.fields]
        self.span = Span(None)
        """Of the call to the server, which is told how that answered."""
        self._pending = first.data
        self._following = following
        self._replies: asyncio.Queue[Inbound | Exception | None] = asyncio.Queue(_QUEUED)
        self._reading = self._writing = _Throttle()

    def calling(self, name: str, peer: str, **about: str) -> Span:
        """Streams last for hours, which says nothing of how busy their server is."""
        about |= {"peer.service": peer, "http.request.method": self.head.method}
        self.span = calling(name, peer, about, is_counted=False)
        return self.span

    def throttle(self, bytes_per_second: int) -> None:
        self._reading, self._writing = _Throttle(bytes_per_second), _Throttle(bytes_per_second)

    def values(self, name: bytes) -> list[bytes]:
        lists = (value.split(b",") for key, value in self.fields if key == name)
        return [each.strip() for listed in lists for each in listed]

    @property
    def body(self) -> Read | None:
        return self.read if self.head.has_body and not self.head.upgrade else None

    def onward_headers(self) -> Headers:
        """The client's own, less any by which it could claim an identity."""
        headers = [f for f in end_to_end(self.fields) if not f[0].startswith(IDENTITY_PREFIXES)]
        hops = [*self.values(b"x-forwarded-for"), self.head.client_address.encode()]
        headers = [field for field in headers if field[0] != b"x-forwarded-for"]
        headers.append((b"x-forwarded-for", b", ".join(hops)))
        if self.head.upgrade:
            headers += upgrade_headers(self.head.upgrade.encode("latin-1"))
        return headers

    async def read(self) -> bytes:
        data, self._pending = self._pending, b""
        while not data:
            if (message := await anext(self._following, None)) is None:
                raise EOFError
            if message.end:
                return b""
            data = message.data
        await self._reading.spend(len(data))
        return data

    async def start(self, code: int, headers: Headers) -> None:
        self.span.set("http.response.status_code", code)
        if code >= 500:
            self.span.fail(f"HTTP {code}")
        fields = [Field(name=name, value=value) for name, value in headers if name != b"date"]
        await self._replies.put(Inbound(code=code, fields=fields))

    async def write(self, data: bytes) -> None:
        if data:
            await self._replies.put(Inbound(data=data))
            await self._writing.spend(len(data))

    async def answer(self, code: int, content_type: bytes, body: bytes) -> None:
        length = (b"content-length", b"%d" % len(body))
        await self.start(code, [(b"content-type", content_type), length])
        await self.write(body)

    async def relay(self, reply: Reply) -> None:
        """Passes a server's reply on, and after an upgrade both directions."""
        headers = end_to_end(reply.headers)
        if reply.code != 101:
            await self.start(reply.code, headers)
            await copy(reply.read, self.write)
        elif self.head.upgrade:
            await self.start(101, headers + upgrade_headers(reply.header(b"upgrade")))
            await both_ways(copy(reply.read, self.write), copy(self.read, reply.write))
        else:
            raise OSError("the server switched protocols unasked")

    async def replies(self, serving: Awaitable[None]) -> AsyncGenerator[Inbound, None]:
        """Runs `serving`, and gives what it starts and writes."""

        async def run() -> None:
            try:
                await serving
            except Exception as error:
                await self._replies.put(error)
            else:
                await self._replies.put(None)

        task = asyncio.create_task(run())
        try:
            while (reply := await self._replies.get()) is not None:
                if isinstance(reply, Exception):
                    raise reply
                yield reply
        finally:
            task.cancel()


async def copy(read: Read, write: Callable[[bytes], Awaitable[None]]) -> None:
    while data := await read():
        await write(data)


async def both_ways(down: Coroutine[Any, Any, None], up: Coroutine[Any, Any, None]) -> None:
    """Lasts as long as `down`: what the server has sent arrives even if `up` has failed."""
    sending = asyncio.create_task(up)
    sending.add_done_callback(log_unless_broken_off)
    try:
        await down
    except ConnectionResetError:
        # A server that closes with input unread resets the connection. It has said all it will.
        pass
    finally:
        sending.cancel()
