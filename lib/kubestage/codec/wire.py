"""The pieces of protobuf's wire format."""

from collections.abc import Iterator
from typing import Any

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_REMEMBERED = 1 << 14


class _Varints(dict[int, bytes]):
    """Indexing encodes a number. Small ones are kept, since a look-up is quicker than a call."""

    def __missing__(self, number: int) -> bytes:
        rest, encoded = number & (2**64 - 1), bytearray()
        while rest > 0x7F:
            encoded.append(rest & 0x7F | 0x80)
            rest >>= 7
        encoded.append(rest)
        if 0 <= number < _REMEMBERED:
            self[number] = bytes(encoded)
        return bytes(encoded)


VARINTS = _Varints()


def tag(number: int, wire_type: int = DELIMITED) -> bytes:
    return VARINTS[number << 3 | wire_type]


def delimited(number: int, content: bytes) -> bytes:
    return b"".join((VARINTS[number << 3 | DELIMITED], VARINTS[len(content)], content))


def signed(number: int, bits: int = 64) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def read_fields(data: bytes, position: int = 0) -> Iterator[tuple[int, Any]]:
    """Each field's tag, as a number, and its value. Raises ValueError for a broken message."""
    while position < len(data):
        key, position = read_varint(data, position)
        if key & 7 == VARINT:
            number, position = read_varint(data, position)
            yield key, number
            continue
        if key & 7 == DELIMITED:
            size, position = read_varint(data, position)
        elif key & 7 in (FIXED32, FIXED64):
            size = 4 if key & 7 == FIXED32 else 8
        else:
            raise ValueError(f"illegal wire type {key & 7}")
        if position + size > len(data):
            raise ValueError("unexpected EOF")
        yield key, data[position : position + size]
        position += size


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    for byte in data[position : position + 10]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return number, position + shift // 7
    raise ValueError("unexpected EOF")
