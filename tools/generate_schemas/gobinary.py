"""Reads the struct types of a position-independent, 64-bit Go executable from its type tables."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

_SCALARS = {1: "bool", 2: "int", 5: "int32", 6: "int64", 8: "uint8", 10: "uint32", 11: "uint64"}
_SCALARS |= {14: "float64", 20: "any", 24: "string"}
_MAP, _POINTER, _SLICE, _STRUCT = 21, 22, 23, 25
_NAMED_FLAG = 4
_HAS_TAG, _EMBEDDED = 2, 8

# Offsets in the runtime's record of a type.
_FLAGS, _KIND, _NAME, _ELEMENT, _MAP_ELEMENT, _FIELDS, _STRUCT_PACKAGE = 20, 23, 40, 48, 56, 56, 80
_FIELD_SIZE = 24


@dataclass(frozen=True)
class GoField:
    name: str
    type: str
    """In Go's notation, with named types other than structs spelled out."""
    tags: dict[str, str]
    embedded: bool


class GoBinary:
    def __init__(self, data: bytes) -> None:
        if data[:5] != b"\x7fELF\x02":
            raise ValueError("the generator reads a 64-bit Linux build of kube-apiserver")
        self._data = data
        sections = dict(self._sections())
        self._types_start, offset, _ = sections[".data.rel.ro"]
        self._shift = self._types_start - offset
        _, offset, size = sections[".rela"]
        relocations = struct.iter_unpack("<QQQ", data[offset : offset + size])
        self._pointers: dict[int, int] = {place: target for place, _, target in relocations}
        self._structs: dict[str, int] = {}
        _, offset, size = sections[".data.rel.ro.typelink"]
        for (link,) in struct.iter_unpack("<i", data[offset : offset + size]):
            self._spell(self._types_start + link)

    @property
    def struct_names(self) -> list[str]:
        """Each as `import/path.Name`."""
        return list(self._structs)

    def fields(self, name: str) -> Iterator[GoField]:
        address = self._structs[name]
        for index in range(self._read("<Q", address + _FIELDS + 8)):
            field = self._pointers[address + _FIELDS] + index * _FIELD_SIZE
            flags = self._read("B", self._pointers[field])
            field_name, end = self._text(self._pointers[field] + 1)
            tag = self._text(end)[0] if flags & _HAS_TAG else ""
            tags = dict(re.findall(r'(\w+):"([^"]*)"', tag))
            spelled = self._spell(self._pointers[field + 8])
            yield GoField(field_name, spelled, tags, bool(flags & _EMBEDDED))

    def _sections(self) -> Iterator[tuple[str, tuple[int, int, int]]]:
        (table,) = struct.unpack_from("<Q", self._data, 40)
        size, count, names_index = struct.unpack_from("<HHH", self._data, 58)
        rows = [struct.unpack_from("<I12xQQQ", self._data, table + i * size) for i in range(count)]
        for name, address, offset, length in rows:
            start = rows[names_index][2] + name
            yield self._data[start : self._data.index(0, start)].decode(), (address, offset, length)

    def _read(self, layout: str, address: int) -> int:
        return int(struct.unpack_from(layout, self._data, address - self._shift)[0])

    def _text(self, address: int) -> tuple[str, int]:
        """A string that follows its length, and the address after it."""
        length = bits = 0
        while True:
            byte = self._read("B", address)
            length, bits, address = length | (byte & 0x7F) << bits, bits + 7, address + 1
            if byte < 0x80:
                start = address - self._shift
                return self._data[start : start + length].decode(), address + length

    def _name_at(self, address: int) -> str:
        return self._text(self._types_start + self._read("<i", address) + 1)[0]

    def _spell(self, address: int, depth: int = 0) -> str:
        kind = self._read("B", address + _KIND) & 0x1F
        if kind == _STRUCT and self._read("B", address + _FLAGS) & _NAMED_FLAG:
            short = self._name_at(address + _NAME).partition(".")[2]
            name = f"{self._name_at(address + _STRUCT_PACKAGE)}.{short}"
            self._structs[name] = address
            return name
        # Named slices and maps may contain themselves.
        if kind in (_POINTER, _SLICE, _MAP) and depth < 8:
            target = self._pointers[address + (_MAP_ELEMENT if kind == _MAP else _ELEMENT)]
            prefix = {_POINTER: "*", _SLICE: "[]", _MAP: "map[string]"}[kind]
            return (prefix + self._spell(target, depth + 1)).replace("[]uint8", "bytes")
        return _SCALARS.get(kind, "unsupported")
