"""A checked expression, read from the `cel.expr.CheckedExpr` message that the library gives."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubestage.cel.values import UInt


class Type(NamedTuple):
    name: str
    parameters: tuple["Type", ...] = ()
    is_object: bool = False

    @classmethod
    def parse(cls, text: str) -> "Type":
        """Reads `map<string,list<T>>`, where only the last parameter may have its own."""
        name, _, rest = text.partition("<")
        parts = re.split(r",(?![^<]*>)", rest[:-1]) if rest else ()
        return cls(name, tuple(map(cls.parse, parts)))

    def __str__(self) -> str:
        inner = ", ".join(map(str, self.parameters))
        return f"{self.name}({inner})" if inner else self.name


DYNAMIC = Type("dyn")


@dataclass(frozen=True, slots=True)
class Node:
    """`form` says what the other fields hold.

    | form     | value                                | parts                          |
    |----------|--------------------------------------|--------------------------------|
    | constant | the value                            |                                |
    | name     | the name                             |                                |
    | select   | the field                            | operand                        |
    | has      | the field                            | operand                        |
    | call     | the function                         | target, if any, then arguments |
    | list     | the positions of optional items      | items                          |
    | map      | the positions of optional entries    | key, value, key, value...      |
    | loop     | the variables, then the accumulator  | range, init, while, step, result |
    """

    form: str
    value: Any
    parts: tuple["Node", ...] = ()
    type: Type = DYNAMIC
    offset: int = 0
    is_member: bool = False

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


class _Message:
    """A protobuf message, by field number. The library ships no Python classes for its own."""

    def __init__(self, encoded: bytes) -> None:
        from google.protobuf.empty_pb2 import Empty
        from google.protobuf.unknown_fields import UnknownFieldSet

        self.fields: dict[int, list[Any]] = {}
        unknown: Any = UnknownFieldSet(Empty.FromString(encoded))
        for field in unknown:
            self.fields.setdefault(field.field_number, []).append(field.data)

    def number(self, field: int) -> int:
        return int(self.fields.get(field, [0])[0])

    def text(self, field: int) -> str:
        return bytes(self.fields.get(field, [b""])[0]).decode()

    def one(self, field: int) -> "_Message":
        return _Message(self.fields.get(field, [b""])[0])

    def each(self, field: int) -> list["_Message"]:
        return [_Message(encoded) for encoded in self.fields.get(field, ())]

    def packed(self, field: int) -> Iterator[int]:
        value = shift = 0
        for byte in b"".join(self.fields.get(field, ())):
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                yield value
                value = shift = 0


_PRIMITIVES = ("dyn", "bool", "int", "uint", "double", "string", "bytes")
_WELL_KNOWN = ("dyn", "dyn", "google.protobuf.Timestamp", "google.protobuf.Duration")


def read_checked(serialized: bytes) -> Node:
    checked = _Message(serialized).one(2)
    types = {entry.number(1): _type(entry.one(2)) for entry in checked.each(3)}
    offsets = {entry.number(1): entry.number(2) for entry in checked.one(5).each(4)}

    def node(expression: _Message) -> Node:
        number = max(expression.fields)
        body = expression.one(number)
        form, value, parts = _content(number, body)
        identifier = expression.number(2)
        children = tuple(part if isinstance(part, Node) else node(part) for part in parts)
        kind, offset = types.get(identifier, DYNAMIC), offsets.get(identifier, 0)
        return Node(form, value, children, kind, offset, form == "call" and 1 in body.fields)

    return node(checked.one(4))


def _content(number: int, body: _Message) -> tuple[str, Any, list[Any]]:
    match number:
        case 3:
            return "constant", _constant(body), []
        case 4:
            return "name", body.text(1).lstrip("."), []
        case 5:
            return "has" if body.number(3) else "select", body.text(2), body.each(1)
        case 6:
            return "call", body.text(2), body.each(1) + body.each(3)
        case 7:
            return "list", frozenset(body.packed(2)), body.each(1)
        case 8:
            entries = body.each(2)
            parts: list[Any] = []
            for entry in entries:
                key = entry.one(3) if 3 in entry.fields else Node("constant", entry.text(2))
                parts += key, entry.one(4)
            return "map", frozenset(i for i, entry in enumerate(entries) if entry.number(5)), parts
    names = tuple(filter(None, (body.text(1), body.text(8), body.text(3))))
    return "loop", names, [body.one(field) for field in (2, 4, 5, 6, 7)]


def _constant(body: _Message) -> Any:
    [(number, [raw])] = body.fields.items()
    match number:
        case 1:
            return None
        case 2:
            return bool(raw)
        case 3 | 5:
            return struct.unpack("<q" if number == 3 else "<d", struct.pack("<Q", raw))[0]
        case 4:
            return UInt(raw)
    return raw.decode() if number == 6 else bytes(raw)


def _type(message: _Message) -> Type:
    match next(iter(message.fields), 1):
        case 2:
            return Type("null_type")
        case 3 | 4 as number:
            return Type(_PRIMITIVES[message.number(number)])
        case 5:
            return Type(_WELL_KNOWN[message.number(5)])
        case 6:
            return Type("list", (_type(message.one(6).one(1)),))
        case 7:
            return Type("map", (_type(message.one(7).one(1)), _type(message.one(7).one(2))))
        case 9:
            return Type(message.text(9), is_object=True)
        case 11:
            return Type("type")
        case 14:
            return Type(message.one(14).text(1), tuple(map(_type, message.one(14).each(2))))
    return DYNAMIC
