"""One request and its reply, each sent no faster than the other side allows."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from kubestage.http2 import frames
from kubestage.http2.compression import Fields
from kubestage.http2.frames import DATA, END_STREAM, HEAD, Code

if TYPE_CHECKING:
    from kubestage.http2.sender import Sender


class Receiver(Protocol):
    def fields_received(self, fields: Fields) -> None:
        """A reply's head, or trailers."""

    def data_received(self, data: bytes) -> None:
        """No more than a window's worth arrives until `Stream.consumed` is called."""

    def end_received(self) -> None: ...

    def reset_received(self, code: int) -> None:
        """The stream was broken off, by the peer or for something that the peer did."""


class _Nobody(Receiver):
    def fields_received(self, fields: Fields) -> None: ...

    def data_received(self, data: bytes) -> None: ...

    def end_received(self) -> None: ...

    def reset_received(self, code: int) -> None: ...


NOBODY = _Nobody()


class Discarding(_Nobody):
    """Lets the peer finish a body that nobody wants."""

    def __init__(self, stream: "Stream") -> None:
        self._stream = stream

    def data_received(self, data: bytes) -> None:
        self._stream.consumed(len(data))


class Stream:
    __slots__ = (
        "_credit",
        "_ending",
        "_owed",
        "_parked",
        "_trailers",
        "id",
        "on_drained",
        "parked_bytes",
        "peer_ended",
        "receiver",
        "sending",
        "session",
        "window",
    )

    def __init__(self, session: "Sender", stream_id: int) -> None:
        self.session = session
        self.id = stream_id
        self.receiver: Receiver = NOBODY
        self.window = session.first_window
        """How much the peer will take."""
        self.sending = True
        self.peer_ended = False
        self.parked_bytes = 0
        self.on_drained: Callable[[], None] | None = None
        """Called whenever the last parked byte has left, or been dropped."""
        self._parked: deque[memoryview] | None = None
        self._ending = False
        self._trailers = b""
        self._credit = session.limits.window
        self._owed = 0

    def send_head(self, block: bytes) -> None:
        """`block` is what `compression.encode` made."""
        if self.sending:
            self.session.send_block(self.id, block)

    def send(self, data: bytes, last: bool = False) -> None:
        """What the peer has no room for is parked, and `parked_bytes` grows."""
        session, size = self.session, len(data)
        if not self.sending or self._ending:
            return
        fits = size <= self.window and size <= session.window and size <= session.frame_size
        if ((fits and not session.paused) or not size) and not self.parked_bytes:
            self.window -= size
            session.window -= size
            session.write(HEAD.pack(size << 8 | DATA, last, self.id), data)
            if last:
                self._stop_sending()
            return
        if self._parked is None:
            self._parked = deque()
        if data:
            self._parked.append(memoryview(data))
        self.parked_bytes += size
        self._ending = last
        session.blocked[self.id] = self
        self.unpark()

    def send_trailers(self, block: bytes) -> None:
        """Ends this side, after whatever is parked."""
        if self.sending and not self._ending:
            self._ending, self._trailers = True, block
            self.unpark()

    def unpark(self) -> None:
        if self.parked_bytes:
            self.session.line_up(self)
            self.session.take_turns()
        elif self._ending and self.sending:
            if self._trailers:
                self.session.send_block(self.id, self._trailers, END_STREAM)
            self._stop_sending()

    def send_parked(self) -> int:
        """One frame, when it is this stream's turn. Gives its size."""
        session, parked = self.session, self._parked
        if not parked or (room := min(self.window, session.window, session.frame_size)) <= 0:
            return 0
        part = parked.popleft()
        if len(part) > room:
            parked.appendleft(part[room:])
            part = part[:room]
        size = len(part)
        self.parked_bytes -= size
        self.window -= size
        session.window -= size
        flags = END_STREAM if self._ending and not (parked or self._trailers) else 0
        session.write(HEAD.pack(size << 8 | DATA, flags, self.id), part)
        if not parked:
            self._parked = None
            del session.blocked[self.id]
            self.unpark()
            if self.on_drained is not None:
                self.on_drained()
        return size

    def _stop_sending(self) -> None:
        self.sending = False
        if self.peer_ended:
            self.session.forget(self)

    def consumed(self, size: int) -> None:
        """Lets the peer send that much more."""
        self._owed += size
        if self._owed > self.session.limits.window // 4 and not self.peer_ended:
            self.session.grant(self.id, self._owed)
            self._credit += self._owed
            self._owed = 0

    def reset(self, code: Code) -> None:
        if self.sending or not self.peer_ended:
            self.session.refuse(self.id, code)
            self.drop()

    def drop(self) -> Receiver:
        """Ends it without a word to the peer, and gives the receiver that it had."""
        receiver = self.receiver
        self.sending, self.peer_ended = False, True
        self._parked, self.parked_bytes = None, 0
        self.session.forget(self)
        if self.on_drained is not None:
            self.on_drained()
        return receiver

    def fail(self, code: Code) -> None:
        """For a mistake of the peer's."""
        receiver = self.receiver
        self.session.broken_off += 1
        self.reset(code)
        receiver.reset_received(code)

    def take_data(self, flags: int, payload: bytes) -> None:
        data = frames.unpadded(payload) if flags & frames.PADDED else payload
        self._credit -= len(payload)
        if self.peer_ended or self._credit < 0:
            return self.fail(Code.STREAM_CLOSED if self.peer_ended else Code.FLOW_CONTROL_ERROR)
        if len(data) < len(payload):
            self.consumed(len(payload) - len(data))
        if data:
            self.receiver.data_received(data)
        return self.take_end() if flags & END_STREAM else None

    def take_fields(self, fields: Fields, ended: bool) -> None:
        if self.peer_ended:
            return self.fail(Code.STREAM_CLOSED)
        self.receiver.fields_received(fields)
        return self.take_end() if ended else None

    def take_end(self) -> None:
        # The receiver may have reset the stream over what came just before.
        if not self.peer_ended:
            receiver, self.peer_ended = self.receiver, True
            if not self.sending:
                self.session.forget(self)
            receiver.end_received()

    def take_credit(self, size: int) -> None:
        self.window += size
        if not size or self.window > frames.LARGEST:
            self.fail(Code.FLOW_CONTROL_ERROR if size else Code.PROTOCOL_ERROR)
        elif self.parked_bytes:
            self.unpark()
