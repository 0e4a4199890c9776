"""Ends a client's WebSocket here, and speaks SPDY to the kubelet, which is all that some know."""

import asyncio
import base64
import itertools
from collections.abc import AsyncIterator
from urllib.parse import parse_qs

import orjson
from websockets.frames import DATA_OPCODES, CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from kubestage.api.errors import bad_request, internal
from kubestage_aggregator_proxy.caller import Caller, both_ways, copy, upgrade_headers
from kubestage_aggregator_proxy.identity import Headers
from kubestage_aggregator_proxy.nodes import spdy
from kubestage_aggregator_proxy.upstream import Reply

CHANNELS_V5 = b"v5.channel.k8s.io"
TUNNEL_PREFIX = b"SPDY/3.1+"
VERSION_HEADER = b"x-stream-protocol-version"

_BINARY, _BASE64 = b"binary.k8s.io", b"base64.binary.k8s.io"
_LARGEST_FRAME = 8 << 20
_MOST_UNSENT = 1 << 20
_PING_SECONDS = 5.0
_STDIN, _STDOUT, _STDERR, _ERROR, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
# The kubelet's query parameter for each channel, and its name for the stream.
_STREAMS = {
    _ERROR: ("", b"error"),
    _STDIN: ("input", b"stdin"),
    _STDOUT: ("output", b"stdout"),
    _STDERR: ("error", b"stderr"),
    _RESIZE: ("tty", b"resize"),
}


def spdy_headers(versions: list[bytes]) -> Headers:
    return upgrade_headers(b"SPDY/3.1") + [(VERSION_HEADER, version) for version in versions]


class WebSocket:
    def __init__(self, caller: Caller) -> None:
        if not (keys := caller.values(b"sec-websocket-key")):
            raise bad_request("a WebSocket request needs a Sec-WebSocket-Key header")
        self._caller = caller
        self._proof = accept_key(keys[0].decode("latin-1")).encode()
        self._protocol = Protocol(Side.SERVER, state=State.OPEN, max_size=_LARGEST_FRAME)

    async def accept(self, subprotocol: bytes) -> None:
        agreed = [(b"sec-websocket-accept", self._proof)]
        agreed += [(b"sec-websocket-protocol", subprotocol)] if subprotocol else []
        await self._caller.start(101, upgrade_headers(b"websocket") + agreed)

    async def frames(self) -> AsyncIterator[Frame]:
        """Those with data. Pings are answered."""
        while self._protocol.state is State.OPEN and (data := await self._caller.read()):
            self._protocol.receive_data(data)
            await self._flush()
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    yield frame

    async def send(self, data: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_binary(data)
            await self._flush()

    async def send_base64(self, data: bytes) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_text(base64.b64encode(data))
            await self._flush()

    async def close(self) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            await self._flush()

    async def _flush(self) -> None:
        await self._caller.write(b"".join(self._protocol.data_to_send()))


async def log(caller: Caller, kubelet: Reply) -> None:
    """As dashboards in a browser ask for one. The first message is empty."""
    offered = caller.values(b"sec-websocket-protocol") or [b""]
    protocol = next((each for each in offered if each in (b"", _BINARY, _BASE64)), None)
    if protocol is None:
        raise bad_request(f"a log is sent as {_BINARY.decode()} or as {_BASE64.decode()}")
    socket = WebSocket(caller)
    send = socket.send_base64 if protocol == _BASE64 else socket.send

    async def listen() -> None:
        async for _ in socket.frames():
            pass
        kubelet.writer.close()

    await socket.accept(protocol)
    await send(b"")
    await both_ways(copy(kubelet.read, send), listen())
    await socket.close()


async def tunnel(socket: WebSocket, kubelet: Reply) -> None:
    """Port forwarding: the client speaks SPDY itself, inside binary messages."""

    async def up() -> None:
        async for frame in socket.frames():
            await kubelet.write(bytes(frame.data))
        kubelet.writer.close()

    await socket.accept(TUNNEL_PREFIX + kubelet.header(VERSION_HEADER))
    await both_ways(copy(kubelet.read, socket.send), up())
    await socket.close()


class Translation:
    """Exec and attach: each message starts with its channel, which is one SPDY stream."""

    def __init__(self, socket: WebSocket, kubelet: Reply, query: str) -> None:
        asked = {"", *parse_qs(query)}
        if "tty" in asked:
            asked.discard("error")
        channels = [channel for channel, (key, _) in _STREAMS.items() if key in asked]
        self._streams = {channel: 2 * index + 1 for index, channel in enumerate(channels)}
        self._socket = socket
        self._kubelet = kubelet
        self._accepted = asyncio.Event()
        self._has_verdict = False

    async def run(self) -> None:
        await self._socket.accept(CHANNELS_V5)
        packer = spdy.HeaderPacker()
        for channel, stream in self._streams.items():
            headers = {b"streamtype": _STREAMS[channel][1]}
            await self._kubelet.write(packer.open_stream(stream, headers))
        pinging = asyncio.create_task(self._keep_pinging())
        try:
            await both_ways(self._down(), self._up())
        finally:
            pinging.cancel()
        if not self._has_verdict:
            # A client takes a stream that ends with no verdict for a command that succeeded.
            cut = internal("the connection to the kubelet ended before the command did")
            await self._socket.send(bytes([_ERROR]) + orjson.dumps(cut.status()))
        await self._socket.close()

    async def _keep_pinging(self) -> None:
        """A kubelet, or its runtime, cuts a connection that has been silent for too long."""
        for number in itertools.count(1, 2):
            await asyncio.sleep(_PING_SECONDS)
            self._ping(number.to_bytes(spdy.PING_BYTES))

    async def _down(self) -> None:
        unanswered = set(self._streams.values())
        outputs = {s: c for c, s in self._streams.items() if c in (_STDOUT, _STDERR, _ERROR)}
        while outputs and (frame := await spdy.read_frame(self._kubelet.reader)):
            if frame.kind == spdy.PING:
                # An odd number is one of ours, coming back.
                if len(frame.payload) == spdy.PING_BYTES and not frame.payload[-1] % 2:
                    self._ping(frame.payload)
            elif frame.kind == spdy.SYN_REPLY:
                unanswered.discard(frame.stream)
                if not unanswered:
                    self._accepted.set()
            elif frame.stream in outputs and frame.kind in (spdy.DATA, spdy.RST_STREAM):
                if outputs[frame.stream] == _ERROR and frame.kind == spdy.DATA:
                    self._has_verdict = True
                if frame.kind == spdy.DATA and frame.payload:
                    await self._socket.send(bytes([outputs[frame.stream]]) + frame.payload)
                if frame.kind == spdy.RST_STREAM or frame.flags & spdy.FIN:
                    del outputs[frame.stream]

    def _ping(self, number: bytes) -> None:
        """Waiting for room could deadlock with a kubelet that waits to write, so a ping may go
        unsent."""
        writer = self._kubelet.writer
        has_room = writer.transport.get_write_buffer_size() < _MOST_UNSENT
        if has_room and not writer.is_closing():
            writer.write(spdy.control_frame(spdy.PING, number))

    async def _up(self) -> None:
        # The kubelet drops data for a stream that it has not yet accepted.
        await self._accepted.wait()
        channel = None
        async for frame in self._socket.frames():
            data = bytes(frame.data)
            if frame.opcode is not Opcode.CONT or channel is None:
                channel, data = (data[0] if data else None), data[1:]
            if channel == _CLOSE and data and data[0] in self._streams:
                await self._kubelet.write(spdy.data_frame(self._streams[data[0]], b"", spdy.FIN))
            elif data and channel in (_STDIN, _RESIZE) and channel in self._streams:
                await self._kubelet.write(spdy.data_frame(self._streams[channel], data))
        self._kubelet.writer.close()
