"""Reads a struct's protobuf message: upb parses it, and compiled code makes the dict."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from kubestage.api.objects import Object
from kubestage.codec.compiler import (
    BOXED_LIST,
    LIST,
    MAP,
    PLAIN_TYPES,
    POINTER,
    Compiler,
    is_nullable,
    is_omitted_when_empty,
    scalar_name,
    split_type,
    union_alternative,
)
from kubestage.codec.messages import Messages, mend_text
from kubestage.schema.structs import Field, fields_of

_STRICT = Messages()
_LENIENT = Messages(lenient=True)


def read_message(struct: str, data: bytes) -> Object:
    """Raises ValueError."""
    try:
        message = _STRICT.of(struct).FromString(data)
    except DecodeError:
        try:
            lenient = _LENIENT.of(struct).FromString(data)
            mend_text(lenient)
            message = _STRICT.of(struct).FromString(lenient.SerializeToString())
        except DecodeError:
            kind = struct.rpartition(".")[2]
            raise ValueError(f"it is not a valid {kind}, or is nested too deeply") from None
    obj: Object = _READER.function(struct)(message)
    return obj


def _body(struct: str) -> Iterator[str]:
    descriptors = _STRICT.of(struct).DESCRIPTOR.fields_by_number
    yield "d = dict(m.ListFields())"
    yield "r = {}"
    for field in fields_of(struct):
        if field.number:
            yield from _statements(field, _READER.constant(descriptors[field.number]))
    alternative = union_alternative(struct)
    yield f"return collapse_union(r, {alternative!r})" if alternative else "return r"


def _statements(field: Field, descriptor: str) -> Iterator[str]:
    found, key = f"d[{descriptor}]", repr(field.name)
    converted = _expression(field.type, found)
    inner = field.type.removeprefix(POINTER)
    if not field.name:
        yield f"r |= {_expression(field.type, f'm.f{field.number}')}"
    elif not is_omitted_when_empty(field):
        # Go leaves an empty list null, but the server never returns a list kind so.
        absent = "[]" if field.name == "items" and field.type.startswith(LIST) else "None"
        if not is_nullable(field):
            absent = _expression(field.type, f"m.f{field.number}")
        yield f"r[{key}] = {converted} if {descriptor} in d else {absent}"
    elif inner == "bytes" or scalar_name(inner) in ("time", "micro_time", "raw"):
        kept = "" if inner == "bytes" else " is not None"
        yield f"if {descriptor} in d and (v := {converted}){kept}: r[{key}] = v"
    else:
        yield f"if {descriptor} in d: r[{key}] = {converted}"


def _expression(spelled: str, value: str) -> str:
    wrapper, inner = split_type(spelled)
    if wrapper == POINTER:
        return _expression(inner, value)
    if wrapper == BOXED_LIST:
        return f"({value}.f1[:] or None)"
    if wrapper == LIST and inner in PLAIN_TYPES:
        return f"{value}[:]"
    if wrapper == LIST:
        return f"[{_expression(inner, 'item')} for item in {value}[:]]"
    if wrapper == MAP:
        member = "e[k].f1[:]" if inner.startswith(BOXED_LIST) else _expression(inner, "e[k]")
        return f"{{k: {member} for e in ({value},) for k in sorted(e)}}"
    if inner == "float64":
        return f"read_float64({value})"
    if inner in PLAIN_TYPES:
        return value
    scalar = scalar_name(inner)
    return f"read_{scalar}({value})" if scalar else f"{_READER.name(inner)}({value})"


_READER = Compiler("m", _body)
