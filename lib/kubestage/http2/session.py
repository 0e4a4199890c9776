"""One connection. Its frames leave in one write for each turn of the loop."""

import asyncio
from abc import ABC, abstractmethod
from time import monotonic
from typing import NamedTuple

from kubestage.http2 import frames
from kubestage.http2.compression import NO_TABLE, FieldReader, Fields
from kubestage.http2.frames import ACK, END_HEADERS, END_STREAM, LARGEST, Code, Violation, frame
from kubestage.http2.reader import FrameReader
from kubestage.http2.stream import NOBODY, Receiver, Stream

_LARGEST_FRAME = 64 << 10
_FLUSH_FROM = 96 << 10
# Each stream's own window bounds what is held, so the connection's need never run out.
_CONNECTION_WINDOW = 1 << 30
_RESETS_PER_SECOND = 2000


class Limits(NamedTuple):
    window: int
    """How much of one body may be unread."""
    streams: int
    """How many the peer may have open. A client's is 0."""
    header_bytes: int = 64 << 10


class Session(ABC):
    def __init__(self, transport: asyncio.Transport, limits: Limits) -> None:
        self.limits = limits
        self.streams: dict[int, Stream] = {}
        self.blocked: dict[int, Stream] = {}
        """Those with parked bytes."""
        self.window = self.first_window = frames.FIRST_WINDOW
        self.frame_size = frames.FRAME_SIZES[0]
        self.most_streams = LARGEST
        """How many the peer lets this side have open."""
        self.last_stream = 0
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._frames = FrameReader(_LARGEST_FRAME, limits.header_bytes, bool(limits.streams))
        self._fields = FieldReader(limits.header_bytes)
        self._outgoing: list[bytes | memoryview] = []
        self._outgoing_bytes = self._taken = self._resets = self._resets_second = 0
        self._table_note = b""
        self._greet()

    @abstractmethod
    def opened(self, stream: Stream, fields: Fields) -> None:
        """A client's request. Give the stream its receiver, or reset it."""

    @abstractmethod
    def changed(self) -> None:
        """The peer's limits have changed, and whoever waits on them should look again."""

    @abstractmethod
    def told_to_leave(self, last_stream: int) -> None: ...

    def _greet(self) -> None:
        settings = {
            frames.MAX_STREAMS if self.limits.streams else frames.ENABLE_PUSH: self.limits.streams,
            frames.INITIAL_WINDOW: self.limits.window,
            frames.MAX_FRAME: _LARGEST_FRAME,
            frames.MAX_HEADER_LIST: self.limits.header_bytes,
        }
        payload = b"".join(frames.SETTING.pack(*each) for each in settings.items())
        preface = b"" if self.limits.streams else frames.PREFACE
        self.write(preface, frame(frames.SETTINGS, 0, 0, payload))
        self.grant(0, _CONNECTION_WINDOW - frames.FIRST_WINDOW)

    def open(self, block: bytes, receiver: Receiver) -> Stream:
        """Begins a request."""
        self.last_stream += 2 if self.last_stream else 1
        stream = self.streams[self.last_stream] = Stream(self, self.last_stream)
        stream.receiver = receiver
        stream.send_head(block)
        return stream

    def forget(self, stream: Stream) -> None:
        self.streams.pop(stream.id, None)
        self.blocked.pop(stream.id, None)
        # The two hold each other, and would keep a body in memory until the next collection.
        stream.receiver = NOBODY

    def write(self, head: bytes, payload: bytes | memoryview = b"") -> None:
        if not self._outgoing:
            self._soon(self.flush)
        self._outgoing += (head, payload)
        self._outgoing_bytes += len(payload)
        if self._outgoing_bytes > _FLUSH_FROM:
            self.flush()

    def flush(self) -> None:
        outgoing, self._outgoing, self._outgoing_bytes = self._outgoing, [], 0
        if outgoing and not self._transport.is_closing():
            self._transport.write(b"".join(outgoing))

    def send_block(self, stream_id: int, block: bytes, flags: int = 0) -> None:
        block, self._table_note = self._table_note + block, b""
        kind, size = frames.HEADERS, self.frame_size
        while len(block) > size:
            self.write(frame(kind, flags, stream_id, block[:size]))
            kind, flags, block = frames.CONTINUATION, 0, block[size:]
        self.write(frames.HEAD.pack(len(block) << 8 | kind, flags | END_HEADERS, stream_id), block)

    def grant(self, stream_id: int, size: int) -> None:
        self.write(frame(frames.WINDOW_UPDATE, 0, stream_id, size.to_bytes(4)))

    def refuse(self, stream_id: int, code: Code) -> None:
        self.write(frame(frames.RST_STREAM, 0, stream_id, code.to_bytes(4)))

    def ping(self) -> None:
        self.write(frame(frames.PING, 0, 0, bytes(8)))

    def say_goodbye(self, last_stream: int, code: Code = Code.NO_ERROR, why: str = "") -> None:
        payload = last_stream.to_bytes(4) + code.to_bytes(4) + why.encode()
        self.write(frame(frames.GOAWAY, 0, 0, payload))
        self.flush()

    def close(self, code: Code = Code.NO_ERROR, why: str = "") -> None:
        self.say_goodbye(self.last_stream if self.limits.streams else 0, code, why)
        self._transport.close()

    def receive(self, data: bytes) -> None:
        """Closes the connection if the peer breaks the protocol."""
        if self._transport.is_closing():
            return
        try:
            for kind, flags, stream_id, payload in self._frames.read(data):
                if not stream_id:
                    self._about_connection(kind, flags, payload)
                elif kind == frames.HEADERS:
                    self._take_fields(stream_id, self._fields(payload), bool(flags & END_STREAM))
                else:
                    self._about_stream(kind, flags, stream_id, payload)
        except Violation as violation:
            self.close(violation.code, str(violation))

    def _take_fields(self, stream_id: int, fields: Fields, ended: bool) -> None:
        if stream := self.streams.get(stream_id):
            stream.take_fields(fields, ended)
        elif stream_id > self.last_stream and stream_id % 2 and self.limits.streams:
            self.last_stream = stream_id
            if len(self.streams) >= self.limits.streams:
                self.refuse(stream_id, Code.REFUSED_STREAM)
                return
            stream = self.streams[stream_id] = Stream(self, stream_id)
            stream.peer_ended = ended
            self.opened(stream, fields)
        else:
            self._find(stream_id)

    def _find(self, stream_id: int) -> Stream | None:
        """None for one that is over: its last frames may have been on their way."""
        if stream_id > self.last_stream or not stream_id % 2:
            raise Violation("a frame names a stream that was never opened")
        return self.streams.get(stream_id)

    def _about_stream(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == frames.DATA:
            self._taken += len(payload)
            if self._taken > _CONNECTION_WINDOW // 2:
                self.grant(0, self._taken)
                self._taken = 0
            if stream := self._find(stream_id):
                stream.take_data(flags, payload)
        elif kind == frames.WINDOW_UPDATE:
            size = int.from_bytes(frames.sized(payload, 4)) & LARGEST
            if stream := self._find(stream_id):
                stream.take_credit(size)
                self.changed()
        elif kind == frames.RST_STREAM:
            code = int.from_bytes(frames.sized(payload, 4))
            if stream := self._find(stream_id):
                stream.drop().reset_received(code)
                self._count_reset()
        elif frames.SETTINGS <= kind <= frames.GOAWAY:
            raise Violation("a frame of this type cannot belong to a stream")

    def _count_reset(self) -> None:
        """Opening streams and resetting them at once would get round the limit on streams."""
        if (second := int(monotonic())) != self._resets_second:
            self._resets, self._resets_second = 0, second
        self._resets += 1
        if self.limits.streams and self._resets > _RESETS_PER_SECOND + self.limits.streams:
            raise Violation("too many streams were reset", Code.ENHANCE_YOUR_CALM)

    def _about_connection(self, kind: int, flags: int, payload: bytes) -> None:
        if kind == frames.WINDOW_UPDATE:
            size = int.from_bytes(frames.sized(payload, 4)) & LARGEST
            self.window += size
            if not size or self.window > LARGEST:
                raise Violation("the connection's window is out of range", Code.FLOW_CONTROL_ERROR)
            self._unpark()
        elif kind == frames.SETTINGS and not flags & ACK:
            self._take_settings(frames.sized(payload, len(payload) // 6 * 6))
        elif kind == frames.PING and frames.sized(payload, 8) and not flags & ACK:
            self.write(frame(frames.PING, ACK, 0, payload))
        elif kind == frames.GOAWAY:
            self.told_to_leave(int.from_bytes(frames.sized(payload[:8], 8)[:4]) & LARGEST)
        elif kind <= frames.RST_STREAM or kind == frames.PUSH_PROMISE:
            raise Violation("a frame of this type must belong to a stream")

    def _take_settings(self, payload: bytes) -> None:
        settings = dict(frames.SETTING.iter_unpack(payload))
        window = settings.get(frames.INITIAL_WINDOW, self.first_window)
        self.frame_size = settings.get(frames.MAX_FRAME, self.frame_size)
        self.most_streams = settings.get(frames.MAX_STREAMS, self.most_streams)
        if window > LARGEST or self.frame_size not in frames.FRAME_SIZES:
            raise Violation("a setting is out of range")
        if frames.TABLE_SIZE in settings:
            self._table_note = NO_TABLE
        for stream in self.streams.values():
            stream.window += window - self.first_window
        self.first_window = window
        self.write(frame(frames.SETTINGS, ACK, 0))
        self._unpark()

    def _unpark(self) -> None:
        for stream in list(self.blocked.values()):
            stream.unpark()
        self.changed()
