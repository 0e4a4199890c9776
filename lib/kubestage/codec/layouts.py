"""The struct tables, in the form that `walks` reads."""

from collections.abc import Iterator
from functools import cache, partial

from kubestage.codec import scalars, walks
from kubestage.codec.compiler import (
    BOXED_LIST,
    LIST,
    MAP,
    POINTER,
    is_nullable,
    is_omitted_when_empty,
    json_fields,
    scalar_name,
    split_type,
    union_alternative,
)
from kubestage.codec.protowriter import zero_of
from kubestage.schema.structs import Field, fields_of

Paths = frozenset[tuple[str, ...]]
"""Of the fields that are wanted. The empty path wants everything."""

EVERYTHING: Paths = frozenset({()})


@cache
def layout_of(struct: str, wanted: Paths = EVERYTHING) -> walks.Layout:
    return walks.Layout(partial(_members, struct, wanted), bool(wanted))


def _members(struct: str, wanted: Paths) -> tuple[list[walks.Member], list[walks.Member]]:
    in_message = [_member(field, wanted) for field in fields_of(struct) if field.number]
    for position, member in enumerate(in_message):
        member.position = position
    return list(_in_json(struct, wanted)), in_message


def _in_json(struct: str, wanted: Paths) -> Iterator[walks.Member]:
    if wanted == EVERYTHING:
        yield from (_member(field, wanted) for field in json_fields(struct).values())


@cache
def _function(verb: str, scalar: str) -> walks.Remembering:
    # What it gives for these is not text, and must not be shared.
    return walks.Remembering(getattr(scalars, f"{verb}_{scalar}"), remembers=scalar != "raw")


def _member(field: Field, wanted: Paths) -> walks.Member:
    if field.name and wanted != EVERYTHING:
        wanted = frozenset(path[1:] for path in wanted if path[0] == field.name)
        wanted = EVERYTHING if () in wanted else wanted
    wrapper, inner = split_type(field.type)
    member = walks.Member()
    member.name, member.number, member.is_wanted = field.name, field.number, bool(wanted)
    member.is_list, member.is_map = wrapper == LIST, wrapper == MAP
    member.is_pointer, member.is_bytes = wrapper == POINTER, field.type == "bytes"
    member.is_nullable, member.is_omitted = is_nullable(field), is_omitted_when_empty(field)
    member.zero = zero_of(field) if field.number and field.name else b""
    scalar = scalar_name(inner)
    if wrapper == BOXED_LIST or split_type(inner)[0] or inner == "float64":
        member.kind = walks.KINDS["other"]
    elif scalar is None:
        member.kind = walks.KINDS["other" if union_alternative(inner) else "struct"]
        member.layout = layout_of(inner, wanted)
    else:
        member.kind, member.conform = walks.KINDS.get(scalar, _SCALAR), _function("as", scalar)
        if member.kind == _SCALAR:
            member.read, member.write = _function("read", scalar), _function("write", scalar)
    return member


_SCALAR = walks.KINDS["scalar"]
