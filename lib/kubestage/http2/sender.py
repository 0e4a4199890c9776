"""The sending half of a connection: its frames, its window, and whose turn it is."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from typing import NamedTuple

from kubestage.http2 import frames
from kubestage.http2.frames import END_HEADERS, LARGEST, Code, frame
from kubestage.http2.stream import NOBODY, Stream

BYTES_PER_TURN = 512 << 10
_RESETS_REMEMBERED = 1024


class Limits(NamedTuple):
    window: int
    """How much of one body may be unread."""
    streams: int
    """How many the peer may have open. A client's is 0."""
    header_bytes: int = 64 << 10


class Sender(ABC):
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.streams: dict[int, Stream] = {}
        self.blocked: dict[int, Stream] = {}
        """Those with parked bytes."""
        self.window = self.first_window = frames.FIRST_WINDOW
        self.frame_size = frames.FRAME_SIZES[0]
        self.most_streams = LARGEST
        """How many the peer lets this side have open."""
        self.paused = False
        """Set while the peer is not reading. Bodies are parked, whatever the windows allow."""
        self.allowance = BYTES_PER_TURN
        """How many parked bytes may leave before the owner sets this again."""
        self.broken_off = 0
        """How many streams the peer has reset, or made this side reset."""
        self._short: OrderedDict[int, Stream] = OrderedDict()
        self._long: OrderedDict[int, Stream] = OrderedDict()
        self._refused: OrderedDict[int, None] = OrderedDict()
        self._table_note = b""

    @abstractmethod
    def write(self, head: bytes, payload: bytes | memoryview = b"") -> None:
        """Takes bytes for the peer."""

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
        """Remembers the stream, since more of its frames may be on their way."""
        self.write(frame(frames.RST_STREAM, 0, stream_id, code.to_bytes(4)))
        self._refused[stream_id] = None
        if len(self._refused) > _RESETS_REMEMBERED + self.limits.streams:
            self._refused.popitem(last=False)

    def ping(self) -> None:
        self.write(frame(frames.PING, 0, 0, bytes(8)))

    def forget(self, stream: Stream) -> None:
        self.streams.pop(stream.id, None)
        if stream.id in self.blocked:
            del self.blocked[stream.id]
            for line in (self._short, self._long):
                if stream.id in line:
                    del line[stream.id]
        # The two hold each other, and would keep a body in memory until the next collection.
        stream.receiver = NOBODY

    def line_up(self, stream: Stream) -> None:
        """For a stream with parked bytes. One whose own window is shut waits outside the lines."""
        if stream.window > 0 and stream.id not in self._short and stream.id not in self._long:
            line = self._short if stream.parked_bytes <= self.frame_size else self._long
            line[stream.id] = stream

    def take_turns(self) -> None:
        """A frame for each stream in turn, and every other one for those that need only one."""
        while self._short or self._long:
            for line in (self._short, self._long):
                if self.paused or self.window <= 0 or self.allowance <= 0:
                    return
                if line:
                    stream = line.popitem(last=False)[1]
                    # A frame costs the same work however little it holds.
                    self.allowance -= max(stream.send_parked(), 1024)
                    if stream.parked_bytes:
                        self.line_up(stream)
