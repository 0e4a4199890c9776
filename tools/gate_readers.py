"""Finds the functions of kube-apiserver that read each feature gate, in its x86-64 machine code.

Go's linker keeps only the functions that can be reached, and a function that asks about a gate
loads the address of its name, and then the name's length.
"""

import re
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

# `lea REGISTER, [rip + distance]`, and what may be `mov REGISTER, length` after it.
_LOAD = re.compile(rb"(?s)[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....)(?=(.{24}))")
_TABLE = re.compile(rb"\xf1\xff\xff\xff\0\0\x01\x08")


class _Segment(NamedTuple):
    offset: int
    address: int
    size: int
    is_code: bool


def _segments(program: bytes) -> Iterator[_Segment]:
    (table,), (size, count) = (
        struct.unpack_from("<Q", program, 32),
        struct.unpack_from("<HH", program, 54),
    )
    for at in range(table, table + size * count, size):
        kind, flags, offset, address, _, length = struct.unpack_from("<IIQQQQ", program, at)
        if kind == 1:
            yield _Segment(offset, address, length, bool(flags & 1))


def _functions(program: bytes) -> Iterator[tuple[int, str]]:
    """Each one's address and name, from the table that Go keeps for stack traces."""
    table = max(
        (each.start() for each in _TABLE.finditer(program)), key=lambda at: _count(program, at)
    )
    count, _, code, names, _, _, _, entries = struct.unpack_from("<8Q", program, table + 8)
    for at in range(table + entries, table + entries + 8 * count, 8):
        start, details = struct.unpack_from("<II", program, at)
        name = table + names + struct.unpack_from("<I", program, table + entries + details + 4)[0]
        yield code + start, program[name : program.index(b"\0", name)].decode()


def _count(program: bytes, table: int) -> int:
    count: int = struct.unpack_from("<Q", program, table + 8)[0]
    return count if count < len(program) else 0


def gate_readers(path: Path, gates: Collection[str]) -> dict[str, set[str]]:
    program = path.read_bytes()
    segments = list(_segments(program))
    starts, functions = zip(*_functions(program), strict=True)
    named = defaultdict(list)
    for gate in gates:
        for each in segments:
            at = each.offset - 1
            while (at := program.find(gate.encode(), at + 1, each.offset + each.size)) >= 0:
                named[at - each.offset + each.address].append(gate)
    readers: dict[str, set[str]] = {gate: set() for gate in gates}
    (code,) = (each for each in segments if each.is_code)
    for load in _LOAD.finditer(program, code.offset, code.offset + code.size):
        after = load.end() - code.offset + code.address
        for gate in named.get(after + int.from_bytes(load[1], "little", signed=True), ()):
            if len(gate).to_bytes(4, "little") in load[2]:
                readers[gate].add(functions[bisect_right(starts, after) - 1])
    return readers
