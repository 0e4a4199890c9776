"""Values of the wrong type, as rules meet them. They can be older than their schema."""

from typing import Any

from kubestage.api.objects import Object
from kubestage.cel.errors import ValueFault
from kubestage_registry.crds.structure import items_of, member_of

_GO_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool", list: "[]interface {}"}
_EXPECTED: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a map for the provided schema with type=object"),
    "array": ((list,), "an array for the provided schema with type=array"),
    "string": ((str,), "string, got {}"),
    "number": ((int, float), "float, got {}"),
    "integer": ((int,), "int, got {}"),
    "boolean": ((bool,), "bool, got {}"),
}


def go_type(value: object) -> str:
    return "<nil>" if value is None else _GO_TYPES.get(type(value), "map[string]interface {}")


def with_faults(schema: Object | None, value: Any) -> Any:
    """A copy in which each such value fails the expression that reads it."""
    if schema is None or value is None or schema.get("type") not in _EXPECTED:
        return value
    types, expected = _EXPECTED[schema["type"]]
    if type(value) not in types:
        return ValueFault(f"invalid data, expected {expected.format(go_type(value))}")
    if type(value) is list:
        return [with_faults(items_of(schema), item) for item in value]
    if type(value) is dict:
        return {key: with_faults(member_of(schema, key), part) for key, part in value.items()}
    return value
