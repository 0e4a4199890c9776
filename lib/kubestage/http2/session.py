"""A `Machine` on an asyncio transport. Its frames leave in one write for each turn of the loop."""

import asyncio
from time import monotonic

from kubestage.http2.frames import Code
from kubestage.http2.machine import Machine
from kubestage.http2.sender import BYTES_PER_TURN, Limits

__all__ = ["Limits", "Session"]

_FLUSH_FROM = 96 << 10
_MOST_UNHEARD = 128 << 10


class Session(Machine):
    """Stops reading while it has a backlog, and while the peer asks on but reads no answers."""

    def __init__(self, transport: asyncio.Transport, limits: Limits) -> None:
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._outgoing: list[bytes | memoryview] = []
        self._outgoing_bytes = 0
        self._unheard = 0
        """Bytes written since the pause began: heads and answers, which cannot be parked."""
        self._scheduled = False
        self._reading = True
        super().__init__(limits)

    def receive(self, data: bytes) -> None:
        """Closes the connection if the peer breaks the protocol."""
        if not self._transport.is_closing():
            self.take_in(data, monotonic())
            if self.backlog is not None:
                self._plan()

    def pause_writing(self) -> None:
        self.paused = True

    def resume_writing(self) -> None:
        self.paused, self._unheard = False, 0
        self._schedule()

    def write(self, head: bytes, payload: bytes | memoryview = b"") -> None:
        if not self._scheduled:
            self._scheduled = True
            self._soon(self._next_turn)
        self._outgoing += (head, payload)
        self._outgoing_bytes += len(payload)
        if self._outgoing_bytes > _FLUSH_FROM:
            self.flush()

    def flush(self) -> None:
        outgoing, self._outgoing, self._outgoing_bytes = self._outgoing, [], 0
        if outgoing and not self._transport.is_closing():
            data = b"".join(outgoing)
            if self.paused:
                self._unheard += len(data)
            self._transport.write(data)

    def say_goodbye(self, last_stream: int, code: Code = Code.NO_ERROR, why: str = "") -> None:
        super().say_goodbye(last_stream, code, why)
        self.flush()

    def close(self, code: Code = Code.NO_ERROR, why: str = "") -> None:
        super().close(code, why)
        self._transport.close()

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._soon(self._next_turn)

    def _next_turn(self) -> None:
        self.allowance = BYTES_PER_TURN
        try:
            if self.backlog is not None and self._unheard <= _MOST_UNHEARD:
                self.work(monotonic())
            if self.blocked:
                self.take_turns()
        except Exception:
            # As the transport would, had this come from its own call.
            self._transport.abort()
            raise
        self.flush()
        self._scheduled = False
        if self.paused or self.allowance <= 0 or not self._reading:
            self._plan()

    def _plan(self) -> None:
        if self._transport.is_closing():
            return
        heard = self._unheard <= _MOST_UNHEARD
        if self.allowance <= 0 or (heard and self.backlog is not None):
            self._schedule()
        if (reading := heard and self.backlog is None) != self._reading:
            self._reading = reading
            (self._transport.resume_reading if reading else self._transport.pause_reading)()
