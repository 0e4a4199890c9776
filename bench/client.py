"""An HTTP/2 client for the loads that h2load cannot make. It only counts what it reads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import urlsplit

from bench.servers import USER, Subject
from kubestage.codec import JSON
from kubestage.http2 import Code, Fields, Limits, Session, Stream
from kubestage.http2.compression import encode

_STREAMS = 100
_LIMITS = Limits(window=4 << 20, streams=0)


class Exchange:
    """A request under way. Its body goes to `on_data`, or else is kept."""

    stream: Stream

    def __init__(self, on_data: Callable[[bytes], None] | None, reads: bool) -> None:
        self.body = bytearray()
        self.status: asyncio.Future[int] = asyncio.Future()
        self.ended = asyncio.Event()
        self._on_data = on_data or self.body.extend
        self._reads = reads

    async def accepted(self) -> "Exchange":
        if (status := await self.status) not in (200, 201):
            await self.ended.wait()
            raise RuntimeError(f"a request got {status}: {self.body[:300].decode()}")
        return self

    async def whole(self) -> bytearray:
        await (await self.accepted()).ended.wait()
        return self.body

    def cancel(self) -> None:
        self.stream.reset(Code.CANCEL)

    def fields_received(self, fields: Fields) -> None:
        if not self.status.done():
            self.status.set_result(int(fields[0][1]))

    def data_received(self, data: bytes) -> None:
        if self._reads:
            self.stream.consumed(len(data))
        self._on_data(data)

    def end_received(self) -> None:
        self.ended.set()

    def reset_received(self, code: int) -> None:
        self.fields_received([(b":status", b"0")])
        self.ended.set()


class _Asking(Session):
    def opened(self, stream: Stream, fields: Fields) -> None:
        raise AssertionError("only a server is asked")

    def changed(self) -> None:
        """Nothing waits for room: no connection is given more than any server allows."""

    def told_to_leave(self, last_stream: int) -> None:
        raise RuntimeError("the server is closing the connection")


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.session = _Asking(cast(asyncio.Transport, transport), _LIMITS)

    def data_received(self, data: bytes) -> None:
        self.session.receive(data)


class Client:
    def __init__(self, sessions: list[Session]) -> None:
        self._sessions = sessions

    def ask(
        self,
        path: str,
        on_data: Callable[[bytes], None] | None = None,
        *,
        method: str = "GET",
        body: bytes = b"",
        accept: str = JSON,
        content_type: str = JSON,
        reads: bool = True,
    ) -> Exchange:
        fields = {":method": method, ":scheme": "https", ":path": path, ":authority": "localhost"}
        fields |= {"authorization": f"Bearer {USER}-token", "accept": accept}
        fields |= {"content-type": content_type}
        block = encode((name.encode(), value.encode()) for name, value in fields.items())
        exchange = Exchange(on_data, reads)
        session = min(self._sessions, key=lambda each: len(each.streams))
        exchange.stream = session.open(block, exchange)
        exchange.stream.send(body, last=True)
        return exchange


@asynccontextmanager
async def connected(subject: Subject, streams: int = 1) -> AsyncIterator[Client]:
    """With connections enough for that many requests at once."""
    tls, url = subject.server.tls(), urlsplit(subject.server.url)
    tls.set_alpn_protocols(["h2"])
    dial = asyncio.get_running_loop().create_connection
    opened = [
        await dial(_Connection, url.hostname, url.port, ssl=tls)
        for _ in range(-(-streams // _STREAMS))
    ]
    try:
        yield Client([connection.session for _, connection in opened])
    finally:
        for transport, _ in opened:
            transport.abort()
