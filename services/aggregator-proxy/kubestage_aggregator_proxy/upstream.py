"""An HTTP/1.1 client that streams both ways, upgrades to any protocol, and follows no redirect."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import zttp

from kubestage.api.errors import ApiError
from kubestage.keepalive import keep_alive
from kubestage.tasks import log_failure
from kubestage.telemetry.tracing import trace_headers
from kubestage.webhooks.failures import connection_problem
from kubestage_aggregator_proxy.egress import BUFFER, Egress, Streams, authority
from kubestage_aggregator_proxy.identity import Headers

Read = Callable[[], Awaitable[bytes]]
"""Gives the next part of a body, or nothing at its end."""

_KEPT_CONNECTIONS = 32
_KEPT_SECONDS = 30.0
_KEEPALIVE_SECONDS = 30
_FAILURES = (OSError, EOFError, asyncio.LimitOverrunError, zttp.ProtocolError, UnicodeError)


def log_unless_broken_off(sending: asyncio.Task[None]) -> None:
    """Either side may leave while the client is still sending."""
    log_failure(sending, expected=(*_FAILURES, ApiError))


class UpstreamError(Exception):
    """The server could not be reached, or broke off."""


class Target(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None
    server_name: str = ""
    connect_seconds: float = 10.0


class Reply:
    code: int
    headers: Headers

    def __init__(self, streams: Streams) -> None:
        self.reader, self.writer = streams
        self.parser = zttp.Connection(zttp.CLIENT)
        self.complete = False

    def header(self, name: bytes) -> bytes:
        return next((value for key, value in self.headers if key == name), b"")

    async def read_head(self) -> None:
        while True:
            # No more than the head is parsed: what follows a 101 is not HTTP.
            head = await self.reader.readuntil(b"\r\n\r\n")
            if head[9:12] == b"101":
                parser = zttp.Connection(zttp.CLIENT)
                event = parser.receive_event(head[:9] + b"200" + head[12:])
            elif head[9:10] == b"1":
                continue
            else:
                event = self.parser.receive_event(head)
            if not isinstance(event, zttp.Response):
                raise OSError("the reply is not HTTP")
            self.code = int(head[9:12])
            self.headers = [(name.lower(), value) for name, value in event.headers]
            return

    async def read(self) -> bytes:
        if self.code == 101:
            return await self.reader.read(BUFFER)
        while not self.complete:
            event = self.parser.next_event()
            if event is zttp.NEED_DATA:
                data = await self.reader.read(BUFFER)
                event = self.parser.receive_event(data)
                if not data and event is zttp.NEED_DATA:
                    raise EOFError
            if isinstance(event, zttp.Data) and event.data:
                return event.data
            if event is zttp.CONNECTION_CLOSED:
                raise EOFError
            self.complete = isinstance(event, zttp.EndOfMessage)
        return b""

    async def read_all(self, limit: int) -> bytes:
        """Stops once it has more than `limit`."""
        body = bytearray()
        while len(body) <= limit and (part := await self.read()):
            body += part
        return bytes(body)

    async def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError("the server closed the connection")
        self.writer.write(data)
        await self.writer.drain()

    async def send_body(self, read: Read) -> None:
        while part := await read():
            self.parser.send_data(part)
            await self.write(self.parser.data_to_send())
        self.parser.end_message()
        await self.write(self.parser.data_to_send())


class Upstream:
    def __init__(self, egress: Egress) -> None:
        self._egress = egress
        self._idle: dict[Target, list[tuple[float, Streams]]] = {}

    @asynccontextmanager
    async def request(
        self, target: Target, method: str, path: str, headers: Headers, body: Read | None = None
    ) -> AsyncIterator[Reply]:
        """Raises UpstreamError, for what goes wrong inside the `with` statement too."""
        headers = _with_framing(target, headers, body is not None)
        # A kept connection may be closed just as it is used, so only what can be sent again does.
        kept = self._take(target) if method == "GET" and body is None else None
        reply = sending = None
        try:
            while True:
                reply = Reply(kept or await self._connect(target))
                reply.parser.send_request(method.encode(), path.encode("latin-1"), b"1.1", headers)
                if body is None:
                    reply.parser.end_message()
                try:
                    await reply.write(reply.parser.data_to_send())
                    # A server may answer before it has read the body.
                    if body is not None:
                        sending = asyncio.create_task(reply.send_body(body))
                        sending.add_done_callback(log_unless_broken_off)
                    await reply.read_head()
                    break
                except (OSError, EOFError):
                    if kept is None:
                        raise
                    reply.writer.close()
                    kept = None
            yield reply
        except _FAILURES as error:
            raise UpstreamError(_why(error, target)) from None
        finally:
            sent = not sending or (sending.done() and not sending.exception())
            if sending:
                sending.cancel()
            if reply is not None:
                self._give_back(target, reply, sent)

    async def _connect(self, target: Target) -> Streams:
        async with asyncio.timeout(target.connect_seconds):
            reader, writer = await self._egress.connect(target.host, target.port)
            try:
                if (connection := writer.get_extra_info("socket")).family != socket.AF_UNIX:
                    keep_alive(connection, _KEEPALIVE_SECONDS)
                if target.tls is not None:
                    name = target.server_name or target.host
                    await writer.start_tls(target.tls, server_hostname=name)
            except BaseException:
                writer.close()
                raise
        return reader, writer

    def _take(self, target: Target) -> Streams | None:
        idle = self._idle.get(target)
        return idle.pop()[1] if idle else None

    def _give_back(self, target: Target, reply: Reply, sent: bool) -> None:
        idle = self._idle.setdefault(target, [])
        reusable = sent and reply.complete and not reply.parser.should_close()
        if reusable and len(idle) < _KEPT_CONNECTIONS:
            idle.append((time.monotonic(), (reply.reader, reply.writer)))
        else:
            reply.writer.close()

    async def keep_closing_idle(self) -> None:
        while True:
            await asyncio.sleep(_KEPT_SECONDS)
            for target, idle in list(self._idle.items()):
                while idle and idle[0][0] < time.monotonic() - _KEPT_SECONDS:
                    idle.pop(0)[1][1].close()
                if not idle:
                    del self._idle[target]


def _why(error: Exception, target: Target) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, EOFError):
        return "the server closed the connection"
    if isinstance(error, ssl.SSLError):
        return connection_problem(error, target.server_name or target.host, target.port)
    return str(error) if isinstance(error, OSError) else "the exchange is not valid HTTP"


def _with_framing(target: Target, headers: Headers, has_body: bool) -> Headers:
    traceparent, tracestate = trace_headers()
    replaced = {b"host", b"expect"} | (set() if has_body else {b"content-length"})
    own = [(b"host", authority(target.server_name or target.host, target.port).encode())]
    if traceparent:
        replaced.add(b"traceparent")
        own.append((b"traceparent", traceparent.encode()))
    names = {name for name, _ in headers}
    if tracestate and b"tracestate" not in names:
        own.append((b"tracestate", tracestate.encode()))
    if has_body and b"content-length" not in names:
        own.append((b"transfer-encoding", b"chunked"))
    elif not has_body and b"content-length" in names:
        own.append((b"content-length", b"0"))
    return own + [field for field in headers if field[0] not in replaced]
