"""HPACK (RFC 7541). The hpack package gives the tables; its own decoder is ten times slower."""

from collections.abc import Iterable
from functools import lru_cache

from hpack.exceptions import HPACKError
from hpack.huffman_table import decode_huffman
from hpack.table import HeaderTable

from kubestage.http2.frames import Code, Violation

Field = tuple[bytes, bytes]
Fields = list[Field]

NO_TABLE = b"\x20"
"""Opens a block to say that its sender keeps no dynamic table."""

_STATIC = len(HeaderTable.STATIC_TABLE)
_TABLE_BYTES = 4096
_FIELD_OVERHEAD = 32
_ONE_BYTE = 127
_INDEXED, _REMEMBERED, _RESIZE = 0x80, 0x40, 0x20
_LONGEST_CACHED = 2048

_cached_huffman = lru_cache(maxsize=2048)(decode_huffman)


class FieldReader:
    """One for each connection, since blocks refer to earlier ones."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._table: Fields = list(HeaderTable.STATIC_TABLE)
        self._capacity = _TABLE_BYTES
        self._used = 0

    def __call__(self, block: bytes) -> Fields:
        try:
            return self._read(block)
        except (IndexError, ValueError, HPACKError):
            raise Violation("a header block cannot be read", Code.COMPRESSION_ERROR) from None

    def _read(self, block: bytes) -> Fields:
        fields: Fields = []
        table, at, size = self._table, 0, 0
        while at < len(block):
            first = block[at]
            if _INDEXED < first < 0xFF:
                field, at = table[first - _INDEXED - 1], at + 1
            elif first & _INDEXED:
                index, at = _number(block, at, 127)
                field = table[index - 1 if index else len(table)]
            elif first & (_REMEMBERED | _RESIZE) == _RESIZE:
                self._capacity, at = _number(block, at, 31)
                if fields or self._capacity > _TABLE_BYTES:
                    raise ValueError("the table may not be resized here, or to that")
                self._evict()
                continue
            else:
                field, at = self._literal(block, at)
            size += len(field[0]) + len(field[1]) + _FIELD_OVERHEAD
            if size > self._most_bytes:
                raise too_many_fields(self._most_bytes)
            fields.append(field)
        return fields

    def _literal(self, block: bytes, at: int) -> tuple[Field, int]:
        remembered = block[at] & _REMEMBERED
        index, at = _number(block, at, 63 if remembered else 15)
        name, at = (self._table[index - 1][0], at) if index else _text(block, at)
        value, at = _text(block, at)
        if remembered:
            self._table.insert(_STATIC, (name, value))
            self._used += len(name) + len(value) + _FIELD_OVERHEAD
            self._evict()
        return (name, value), at

    def _evict(self) -> None:
        while self._used > self._capacity:
            name, value = self._table.pop()
            self._used -= len(name) + len(value) + _FIELD_OVERHEAD


def too_many_fields(most_bytes: int) -> Violation:
    return Violation(f"headers may take {most_bytes} bytes", Code.ENHANCE_YOUR_CALM)


def _number(block: bytes, at: int, mask: int) -> tuple[int, int]:
    if (number := block[at] & mask) < mask:
        return number, at + 1
    for count, byte in enumerate(block[at + 1 : at + 5]):
        number += (byte & 127) << 7 * count
        if byte < 128:
            return number, at + count + 2
    raise ValueError("a number is cut short, or too large")


def _text(block: bytes, at: int) -> tuple[bytes, int]:
    size, start = _number(block, at, 127)
    if len(text := block[start : start + size]) < size:
        raise ValueError("a text is cut short")
    if block[at] & 128:
        text = (_cached_huffman if size <= _LONGEST_CACHED else decode_huffman)(text)
    return text, start + size


def _counted(text: bytes) -> bytes:
    if len(text) < _ONE_BYTE:
        return b"%c%b" % (len(text), text)
    length, left = bytearray([_ONE_BYTE]), len(text) - _ONE_BYTE
    while left >= 128:
        length.append(left & 127 | 128)
        left >>= 7
    return b"%b%c%b" % (bytes(length), left, text)


def encode(fields: Iterable[tuple[bytes, bytes]]) -> bytes:
    """As literals, so that a block depends on no other and can be made once for many requests."""
    return b"".join(
        [
            b"\0%c%b%c%b" % (len(name), name, len(value), value)
            if len(value) < _ONE_BYTE > len(name)
            else b"\0" + _counted(name) + _counted(value)
            for name, value in fields
        ]
    )
