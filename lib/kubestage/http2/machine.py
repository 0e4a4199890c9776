"""One connection's state, with no I/O and no clock: bytes in, calls and bytes out.

A mistake that spoils only its stream resets that stream. One that leaves the two sides unsure of
what they share (framing, the header table, the connection's window) is a `Violation`.
"""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain

from kubestage.http2 import frames
from kubestage.http2.compression import NO_TABLE, FieldReader, Fields, encode
from kubestage.http2.frames import ACK, END_STREAM, LARGEST, Code, Violation, frame
from kubestage.http2.heads import valid_trailers
from kubestage.http2.reader import DEPENDS_ON_ITSELF, Frame, FrameReader
from kubestage.http2.sender import Limits, Sender
from kubestage.http2.settings import read_settings
from kubestage.http2.stream import Discarding, Receiver, Stream

WORK_PER_TURN = 256
"""A frame is one unit, and more if it has fields to decode or touches every stream."""
LONGEST_BLOCK = 4 << 20
"""Up to here, too many fields cost a request only its own stream."""

_LARGEST_FRAME = 64 << 10
_BLOCK_PART = 4 << 10
# Each stream's own window bounds what is held. If the connection's could run out, requests that
# wait in a queue would keep the bodies from those that they wait for.
_CONNECTION_WINDOW = 1 << 30
_RESETS_PER_SECOND = 2000
_TOO_LARGE = encode([(b":status", b"431"), (b"content-type", b"text/plain; charset=utf-8")])


class Machine(Sender):
    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self.last_stream = 0
        self.closed = False
        self.backlog: Iterator[Frame] | None = None
        """What `take_in` has left for `work`. Give it no more until this is None."""
        self._serves = bool(limits.streams)
        self._frames = FrameReader(_LARGEST_FRAME, LONGEST_BLOCK, self._serves, _BLOCK_PART)
        self._fields = FieldReader(limits.header_bytes)
        self._greeted = self._acknowledged = False
        self._last_promised = LARGEST
        self._work = self._taken = self._second = 0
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
            frames.MAX_STREAMS if self._serves else frames.ENABLE_PUSH: self.limits.streams,
            frames.INITIAL_WINDOW: self.limits.window,
            frames.MAX_FRAME: _LARGEST_FRAME,
            frames.MAX_HEADER_LIST: self.limits.header_bytes,
        }
        payload = b"".join(frames.SETTING.pack(*each) for each in settings.items())
        self.write(b"" if self._serves else frames.PREFACE, frame(frames.SETTINGS, 0, 0, payload))
        self.grant(0, _CONNECTION_WINDOW - frames.FIRST_WINDOW)

    def open(self, block: bytes, receiver: Receiver) -> Stream:
        """Begins a request."""
        self.last_stream += 2 if self.last_stream else 1
        stream = self.streams[self.last_stream] = Stream(self, self.last_stream)
        stream.receiver = receiver
        stream.send_head(block)
        return stream

    def say_goodbye(self, last_stream: int, code: Code = Code.NO_ERROR, why: str = "") -> None:
        if not self.closed:
            # The peer may already have sent the later ones elsewhere.
            self._last_promised = min(self._last_promised, last_stream)
            payload = self._last_promised.to_bytes(4) + code.to_bytes(4) + why.encode()
            self.write(frame(frames.GOAWAY, 0, 0, payload))

    def close(self, code: Code = Code.NO_ERROR, why: str = "") -> None:
        self.say_goodbye(self.last_stream if self._serves else 0, code, why)
        self.abandon(code or Code.CANCEL)

    def abandon(self, code: Code = Code.CANCEL) -> None:
        """The connection is over: nothing more is read, and every stream is broken off."""
        self.closed, self.backlog, self._work = True, None, 0
        for stream in list(self.streams.values()):
            stream.drop().reset_received(code)

    def take_in(self, data: bytes, now: float) -> None:
        """Does one turn's work on it. `now` is in seconds, from any start."""
        if not self.closed:
            more = self._frames.read(data)
            self.backlog = more if self.backlog is None else chain(self.backlog, more)
            self.work(now)

    def work(self, now: float) -> None:
        """One turn's. A client's turn has no end, since it asked for all that it gets."""
        self._work = WORK_PER_TURN if self._serves else LARGEST
        try:
            for kind, flags, stream_id, payload in self.backlog or ():
                if not self._greeted and (kind != frames.SETTINGS or flags & ACK):
                    raise Violation("the first frame must be SETTINGS")
                if not stream_id:
                    self._about_connection(kind, flags, payload)
                elif kind == frames.HEADERS:
                    self._take_block(flags, stream_id, payload)
                else:
                    self._about_stream(kind, flags, stream_id, payload)
                self._work -= 1
                if self._work <= 0:
                    break
            else:
                self.backlog = None
            if self.broken_off and self._serves:
                self._limit_resets(int(now))
        except Violation as violation:
            self.close(violation.code, str(violation))

    def _limit_resets(self, second: int) -> None:
        """Opening streams and breaking them off at once would get round the limit on streams."""
        if second != self._second:
            self.broken_off, self._second = 0, second
        if self.broken_off > _RESETS_PER_SECOND + self.limits.streams:
            raise Violation("too many streams were reset", Code.ENHANCE_YOUR_CALM)

    def _take_block(self, flags: int, stream_id: int, block: bytes) -> None:
        fields = self._fields.read(block)
        size, ended = self._fields.size, bool(flags & END_STREAM)
        self._work -= (len(block) >> 4) + (size >> 8)
        if stream_id <= self.last_stream or not stream_id % 2 or not self._serves:
            self._take_later_block(flags, stream_id, fields)
            return
        self.last_stream = stream_id
        if flags & DEPENDS_ON_ITSELF:
            self.refuse(stream_id, Code.PROTOCOL_ERROR)
        elif len(self.streams) >= self.limits.streams:
            self.refuse(stream_id, Code.REFUSED_STREAM)
        else:
            stream = self.streams[stream_id] = Stream(self, stream_id)
            stream.peer_ended = ended
            if size > self.limits.header_bytes:
                self._answer_too_large(stream, (b":method", b"HEAD") in fields)
            else:
                self.opened(stream, fields)

    def _answer_too_large(self, stream: Stream, head_only: bool) -> None:
        why = b"431 Request Header Fields Too Large: the limit is %d bytes"
        stream.receiver = Discarding(stream)
        stream.send_head(_TOO_LARGE)
        stream.send(b"" if head_only else why % self.limits.header_bytes, last=True)

    def _take_later_block(self, flags: int, stream_id: int, fields: Fields) -> None:
        """A reply's head, or trailers."""
        stream, ended = self._find(stream_id), bool(flags & END_STREAM)
        if stream is None:
            if self._serves and stream_id not in self._refused:
                raise Violation("a new stream's ID must be higher than every earlier one")
        elif stream.peer_ended:
            stream.fail(Code.STREAM_CLOSED)
        elif flags & DEPENDS_ON_ITSELF or (self._serves and not (ended and valid_trailers(fields))):
            stream.fail(Code.PROTOCOL_ERROR)
        elif self._fields.size > self.limits.header_bytes:
            stream.fail(Code.ENHANCE_YOUR_CALM)
        else:
            stream.take_fields(fields, ended)

    def _is_idle(self, stream_id: int) -> bool:
        return stream_id > self.last_stream or not stream_id % 2

    def _find(self, stream_id: int) -> Stream | None:
        """None for one that is over: its last frames may have been on their way."""
        if (stream := self.streams.get(stream_id)) is None and self._is_idle(stream_id):
            raise Violation("a frame names a stream that was never opened")
        return stream

    def _about_stream(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == frames.DATA:
            self._take_data(flags, stream_id, payload)
        elif kind == frames.WINDOW_UPDATE:
            size = int.from_bytes(frames.sized(payload, 4)) & LARGEST
            if stream := self._find(stream_id):
                stream.take_credit(size)
                self.changed()
        elif kind == frames.RST_STREAM:
            code = int.from_bytes(frames.sized(payload, 4))
            if stream := self._find(stream_id):
                self.broken_off += 1
                stream.drop().reset_received(code)
        elif kind == frames.CONTINUATION:
            self._fields.read(payload, last=False)
            self._work -= WORK_PER_TURN
        elif kind == frames.PRIORITY:
            self._check_priority(stream_id, payload)
        elif kind == frames.PUSH_PROMISE:
            raise Violation("nothing may be pushed")
        elif kind <= frames.GOAWAY:
            raise Violation("a frame of this type cannot belong to a stream")

    def _take_data(self, flags: int, stream_id: int, payload: bytes) -> None:
        self._taken += len(payload)
        if self._taken > _CONNECTION_WINDOW // 2:
            self.grant(0, self._taken)
            self._taken = 0
        if stream := self._find(stream_id):
            stream.take_data(flags, payload)
            return
        if flags & frames.PADDED:
            frames.unpadded(payload)
        if self._serves and stream_id not in self._refused:
            self.refuse(stream_id, Code.STREAM_CLOSED)

    def _check_priority(self, stream_id: int, payload: bytes) -> None:
        """Its advice is not taken."""
        if len(payload) == 5 and not frames.depends_on_itself(stream_id, payload):
            return
        if stream := self.streams.get(stream_id):
            stream.fail(Code.PROTOCOL_ERROR if len(payload) == 5 else Code.FRAME_SIZE_ERROR)
        elif stream_id not in self._refused:
            frames.sized(payload, 5)
            self.write(frame(frames.RST_STREAM, 0, stream_id, Code.PROTOCOL_ERROR.to_bytes(4)))

    def _about_connection(self, kind: int, flags: int, payload: bytes) -> None:
        if kind == frames.WINDOW_UPDATE:
            if not (size := int.from_bytes(frames.sized(payload, 4)) & LARGEST):
                raise Violation("a window cannot grow by nothing")
            self.window += size
            if self.window > LARGEST:
                raise Violation("the connection's window is too large", Code.FLOW_CONTROL_ERROR)
            self.take_turns()
            self.changed()
        elif kind == frames.SETTINGS and flags & ACK:
            frames.sized(payload, 0)
            if self._acknowledged:
                raise Violation("settings were acknowledged that were never sent")
            self._acknowledged = True
        elif kind == frames.SETTINGS:
            self._take_settings(payload)
        elif kind == frames.PING:
            if frames.sized(payload, 8) and not flags & ACK:
                self.write(frame(frames.PING, ACK, 0, payload))
        elif kind == frames.GOAWAY:
            self.told_to_leave(int.from_bytes(frames.sized(payload[:8], 8)[:4]) & LARGEST)
        elif kind <= frames.CONTINUATION:
            raise Violation("a frame of this type must belong to a stream")

    def _take_settings(self, payload: bytes) -> None:
        values, widest_window = read_settings(payload, from_server=not self._serves)
        self._greeted = True
        self._work -= 2 + len(payload) // 24
        # Larger frames would only make other streams wait longer for their turn.
        self.frame_size = min(values.get(frames.MAX_FRAME, self.frame_size), _LARGEST_FRAME)
        self.most_streams = values.get(frames.MAX_STREAMS, self.most_streams)
        if frames.TABLE_SIZE in values:
            self._table_note = NO_TABLE
        if frames.INITIAL_WINDOW in values:
            self._move_windows(values[frames.INITIAL_WINDOW], widest_window)
        self.write(frame(frames.SETTINGS, ACK, 0))
        self.take_turns()
        self.changed()

    def _move_windows(self, first_window: int, widest: int) -> None:
        self._work -= len(self.streams) // 4
        for stream in self.streams.values():
            if stream.window + widest - self.first_window > LARGEST:
                raise Violation("a stream's window is too large", Code.FLOW_CONTROL_ERROR)
            stream.window += first_window - self.first_window
            if stream.parked_bytes:
                self.line_up(stream)
        self.first_window = first_window
