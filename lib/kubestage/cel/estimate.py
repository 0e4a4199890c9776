"""The most that an expression could cost, from the sizes that its schemas allow.

A size that cannot be known counts as 1, and as 0 for a loop's variable. That errs towards accepting
an expression, which is safe, since evaluation has its own limit.
"""

from collections.abc import Mapping
from typing import NamedTuple

from kubestage.api.objects import Object
from kubestage.cel import library, schemas
from kubestage.cel.evaluator import LIST_COST, MAP_COST
from kubestage.cel.tree import Node

_KEEP_SIZE = {"lowerAscii", "upperAscii", "substring", "trim", "replace", "split", "dyn", "bytes"}


class Bound(NamedTuple):
    cost: int
    size: int = 1
    schema: Object | None = None


def _of(cost: int, schema: Object | None) -> Bound:
    return Bound(cost, schemas.max_size(schema), schema) if schema else Bound(cost)


def estimate(node: Node, scope: Mapping[str, Object | None]) -> Bound:
    if node.form == "constant":
        return Bound(0, library.size_of(node.value))
    if node.form == "name":
        schema = scope.get(node.value)
        return _of(1, schema) if schema else Bound(1, 0)
    if node.form == "loop":
        return _loop(node, scope)
    parts = [estimate(part, scope) for part in node.parts]
    cost = sum(part.cost for part in parts)
    if node.form == "select":
        outer = parts[0].schema or {}
        field = schemas.properties_of(outer).get(schemas.unescape(node.value))
        return _of(cost + 1, field or schemas.element_of(outer))
    if node.form == "has":
        return Bound(cost)
    if node.form == "list":
        return Bound(cost + LIST_COST, len(parts))
    if node.form == "map":
        return Bound(cost + MAP_COST, len(parts) // 2)
    return _call(node, parts, cost)


def _call(node: Node, parts: list[Bound], cost: int) -> Bound:
    name = node.value
    if name in ("_&&_", "_||_"):
        return Bound(cost)
    if name == "_?_:_":
        condition, *branches = parts
        return Bound(condition.cost + max(b.cost for b in branches), max(b.size for b in branches))
    if name == "_[_]":
        return _of(cost + 1, schemas.element_of(parts[0].schema or {}))
    if name == "isURL":
        # The reference takes no account of the text's length here.
        return Bound(cost + 1)
    sizes = [part.size for part in parts]
    if name == "_+_" and node.type.name == "list":
        return Bound(cost + 1, sum(sizes))
    cost += library.static_cost(name, [part.type for part in node.parts], sizes)
    if name == "_+_" and node.type.name in ("string", "bytes"):
        return Bound(cost, sum(sizes))
    if name == "split" and len(parts) == 3:
        limit = node.parts[2]
        return Bound(cost, limit.value if limit.form == "constant" and limit.value > 0 else 1)
    return Bound(cost, sizes[0] if name in _KEEP_SIZE else 1)


def _loop(node: Node, scope: Mapping[str, Object | None]) -> Bound:
    source, start = (estimate(part, scope) for part in node.parts[:2])
    inner = {**scope, **dict.fromkeys(node.value)}
    *variables, _ = node.value
    if source.schema and (len(variables) == 2 or source.schema.get("type") == "array"):
        inner[variables[-1]] = schemas.element_of(source.schema)
    going, step, result = (estimate(part, inner).cost for part in node.parts[2:])
    cost = source.cost + start.cost + result + source.size * (going + step)
    return Bound(cost, source.size if node.type.name in ("list", "map") else 1)
