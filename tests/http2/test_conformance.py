"""The same raw frames to the gateway and to kube-apiserver."""

import socket
import ssl
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from urllib.parse import urlsplit

import hpack
import pytest

from kubestage.http2 import Code
from tests.http2 import wire
from tests.http2.cases import CASES, HUNG_UP, IGNORED, OPENINGS, body, get, post
from tests.http2.wire import ACK, INITIAL_WINDOW, credit, frame, ping, settings

LAST_PING = b"the last"


class Ended(Exception):
    """The connection has, and this is how."""


class Peer:
    def __init__(self, connection):
        self.connection = connection
        self.seen = []
        self.statuses, self.resets, self.received = {}, {}, Counter()
        self.over = set()
        self._buffer, self._frames, self._decoder = bytearray(), [], hpack.Decoder()

    def send(self, data):
        # A server that has given up may close before it has read the rest.
        with suppress(ssl.SSLError, ConnectionError):
            self.connection.sendall(data)

    def greet(self, *pairs):
        self.send(wire.PREFACE + settings(*pairs))
        self.until(lambda: wire.Frame(wire.SETTINGS, ACK, 0, b"") in self.seen)
        assert self.seen[0][:3] == (wire.SETTINGS, 0, 0)
        self.send(frame(wire.SETTINGS, ACK, 0))

    def settle(self):
        """Returns once the server has dealt with every frame so far."""
        self.seen.clear()
        self.send(ping(LAST_PING))
        self.until(lambda: any(each.kind == wire.PING for each in self.seen))
        assert self.seen[-1] == (wire.PING, ACK, 0, LAST_PING)

    def until(self, condition):
        while not condition():
            while not self._frames:
                self._buffer += self._read()
                self._frames = wire.take_frames(self._buffer)
            self._note(self._frames.pop(0))

    def _read(self):
        with suppress(ssl.SSLError, ConnectionError):
            if data := self.connection.recv(1 << 16):
                return data
        raise Ended(HUNG_UP)

    def _note(self, found):
        self.seen.append(found)
        if found.kind == wire.GOAWAY and found.code:
            raise Ended(f"connection {Code(found.code).name}")
        if found.kind == wire.RST_STREAM and found.code:
            self.resets.setdefault(found.stream, f"stream {Code(found.code).name}")
        elif found.kind == wire.HEADERS:
            self.statuses[found.stream] = int(dict(self._decoder.decode(found.payload))[":status"])
        elif found.kind == wire.DATA:
            self.received[found.stream] += len(found.payload)
        if found.ends_stream or found.kind == wire.RST_STREAM:
            self.over.add(found.stream)

    def outcome(self, wants_reply):
        self.settle()
        if wants_reply:
            self.until(lambda: 3 in self.statuses or 3 in self.resets)
        return self.resets.get(3) or self.statuses.get(3, IGNORED)


@cache
def tls_of(server):
    context = server.tls()
    context.set_alpn_protocols(["h2c", "h2"])
    return context


@contextmanager
def connected(server):
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with tls_of(server).wrap_socket(plain, server_hostname="localhost") as secured:
            assert secured.selected_alpn_protocol() == "h2"
            yield Peer(secured)


@pytest.fixture(params=["kubestage", "reference"])
def server(request):
    return request.getfixturevalue(request.param)


def expected_of(server, case):
    return (server.name == "reference" and case.reference) or case.outcome


def play(server, case):
    first, *later = case.sent if isinstance(case.sent, tuple) else [case.sent]
    with connected(server) as peer:
        peer.greet()
        peer.send(post(stream=1) + first)
        try:
            for data in later:
                peer.until(lambda: 3 in peer.over)
                peer.send(data)
            outcome = peer.outcome(isinstance(expected_of(server, case), int))
            peer.send(body(stream=1))
            peer.until(lambda: 1 in peer.over)
        except Ended as ended:
            return str(ended)
        assert (peer.statuses[1], peer.resets.keys() - {3}) == (201, set())
        return outcome


@pytest.mark.parametrize("name", CASES)
def test_a_case(server, name):
    assert play(server, CASES[name]) == expected_of(server, CASES[name])


@pytest.mark.parametrize("name", OPENINGS)
def test_an_opening(server, name):
    with connected(server) as peer:
        peer.send(OPENINGS[name].sent)
        try:
            outcome = peer.outcome(wants_reply=True)
        except Ended as ended:
            outcome = str(ended)
    assert outcome == expected_of(server, OPENINGS[name])


def test_a_reply_keeps_to_a_window_that_grows_shrinks_and_goes_negative(server):
    with connected(server) as peer:
        peer.greet((INITIAL_WINDOW, 10))
        peer.send(get())
        peer.until(lambda: peer.received[3])
        steps = [
            (b"", 10),
            (settings((INITIAL_WINDOW, 15)), 15),
            (settings((INITIAL_WINDOW, 5)) + credit(3, 10), 15),
            (credit(3, 2), 17),
        ]
        for sent, total in steps:
            peer.send(sent)
            peer.until(lambda total=total: peer.received[3] >= total)
            peer.settle()
            assert peer.received[3] == total
        peer.send(credit(3, 9999))
        peer.until(lambda: 3 in peer.over)
        assert not peer.resets


def test_a_connection_error_names_the_last_request_that_was_begun_and_closes(server):
    with connected(server) as peer:
        peer.greet()
        peer.send(post(stream=7) + credit(0, 0))
        with pytest.raises(Ended, match="PROTOCOL_ERROR"):
            peer.settle()
        assert int.from_bytes(peer.seen[-1].payload[:4]) == 7
        with pytest.raises(Ended, match=HUNG_UP):
            peer.until(lambda: False)
