"""Writes a struct's protobuf message: the same bytes that Go would write.

Joining bytes here is quicker than filling a upb message from dicts, and keeps Go's order of map
keys and its zero values, so the reference sees an object that it rewrites as unchanged.
"""

from collections.abc import Iterator
from struct import Struct

from kubestage.codec import scalars
from kubestage.codec.compiler import (
    BOXED_LIST,
    LIST,
    MAP,
    POINTER,
    Compiler,
    indented,
    is_omitted_when_empty,
    scalar_name,
    split_type,
    union_alternative,
)
from kubestage.codec.wire import FIXED64, VARINT, VARINTS, delimited, tag
from kubestage.schema.structs import Field, fields_of

_NUMBERS = ("bool", "int32", "int64")


def _body(struct: str) -> Iterator[str]:
    if alternative := union_alternative(struct):
        yield f"o = spread_union(o, {alternative!r})"
    yield "p = []"
    for field in sorted(fields_of(struct), key=lambda field: field.number):
        if field.number:
            yield from _statements(field)
    yield "return b''.join(p)"


def _statements(field: Field) -> Iterator[str]:
    if not field.name:
        yield f"v = {WRITER.name(field.type)}(o)"
        yield f"p += ({tag(field.number)!r}, VARINTS[len(v)], v)"
        return
    wrapper, inner = split_type(field.type)
    is_set = "" if is_omitted_when_empty(field) and wrapper != POINTER else " is not None"
    yield f"if {field.name!r} in o and (v := o[{field.name!r}]){is_set}:"
    if wrapper == LIST:
        yield "    for v in v:"
        yield from indented(indented(_append(field.number, inner)))
    elif wrapper == MAP:
        yield "    for k, v in sorted(v.items()):"
        yield from indented(indented(_append_entry(field.number, inner)))
    else:
        yield from indented(_append(field.number, inner if wrapper == POINTER else field.type))
    if zero := zero_of(field):
        yield f"else: p.append({zero!r})"


def _append(number: int, spelled: str) -> Iterator[str]:
    """Source text that writes the variable `v` as one field."""
    if spelled in _NUMBERS:
        yield f"p += ({tag(number, VARINT)!r}, VARINTS[v])"
    elif spelled == "float64":
        yield f"p += ({tag(number, FIXED64)!r}, pack_double(v))"
    else:
        yield f"v = {_content(spelled)}"
        yield f"p += ({tag(number)!r}, VARINTS[len(v)], v)"


def _append_entry(number: int, spelled: str) -> Iterator[str]:
    yield "k = k.encode()"
    if spelled == "bytes":
        yield "if v is None:"
        yield f"    p.append(delimited({number}, delimited(1, k)))"
        yield "    continue"
    yield f"v = {_content(spelled)}"
    yield "m, n = VARINTS[len(k)], VARINTS[len(v)]"
    size = "VARINTS[2 + len(m) + len(k) + len(n) + len(v)]"
    yield f"p += ({tag(number)!r}, {size}, {tag(1)!r}, m, k, {tag(2)!r}, n, v)"


def _content(spelled: str) -> str:
    if spelled == "string":
        return "v.encode()"
    if spelled.startswith(BOXED_LIST):
        return "b''.join([delimited(1, item.encode()) for item in v or ()])"
    scalar = scalar_name(spelled)
    return f"write_{scalar}(v)" if scalar else f"{WRITER.name(spelled)}(v)"


def zero_of(field: Field) -> bytes:
    """What Go writes for a field that is not set."""
    if split_type(field.type)[0] not in ("", BOXED_LIST) or field.type == "bytes":
        return b""
    if field.type in _NUMBERS:
        return tag(field.number, VARINT) + b"\0"
    if field.type == "string" or field.type.startswith(BOXED_LIST):
        return delimited(field.number, b"")
    if scalar := scalar_name(field.type):
        return delimited(field.number, getattr(scalars, f"write_{scalar}")(None))
    return delimited(field.number, WRITER.function(field.type)({}))


WRITER = Compiler("o", _body, VARINTS=VARINTS, delimited=delimited, pack_double=Struct("<d").pack)
