"""What RFC 9113 and RFC 7541 ask of a server, by section.

Stream 1 is a neighbour, which must be served unless the connection fails. A case is about stream 3.
Where kube-apiserver does something else, `reference` says what.
"""

from typing import NamedTuple

import hpack

from tests.http2.wire import (
    ACK,
    CONTINUATION,
    DATA,
    ENABLE_PUSH,
    END_HEADERS,
    END_STREAM,
    GOAWAY,
    HAS_PRIORITY,
    HEADERS,
    INITIAL_WINDOW,
    LARGEST,
    MAX_FRAME,
    MAX_HEADER_LIST,
    MAX_STREAMS,
    PADDED,
    PING,
    PREFACE,
    PRIORITY,
    PUSH_PROMISE,
    RST_STREAM,
    SETTINGS,
    TABLE_SIZE,
    WHOLE,
    WINDOW_UPDATE,
    block,
    credit,
    frame,
    headers,
    in_pieces,
    ping,
    reset,
    settings,
)


class Case(NamedTuple):
    sent: bytes | tuple[bytes, bytes]
    """Of a pair, the second is sent once stream 3 is over."""
    outcome: int | str
    reference: int | str | None = None


IGNORED, HUNG_UP = "ignored", "hung up"
MALFORMED, CLOSED = "stream PROTOCOL_ERROR", "stream STREAM_CLOSED"
PROTOCOL, SIZE = "connection PROTOCOL_ERROR", "connection FRAME_SIZE_ERROR"
FLOW, COMPRESSION = "connection FLOW_CONTROL_ERROR", "connection COMPRESSION_ERROR"


def request(method="GET", path="/version", scheme="https", authority="localhost"):
    pseudo = {":method": method, ":scheme": scheme, ":path": path, ":authority": authority}
    given = [(name, value) for name, value in pseudo.items() if value is not None]
    return [*given, ("authorization", "Bearer admin-token")]


def get(*more, **pseudo):
    return headers(3, [*request(**pseudo), *more])


def post(*more, stream=3):
    review = request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews")
    return headers(stream, [*review, ("content-type", "application/json"), *more], flags=0)


def body(data=b"{}", flags=END_STREAM, stream=3):
    return frame(DATA, flags, stream, data)


def raw(data):
    return in_pieces(3, data)


def priority(on, weight=b"\x10"):
    return on.to_bytes(4) + weight


def literal(value):
    """A field whose value is already encoded, with its length."""
    return b"\0\x03x-a" + value


GET = block(request())
WATCH = get(path="/api/v1/namespaces/default/podtemplates?watch=1")
BEGUN = frame(HEADERS, END_STREAM, 3, GET)
UNENDED = post() + body(flags=0)
REMEMBER = b"\x40\x03x-a\x01b"
NEWEST = b"\xbe"
UNKNOWN = 0x42

OPENINGS = {
    "3.4 empty settings": Case(PREFACE + settings() + get(), 200),
    "3.4 another protocol": Case(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", PROTOCOL, HUNG_UP),
    "3.4 a request before settings": Case(PREFACE + get(), PROTOCOL),
    "3.4 a ping before settings": Case(PREFACE + ping() + settings(), PROTOCOL),
    "3.4 an unknown frame before settings": Case(PREFACE + frame(UNKNOWN, 0, 0), PROTOCOL),
    "3.4 an acknowledgement for settings": Case(
        PREFACE + frame(SETTINGS, ACK, 0) + get(), PROTOCOL, 200
    ),
}

FRAMING = {
    "4.1 unknown types": Case(frame(UNKNOWN, 255, 0, b"a") + frame(UNKNOWN, 0, 3) + get(), 200),
    "4.1 unknown flags": Case(frame(HEADERS, WHOLE | 0xD2, 3, GET), 200),
    "4.1 the reserved bit": Case(frame(HEADERS, WHOLE, 3 | 1 << 31, GET), 200),
    "4.2 the size that all must take": Case(post() + body(b"{}".ljust(16_384)), 201),
    "4.2 data past the size": Case(post() + b"\xff\xff\xff\0\0\0\0\0\3", SIZE),
    "4.2 headers past the size": Case(b"\xff\xff\xff\1\5\0\0\0\3", SIZE),
    "4.2 no room for the padding's length": Case(post() + body(b"", PADDED), SIZE, HUNG_UP),
    "4.2 no room for a priority": Case(
        frame(HEADERS, WHOLE | HAS_PRIORITY, 3, b"a"), SIZE, HUNG_UP
    ),
    "4.2 a short goaway": Case(frame(GOAWAY, 0, 0, bytes(7)), SIZE),
    "4.3 a ping inside a block": Case(BEGUN + ping(), PROTOCOL),
    "4.3 data inside a block": Case(BEGUN + body(), PROTOCOL),
    "4.3 a priority inside a block": Case(BEGUN + frame(PRIORITY, 0, 3, priority(0)), PROTOCOL),
    "4.3 a block inside a block": Case(BEGUN + frame(HEADERS, WHOLE, 5, GET), PROTOCOL),
    "5.5 an unknown frame inside a block": Case(BEGUN + frame(UNKNOWN, 0, 3), PROTOCOL),
    "6.1 data on no stream": Case(body(stream=0), PROTOCOL),
    "6.1 padded data": Case(post() + body(b"\3{}\0\0\0", PADDED | END_STREAM), 201),
    "6.1 data that is all padding": Case(post() + body(b"\2\0\0", PADDED) + body(), 201),
    "6.1 data with too much padding": Case(post() + body(b"\3{}", PADDED), PROTOCOL),
    "6.1 too much padding on a closed stream": Case((get(), body(b"\3{}", PADDED)), PROTOCOL),
    "6.1 empty data": Case(post() + body(b"", 0) * 1000 + body(), 201),
    "6.2 headers on no stream": Case(frame(HEADERS, WHOLE, 0, GET), PROTOCOL),
    "6.2 padding and a priority": Case(
        frame(HEADERS, WHOLE | PADDED | HAS_PRIORITY, 3, b"\2" + priority(1) + GET + b"\0\0"), 200
    ),
    "6.2 headers with too much padding": Case(
        frame(HEADERS, WHOLE | PADDED, 3, b"\xff" + GET), PROTOCOL, MALFORMED
    ),
    "6.2 padding over the priority": Case(
        frame(HEADERS, WHOLE | PADDED | HAS_PRIORITY, 3, b"\1" + priority(1)), PROTOCOL, MALFORMED
    ),
    "6.2 headers that depend on themselves": Case(
        frame(HEADERS, WHOLE | HAS_PRIORITY, 3, priority(3) + GET), MALFORMED
    ),
    "6.3 a priority for no stream": Case(frame(PRIORITY, 0, 0, priority(1)), PROTOCOL),
    "6.3 a priority opens nothing": Case(frame(PRIORITY, 0, 9, priority(1)) + get(), 200),
    "6.3 a priority for a closed stream": Case((get(), frame(PRIORITY, 0, 3, priority(1))), 200),
    "6.3 a short priority": Case(
        post() + frame(PRIORITY, 0, 3, bytes(4)), "stream FRAME_SIZE_ERROR", SIZE
    ),
    "6.3 a long priority for an idle stream": Case(frame(PRIORITY, 0, 3, bytes(6)), SIZE),
    "6.3 a stream that depends on itself": Case(
        post() + frame(PRIORITY, 0, 3, priority(3 | 1 << 31)), MALFORMED
    ),
    "6.3 an idle one that depends on itself": Case(frame(PRIORITY, 0, 3, priority(3)), MALFORMED),
    "6.4 a reset is not answered": Case(post() + reset(3) + reset(3), IGNORED),
    "6.4 a reset of no stream": Case(reset(0), PROTOCOL),
    "6.4 a short reset": Case(post() + frame(RST_STREAM, 0, 3, bytes(3)), SIZE),
    "6.6 a push": Case(frame(PUSH_PROMISE, END_HEADERS, 1, (2).to_bytes(4) + GET), PROTOCOL),
    "6.7 an answer to no ping": Case(frame(PING, ACK, 0, b"12345678"), IGNORED),
    "6.7 a ping on a stream": Case(frame(PING, 0, 1, bytes(8)), PROTOCOL),
    "6.7 a short ping": Case(ping(bytes(7)), SIZE),
    "6.7 a long answer": Case(frame(PING, ACK, 0, bytes(9)), SIZE),
    "6.8 a goaway on a stream": Case(frame(GOAWAY, 0, 1, bytes(8)), PROTOCOL),
    "6.10 a block byte by byte": Case(in_pieces(3, GET + block([("x-a", "b" * 3000)]), 1), 200),
    "6.10 empty pieces": Case(
        BEGUN + frame(CONTINUATION, 0, 3) * 1000 + frame(CONTINUATION, END_HEADERS, 3), 200
    ),
    "6.10 a piece on no stream": Case(BEGUN + frame(CONTINUATION, END_HEADERS, 0), PROTOCOL),
    "6.10 a piece on another stream": Case(BEGUN + frame(CONTINUATION, END_HEADERS, 1), PROTOCOL),
    "6.10 a piece after the last": Case(post() + frame(CONTINUATION, END_HEADERS, 3), PROTOCOL),
    "7 a reset with an unknown code": Case(post() + reset(3, 0xFFFF), IGNORED),
    "7 a goaway with an unknown code": Case(frame(GOAWAY, 0, 0, bytes(7) + b"\xffwhy"), IGNORED),
}

STATES = {
    "5.1 data while idle": Case(body(), PROTOCOL),
    "5.1 a reset while idle": Case(reset(3), PROTOCOL),
    "5.1 credit while idle": Case(credit(3, 1), PROTOCOL),
    "5.1 a piece while idle": Case(frame(CONTINUATION, END_HEADERS, 3, GET), PROTOCOL),
    "5.1 data after the request's end": Case(WATCH + body(), CLOSED),
    "5.1 headers after the request's end": Case(WATCH + headers(3, [("x-a", "b")]), CLOSED),
    "5.1 credit after the request's end": Case(WATCH + credit(3, 1), 200),
    "5.1 data after a reset": Case(post() + reset(3) + body(), CLOSED),
    "5.1 headers after a reset": Case(post() + reset(3) + get(), PROTOCOL),
    "5.1 data after the reply": Case((get(), body()), CLOSED),
    "5.1 credit and a reset after the reply": Case((get(), credit(3, 1) + reset(3)), 200),
    "5.1.1 an even stream": Case(headers(4, request()), PROTOCOL),
    "5.1.1 a lower stream": Case(post(stream=5) + get(), PROTOCOL),
    "5.1.1 a stream used again": Case((get(), get()), PROTOCOL),
    "5.1.1 data on a skipped stream": Case(post(stream=5) + body(), CLOSED),
    "5.1.1 the highest stream": Case(get() + post(stream=LARGEST), 200),
    "5.4.2 frames that cross the server's reset": Case(
        (post() + credit(3, 0), body(flags=0) + headers(3, [("x-a", "b")])), MALFORMED, PROTOCOL
    ),
}

SETTINGS_AND_WINDOWS = {
    "6.5 an acknowledgement with a payload": Case(frame(SETTINGS, ACK, 0, bytes(6)), SIZE),
    "6.5 an acknowledgement of nothing": Case(frame(SETTINGS, ACK, 0), PROTOCOL),
    "6.5 settings on a stream": Case(frame(SETTINGS, 0, 1), PROTOCOL),
    "6.5 part of a setting": Case(frame(SETTINGS, 0, 0, bytes(7)), SIZE),
    "6.5 too many settings": Case(settings(*[(key, 0) for key in range(99, 200)]), PROTOCOL),
    "6.5.2 every setting": Case(
        settings((TABLE_SIZE, 0), (ENABLE_PUSH, 1), (MAX_STREAMS, 0), (MAX_HEADER_LIST, 9999))
        + settings((INITIAL_WINDOW, LARGEST), (MAX_FRAME, 2**24 - 1))
        + get(),
        200,
    ),
    "6.5.2 an unknown setting": Case(settings((0xFF, 0xFFFFFFFF)) + get(), 200),
    "6.5.2 push neither on nor off": Case(settings((ENABLE_PUSH, 2)), PROTOCOL),
    "6.5.2 too wide a window": Case(settings((INITIAL_WINDOW, LARGEST + 1)), FLOW),
    "6.5.2 too small a frame": Case(settings((MAX_FRAME, 16_383)), PROTOCOL),
    "6.5.2 too large a frame": Case(settings((MAX_FRAME, 2**24)), PROTOCOL),
    "6.5.3 the last value holds": Case(
        settings((INITIAL_WINDOW, 0), (INITIAL_WINDOW, 9999)) + get(), 200, PROTOCOL
    ),
    "6.5.3 a bad value that is replaced": Case(
        settings((MAX_FRAME, 1), (MAX_FRAME, 16_384)), PROTOCOL
    ),
    "6.9 no credit for a stream": Case(post() + credit(3, 0), MALFORMED),
    "6.9 no credit for the connection": Case(credit(0, 0), PROTOCOL),
    "6.9 the reserved bit of credit": Case(credit(0, 1 | 1 << 31) + get(), 200),
    "6.9 short credit": Case(post() + frame(WINDOW_UPDATE, 0, 3, b"\0\0\1"), SIZE),
    "6.9.1 a stream's window overflows": Case(
        post() + credit(3, LARGEST), "stream FLOW_CONTROL_ERROR"
    ),
    "6.9.1 the connection's overflows": Case(credit(0, LARGEST), FLOW),
    "6.9.2 a setting overflows a window": Case(
        post() + credit(3, LARGEST - 65_535) + settings((INITIAL_WINDOW, 65_536)), FLOW
    ),
}

MESSAGES = {
    "8.1 trailers": Case(UNENDED + headers(3, [("x-a", "b")]), 201),
    "8.1 empty trailers": Case(UNENDED + headers(3, []), 201),
    "8.1 trailers that do not end": Case(UNENDED + headers(3, [("x-a", "b")], 0), MALFORMED),
    "8.1 a pseudo-header in trailers": Case(UNENDED + headers(3, [(":path", "/")]), MALFORMED),
    "8.1 a capital in trailers": Case(UNENDED + headers(3, [("X-a", "b")]), MALFORMED),
    "8.1 a line break in trailers": Case(UNENDED + headers(3, [("x-a", "\n")]), MALFORMED),
    "8.1.1 the declared length": Case(post(("content-length", "2")) + body(), 201),
    "8.1.1 more than was declared": Case(post(("content-length", "1")) + body(), MALFORMED),
    "8.1.1 less than was declared": Case(post(("content-length", "3")) + body(), MALFORMED, 500),
    "8.1.1 a length and no body": Case(get(("content-length", "3")), MALFORMED, 200),
    "8.1.1 two lengths": Case(
        post(("content-length", "2"), ("content-length", "3")) + body(), MALFORMED, 201
    ),
    "8.1.1 a length that is no number": Case(post(("content-length", "-2")) + body(), MALFORMED),
    **{
        f"8.2.1 the name {name!r}": Case(get((name, "b")), MALFORMED)
        for name in ("X-a", "x a", "x:a", "x\0", "x\x7f", "é", "")
    },
    **{
        f"8.2.1 the value {value!r}": Case(get(("x-a", value)), MALFORMED)
        for value in ("a\0b", "a\rb", "a\nb")
    },
    "8.2.1 a line break in the authority": Case(get(authority="a\nb"), MALFORMED),
    # The RFC refuses this. Go's clients send such values, and kube-apiserver serves them.
    "8.2.1 space around a value": Case(get(("x-a", " b\t")), 200),
    **{
        f"8.2.2 {name}": Case(get((name, "gzip")), MALFORMED, 400)
        for name in ("connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade")
    },
    "8.2.2 te": Case(get(("te", "gzip")), MALFORMED, 400),
    "8.2.2 te for trailers": Case(get(("te", "trailers")), 200),
    "8.3 an unknown pseudo-header": Case(headers(3, [(":a", "b"), *request()]), MALFORMED),
    "8.3 a reply's pseudo-header": Case(headers(3, [(":status", "200"), *request()]), MALFORMED),
    "8.3 a late pseudo-header": Case(get((":authority", "a"), authority=None), MALFORMED),
    **{
        f"8.3 {name} twice": Case(headers(3, [(name, value), *request()]), MALFORMED)
        for name, value in request()[:4]
    },
    **{
        f"8.3.1 {name} is {value!r}": Case(get(**{name: value}), MALFORMED)
        for name in ("method", "scheme", "path")
        for value in (None, "")
    },
    "8.3.1 no fields": Case(headers(3, []), MALFORMED),
    "8.3.1 another scheme": Case(get(scheme="ftp"), MALFORMED),
    "8.3.1 a relative path": Case(get(path="version"), MALFORMED),
    "8.3.1 a user in the authority": Case(get(authority="me@localhost"), MALFORMED),
    "8.3.1 host for the authority": Case(get(("host", "localhost"), authority=None), 200),
    "8.3.1 host beside the authority": Case(get(("host", "other")), 200),
    "8.5 connect with a path": Case(get(method="CONNECT"), MALFORMED),
    "8.5 connect": Case(get(method="CONNECT", scheme=None, path=None), MALFORMED, 404),
    "10.5.1 a large field": Case(get(("x-a", "b" * 60_000)), 200),
    "10.5.1 a field past our limit": Case(get(("x-a", "b" * 70_000)), 431, 200),
    "10.5.1 fields past both limits": Case(
        raw(hpack.Encoder().encode([*request(), *[("x-a", "b" * 3000)] * 400])), 431
    ),
    "10.5.1 a field past both limits": Case(get(("x-a", "b" * 1_100_000)), 431, COMPRESSION),
}

HPACK = {
    "hpack 2.3.2 an entry twice": Case(raw(GET + REMEMBER * 2 + NEWEST + b"\xbf"), 200),
    "hpack 2.3.3 an index past the table": Case(raw(GET + NEWEST), COMPRESSION),
    "hpack 2.3.3 a name past the table": Case(raw(GET + b"\x7e\x01b"), COMPRESSION),
    "hpack 2.2 a refused block still counts": Case(
        in_pieces(3, REMEMBER) + in_pieces(5, GET + NEWEST), MALFORMED
    ),
    "hpack 4.2 two new sizes": Case(raw(b"\x20\x3f\xe1\x1f" + GET), 200),
    "hpack 4.2 a new size after a field": Case(raw(GET + REMEMBER + b"\x20"), COMPRESSION),
    "hpack 4.3 a smaller table forgets": Case(raw(b"\x20" + GET + REMEMBER + NEWEST), COMPRESSION),
    "hpack 4.4 a large entry empties the table": Case(
        raw(GET + REMEMBER + hpack.Encoder().encode([("x-b", "c" * 5000)]) + NEWEST), COMPRESSION
    ),
    "hpack 5.1 an endless number": Case(raw(GET + b"\xff" * 20 + b"\1"), COMPRESSION),
    "hpack 5.1 part of a number": Case(raw(GET + b"\xff"), COMPRESSION),
    "hpack 5.2 part of a text": Case(raw(GET + literal(b"\x05abc")), COMPRESSION),
    "hpack 5.2 huffman": Case(raw(GET + literal(b"\x81\x1f")), 200),
    "hpack 5.2 a byte of padding": Case(raw(GET + literal(b"\x82\x1f\xff")), COMPRESSION),
    "hpack 5.2 padding with zeros": Case(raw(GET + literal(b"\x81\x18")), COMPRESSION),
    "hpack 5.2 the end symbol": Case(raw(GET + literal(b"\x84\xff\xff\xff\xff")), COMPRESSION),
    "hpack 6.1 index zero": Case(raw(GET + b"\x80"), COMPRESSION),
    "hpack 6.3 too large a table": Case(raw(b"\x3f\xe2\x1f" + GET), COMPRESSION),
}

CASES = FRAMING | STATES | SETTINGS_AND_WINDOWS | MESSAGES | HPACK
