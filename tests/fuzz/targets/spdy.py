"""Exec, between a client's WebSocket and a kubelet's SPDY, with any bytes from either.

The session ends when the kubelet does, each side is sent only whole frames, and the client gets
the kubelet's output unchanged.
"""

import asyncio
import struct
from unittest import TestCase

import orjson
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State

from kubestage.api.errors import internal
from kubestage.pb.proxy_pb2 import Outbound
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.nodes import spdy
from kubestage_aggregator_proxy.nodes.websocket import Translation, WebSocket
from kubestage_aggregator_proxy.upstream import Reply

COVERED = ("kubestage_aggregator_proxy.nodes", "websockets.protocol", "websockets.frames")
_BETWEEN = b"||"
_STREAMS = (1, 3, 5, 7)
_ERROR = 3
_CHANNEL_OF = {1: _ERROR, 5: 1, 7: 2}
_ACCEPTED = b"".join(spdy.control_frame(spdy.SYN_REPLY, each.to_bytes(4)) for each in _STREAMS)


def _message(data, opcode=Opcode.BINARY, fin=True):
    """Its mask is zero."""
    return bytes([fin << 7 | opcode, 0x80 | len(data)]) + bytes(4) + data


WORDS = (
    _BETWEEN,
    *(spdy.control_frame(kind, (5).to_bytes(4)) for kind in range(1, 10)),
    *(spdy.data_frame(stream, b"x", spdy.FIN) for stream in _STREAMS),
    *(_message(b"\0x", opcode, fin) for opcode in Opcode for fin in (True, False)),
)


def seeds():
    output = spdy.data_frame(5, b"out") + spdy.control_frame(spdy.PING, bytes(4))
    ending = spdy.data_frame(7, b"", spdy.FIN) + spdy.control_frame(spdy.RST_STREAM, b"\0\0\0\1")
    typed = _message(b"\0in", fin=False) + _message(b"put", Opcode.CONT) + _message(b"\xff\0")
    yield _ACCEPTED + output + ending + _BETWEEN + typed + _message(b"", Opcode.PING)
    yield output + _BETWEEN + _message(b"\x03\xe8", Opcode.CLOSE)


class _Written(bytearray):
    """Stands where the kubelet's connection does."""

    write = bytearray.extend
    transport = property(lambda self: self)

    def get_write_buffer_size(self):
        return 0

    def is_closing(self):
        return False

    def close(self):
        pass

    async def drain(self):
        pass


async def _session(from_kubelet, from_client):
    reader, to_kubelet = asyncio.StreamReader(), _Written()
    reader.feed_data(from_kubelet)

    async def following():
        yield Outbound(end=True)

    first = Outbound(data=from_client)
    first.head.fields.add(name=b"sec-websocket-key", value=b"key")
    caller = Caller(first, following())
    query = "input=1&output=1&error=1"
    translation = Translation(WebSocket(caller), Reply((reader, to_kubelet)), query)

    async def hang_up():
        for _ in range(10):
            await asyncio.sleep(0)
        reader.feed_eof()

    replies = caller.replies(asyncio.gather(translation.run(), hang_up()))
    return to_kubelet, b"".join([reply.data async for reply in replies])


def _frames(data):
    """Each whole frame's first word, flags and payload, and then what is left over."""
    frames = []
    while len(data) >= 8 and len(data) >= 8 + (size := int.from_bytes(data[5:8])):
        frames.append((*struct.unpack("!IB", data[:5]), data[8 : 8 + size]))
        data = data[8 + size :]
    return frames, data


def _output(from_kubelet):
    open_streams, has_verdict = dict(_CHANNEL_OF), False
    for word, flags, payload in _frames(from_kubelet)[0]:
        has_verdict |= open_streams.get(word) == _ERROR
        if word in open_streams and payload:
            yield bytes([open_streams[word]]) + payload
        if word in open_streams and flags & spdy.FIN:
            del open_streams[word]
        if word >> 31 and word & 0xFFFF == spdy.RST_STREAM:
            open_streams.pop(int.from_bytes(payload[:4]) % 2**31, None)
    if not has_verdict:
        cut = internal("the connection to the kubelet ended before the command did")
        yield bytes([_ERROR]) + orjson.dumps(cut.status())


def check(data):
    from_kubelet, _, from_client = data.partition(_BETWEEN)
    # What the client sends is read in a task of its own, whose failure is only logged.
    with TestCase().assertNoLogs(level="ERROR"):
        to_kubelet, to_client = asyncio.run(_session(from_kubelet, from_client))

    frames, rest = _frames(to_kubelet)
    assert not rest
    for word, _, payload in frames[len(_STREAMS) :]:
        assert word in _STREAMS or (word & 0xFFFF, len(payload)) == (spdy.PING, 4)

    client = Protocol(Side.CLIENT, state=State.OPEN)
    client.receive_data(to_client)
    assert client.parser_exc is None
    events = client.events_received()
    got = [each.data for each in events if isinstance(each, Frame) and each.opcode is Opcode.BINARY]
    expected = list(_output(from_kubelet))
    # A client that closes, or breaks the protocol, is sent no more.
    assert got == (expected[: len(got)] if from_client else expected)
