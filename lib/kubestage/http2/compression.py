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
# A Huffman code has at most 30 bits. A longer text need not be read, nor even held: any other
# that is too long for the table has the same effect on it.
_NEVER_IN_TABLE = 4 * _TABLE_BYTES
_ONE_BYTE = 127
_INDEXED, _REMEMBERED, _RESIZE = 0x80, 0x40, 0x20
_LONGEST_CACHED = 2048

_cached_huffman = lru_cache(maxsize=2048)(decode_huffman)


class _CutShort(Exception):
    """The bytes end inside a field. For a text: where its length, its bytes and its end are."""

    def __init__(self, length_at: int = 0, start: int = 0, end: int = 0) -> None:
        self.length_at, self.start, self.end = length_at, start, end


class FieldReader:
    """One for each connection, since blocks refer to earlier ones."""

    def __init__(self, most_bytes: int) -> None:
        self.size = 0
        """Of the last block's fields. Past the limit, it only says that they were too many."""
        self._most_bytes = most_bytes
        self._table: Fields = list(HeaderTable.STATIC_TABLE)
        self._capacity = _TABLE_BYTES
        self._used = 0
        self._begun: Fields | None = None
        self._rest = b""
        self._wanted = self._to_skip = 0

    def __call__(self, block: bytes) -> Fields:
        fields = self.read(block)
        if self.size > self._most_bytes:
            raise too_many_fields(self._most_bytes)
        return fields

    def read(self, part: bytes, last: bool = True) -> Fields:
        """Fields past the limit are left out, but still change the table as the peer expects."""
        if (fields := self._begun) is None:
            fields, self.size = [], 0
        else:
            skipped = min(self._to_skip, len(part))
            self._to_skip -= skipped
            part, self._rest = self._rest + part[skipped:], b""
        try:
            if self._to_skip or len(part) < self._wanted:
                self._rest = part
            else:
                self._wanted = 0
                self._read(part, fields)
            if last and self._rest:
                raise ValueError("a field is cut short")
        except (IndexError, ValueError, HPACKError):
            raise Violation("a header block cannot be read", Code.COMPRESSION_ERROR) from None
        self._begun = None if last else fields
        return fields

    def _read(self, block: bytes, fields: Fields) -> None:
        table, at, size, most, end = self._table, 0, self.size, self._most_bytes, len(block)
        try:
            while at < end:
                first = block[at]
                if _INDEXED < first < 0xFF:
                    field, at = table[first - _INDEXED - 1], at + 1
                elif first & _INDEXED:
                    index, at = _number(block, at, 127)
                    field = table[index - 1 if index else len(table)]
                elif first & (_REMEMBERED | _RESIZE) == _RESIZE:
                    self._capacity, at = _number(block, at, 31)
                    if size or self._capacity > _TABLE_BYTES:
                        raise ValueError("the table may not be resized here, or to that")
                    self._evict()
                    continue
                else:
                    field, at = self._literal(block, at)
                size += len(field[0]) + len(field[1]) + _FIELD_OVERHEAD
                if size <= most:
                    fields.append(field)
        except _CutShort as cut:
            if cut.end - cut.start > max(most, _NEVER_IN_TABLE):
                self._rest = block[at : cut.length_at] + _counted(bytes(_TABLE_BYTES))
                self._to_skip, size = cut.end - end, size + cut.end - cut.start
            else:
                self._rest, self._wanted = block[at:], cut.end - at
        self.size = size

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
    raise _CutShort() if at + 5 > len(block) else ValueError("a number is too large")


def _text(block: bytes, at: int) -> tuple[bytes, int]:
    if at == len(block):
        raise _CutShort
    size, start = _number(block, at, 127)
    if len(text := block[start : start + size]) < size:
        raise _CutShort(at, start, start + size)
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
