"""What one connection to the gateway can take of its memory and its loop, in either HTTP."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from kubestage_gateway.http.http1 import Http1Connection
from kubestage_gateway.http.http2 import Http2Connection
from tests.http2 import wire

LARGE = bytes(1 << 20)
HELLO = wire.PREFACE + wire.settings((wire.INITIAL_WINDOW, 1 << 30)) + wire.credit(0, 1 << 30)


def get(stream, path):
    return wire.headers(stream, [(":method", "GET"), (":scheme", "https"), (":path", path)])


def get1(path):
    return b"GET %s HTTP/1.1\r\nHost: a\r\n\r\n" % path.encode()


async def turns(count=50):
    for _ in range(count):
        await asyncio.sleep(0)


class Link(asyncio.Protocol):
    """A gateway's connection, and the client's socket at the other end."""

    def __init__(self, client, http2):
        self.client, self.http2 = client, http2
        self.exchanges = []
        self.received = bytearray()

    def connection_made(self, transport):
        self.transport, given = transport, (transport, self.serve, set())
        self.server = Http2Connection(*given, 1000) if self.http2 else Http1Connection(*given)
        transport.set_protocol(self.server)

    async def serve(self, http):
        self.exchanges.append(http)
        if http.target == "/hold":
            await asyncio.Event().wait()
        body = await http.read_all()
        http.respond(200, [], LARGE if http.target == "/large" else b"%d bytes." % len(body))

    async def send(self, data):
        await asyncio.get_running_loop().sock_sendall(self.client, data)

    async def flood(self, data, most=8 << 20):
        """Sends it again and again, and gives how much was taken before the server stopped."""
        sent, stalls, left = 0, 0, b""
        while sent < most and stalls < 1000:
            try:
                size = self.client.send(left := left or data)
                sent, stalls, left = sent + size, 0, left[size:]
            except BlockingIOError:
                stalls += 1
            await asyncio.sleep(0)
        return sent

    async def read_until(self, condition):
        while not condition():
            data = await asyncio.get_running_loop().sock_recv(self.client, 1 << 20)
            assert data, "the server closed the connection"
            self.received += data

    async def frames_until(self, condition):
        found = []

        def seen():
            found.extend(wire.take_frames(self.received))
            return condition(found)

        await self.read_until(seen)
        return found


@asynccontextmanager
async def linked(http2):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        link = Link(ours, http2)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: link, theirs)
        try:
            async with asyncio.timeout(60):
                await link.send(HELLO if http2 else b"")
                yield link
        finally:
            link.transport.abort()
            await turns(2)


def ended(found):
    return [each.stream for each in found if each.ends_stream]


async def test_unread_replies_are_not_copied_and_a_small_one_passes_them():
    async with linked(http2=True) as link:
        await link.send(b"".join(get(stream, "/large") for stream in range(1, 41, 2)))
        await turns()
        await link.send(get(41, "/small"))
        await turns()
        assert link.transport.get_write_buffer_size() < 300_000
        assert sum(each.unsent for each in link.exchanges) > 19 << 20
        found = await link.frames_until(lambda found: len(ended(found)) == 21)
        assert ended(found)[0] == 41
        assert sum(len(each.payload) for each in found if each.kind == wire.DATA) == 8 + (20 << 20)


@pytest.mark.parametrize("ending", ["read", "reset", "discard", "leave"])
async def test_drained_returns_however_a_reply_ends(ending):
    async with linked(http2=True) as link:
        await link.send(get(1, "/large"))
        await turns()
        (http,) = link.exchanges
        drained = asyncio.create_task(http.drained())
        await turns()
        assert http.finished and not drained.done()
        if ending == "read":
            await link.frames_until(ended)
        elif ending == "reset":
            await link.send(wire.reset(1))
        elif ending == "discard":
            http.discard()
            await link.frames_until(lambda found: wire.RST_STREAM in [f.kind for f in found])
        else:
            link.client.close()
        await drained
        assert http.unsent == 0


async def test_a_reply_that_is_still_leaving_outlasts_a_close_for_idleness():
    async with linked(http2=True) as link:
        await link.send(get(1, "/large"))
        await turns()
        link.server.close()
        assert ended(await link.frames_until(ended)) == [1]
        link.server.close()
        assert link.transport.is_closing()


async def test_a_client_that_reads_no_answers_is_not_listened_to_until_it_does():
    asking = wire.ping()
    async with linked(http2=True) as link:
        sent = await link.flood(asking * 1000)
        assert sent < 2 << 20
        assert link.transport.get_write_buffer_size() < 300_000
        await link.frames_until(lambda found: len(found) >= sent // len(asking))


async def test_a_violation_cancels_the_requests_at_once_though_nothing_is_read():
    async with linked(http2=True) as link:
        await link.send(get(1, "/large") + get(3, "/hold"))
        await turns()
        await link.send(wire.credit(0, 0))
        await turns()
        assert link.exchanges[1].task.cancelled()


CHUNKED = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
POST = wire.headers(1, [(":method", "POST"), (":scheme", "https"), (":path", "/")], 0)
TINY_PIECES = {
    False: CHUNKED + b"1\r\na\r\n" * 10_000 + b"0\r\n\r\n",
    True: POST + wire.frame(wire.DATA, 0, 1, b"a") * 10_000 + wire.frame(wire.DATA, 1, 1),
}


@pytest.mark.parametrize("http2", [False, True])
async def test_a_body_in_tiny_pieces_yields_the_loop(http2):
    async with linked(http2) as link:
        await link.send(TINY_PIECES[http2])
        await turns(20)
        assert not link.exchanges[0].finished
        await link.read_until(lambda: b"10000 bytes." in link.received)


async def test_requests_behind_one_that_is_held_are_left_unread():
    async with linked(http2=False) as link:
        assert await link.flood(get1("/hold") * 1000) < 2 << 20
        assert len(link.exchanges) == 1


async def test_pipelined_requests_wait_until_the_earlier_replies_are_read():
    async with linked(http2=False) as link:
        await link.send(get1("/large") * 10 + get1("/small"))
        await turns()
        assert len(link.exchanges) == 1
        await link.read_until(lambda: link.received.endswith(b"0 bytes."))
        assert link.received.count(b"HTTP/1.1 200") == 11


async def test_more_pipelined_requests_than_are_read_ahead_are_all_answered():
    async with linked(http2=False) as link:
        sending = asyncio.create_task(link.send(get1("/" + "a" * 2000) * 400))
        await link.read_until(lambda: link.received.count(b"0 bytes.") == 400)
        await sending


async def test_a_client_that_leaves_after_a_large_body_is_noticed():
    async with linked(http2=False) as link:
        await link.send(b"POST /hold HTTP/1.1\r\nHost: a\r\nContent-Length: 200000\r\n\r\n")
        await link.send(bytes(200_000))
        await turns()
        link.client.close()
        await turns()
        assert link.exchanges[0].task.cancelled()


async def test_a_last_reply_is_counted_until_it_is_read_and_then_the_connection_closes():
    async with linked(http2=False) as link:
        await link.send(b"GET /large HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        await turns()
        assert link.exchanges[0].unsent > 0
        await link.read_until(lambda: link.received.endswith(LARGE))
        assert await asyncio.get_running_loop().sock_recv(link.client, 1) == b""


@pytest.mark.parametrize("http2", [False, True])
async def test_a_head_that_never_ends_leaves_the_connection_idle(http2):
    opening = wire.frame(wire.HEADERS, 0, 1, b"\x82") if http2 else get1("/")[:-2]
    more = wire.frame(wire.CONTINUATION, 0, 1, b"\x90") if http2 else b"X-A: b\r\n"
    async with linked(http2) as link:
        await link.send(opening)
        await turns()
        since = link.server.idle_since
        await link.send(more)
        await turns()
        assert (link.server.idle_since, link.server.exchanges) == (since, {})


@pytest.mark.parametrize(
    ("fields", "size", "code"),
    [(99, 1, 200), (100, 1, 431), (1, 16_000, 200), (1, 16_384, 431), (5, 14_000, 431)],
)
async def test_headers_past_the_limits_of_http1_are_a_431(fields, size, code):
    async with linked(http2=False) as link:
        await link.send(get1("/")[:-2] + b"X-A: %b\r\n" % (b"b" * size) * fields + b"\r\n")
        await link.read_until(lambda: link.received)
        assert link.received.startswith(b"HTTP/1.1 %d" % code)
