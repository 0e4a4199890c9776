"""Types are given as OpenAPI schemas. This is what a schema means to CEL."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kubestage.api.duration import parse_nanoseconds
from kubestage.api.objects import Object
from kubestage.cel.errors import EvalError, ValueFault
from kubestage.cel.tree import DYNAMIC, Type
from kubestage.cel.values import NOTHING, Duration, KeyedList, Maybe, Timestamp

CEL_TYPE = "x-cel-type"
"""Holds a `Type` that OpenAPI has no word for."""
OPTIONAL = "x-cel-optional"
NAME = "x-cel-name"
"""Of an object's type, which is otherwise named for its place."""
OPEN = "x-cel-open"
"""Marks an object that may have any field."""
VERBATIM = "x-cel-verbatim"
"""Marks an object whose fields' names are not escaped."""
SIZE = "x-cel-size"
"""The most that `size()` could be, for the estimate."""
KEYS = "x-cel-keys"
"""The schema of a map's keys, for the estimate."""
ANY_FIELD = "x-cel-any-field"
"""Marks a map whose values the estimate knows under `a.key` as under `a['key']`."""

AS_IT_IS = "x-cel-as-it-is"
"""Marks a value that is not turned into the type that its schema promises."""

BOOL: Object = {"type": "boolean"}
INT: Object = {"type": "integer"}
STRING: Object = {"type": "string"}
DYN: Object = {CEL_TYPE: DYNAMIC}
NULL: Object = {CEL_TYPE: Type("null_type")}
UNSIZED: Object = STRING | {SIZE: 0}

Convert = Callable[[Any], Any]

_LARGEST_REQUEST = 3 << 20
_SCALARS = {"boolean": "bool", "integer": "int", "number": "double", "string": "string"}
_FORMATS = {
    "byte": "bytes",
    "duration": Duration.type_name,
    "date": Timestamp.type_name,
    "date-time": Timestamp.type_name,
}
_SHORTEST_FORMATS = {"duration": 3, "date": 12, "date-time": 21}
_LONGEST_FORMATS = {"duration": 32, "date": 12, "date-time": 32}
_ESCAPES = {"underscores": "__", "dot": ".", "dash": "-", "slash": "/"}
_ESCAPE_NAMES = {mark: name for name, mark in _ESCAPES.items()}
_ESCAPE = re.compile(f"__({'|'.join(_ESCAPES)})__")
_RESERVED = re.compile(
    "__(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package"
    "|namespace|return|var|void|while)__"
)
_LONG_UNITS = re.compile(r"([0-9]{1,9}) *(w|d)[a-z]*")


def optional(schema: Object) -> Object:
    """A variable of this type is given as its value, or None."""
    return {OPTIONAL: schema}


def resource(schema: Object) -> Object:
    """The root of an object, where type and name are visible whatever the schema says."""
    return schema | {"x-kubernetes-embedded-resource": True}


def record(**fields: Object) -> Object:
    return {"type": "object", "properties": fields}


def list_of(items: Object) -> Object:
    return {"type": "array", "items": items}


def map_of(values: Object) -> Object:
    return {"type": "object", "additionalProperties": values}


_NAMES = record(name=STRING, generateName=STRING)


def properties_of(schema: Object, is_tolerant: bool = False) -> Object:
    """A resource's own names and types count only if it declares all four."""
    declared: Object = schema.get("properties") or {}
    if not schema.get("x-kubernetes-embedded-resource"):
        return declared
    own = declared.get("metadata", {}).get("properties") or {}
    parts = (*map(declared.get, ("apiVersion", "kind")), *map(own.get, _NAMES["properties"]))
    if all(part and part.get("type") == "string" for part in parts):
        return declared
    metadata = record(**own | _NAMES["properties"]) if is_tolerant else _NAMES
    return declared | {"apiVersion": STRING, "kind": STRING, "metadata": metadata}


def field_of(schema: Object, name: str, is_tolerant: bool = False) -> Object | None:
    """What an expression finds under a name, in an object of this schema."""
    if OPEN in schema:
        return DYN
    key = name if VERBATIM in schema else unescape(name)
    part: Object | None = properties_of(schema, is_tolerant).get(key)
    is_reachable = is_tolerant or VERBATIM in schema or escape(key) in (name, f"__{name}__")
    return part if part is not None and is_reachable and has_type(part) else None


def element_of(schema: Object) -> Object | None:
    """The schema of a list's items or of a map's values."""
    element = schema.get("items" if schema.get("type") == "array" else "additionalProperties")
    return element if isinstance(element, dict) else None


def plain_type(schema: Object) -> Type | None:
    """The type of anything but a list, a map or an object."""
    if CEL_TYPE in schema:
        named: Type = schema[CEL_TYPE]
        return named
    if schema.get("x-kubernetes-int-or-string"):
        return DYNAMIC
    name = _SCALARS.get(schema.get("type", ""))
    if name == "string":
        name = _FORMATS.get(schema.get("format", ""), name)
    return Type(name) if name else None


def has_type(schema: Object) -> bool:
    """Expressions cannot see a value whose schema gives it no type."""
    if plain_type(schema):
        return True
    element = element_of(schema)
    return has_type(element) if element is not None else schema.get("type") == "object"


def escape(key: str) -> str:
    if _RESERVED.fullmatch(f"__{key}__"):
        return f"__{key}__"
    return re.sub(r"__|[-./]", lambda match: f"__{_ESCAPE_NAMES[match[0]]}__", key)


def unescape(name: str) -> str:
    """The property that an expression means by `x__dash__y` or `__namespace__`."""
    if reserved := _RESERVED.fullmatch(name):
        return reserved[1]
    return _ESCAPE.sub(lambda match: _ESCAPES[match[1]], name)


def min_serialized_size(schema: Object) -> int:
    """The fewest bytes of JSON that a value takes, which bounds how many a request holds."""
    kind = schema.get("type")
    if kind == "string":
        return _SHORTEST_FORMATS.get(schema.get("format", ""), 2)
    if kind not in ("object", "array"):
        return 4 if kind == "boolean" else 1
    declared = properties_of(schema)
    return 2 + sum(
        len(name) + 4 + min_serialized_size(declared[name])
        for name in set(schema.get("required") or ())
        if name in declared and "default" not in declared[name] and has_type(declared[name])
    )


def max_size(schema: Object) -> int:
    """The most that `size()` could be. It is 0 for a value that has none."""
    if SIZE in schema:
        return int(schema[SIZE])
    if schema.get("type") == "string" and schema.get("format") in _LONGEST_FORMATS:
        return _LONGEST_FORMATS[schema["format"]]
    element = element_of(schema)
    if element is not None:
        limit, overhead = ("maxItems", 1) if "items" in schema else ("maxProperties", 6)
        fitting = (_LARGEST_REQUEST - 2) // (min_serialized_size(element) + overhead)
        return max(0, int(schema.get(limit, fitting)))
    kind = plain_type(schema)
    if kind is None or kind.name not in ("string", "bytes", "dyn"):
        return 0
    if "maxLength" in schema:
        return max(0, int(schema["maxLength"])) * (1 if kind.name == "bytes" else 4)
    words = schema.get("enum") or () if kind.name == "string" else ()
    lengths = (len(word.encode()) if isinstance(word, str) else 0 for word in words)
    return max(lengths, default=_LARGEST_REQUEST - 2)


def _duration(text: str) -> Duration:
    """The `duration` format also has days and weeks."""
    hours = _LONG_UNITS.sub(lambda m: f"{int(m[1]) * (168 if m[2] == 'w' else 24)}h", text)
    return Duration(parse_nanoseconds(hours.replace(" ", "")))


_NOT_AN_INT = ValueFault("invalid data, expected int, got float64")
_FROM_TEXT: dict[str, Convert] = {
    "bytes": base64.urlsafe_b64decode,
    Duration.type_name: _duration,
    Timestamp.type_name: Timestamp.parse,
}


def converter(schema: Object) -> Convert | None:
    """Turns JSON into the values that the schema promises. None if it is so already.

    A value that does not fit is left alone, and fails in whatever operation meets it.
    """
    if OPTIONAL in schema:
        inner = converter(schema[OPTIONAL]) or (lambda value: value)
        return lambda value: NOTHING if value is None else Maybe(True, inner(value))
    if AS_IT_IS in schema:
        return None
    kind = plain_type(schema)
    if kind is None:
        return _list_converter(schema) if schema.get("type") == "array" else _map_converter(schema)
    if kind.name == "double":
        return lambda value: float(value) if type(value) is int else value
    if kind.name == "int":
        return lambda value: _NOT_AN_INT if type(value) is float else value
    if kind.name not in _FROM_TEXT:
        return None

    def from_text(value: Any) -> Any:
        with suppress(ValueError, EvalError):
            return _FROM_TEXT[kind.name](value) if isinstance(value, str) else value
        return value

    return from_text


def _list_converter(schema: Object) -> Convert | None:
    convert = converter(element_of(schema) or DYN)
    keyed = schema.get("x-kubernetes-list-type") in ("set", "map")
    keys = tuple(schema.get("x-kubernetes-list-map-keys") or ())

    def convert_list(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        items = map(convert, value) if convert else value
        return KeyedList(items, keys) if keyed else list(items)

    return convert_list if convert or keyed else None


def _map_converter(schema: Object) -> Convert | None:
    declared = schema.get("properties") or {}
    converters = {name: found for name, part in declared.items() if (found := converter(part))}
    nullable = {name for name, part in declared.items() if part.get("nullable")}
    others = converter(element_of(schema) or DYN)

    def convert_map(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        # A field that is null counts as absent.
        return {
            name: convert(part) if (convert := converters.get(name, others)) else part
            for name, part in value.items()
            if part is not None or name not in nullable
        }

    return convert_map if converters or nullable or others else None
