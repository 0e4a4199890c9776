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

_PATH_STEP = re.compile(r"\.([^.\[\]]+)|\['((?:[^'\\]|\\.)*)'\]")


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
    shown, position = "", 0
    while position < len(path):
        step = _PATH_STEP.match(path, position)
        if not step or (step[1] is None and not brackets):
            form = ".name or ['name']" if brackets else ".name"
            raise ValueError(f"each step must look like {form}")
        name, position = step[1] or re.sub(r"\\(.)", r"\1", step[2]), step.end()
        shown += f".{name}" if properties_of(schema) else f"[{name}]"
        if (member := member_of(schema, name)) is None:
            raise ValueError("does not refer to a valid field")
        schema = member
    return shown, schema
