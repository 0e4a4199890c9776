"""A connection that carries gRPC calls, on the event loop itself.

grpcio hands every message to another thread and back, which costs more CPU than a stage's own work.
"""

import asyncio
from collections.abc import Callable
from typing import cast

from kubestage.http2 import Code, Fields, Limits, Session, Stream
from kubestage.tasks import Signal

WINDOW = 2 << 20
HEADER_BYTES = 8 << 20
"""A refusal's Status travels in the trailers, and can list thousands of causes."""

_PREFIX = 5
_LARGEST_MESSAGE = 1 << 30


class CallError(Exception):
    """The peer's own message, or what became of the connection."""


class Call:
    """The messages of one call, in both directions."""

    stream: Stream

    def __init__(self, link: "Link") -> None:
        self.link = link
        self.on_message: Callable[[bytes], None] | None = None
        """Takes each message as it arrives, in place of `read`."""
        self._messages: list[bytes] = []
        self._pieces: list[bytes] = []
        self._lacking = self._unread = 0
        self._over = False
        self._failure: Exception | None = None
        self._waiting: asyncio.Future[None] | None = None

    def send(self, message: bytes, last: bool = False) -> None:
        self.stream.send(b"\0%b%b" % (len(message).to_bytes(4), message), last)

    async def drained(self) -> None:
        """Waits while the peer is not reading."""
        while self.stream.parked_bytes:
            await self.link.room.wait()

    async def read(self) -> list[bytes]:
        """Every message that has arrived, or none once the peer has no more. Raises CallError."""
        while not self._messages and not self._over:
            self._waiting = self.link.loop.create_future()
            await self._waiting
        if not self._messages and self._failure is not None:
            raise self._failure
        messages, self._messages = self._messages, []
        self._give_credit()
        return messages

    async def only_message(self) -> bytes:
        """Once the peer has said that there is no other, and no failure."""
        messages: list[bytes] = []
        while len(messages) < 2 and (more := await self.read()):
            messages += more
        if len(messages) != 1:
            raise CallError("exactly one message was expected")
        return messages[0]

    def stop(self, failure: Exception | None = None) -> None:
        """Ends both directions."""
        self.stream.reset(Code.CANCEL)
        self.link.room.fire()
        self._stop_reading(failure)

    def _stop_reading(self, failure: Exception | None) -> None:
        if not self._over:
            self._over, self._failure = True, failure
            self._wake()

    def _wake(self) -> None:
        if self._waiting is not None and not self._waiting.done():
            self._waiting.set_result(None)

    def _give_credit(self) -> None:
        self.stream.consumed(self._unread)
        self._unread = 0

    def fields_received(self, fields: Fields) -> None:
        """A caller's trailers mean nothing."""

    def data_received(self, data: bytes) -> None:
        self._unread += len(data)
        self._lacking -= len(data)
        self._pieces.append(data)
        if self._lacking <= 0:
            self._split(b"".join(self._pieces))
        if self._messages:
            self._wake()
        else:
            # A message may be larger than the window.
            self._give_credit()

    def _split(self, data: bytes) -> None:
        start, take = 0, self.on_message or self._messages.append
        while start < len(data):
            size = int.from_bytes(data[start + 1 : start + _PREFIX])
            if data[start] or size > _LARGEST_MESSAGE:
                return self.stop(CallError("a message is compressed, or too large"))
            if (end := start + _PREFIX + size) > len(data):
                self._pieces, self._lacking = [data[start:]], end - len(data)
                return None
            take(data[start + _PREFIX : end])
            start = end
        self._pieces, self._lacking = [], 0
        return None

    def end_received(self) -> None:
        self._stop_reading(CallError("a message was cut short") if self._pieces else None)

    def reset_received(self, code: int) -> None:
        self.stop(CallError("the call was broken off"))


class Link(Session):
    def __init__(self, transport: asyncio.Transport, streams: int, patience: int) -> None:
        """`patience` is how many seconds of silence, despite pings, end it. 0 sends no pings."""
        super().__init__(transport, Limits(WINDOW, streams, HEADER_BYTES))
        self.transport = transport
        self.loop = asyncio.get_running_loop()
        self.room = Signal()
        """Fires when there may be room for more bytes or more calls."""
        self.greeted = self.leaving = False
        self.silent_seconds = 0
        self._patience = patience
        self._tick = self.loop.call_later(1, self._count_silence)

    def _count_silence(self) -> None:
        # Counting ticks keeps a stall of this process from being blamed on the peer.
        self.silent_seconds += 1
        self._tick = self.loop.call_later(1, self._count_silence)
        if self.silent_seconds > self._patience > 0:
            # A peer that is paused or cut off closes nothing.
            self.transport.abort()
        elif self._patience and self.silent_seconds == 2:
            self.ping()

    def opened(self, stream: Stream, fields: Fields) -> None:
        stream.reset(Code.REFUSED_STREAM)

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
        self._tick.cancel()
        for stream in list(self.streams.values()):
            cast(Call, stream.drop()).stop(CallError("the connection was lost"))
        self.room.fire()


class LinkProtocol(asyncio.Protocol):
    link: Link

    def __init__(self, make: Callable[[asyncio.Transport], Link]) -> None:
        self._make = make

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.link = self._make(cast(asyncio.Transport, transport))

    def data_received(self, data: bytes) -> None:
        self.link.silent_seconds = 0
        self.link.receive(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.link.lost()
