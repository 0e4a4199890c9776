"""Gives an object the form that it would have after Go had decoded and encoded it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from kubestage.api.objects import GroupVersionKind, Object
from kubestage.codec import compiled, scalars
from kubestage.codec.compiler import (
    MAP,
    POINTER,
    Compiler,
    is_nullable,
    is_omitted_when_empty,
    json_fields,
    scalar_name,
    split_type,
    union_alternative,
)
from kubestage.codec.formats import MAX_REPORTED_FIELDS, Malformed, field_note, show_path, too_deep
from kubestage.schema.structs import OBJECT_META, Field, struct_of

Path = tuple[str | int, ...]

_LONGEST_API_VERSION = 320


def conform(obj: Object, gvk: GroupVersionKind, unknown: list[str] | None = None) -> Object:
    """A new object, which shares only free-form JSON (such as `fieldsV1`) with the old one.

    Raises Malformed for a value of the wrong type. Unknown fields are dropped, and each is noted
    in `unknown`.
    """
    try:
        return _conform(obj, known_struct(gvk), (), unknown)
    except _Mismatch as error:
        subject = f'{gvk.kind} in version "{gvk.version}" cannot be handled as a {gvk.kind}'
        raise Malformed(f"{subject}: {error}") from None


def conform_metadata(
    metadata: Any, unknown: list[str] | None = None, path: Path = ("metadata",)
) -> Object:
    try:
        return _conform(metadata, OBJECT_META, path, unknown)
    except _Mismatch as error:
        raise Malformed(str(error)) from None


@lru_cache(maxsize=1024)
def known_struct(gvk: GroupVersionKind) -> str:
    struct = struct_of(gvk)
    # Status is a kind of every version, whose name would then be held in the cache.
    if struct is None or len(gvk.api_version) > _LONGEST_API_VERSION:
        raise Malformed(f'no kind "{gvk.kind}" is registered for version "{gvk.api_version}"')
    return struct


class _Mismatch(Exception):
    pass


def _conform(value: Any, struct: str, path: Path, unknown: list[str] | None) -> Object:
    # The quick functions keep no track of where they are. If they meet something odd, a slow walk
    # finds the place.
    try:
        conformed, has_unknown_fields = compiled.conform(struct, value) or generated(struct, value)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        _inspect(value, struct, path, [])
        raise
    if has_unknown_fields and unknown is not None:
        _inspect(value, struct, path, unknown)
    return conformed


def generated(struct: str, value: Any) -> tuple[Object, bool]:
    """As `compiled.conform`, for any value. Raises ValueError."""
    surprises: list[bool] = []
    return _COMPILER.function(struct)(value, surprises), bool(surprises)


def _inspect(value: Any, spelled: str, path: Path, unknown: list[str]) -> None:
    wrapper, inner = split_type(spelled)
    if wrapper == POINTER:
        return _inspect(value, inner, path, unknown)
    if not wrapper and (alternative := union_alternative(inner)):
        # Go reads these leniently, and so reports no unknown field inside them.
        chosen = json_fields(inner)["Schema" if isinstance(value, dict) else alternative]
        return _inspect(value, chosen.type, path, [])
    scalar = None if wrapper else scalar_name(inner)
    shape = scalar or ("object" if wrapper in ("", MAP) else "list")
    try:
        checked = getattr(scalars, f"as_{shape}")(value)
    except ValueError as error:
        raise _Mismatch(f"{show_path(path)}: {error}" if path else str(error)) from None
    if scalar:
        return None
    for step, member in checked.items() if shape == "object" else enumerate(checked):
        if wrapper:
            _inspect(member, inner, (*path, step), unknown)
        elif field := json_fields(inner).get(str(step)):
            _inspect(member, field.type, (*path, step), unknown)
        elif len(unknown) < MAX_REPORTED_FIELDS:
            unknown.append(field_note("unknown", (*path, step)))
    return None


def _body(struct: str) -> Iterator[str]:
    fields = json_fields(struct)
    if alternative := union_alternative(struct):
        yield f"o = spread_union(o, {alternative!r})"
    else:
        yield "if type(o) is not dict: o = as_object(o)"
        yield f"if not {_COMPILER.constant(frozenset(fields).issuperset)}(o): surprises.append(1)"
    yield "r = {}"
    for field in fields.values():
        yield from _statements(field)
    yield f"return collapse_union(r, {alternative!r})" if alternative else "return r"


def _statements(field: Field) -> Iterator[str]:
    key, converted = repr(field.name), _expression(field.type, "v")
    if is_omitted_when_empty(field):
        kept = " is not None" if field.type.startswith(POINTER) else ""
        yield f"if {key} in o and (v := o[{key}]) is not None:"
        yield f"    v = {converted}"
        yield f"    if v{kept}: r[{key}] = v"
    else:
        yield f"v = o.get({key})"
        yield f"r[{key}] = {'None if v is None else ' if is_nullable(field) else ''}{converted}"


def _expression(spelled: str, name: str) -> str:
    """Source text for the conformed value of the variable `name`."""
    wrapper, inner = split_type(spelled)
    item = name + "i"
    if wrapper == POINTER:
        return _expression(inner, name)
    if wrapper == MAP:
        return (
            f"{{k: {_expression(inner, item)} for k, {item} in sorted(as_object({name}).items())}}"
        )
    if wrapper:
        items = f"({name} if type({name}) is list else as_list({name}))"
        return f"[{_expression(inner, item)} for {item} in {items}]"
    quick_checks = {
        "string": f"type({name}) is str",
        "bool": f"type({name}) is bool",
        "int32": f"type({name}) is int and 0 <= {name} < {2**30}",
        "int64": f"type({name}) is int and 0 <= {name} < {2**30}",
    }
    if inner in quick_checks:
        return f"({name} if {quick_checks[inner]} else as_{inner}({name}))"
    if scalar := scalar_name(inner):
        return f"as_{scalar}({name})"
    return f"{_COMPILER.name(inner)}({name}, surprises)"


_COMPILER = Compiler("o, surprises", _body)
