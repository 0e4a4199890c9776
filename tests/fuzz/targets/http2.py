"""An HTTP/2 server's state machine, with any frames from its client.

It raises nothing, says nothing after an error, keeps to the windows, sends each reply whole and in
order, and holds no more than its limits. How the bytes are cut into reads changes nothing.
"""

from collections import Counter

from kubestage.http2 import Code, request_head
from kubestage.http2.compression import encode
from kubestage.http2.stream import Discarding
from tests.http2 import cases, wire
from tests.http2.serving import Serving

COVERED = ("kubestage.http2",)
_STREAMS = 4
_REPLY = bytes(range(251)) * 160
_PAUSE = 0x0A
"""A frame of this type stops the client reading if it has flags, and starts it again if not."""

WORDS = (
    *(wire.frame(kind, 0, 3)[3:] for kind in range(11)),
    *(wire.in_pieces(stream, b"\x82\x87\x84", flags=stream % 3 % 2) for stream in (3, 5, 7, 9)),
    *(wire.credit(stream, size) for stream in (0, 3) for size in (1, 50_000)),
    *(wire.settings((wire.INITIAL_WINDOW, size)) for size in (0, 7, 1 << 20)),
    wire.settings((wire.MAX_FRAME, 20_000)),
    wire.reset(3),
    wire.frame(_PAUSE, 1, 0),
    wire.frame(_PAUSE, 0, 0),
)


def seeds():
    for case in cases.CASES.values():
        sent = b"".join(case.sent) if isinstance(case.sent, tuple) else case.sent
        if len(sent) < 1000:
            yield sent
    yield b"".join(WORDS[11:])


class _Answering(Serving):
    def opened(self, stream, fields):
        if (head := request_head(fields)) is None:
            stream.reset(Code.PROTOCOL_ERROR)
            return
        passed_on = b"".join([head.method, head.target, *map(b"".join, head.fields)])
        assert not set(passed_on) & set(b"\0\r\n")
        stream.receiver = Discarding(stream)
        stream.send_head(encode([(b":status", b"200")]))
        stream.send(_REPLY[:9])
        stream.send(_REPLY[9:], last=True)
        self.requests[stream.id] = fields


class _Client:
    """Keeps its own account of what the server may send."""

    def __init__(self):
        self.credit, self.first_window = Counter({0: 65_535}), 65_535
        self.frame_size = 16_384
        self.bodies, self.ended, self.reset = {}, set(), set()
        self.failed = False

    def sends(self, sent):
        stream = sent.stream & wire.LARGEST
        if sent.kind == wire.WINDOW_UPDATE and len(sent.payload) == 4:
            self.credit[stream] += int.from_bytes(sent.payload) & wire.LARGEST
        elif sent.kind == wire.RST_STREAM:
            self.reset.add(stream)
        elif sent.kind == wire.SETTINGS:
            for at in range(0, len(sent.payload), 6):
                key, value = (
                    int.from_bytes(sent.payload[at : at + 2]),
                    sent.payload[at + 2 : at + 6],
                )
                if key == wire.INITIAL_WINDOW:
                    self.first_window = int.from_bytes(value)
                elif key == wire.MAX_FRAME:
                    self.frame_size = int.from_bytes(value)

    def gets(self, got):
        assert not self.failed
        self.failed = got.kind == wire.GOAWAY
        if got.kind == wire.HEADERS:
            assert got.stream not in self.bodies and got.stream not in self.reset
            self.bodies[got.stream] = bytearray()
        elif got.kind == wire.DATA:
            assert got.stream not in self.ended and got.stream not in self.reset
            self.bodies[got.stream] += got.payload
            self.credit.subtract({0: len(got.payload), got.stream: len(got.payload)})
            assert not got.payload or self.room(got.stream) >= 0
            assert len(got.payload) <= self.frame_size
        elif got.kind == wire.RST_STREAM and got.stream in self.bodies:
            self.reset.add(got.stream)
        if got.ends_stream:
            self.ended.add(got.stream)

    def room(self, stream):
        return min(self.credit[0], self.credit[stream] + self.first_window)


def _server():
    return _Answering(_STREAMS, header_bytes=400).greeted()


def _check_frame_by_frame(data):
    server, client = _server(), _Client()
    for sent in wire.take_frames(bytearray(data)):
        client.sends(sent)
        server.run(wire.frame(*sent))
        if sent.kind == _PAUSE:
            server.paused = bool(sent.flags)
            server.take_turns()
        for got in server.sent():
            client.gets(got)
        assert client.failed == server.closed
        assert len(server.streams) <= _STREAMS
        assert server.blocked.keys() <= server.streams.keys()
        if server.closed:
            assert not server.streams
            return
        for stream in server.requests.keys() - client.reset:
            if stream in client.ended:
                assert client.bodies[stream] == _REPLY
            else:
                assert server.paused or client.room(stream) <= 0


def _outcome(data, size):
    server = _server()
    for at in range(0, len(data), size):
        server.run(data[at : at + size])
    return server.requests, server.closed


def check(data):
    _check_frame_by_frame(data)
    assert _outcome(data, len(data) or 1) == _outcome(data, 7)
