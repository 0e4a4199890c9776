"""What a peer can make the state machine do and hold, and how its streams share a connection."""

import tracemalloc

import hpack
import pytest

from kubestage.http2 import Code
from kubestage.http2.machine import LONGEST_BLOCK, WORK_PER_TURN
from tests.http2 import wire
from tests.http2.serving import Serving
from tests.http2.wire import (
    CONTINUATION,
    DATA,
    HEADERS,
    INITIAL_WINDOW,
    LARGEST,
    credit,
    frame,
    in_pieces,
    ping,
    reset,
    settings,
)

GET = b"\x82\x87\x84"
OPEN = in_pieces(1, GET, flags=0)
WIDE = (INITIAL_WINDOW, 1 << 30)


def gets(count, first=1):
    return b"".join(in_pieces(first + 2 * each, GET) for each in range(count))


def goodbyes(server):
    return [(each.code, each.payload[8:]) for each in server.sent() if each.kind == wire.GOAWAY]


FLOODS = {
    "pings": ping(),
    "settings": settings((INITIAL_WINDOW, 1)),
    "credit": credit(0, 1),
    "credit for a stream": credit(1, 1),
    "empty data": frame(DATA, 0, 1),
    "tiny data": frame(DATA, 0, 1, b"a"),
    "priorities": frame(wire.PRIORITY, 0, 9, bytes(5)),
    "unknown frames": frame(0x42, 0, 0),
    "resets of one stream": reset(1),
}


@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_is_spread_over_turns(name):
    server = Serving().greeted()
    assert server.run(OPEN + FLOODS[name] * 20 * WORK_PER_TURN) >= 20
    assert not server.closed


@pytest.mark.parametrize("piece", [b"", b"\x90"])
def test_tiny_pieces_of_a_block_are_spread_over_turns(piece):
    server = Serving().greeted()
    assert server.run(frame(HEADERS, 0, 1, GET) + frame(CONTINUATION, 0, 1, piece) * 10_000) >= 20


def test_a_frame_of_many_fields_is_spread_over_turns():
    assert Serving().greeted().run(frame(HEADERS, wire.WHOLE, 1, b"\x90" * 65_536)) >= 16


def test_short_blocks_that_swell_are_charged_for_their_fields():
    server, encoder = Serving().greeted(), hpack.Encoder()
    blocks = [encoder.encode([("x-a", "b" * 4000)] * 16) for _ in range(50)]
    assert server.run(b"".join(in_pieces(2 * n + 1, each) for n, each in enumerate(blocks))) >= 25
    assert len(server.requests) == 50


def test_settings_are_charged_for_the_streams_that_they_move():
    server = Serving().greeted()
    server.run(gets(1000))
    assert server.run(settings((INITIAL_WINDOW, 1)) * 50) >= 25


@pytest.mark.parametrize("huffman", [0, 0x80])
@pytest.mark.parametrize("before", [b"\x40\x01a", b"\x40"], ids=["value", "name"])
def test_a_huge_text_is_not_held_and_empties_the_table(before, huffman):
    server = Serving().greeted()
    length = hpack.hpack.encode_integer(3 << 20, 7)
    length[0] |= huffman
    after = b"" if len(before) > 1 else b"\x01b"
    sent = in_pieces(1, GET + b"\x40\x01x\x01y" + before + length + bytes(3 << 20) + after)
    tracemalloc.start()
    try:
        for at in range(0, len(sent), 20_000):
            server.run(sent[at : at + 20_000])
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
    head, text = server.sent()
    assert hpack.Decoder().decode(head.payload)[0] == (":status", "431")
    assert text.payload.endswith(b"the limit is 65536 bytes")
    server.run(in_pieces(3, GET + b"\xbe"))
    assert goodbyes(server) == [(Code.COMPRESSION_ERROR, b"a header block cannot be read")]


def test_fields_past_the_limit_still_enter_the_table():
    server, encoder = Serving().greeted(), hpack.Encoder()
    late = [(b"x-late", b"a")]
    server.run(in_pieces(1, encoder.encode([("x-a", "b" * 3000)] * 1000 + late)))
    server.run(in_pieces(3, encoder.encode(late)))
    assert server.requests == {3: late}


def test_the_body_of_a_request_with_too_many_fields_is_let_through():
    server = Serving(header_bytes=50).greeted()
    server.run(OPEN + frame(DATA, 0, 1, bytes(60_000)) * 10 + frame(DATA, wire.END_STREAM, 1))
    assert {each.kind for each in server.sent()} == {HEADERS, DATA, wire.WINDOW_UPDATE}
    assert not server.streams


def test_an_endless_block_ends_the_connection():
    server = Serving().greeted()
    server.run(in_pieces(1, b"\0\1a\x7f\xff\xff\xff\x7f" + bytes(LONGEST_BLOCK)))
    assert goodbyes(server) == [(Code.ENHANCE_YOUR_CALM, b"headers may take 4194304 bytes")]


BREAKING_OFF = {
    "reset": reset,
    "no credit": lambda stream: credit(stream, 0),
    "too much credit": lambda stream: credit(stream, LARGEST),
    "data after the end": lambda stream: frame(DATA, 0, stream),
    "short priority": lambda stream: frame(wire.PRIORITY, 0, stream),
}


@pytest.mark.parametrize("name", BREAKING_OFF)
def test_requests_may_be_broken_off_only_so_fast_whoever_sends_the_reset(name):
    def broken_off(streams):
        return b"".join(in_pieces(each, GET) + BREAKING_OFF[name](each) for each in streams)

    server = Serving(streams=10).greeted()
    server.run(broken_off(range(1, 4000, 2)), now=0)
    server.run(broken_off(range(4001, 8000, 2)), now=1)
    assert not server.closed
    server.run(broken_off(range(8001, 9000, 2)), now=1.9)
    assert goodbyes(server) == [(Code.ENHANCE_YOUR_CALM, b"too many streams were reset")]


def test_refused_streams_are_remembered_only_so_long():
    server = Serving(streams=1).greeted()
    server.run(gets(3000))
    server.sent()
    server.run(frame(DATA, 0, 5999) + frame(DATA, 0, 3))
    assert [(each.stream, each.code) for each in server.sent()] == [(3, Code.STREAM_CLOSED)]


def test_a_later_goodbye_never_names_a_higher_stream():
    server = Serving().greeted()
    server.say_goodbye(5)
    server.say_goodbye(LARGEST)
    server.close()
    server.say_goodbye(0)
    assert [int.from_bytes(each.payload[:4]) for each in server.sent()] == [5, 5, 0]


def test_large_replies_share_the_window_evenly_and_a_small_one_passes_them():
    server = Serving().greeted(WIDE)
    server.run(gets(11))
    for stream in range(1, 21, 2):
        server.streams[stream].send(bytes(1 << 20), last=True)
    server.streams[21].send(b"small", last=True)
    server.sent()
    server.run(credit(0, 5 + 30 * 16_384))
    order = [each.stream for each in server.sent()]
    assert order == [21, *list(range(1, 21, 2)) * 3]


def test_small_replies_do_not_starve_a_large_one():
    server = Serving().greeted(WIDE)
    server.run(gets(4))
    server.paused = True
    for stream, size in {1: 1 << 20, 3: 9, 5: 9, 7: 9}.items():
        server.streams[stream].send(bytes(size), last=True)
    assert not server.sent()
    server.paused = False
    server.take_turns()
    assert [each.stream for each in server.sent()][:6] == [3, 1, 5, 1, 7, 1]


def test_a_stream_whose_window_is_shut_holds_up_no_other():
    server = Serving().greeted((INITIAL_WINDOW, 0))
    server.run(gets(2))
    for stream in (1, 3):
        server.streams[stream].send(b"reply", last=True)
    server.run(credit(3, 5))
    assert server.sent() == [(DATA, wire.END_STREAM, 3, b"reply")]
    assert list(server.blocked) == list(server.streams) == [1]
