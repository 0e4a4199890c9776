"""Walks objects and protobuf messages by their layouts. Cython compiles this module.

It takes only what is written the usual way, and raises `Unusual` for the rest, which the generated
functions then read or refuse. It holds no pointer: every index is into bytes, a bytearray or a
list, and is checked.
"""

from collections.abc import Callable
from typing import Any

import cython

STRING = cython.declare(cython.int, 0)
BOOL = cython.declare(cython.int, 1)
INT32 = cython.declare(cython.int, 2)
INT64 = cython.declare(cython.int, 3)
SCALAR = cython.declare(cython.int, 4)
STRUCT = cython.declare(cython.int, 5)
OTHER = cython.declare(cython.int, 6)
KINDS = {
    "string": STRING,
    "bool": BOOL,
    "int32": INT32,
    "int64": INT64,
    "scalar": SCALAR,
    "struct": STRUCT,
    "other": OTHER,
}

# upb reads 100 messages deep, and a map's entry is one more.
_DEEPEST = cython.declare(cython.int, 48)
_STRUCTS_IN_A_TURN = cython.declare(cython.int, 200)
_LONGEST_REMEMBERED = cython.declare(cython.int, 64)
_MOST_REMEMBERED = cython.declare(cython.int, 4096)
_ABSENT = cython.declare(object, object())


class Unusual(Exception):
    pass


@cython.final
@cython.cclass
class Remembering:
    """A function, and its answers for short texts."""

    function: Callable[[Any], Any]
    answers: dict[object, object]

    def __init__(self, function: Callable[[Any], Any], remembers: bool) -> None:
        self.function = function
        self.answers = {} if remembers else None  # type: ignore[assignment]

    @cython.cfunc
    def call(self, value: Any) -> Any:
        is_text: cython.bint = type(value) is str or type(value) is bytes
        if self.answers is None or not is_text or len(value) > _LONGEST_REMEMBERED:
            return self.function(value)
        answer = self.answers.get(value, _ABSENT)
        if answer is _ABSENT:
            if len(self.answers) >= _MOST_REMEMBERED:
                self.answers.clear()
            answer = self.answers[value] = self.function(value)
        return answer


@cython.final
@cython.cclass
class Member:
    """A field of a struct. `layouts` fills it in."""

    name = cython.declare(str, visibility="public")
    number = cython.declare(cython.int, visibility="public")
    position = cython.declare(cython.int, visibility="public")
    kind = cython.declare(cython.int, visibility="public")
    is_list = cython.declare(cython.bint, visibility="public")
    is_map = cython.declare(cython.bint, visibility="public")
    is_pointer = cython.declare(cython.bint, visibility="public")
    is_bytes = cython.declare(cython.bint, visibility="public")
    is_nullable = cython.declare(cython.bint, visibility="public")
    is_omitted = cython.declare(cython.bint, visibility="public")
    is_wanted = cython.declare(cython.bint, visibility="public")
    zero = cython.declare(bytes, visibility="public")
    layout = cython.declare("Layout", visibility="public")
    conform = cython.declare(Remembering, visibility="public")
    read = cython.declare(Remembering, visibility="public")
    write = cython.declare(Remembering, visibility="public")


@cython.final
@cython.cclass
class Layout:
    """A struct's members, which are worked out when it is first met."""

    describe: Callable[[], tuple[list[Member], list[Member]]]
    is_wanted: cython.bint
    in_json: list[Member]
    in_message: list[Member]
    by_number: list[Member]

    def __init__(
        self, describe: Callable[[], tuple[list[Member], list[Member]]], is_wanted: bool
    ) -> None:
        """`describe` gives those that JSON has and those that protobuf has, in JSON's order."""
        self.describe, self.is_wanted = describe, is_wanted
        self.by_number = None  # type: ignore[assignment]

    @cython.cfunc
    def prepare(self) -> None:
        self.in_json, self.in_message = self.describe()
        self.by_number = sorted(self.in_message, key=_number)


def _number(member: Member) -> int:
    return member.number


@cython.cclass
class _Walk:
    depth: cython.int
    structs: cython.int

    def __init__(self) -> None:
        self.depth = self.structs = 0

    @cython.final
    @cython.cfunc
    def enter(self, layout: Layout) -> cython.void:
        if layout.by_number is None:
            layout.prepare()
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Unusual
        self.structs += 1
        if self.structs == _STRUCTS_IN_A_TURN:
            self.structs = 0
            # Compiled code keeps the interpreter from other threads unless it lets go.
            with cython.nogil:
                pass


@cython.final
@cython.cclass
class _Conforming(_Walk):
    has_unknown_fields: cython.bint

    @cython.cfunc
    def struct(self, layout: Layout, given: Any) -> Any:
        if given is not None and type(given) is not dict:
            raise Unusual
        obj: dict[Any, Any] = {} if given is None else given
        conformed: dict[Any, Any] = {}
        unmet: cython.Py_ssize_t = len(obj)
        member: Member
        self.enter(layout)
        for member in layout.in_json:
            value = obj.get(member.name, _ABSENT) if unmet else _ABSENT
            if value is _ABSENT:
                value = None
            else:
                unmet -= 1
            if member.is_omitted:
                if value is not None:
                    value = self.field(member, value)
                    if value is not None if member.is_pointer else value:
                        conformed[member.name] = value
            elif value is None and member.is_nullable:
                conformed[member.name] = None
            else:
                conformed[member.name] = self.field(member, value)
        if unmet:
            self.has_unknown_fields = True
        self.depth -= 1
        return conformed

    @cython.cfunc
    def field(self, member: Member, value: Any) -> Any:
        if member.is_list:
            if type(value) is not list:
                raise Unusual
            items: list[Any] = value
            return [self.value(member, item) for item in items]
        if member.is_map:
            if type(value) is not dict:
                raise Unusual
            entries: dict[Any, Any] = value
            return {key: self.value(member, entries[key]) for key in sorted(entries)}
        return self.value(member, value)

    @cython.cfunc
    def value(self, member: Member, value: Any) -> Any:
        if member.kind == STRUCT:
            return self.struct(member.layout, value)
        if member.kind == STRING:
            if type(value) is str:
                return value
        elif member.kind == BOOL:
            if type(value) is bool:
                return value
        elif member.kind == OTHER:
            raise Unusual
        elif member.kind != SCALAR and type(value) is int and 0 <= value < 0x40000000:
            return value
        return member.conform.call(value)


@cython.final
@cython.cclass
class _Reading(_Walk):
    data: bytes
    at: cython.Py_ssize_t

    @cython.cfunc
    def varint(self, end: cython.Py_ssize_t, most_bytes: cython.int) -> cython.ulonglong:
        number: cython.ulonglong = 0
        byte: cython.ulonglong
        count: cython.int
        for count in range(most_bytes):
            if self.at >= end:
                break
            byte = self.data[self.at]
            self.at += 1
            if count == 9 and byte > 1:
                break
            number |= (byte & 0x7F) << (7 * count)
            if byte < 0x80:
                return number
        raise Unusual

    @cython.cfunc
    def part_end(self, end: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Reads a length."""
        size: cython.Py_ssize_t = self.varint(end, 4)
        if size > end - self.at:
            raise Unusual
        return self.at + size

    @cython.cfunc
    def struct(self, layout: Layout, end: cython.Py_ssize_t) -> Any:
        """Go writes fields by number, and each once, but for the items of a list or a map."""
        self.enter(layout)
        members: list[Member] = layout.by_number
        found: list[Any] = [_ABSENT] * (len(members) if layout.is_wanted else 0)
        index: cython.Py_ssize_t = 0
        key: cython.int
        member: Member
        while self.at < end:
            key = self.varint(end, 2)
            while index < len(members) and cython.cast(Member, members[index]).number < key >> 3:
                index += 1
            if index == len(members):
                raise Unusual
            member = members[index]
            is_number: cython.bint = BOOL <= member.kind <= INT64 and not member.is_map
            if key != member.number << 3 | (0 if is_number else 2):
                raise Unusual
            if member.is_map:
                self.entry(member, found, self.part_end(end))
            elif member.is_list:
                self.item(member, found, end if is_number else self.part_end(end))
            else:
                index += 1
                self.single(member, found, end if is_number else self.part_end(end))
        obj = self.assembled(layout, found) if layout.is_wanted else None
        self.depth -= 1
        return obj

    @cython.cfunc
    def single(self, member: Member, found: list[Any], end: cython.Py_ssize_t) -> cython.void:
        # Go writes zero values, which are as if absent unless they are pointed to.
        has_presence: cython.bint = member.is_pointer or member.is_bytes or member.kind == STRUCT
        if self.at == end and not has_presence and member.kind in (STRING, SCALAR):
            return
        value = self.value(member, end)
        if member.is_wanted and (has_presence or member.kind == SCALAR or value):
            found[member.position] = value

    @cython.cfunc
    def item(self, member: Member, found: list[Any], end: cython.Py_ssize_t) -> cython.void:
        value = self.value(member, end)
        if member.is_wanted:
            if found[member.position] is _ABSENT:
                found[member.position] = []
            items: list[Any] = found[member.position]
            items.append(value)

    @cython.cfunc
    def entry(self, member: Member, found: list[Any], end: cython.Py_ssize_t) -> cython.void:
        if self.varint(end, 1) != 0x0A or BOOL <= member.kind <= INT64:
            raise Unusual
        key = self.text(self.part_end(end), member.is_wanted)
        if self.at < end and (self.varint(end, 1) != 0x12 or self.part_end(end) != end):
            raise Unusual
        value = self.value(member, end)
        if member.is_wanted:
            if found[member.position] is _ABSENT:
                found[member.position] = {}
            entries: dict[Any, Any] = found[member.position]
            entries[key] = value

    @cython.cfunc
    def text(self, end: cython.Py_ssize_t, is_wanted: cython.bint) -> Any:
        """Broken UTF-8 is no error, so text that nobody wants need not be looked at."""
        start: cython.Py_ssize_t = self.at
        self.at = end
        return self.data[start:end].decode("utf-8", "replace") if is_wanted else None

    @cython.cfunc
    def value(self, member: Member, end: cython.Py_ssize_t) -> Any:
        if member.kind == STRING:
            return self.text(end, member.is_wanted)
        if member.kind == STRUCT:
            return self.struct(member.layout, end)
        if member.kind == SCALAR:
            start: cython.Py_ssize_t = self.at
            self.at = end
            return member.read.call(self.data[start:end])
        if member.kind == OTHER:
            raise Unusual
        number: cython.ulonglong = self.varint(end, 10)
        if member.kind == BOOL:
            return number != 0
        sign: cython.ulonglong = 1
        sign <<= 31 if member.kind == INT32 else 63
        rest: cython.longlong = number & (sign - 1)
        most: cython.longlong = sign - 1
        return rest - most - 1 if number & sign else rest

    @cython.cfunc
    def assembled(self, layout: Layout, found: list[Any]) -> Any:
        obj: dict[Any, Any] = {}
        member: Member
        for member in layout.in_message:
            if not member.is_wanted:
                continue
            value = found[member.position]
            if value is _ABSENT:
                if member.is_omitted:
                    continue
                value = self.absent(member)
            elif member.is_map:
                entries: dict[Any, Any] = value
                value = {key: entries[key] for key in sorted(entries)}
            elif member.is_omitted and (not value if member.is_bytes else value is None):
                continue
            if member.name:
                obj[member.name] = value
            else:
                obj.update(value)
        return obj

    @cython.cfunc
    def absent(self, member: Member) -> Any:
        if member.is_nullable:
            # Go leaves an empty list null, but the server never returns a list kind so.
            return [] if member.is_list and member.name == "items" else None
        if member.kind == BOOL:
            return False
        return 0 if INT32 <= member.kind <= INT64 else self.value(member, self.at)


@cython.final
@cython.cclass
class _Writing(_Walk):
    """From the end to the start, so that a message's length is known when it is wanted."""

    buffer: bytearray
    at: cython.Py_ssize_t

    @cython.cfunc
    def size(self) -> cython.Py_ssize_t:
        return len(self.buffer) - self.at

    @cython.cfunc
    def claim(self, count: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if count > self.at:
            more: cython.Py_ssize_t = count + len(self.buffer)
            self.buffer = bytearray(more) + self.buffer
            self.at += more
        self.at -= count
        return self.at

    @cython.cfunc
    def varint(self, number: cython.ulonglong) -> cython.void:
        count: cython.int = 1
        while count < 10 and number >> (7 * count):
            count += 1
        at: cython.Py_ssize_t = self.claim(count)
        while number > 0x7F:
            self.buffer[at] = number & 0x7F | 0x80
            at += 1
            number >>= 7
        self.buffer[at] = number

    @cython.cfunc
    def content(self, data: bytes) -> cython.void:
        at: cython.Py_ssize_t = self.claim(len(data))
        byte: cython.uchar
        if len(data) > _LONGEST_REMEMBERED:
            self.buffer[at : at + len(data)] = data
            return
        for byte in data:
            self.buffer[at] = byte
            at += 1

    @cython.cfunc
    def head(self, number: cython.int, since: cython.Py_ssize_t) -> cython.void:
        self.varint(self.size() - since)
        self.varint(number << 3 | 2)

    @cython.cfunc
    def struct(self, layout: Layout, given: Any) -> cython.void:
        if type(given) is not dict:
            raise Unusual
        obj: dict[Any, Any] = given
        member: Member
        self.enter(layout)
        for member in reversed(layout.by_number):
            value = obj.get(member.name) if member.name else obj
            if value is None or (member.is_omitted and not member.is_pointer and not value):
                self.content(member.zero)
            elif member.is_list:
                if type(value) is not list:
                    raise Unusual
                items: list[Any] = value
                for item in reversed(items):
                    self.value(member, member.number, item)
            elif member.is_map:
                self.entries(member, value)
            else:
                self.value(member, member.number, value)
        self.depth -= 1

    @cython.cfunc
    def entries(self, member: Member, given: Any) -> cython.void:
        if type(given) is not dict or BOOL <= member.kind <= INT64:
            raise Unusual
        entries: dict[Any, Any] = given
        keys: list[Any] = sorted(entries)
        for key in reversed(keys):
            since: cython.Py_ssize_t = self.size()
            self.value(member, 2, entries[key])
            self.text(1, key)
            self.head(member.number, since)

    @cython.cfunc
    def text(self, number: cython.int, value: Any) -> cython.void:
        if type(value) is not str:
            raise Unusual
        since: cython.Py_ssize_t = self.size()
        text: str = value
        self.content(text.encode("utf-8"))
        self.head(number, since)

    @cython.cfunc
    def value(self, member: Member, number: cython.int, value: Any) -> cython.void:
        if member.kind == STRING:
            self.text(number, value)
            return
        if member.kind == OTHER or value is None:
            raise Unusual
        since: cython.Py_ssize_t = self.size()
        if member.kind == STRUCT:
            self.struct(member.layout, value)
            self.head(number, since)
        elif member.kind == SCALAR:
            self.content(member.write.call(value))
            self.head(number, since)
        elif (type(value) is int or type(value) is bool) and -(2**63) <= value < 2**63:
            self.varint(value if value >= 0 else value + 2**64)
            self.varint(number << 3)
        else:
            raise Unusual


def conform(layout: Layout, value: Any) -> tuple[Any, bool]:
    """And whether it had unknown fields. Raises Unusual or ValueError."""
    walk: _Conforming = _Conforming()
    walk.has_unknown_fields = False
    return walk.struct(layout, value), walk.has_unknown_fields


def read(layout: Layout, data: bytes) -> Any:
    """Raises Unusual or ValueError."""
    walk: _Reading = _Reading()
    walk.data, walk.at = data, 0
    return walk.struct(layout, len(data))


def write(layout: Layout, obj: Any) -> bytes:
    """Raises Unusual, or what a scalar's writer raises."""
    walk: _Writing = _Writing()
    walk.buffer, walk.at = bytearray(4096), 4096
    walk.struct(layout, obj)
    return bytes(memoryview(walk.buffer)[walk.at :])
