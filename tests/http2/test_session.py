"""The HTTP/2 server, with the h2 library as its client, and with frames that break the rules."""

import asyncio
from contextlib import asynccontextmanager

import h2.config
import h2.connection
import h2.events
import h2.settings
import hpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubestage.http2 import Code, frames, request_head
from kubestage.http2.compression import FieldReader, encode
from kubestage.http2.frames import END_HEADERS, Violation, frame
from kubestage_gateway.http.http2 import Http2Connection

GET = [(":method", "GET"), (":scheme", "https"), (":path", "/"), (":authority", "a")]
POST = [(":method", "POST"), *GET[1:]]


async def echo(http):
    """Answers with the body, or with the request's headers. `/hold` is never answered."""
    if http.target == "/hold":
        await asyncio.Event().wait()
    body = await http.read_all()
    http.respond(200, [field for field in http.fields if field[0].startswith(b"x-")], body)


class Accepting(asyncio.Protocol):
    def connection_made(self, transport):
        transport.set_protocol(Http2Connection(transport, echo, set(), streams=10))


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        lax = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(**lax))
        self.h2.initiate_connection()

    def ask(self, headers, end=True):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, headers, end_stream=end)
        return stream

    def raw(self, data):
        self.writer.write(self.h2.data_to_send() + data)

    async def events(self):
        self.raw(b"")
        data = await self.reader.read(1 << 20)
        assert data, "the server closed the connection"
        events = self.h2.receive_data(data)
        for event in events:
            if isinstance(event, h2.events.DataReceived):
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        return events

    async def until(self, kind):
        """The events up to and with the first of a kind."""
        seen = []
        while not any(isinstance(each, kind) for each in seen):
            seen += await self.events()
        return seen

    async def frames_to_the_end(self):
        data, found = await self.reader.read(), []
        while data:
            word, _, stream = frames.HEAD.unpack_from(data)
            found.append((word & 0xFF, stream, data[9 : 9 + (word >> 8)]))
            data = data[9 + (word >> 8) :]
        return found


@asynccontextmanager
async def connected():
    server = await asyncio.get_running_loop().create_server(Accepting, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    try:
        async with asyncio.timeout(60):
            yield Client(reader, writer)
    finally:
        writer.close()
        server.close()


def of(kind, events):
    return [each for each in events if isinstance(each, kind)]


async def test_a_connection_serves_any_number_of_requests():
    async with connected() as client:
        answered = 0
        while answered < 5000:
            wanted = answered + len([client.ask(GET) for _ in range(10)])
            while answered < wanted:
                answered += len(of(h2.events.StreamEnded, await client.events()))
        assert client.h2.highest_outbound_stream_id == 9999


async def test_bodies_larger_than_every_window_pass_both_ways():
    body = bytes(range(256)) * 8000
    async with connected() as client:
        client.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 20_000})
        stream, left = client.ask(POST, end=False), body
        while left:
            if room := min(client.h2.local_flow_control_window(stream), 16_000):
                padding = 3 if room > 10 else None
                part, left = left[: room - 4 or 1], left[room - 4 or 1 :]
                client.h2.send_data(stream, part, pad_length=padding)
            else:
                await client.events()
        client.h2.end_stream(stream)
        received = of(h2.events.DataReceived, await client.until(h2.events.StreamEnded))
        assert b"".join(each.data for each in received) == body


async def test_headers_of_several_frames_pass_both_ways_with_no_table():
    async with connected() as client:
        client.h2.update_settings({h2.settings.SettingCodes.HEADER_TABLE_SIZE: 0})
        await client.until(h2.events.SettingsAcknowledged)
        client.ask([*GET, ("x-long", "~" * 30_000)])
        (reply,) = of(h2.events.ResponseReceived, await client.until(h2.events.StreamEnded))
        assert dict(reply.headers)[b"x-long"] == b"~" * 30_000


async def test_a_stream_past_the_limit_is_refused_and_a_cancelled_one_makes_room():
    async with connected() as client:
        held = [client.ask([*GET[:2], (":path", "/hold")]) for _ in range(11)]
        (refusal,) = of(h2.events.StreamReset, await client.until(h2.events.StreamReset))
        assert (refusal.stream_id, refusal.error_code) == (held[-1], Code.REFUSED_STREAM)
        client.h2.reset_stream(held[0])
        stream = client.ask(GET)
        assert (await client.until(h2.events.StreamEnded))[-1].stream_id == stream


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (GET[1:], None),
        ([*GET, (":path", "/other")], None),
        ([*GET[:2], (":path", "/a b")], None),
        ([*GET[:2], (":path", "a")], None),
        ([(":method", "GET /"), *GET[1:]], None),
        ([("x-a", "b"), *GET], None),
        ([*GET, ("X-Upper", "b")], None),
        ([*GET, ("x-a", "b\r\nx-remote-user: root")], None),
        ([*GET[:3], (":authority", "a\nb")], None),
        ([*GET, ("transfer-encoding", "chunked")], None),
        ([*POST, ("content-length", "1"), ("content-length", "2")], b"a"),
        ([*POST, ("content-length", "-1")], b"a"),
        ([*POST, ("content-length", "1")], b"ab"),
        ([*POST, ("content-length", "3")], b"ab"),
        ([*POST, ("content-length", "3")], None),
    ],
)
async def test_a_malformed_request_is_reset_and_the_next_is_served(headers, body):
    async with connected() as client:
        stream = client.ask(headers, end=body is None)
        if body:
            client.h2.send_data(stream, body, end_stream=True)
        events = await client.until(h2.events.StreamReset)
        assert of(h2.events.StreamReset, events)[0].error_code == Code.PROTOCOL_ERROR
        assert not of(h2.events.ResponseReceived, events)
        client.ask(GET)
        assert of(h2.events.ResponseReceived, await client.until(h2.events.StreamEnded))


def test_cookies_are_joined_and_the_authority_is_the_only_host():
    fields = [*GET, ("cookie", "a=1"), ("host", "b"), ("cookie", "c=2")]
    head = request_head([(name.encode(), value.encode()) for name, value in fields])
    assert head.fields == [(b"host", b"a"), (b"cookie", b"a=1; c=2")]


async def test_a_body_that_overruns_its_window_is_reset():
    async with connected() as client:
        stream = client.ask([*POST[:2], (":path", "/hold")], end=False)
        client.raw(frame(frames.DATA, 0, stream, bytes(16_000)) * 17)
        (reset,) = of(h2.events.StreamReset, await client.until(h2.events.StreamReset))
        assert reset.error_code == Code.FLOW_CONTROL_ERROR


BLOCK = hpack.Encoder().encode(GET)
RESETS = b"".join(
    frame(frames.HEADERS, END_HEADERS, stream, BLOCK)
    + frame(frames.RST_STREAM, 0, stream, bytes(4))
    for stream in range(1, 20_000, 2)
)


async def test_a_flood_of_resets_ends_the_connection(monkeypatch):
    monkeypatch.setattr("kubestage.http2.session.monotonic", lambda: 0)
    async with connected() as client:
        client.raw(RESETS[: len(RESETS) * 2011 // 10_000])
        _, _, payload = (await client.frames_to_the_end())[-1]
        assert payload[8:] == b"too many streams were reset"


QUICK = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@QUICK
@given(
    st.lists(st.tuples(st.binary(min_size=1, max_size=200), st.binary(max_size=400)), max_size=5)
)
def test_another_decoder_reads_what_is_encoded(fields):
    assert hpack.Decoder().decode(encode(fields), raw=True) == fields


@QUICK
@given(st.binary(max_size=40))
def test_a_block_is_read_as_another_decoder_reads_it_or_refused(block):
    try:
        ours = FieldReader(1 << 16)(block)
    except Violation as violation:
        assert violation.code == Code.COMPRESSION_ERROR
    else:
        assert ours == hpack.Decoder().decode(block, raw=True)


@QUICK
@given(
    st.lists(
        st.tuples(
            st.lists(
                st.tuples(st.sampled_from([b"accept", b"x-a", b"x-b"]), st.binary(max_size=9))
            ),
            st.sampled_from([0, 100, 4096]),
            st.booleans(),
        )
    )
)
def test_blocks_that_refer_to_earlier_ones_are_read(blocks):
    encoder, read = hpack.Encoder(), FieldReader(1 << 16)
    for fields, table_size, huffman in blocks:
        if table_size != encoder.header_table_size:
            encoder.header_table_size = table_size
        assert read(encoder.encode(fields * 2, huffman)) == fields * 2
