"""As much of SPDY/3.1 as a client of the kubelet needs. Kubernetes uses no flow control in it."""

import asyncio
import struct
import zlib
from typing import NamedTuple

# A data frame has no type on the wire, so it gets one that no control frame can have.
DATA, SYN_STREAM, SYN_REPLY, RST_STREAM, PING = -1, 1, 2, 3, 6
FIN = 1
PING_BYTES = 4

_CONTROL = 0x8003_0000
_STREAM_ID = 0x7FFF_FFFF


class Frame(NamedTuple):
    kind: int
    stream: int
    flags: int
    payload: bytes


def _frame(first_word: int, flags: int, payload: bytes) -> bytes:
    return struct.pack("!II", first_word, flags << 24 | len(payload)) + payload


def data_frame(stream: int, data: bytes, flags: int = 0) -> bytes:
    return _frame(stream, flags, data)


def control_frame(kind: int, payload: bytes) -> bytes:
    return _frame(_CONTROL | kind, 0, payload)


async def read_frame(reader: asyncio.StreamReader) -> Frame | None:
    """None at the end of the connection."""
    try:
        first_word, second_word = struct.unpack("!II", await reader.readexactly(8))
        flags, payload = second_word >> 24, await reader.readexactly(second_word & 0xFF_FFFF)
    except asyncio.IncompleteReadError:
        return None
    if first_word <= _STREAM_ID:
        return Frame(DATA, first_word, flags, payload)
    return Frame(first_word & 0xFFFF, int.from_bytes(payload[:4]) & _STREAM_ID, flags, payload)


class HeaderPacker:
    """One for each connection. It does without the protocol's preset dictionary, as zlib allows."""

    def __init__(self) -> None:
        self._compressor = zlib.compressobj()

    def pack(self, headers: dict[bytes, bytes]) -> bytes:
        texts = (text for pair in headers.items() for text in pair)
        block = len(headers).to_bytes(4) + b"".join(len(t).to_bytes(4) + t for t in texts)
        return self._compressor.compress(block) + self._compressor.flush(zlib.Z_SYNC_FLUSH)

    def open_stream(self, stream: int, headers: dict[bytes, bytes]) -> bytes:
        return control_frame(SYN_STREAM, struct.pack("!IIH", stream, 0, 0) + self.pack(headers))
