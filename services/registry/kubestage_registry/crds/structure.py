"""The vocabulary of a structural schema."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from kubestage.api.objects import Object
from kubestage.cel.patterns import compile_pattern as compile_pattern

KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
EMBEDDED = "x-kubernetes-embedded-resource"
INT_OR_STRING = "x-kubernetes-int-or-string"
LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"
MAP_TYPE = "x-kubernetes-map-type"
RULES = "x-kubernetes-validations"

RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")
NO_FIELD = "<nil>"
"""The `field` of a cause that is about the whole object."""

_PATH_TOKEN = re.compile(r"[.\[\]]|'.*?(?:(?<!\\)'|$)|[^.\[\]]+", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def properties_of(schema: Object) -> dict[str, Object]:
    return schema.get("properties") or {}


def items_of(schema: Object) -> Object | None:
    items = schema.get("items")
    return items if isinstance(items, dict) else None


def values_of(schema: Object) -> Object | None:
    """The schema of a map's values."""
    values = schema.get("additionalProperties")
    return values if isinstance(values, dict) else None


def member_of(schema: Object, key: str) -> Object | None:
    return properties_of(schema).get(key, values_of(schema))


def children(schema: Object) -> Iterator[tuple[str, Object]]:
    """The schemas of a value's parts, each with the step that leads to it in the definition."""
    if (items := items_of(schema)) is not None:
        yield "items", items
    for name, part in properties_of(schema).items():
        yield f"properties[{name}]", part
    if (values := values_of(schema)) is not None:
        yield "additionalProperties", values


def alternatives(schema: Object) -> Iterator[tuple[str, Object]]:
    """The further schemas that the value itself is tested against."""
    for junctor in ("allOf", "anyOf", "oneOf"):
        for index, branch in enumerate(schema.get(junctor, ())):
            yield f"{junctor}[{index}]", branch
    if "not" in schema:
        yield "not", schema["not"]


def walk(schema: Object) -> Iterator[Object]:
    pending = [schema]
    while pending:
        yield (node := pending.pop())
        pending += [part for _, part in (*children(node), *alternatives(node))]


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def fingerprint(value: Any) -> bytes:
    """Equal for equal JSON values. Python's own equality takes `true` for 1."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def list_key(item: Object, keys: list[str]) -> bytes:
    """What identifies an item of a list whose type is `map`."""
    return fingerprint({key: item[key] for key in keys if key in item})


def follow(schema: Object, path: str, *, brackets: bool) -> tuple[str, Object]:
    """Where a path such as `.spec['a.b']` leads: as causes show it, and its schema there.

    Raises ValueError.
    """
    shown, tokens = "", iter(_PATH_TOKEN.findall(path))

    def following() -> str:
        if (token := next(tokens, None)) is None:
            raise ValueError("unexpected end of JSON path")
        return str(token)

    for mark in tokens:
        if mark == "[" and not brackets:
            raise ValueError("array notation is not allowed")
        if mark not in (".", "["):
            raise ValueError(f"expected [ or . but got: {mark}")
        name = following() if mark == "." else _unquoted(following())
        shown += f".{name}" if properties_of(schema) else f"[{name}]"
        member = properties_of(schema).get(name) if properties_of(schema) else values_of(schema)
        if member is None:
            raise ValueError("does not refer to a valid field")
        if mark == "[" and (closing := following()) != "]":
            raise ValueError(f"expected ] but got {closing}")
        schema = member
    return shown, schema


def _unquoted(token: str) -> str:
    if not re.fullmatch(r"'(?:[^\\]|\\[abfnrtv'\\])*'", token):
        raise ValueError(f"expected single quoted string but got {token}")
    return re.sub(r"\\(.)", lambda escape: _CONTROLS.get(escape[1], escape[1]), token[1:-1])
