"""The numbers and layouts of RFC 9113."""

from enum import IntEnum
from struct import Struct

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

HEAD = Struct(">IBI")
"""A frame's length and type in one word, then its flags and its stream."""
SETTING = Struct(">HI")

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY = range(8)
WINDOW_UPDATE, CONTINUATION = 8, 9

END_STREAM = ACK = 0x01
END_HEADERS, PADDED, HAS_PRIORITY = 0x04, 0x08, 0x20

TABLE_SIZE, ENABLE_PUSH, MAX_STREAMS, INITIAL_WINDOW, MAX_FRAME, MAX_HEADER_LIST = range(1, 7)

LARGEST = 2**31 - 1
"""Of windows and of stream IDs."""
FIRST_WINDOW = 65_535
FRAME_SIZES = range(16_384, 1 << 24)


class Code(IntEnum):
    NO_ERROR = 0
    PROTOCOL_ERROR = 1
    INTERNAL_ERROR = 2
    FLOW_CONTROL_ERROR = 3
    STREAM_CLOSED = 5
    FRAME_SIZE_ERROR = 6
    REFUSED_STREAM = 7
    CANCEL = 8
    COMPRESSION_ERROR = 9
    ENHANCE_YOUR_CALM = 11


class Violation(Exception):
    """The peer broke the protocol in a way that ends the connection."""

    def __init__(self, why: str, code: Code = Code.PROTOCOL_ERROR) -> None:
        super().__init__(why)
        self.code = code


def frame(kind: int, flags: int, stream_id: int, payload: bytes = b"") -> bytes:
    return HEAD.pack(len(payload) << 8 | kind, flags, stream_id) + payload


def unpadded(payload: bytes) -> bytes:
    if sized(payload[:1], 1)[0] >= len(payload):
        raise Violation("a frame has more padding than length")
    return payload[1 : len(payload) - payload[0]]


def depends_on_itself(stream_id: int, priority: bytes) -> bool:
    return int.from_bytes(priority[:4]) & LARGEST == stream_id


def sized(payload: bytes, size: int) -> bytes:
    if len(payload) != size:
        raise Violation("a frame has the wrong size for its type", Code.FRAME_SIZE_ERROR)
    return payload
