"""gRPC calls made on the event loop itself.

grpcio hands every message to another thread and back. Between stages that cost is shared by a
batch, but each write to etcd is a call of its own, and each event a message of its own.
"""

import asyncio
import ssl
from collections.abc import Callable
from functools import cache
from typing import cast
from urllib.parse import unquote

from kubestage.http2 import Code, Fields, Limits, Session, Stream
from kubestage.http2.fields import encode
from kubestage.tasks import Signal

_LIMITS = Limits(window=4 << 20, streams=0)
_PREFIX = 5
_LAST_STREAM = 2**31 - 1_000_000
_SILENCE_SECONDS = 10.0


class CallError(Exception):
    """The server's own message, or what became of the connection."""


class Call:
    def __init__(self, session: "_Calling", head: bytes) -> None:
        self._stream = session.open(head, self)
        self._loop = session.loop
        self._partial = bytearray()
        self._messages: list[bytes] = []
        self._unread = 0
        self._fields: dict[bytes, bytes] = {}
        self._over = self._only_at_end = False
        self._failure: Exception | None = None
        self._waiting: asyncio.Future[None] | None = None

    def send(self, message: bytes, last: bool = False) -> None:
        self._stream.send(b"\0" + len(message).to_bytes(4) + message, last)

    async def read(self) -> list[bytes]:
        """Every message that has arrived, or none at the call's end. Raises CallError."""
        while not self._messages and not self._over:
            self._waiting = self._loop.create_future()
            await self._waiting
        if not self._messages and self._failure is not None:
            raise self._failure
        messages, self._messages = self._messages, []
        self._give_credit()
        return messages

    async def outcome(self) -> bytes:
        """The one message of a unary call, once the call is known to have succeeded."""
        if not self._over:
            self._waiting, self._only_at_end = self._loop.create_future(), True
            await self._waiting
        if self._failure is not None or len(self._messages) != 1:
            raise self._failure or CallError("it did not answer with one message")
        return self._messages[0]

    def stop(self, failure: Exception | None = None) -> None:
        self._stream.reset(Code.CANCEL)
        if not self._over:
            self._over, self._failure = True, failure
            self._wake()

    def _wake(self) -> None:
        if self._waiting is not None and not self._waiting.done():
            self._waiting.set_result(None)

    def _give_credit(self) -> None:
        self._stream.consumed(self._unread)
        self._unread = 0

    def fields_received(self, fields: Fields) -> None:
        self._fields.update(fields)

    def data_received(self, data: bytes) -> None:
        partial = self._partial
        partial += data
        self._unread += len(data)
        while len(partial) >= (end := _PREFIX + int.from_bytes(partial[1:_PREFIX])):
            self._messages.append(bytes(memoryview(partial)[_PREFIX:end]))
            del partial[:end]
        if not self._messages:
            # A message may be larger than the window.
            self._give_credit()
        elif not self._only_at_end:
            self._wake()

    def end_received(self) -> None:
        if (status := self._fields.get(b"grpc-status")) == b"0":
            return self.stop()
        said = unquote(self._fields.get(b"grpc-message", b"").decode(errors="replace"))
        return self.stop(CallError(said or ("it failed" if status else "it does not speak gRPC")))

    def reset_received(self, code: int) -> None:
        self.stop(CallError(f"the call was reset with code {code}"))


class _Calling(Session):
    def __init__(self, transport: asyncio.Transport) -> None:
        super().__init__(transport, _LIMITS)
        self.loop = asyncio.get_running_loop()
        self.transport = transport
        self.heard_at = self.loop.time()
        self.greeted = self.leaving = False
        self.room = Signal()

    @property
    def usable(self) -> bool:
        spent = self.leaving or self.last_stream > _LAST_STREAM
        return self.greeted and not spent and not self.transport.is_closing()

    def opened(self, stream: Stream, fields: Fields) -> None:
        raise AssertionError("only a server is asked")

    def changed(self) -> None:
        self.greeted = True
        self.room.fire()

    def told_to_leave(self, last_stream: int) -> None:
        self.leaving = True

    def forget(self, stream: Stream) -> None:
        if len(self.streams) >= self.most_streams:
            self.room.fire()
        super().forget(stream)

    def lost(self) -> None:
        for stream in list(self.streams.values()):
            stream.drop()
            cast(Call, stream.receiver).stop(CallError("the connection was lost"))
        self.room.fire()


class _Protocol(asyncio.Protocol):
    session: _Calling

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.session = _Calling(cast(asyncio.Transport, transport))

    def data_received(self, data: bytes) -> None:
        self.session.heard_at = self.session.loop.time()
        self.session.receive(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.session.lost()


@cache
def _head(path: str, authority: str, secure: bool, metadata: tuple[bytes, bytes]) -> bytes:
    return encode(
        [
            (b":method", b"POST"),
            (b":scheme", b"https" if secure else b"http"),
            (b":path", path.encode()),
            (b":authority", authority.encode()),
            (b"content-type", b"application/grpc"),
            (b"te", b"trailers"),
            metadata,
        ]
    )


class Channel:
    """One connection to a server, made again when it is lost."""

    def __init__(
        self,
        place: tuple[str, int] | str,
        tls: Callable[[], ssl.SSLContext] | None,
        metadata: tuple[bytes, bytes],
    ) -> None:
        """`place` is a host and a port, or the path of a socket."""
        self._place = place
        self._tls = tls
        self._metadata = metadata
        host = "localhost" if isinstance(place, str) else place[0]
        self._authority = f"[{host}]" if ":" in host else host
        self._session: _Calling | None = None
        self._connecting = asyncio.Lock()

    @property
    def is_connected(self) -> bool:
        return self._session is not None and self._session.usable

    async def connect(self, seconds: float) -> None:
        """Tries for that long. Raises CallError."""
        why = "it does not answer"
        try:
            async with asyncio.timeout(seconds), self._connecting:
                while not self.is_connected:
                    try:
                        await self._dial()
                    except OSError as error:
                        why = str(error) or type(error).__name__
                        await asyncio.sleep(0.1)
        except TimeoutError:
            raise CallError(why) from None

    async def _dial(self) -> None:
        loop = asyncio.get_running_loop()
        if isinstance(self._place, str):
            transport, protocol = await loop.create_unix_connection(_Protocol, self._place)
        else:
            tls = self._tls() if self._tls else None
            transport, protocol = await loop.create_connection(_Protocol, *self._place, ssl=tls)
        session = protocol.session
        try:
            # A paused server's kernel accepts connections, and a write must not be sent to it.
            if not session.greeted and not transport.is_closing():
                await session.room.wait()
            if not session.usable:
                raise ConnectionResetError("it closed the connection")
            self._session = session
        finally:
            if self._session is not session:
                transport.abort()

    async def open(self, path: str) -> Call:
        """Raises CallError unless `connect` has succeeded."""
        session = self._session
        while session and session.usable and len(session.streams) >= session.most_streams:
            await session.room.wait()
        if session is None or not session.usable:
            raise CallError("the connection was lost")
        return Call(session, _head(path, self._authority, bool(self._tls), self._metadata))

    async def unary(self, path: str, request: bytes, seconds: float) -> bytes:
        """Raises CallError or TimeoutError."""
        try:
            async with asyncio.timeout(seconds):
                call = await self.open(path)
                try:
                    call.send(request, last=True)
                    return await call.outcome()
                finally:
                    call.stop()
        except TimeoutError:
            # A peer that is cut off closes nothing, and may come back at another address.
            if (old := self._session) and old.loop.time() - old.heard_at > _SILENCE_SECONDS:
                old.transport.abort()
            raise

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
