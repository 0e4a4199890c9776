"""Drops what a schema does not know, and fills in what it gives defaults for."""

from collections.abc import Callable
from typing import Any

import orjson

from kubestage import offloop
from kubestage.api.errors import bad_request, too_large
from kubestage.api.objects import Object
from kubestage.codec import conform_metadata
from kubestage.codec.formats import MAX_REPORTED_FIELDS, field_note, show_path, with_plain_numbers
from kubestage_registry.crds.structure import (
    EMBEDDED,
    KEEPS_UNKNOWN,
    RESOURCE_FIELDS,
    fingerprint,
    items_of,
    properties_of,
    values_of,
)

Path = tuple[str | int, ...]

MAX_DEFAULTED_BYTES = 3 << 20
_BYTES_FOR_A_NAME = 32


def conform_custom(schema: Object, obj: Object, unknown: list[str] | None) -> Object:
    """A pruned copy, with sorted keys. Raises a 400 for metadata of the wrong type.

    `3.0` stays a float until it is stored, since validation tells it from `3`.
    """
    written = offloop.unbroken(fingerprint, obj | {"metadata": None})
    copy: Object = offloop.unbroken(orjson.loads, written)
    copy["metadata"] = obj.get("metadata") or {}
    dropped: list[str] = []
    prune(copy, schema, (), dropped, is_resource=True)
    if unknown is not None:
        unknown += sorted(dropped)
    return copy


def prune(
    value: Any,
    schema: Object,
    path: Path,
    dropped: list[str],
    *,
    is_resource: bool = False,
    keeps_unknown: bool = False,
) -> None:
    keeps_unknown = keeps_unknown or KEEPS_UNKNOWN in schema
    if type(value) is list:
        items = items_of(schema)
        for index, item in enumerate(value if items is not None or not keeps_unknown else ()):
            if type(item) in (dict, list):
                prune(item, items or {}, (*path, index), dropped, keeps_unknown=keeps_unknown)
    elif type(value) is dict:
        is_resource = is_resource or EMBEDDED in schema
        _prune_members(value, schema, path, dropped, is_resource, keeps_unknown)
        if is_resource:
            _conform_resource_fields(value, path, dropped)


def _prune_members(
    value: Object,
    schema: Object,
    path: Path,
    dropped: list[str],
    is_resource: bool,
    keeps_unknown: bool,
) -> None:
    properties = properties_of(schema)
    others = (values_of(schema) or {}) if "additionalProperties" in schema else None
    for key, member in list(value.items()):
        part = properties.get(key, others)
        if member is None and part and not part.get("nullable") and "default" not in part:
            del value[key]
        elif is_resource and key in RESOURCE_FIELDS:
            continue
        elif part is not None:
            if type(member) in (dict, list):
                prune(member, part, (*path, key), dropped)
        elif not keeps_unknown:
            del value[key]
            if len(dropped) < MAX_REPORTED_FIELDS:
                dropped.append(field_note("unknown", (*path, key)))


def _conform_resource_fields(value: Object, path: Path, dropped: list[str]) -> None:
    for key in ("apiVersion", "kind"):
        if not isinstance(value.get(key, ""), str):
            raise bad_request(f"{show_path((*path, key))}: Invalid value: must be a string")
    if "metadata" in value:
        value["metadata"] = conform_metadata(value["metadata"], dropped, (*path, "metadata"))


class _Allowance:
    """Defaults inside lists multiply, so a small object could otherwise grow without bound."""

    def __init__(self) -> None:
        self._left = MAX_DEFAULTED_BYTES

    def copy(self, default: bytes) -> Any:
        offloop.charge(1 + len(default) // 16)
        self._left -= len(default) + _BYTES_FOR_A_NAME
        if self._left < 0:
            raise too_large(f"defaults may add {MAX_DEFAULTED_BYTES >> 20} MiB to an object")
        return orjson.loads(default)


_Fill = Callable[[Any, _Allowance], None]


def defaulter(schema: Object) -> Callable[[Object], None]:
    """A function that fills an object's defaults in place."""
    fill = _filler(schema)
    return lambda obj: fill(obj, _Allowance()) if fill else None


def _filler(schema: Object) -> _Fill | None:
    offloop.charge(3)
    named = [(key, *slot) for key, part in properties_of(schema).items() if (slot := _slot(part))]
    element = items_of(schema) or values_of(schema)
    each = _slot(element) if element else None

    def fill(value: Any, allowance: _Allowance) -> None:
        if type(value) is dict:
            for key, default, nullable, inner in named:
                if default and value.get(key) is None and not (nullable and key in value):
                    value[key] = allowance.copy(default)
                if inner and key in value:
                    inner(value[key], allowance)
        if each and type(value) is (list if "items" in schema else dict):
            default, nullable, inner = each
            for place in range(len(value)) if type(value) is list else value:
                if default and value[place] is None and not nullable:
                    value[place] = allowance.copy(default)
                if inner:
                    inner(value[place], allowance)

    return fill if named or each else None


def _slot(schema: Object) -> tuple[bytes, bool, _Fill | None] | None:
    """A part's own default as JSON, whether null is a value for it, and what fills its parts."""
    inner = _filler(schema)
    default = fingerprint(with_plain_numbers(schema["default"])) if "default" in schema else b""
    return (default, bool(schema.get("nullable")), inner) if default or inner else None
