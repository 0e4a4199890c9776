"""Frames made and read by hand, with no help from the code under test."""

import struct
from typing import NamedTuple

import hpack

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY = range(8)
WINDOW_UPDATE, CONTINUATION = 8, 9
END_STREAM, ACK, END_HEADERS, PADDED, HAS_PRIORITY = 1, 1, 4, 8, 32
WHOLE = END_HEADERS | END_STREAM
TABLE_SIZE, ENABLE_PUSH, MAX_STREAMS, INITIAL_WINDOW, MAX_FRAME, MAX_HEADER_LIST = range(1, 7)
LARGEST = 2**31 - 1


class Frame(NamedTuple):
    kind: int
    flags: int
    stream: int
    payload: bytes

    @property
    def ends_stream(self):
        return self.kind in (DATA, HEADERS) and bool(self.flags & END_STREAM)

    @property
    def code(self):
        return int.from_bytes(self.payload[4:8] if self.kind == GOAWAY else self.payload)


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def take_frames(buffer):
    """Removes the whole frames from a bytearray."""
    found, at = [], 0
    while at + 9 <= len(buffer):
        end = at + 9 + int.from_bytes(buffer[at : at + 3])
        if end > len(buffer):
            break
        head = struct.unpack_from(">BBI", buffer, at + 3)
        found.append(Frame(*head, bytes(buffer[at + 9 : end])))
        at = end
    del buffer[:at]
    return found


def block(fields):
    """Refers to no other block, and leaves the table as it is."""
    never_indexed = [(name, value, True) for name, value in fields]
    return hpack.Encoder().encode(never_indexed, huffman=False)


def in_pieces(stream, data, size=16_384, flags=END_STREAM):
    pieces = [data[at : at + size] for at in range(0, len(data), size)] or [b""]
    return b"".join(
        frame(
            CONTINUATION if number else HEADERS,
            (0 if number else flags) | (END_HEADERS if number == len(pieces) - 1 else 0),
            stream,
            piece,
        )
        for number, piece in enumerate(pieces)
    )


def headers(stream, fields, flags=END_STREAM):
    return in_pieces(stream, block(fields), flags=flags)


def settings(*pairs):
    return frame(SETTINGS, 0, 0, b"".join(struct.pack(">HI", *pair) for pair in pairs))


def credit(stream, size):
    return frame(WINDOW_UPDATE, 0, stream, size.to_bytes(4))


def reset(stream, code=8):
    return frame(RST_STREAM, 0, stream, code.to_bytes(4))


def ping(payload=bytes(8)):
    return frame(PING, 0, 0, payload)
