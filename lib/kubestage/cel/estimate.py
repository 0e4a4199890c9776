"""The most that an expression could cost, from the sizes that its schemas allow.

kube-apiserver refuses a definition by this figure, so its reckoning is followed where it is rough
too: a size that it cannot trace is as large as can be.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.cel import schemas
from kubestage.cel.evaluator import LIST_COST, MAP_COST, STRUCT_COST
from kubestage.cel.macros import UNUSED
from kubestage.cel.pricing import ENDLESS, UNKNOWN, Size, Sized, price
from kubestage.cel.tree import Node, Type
from kubestage.cel.values import Duration, Timestamp

_SCALARS = {"bool", "double", "int", "uint", Duration.type_name, Timestamp.type_name}
_LOST: Object = {}
"""The schema of a path that leads out of the schemas."""


class _Entries(NamedTuple):
    """The sizes inside a list or a map that the expression itself builds."""

    form: str
    keys: Size
    values: Size


def _either(first: _Entries | None, second: _Entries | None) -> _Entries | None:
    if first is None or second is None:
        return None
    return _Entries(first.form, first.keys | second.keys, first.values | second.values)


@dataclass(frozen=True)
class Bound:
    cost: int = 0
    size: Size | None = None
    schema: Object | None = None
    """None for a value that no path leads to."""
    entries: _Entries | None = None


Scope = Mapping[str, Bound]


def estimate(root: Node, variables: Mapping[str, Object]) -> Bound:
    return _Estimator(variables).bound(root, {})


def _is_scalar(kind: Type) -> bool:
    return _is_scalar(kind.parameters[0]) if kind.name == "optional_type" else kind.name in _SCALARS


class _Estimator:
    def __init__(self, variables: Mapping[str, Object]) -> None:
        self._variables = variables
        # In a definition's rules, every path is taken to begin at `self`, whatever it begins with.
        self._origin = variables.get("self", _LOST)

    def bound(self, node: Node, scope: Scope) -> Bound:
        offloop.charge(5)
        found = self._bound(node, scope)
        size = found.size if node.form != "name" else None
        if size is None and found.schema:
            size = Size(0, schemas.max_size(found.schema))
        if size is None and _is_scalar(node.type):
            size = Size(1, 1)
        return replace(found, cost=min(found.cost, ENDLESS), size=size or found.size)

    def _below(self, outer: Object | None, step: str) -> Object:
        """`step` is a field, `@keys`, or `@items` for a list's items or a map's values."""
        if outer is None:
            return self._origin
        element = schemas.element_of(outer)
        if step == "@items" or (step != "@keys" and schemas.ANY_FIELD in outer):
            return element or _LOST
        if step == "@keys":
            is_map = element is not None and outer["type"] == "object"
            return outer.get(schemas.KEYS, schemas.UNSIZED) if is_map else _LOST
        is_escaped = schemas.escape(schemas.unescape(step)) == step
        return (is_escaped and element is None and schemas.field_of(outer, step)) or _LOST

    def _bound(self, node: Node, scope: Scope) -> Bound:
        if node.form == "constant":
            length = len(node.value) if isinstance(node.value, str | bytes) else 1
            return Bound(0, Size(length, length))
        if node.form == "name":
            if node.value in scope:
                return replace(scope[node.value], cost=1)
            return Bound(1, None, self._origin or self._variables.get(node.value, _LOST))
        if node.form == "loop":
            return self._loop(node, scope)
        parts = [self.bound(part, scope) for part in node.parts]
        cost = sum(part.cost for part in parts)
        if node.form == "select":
            owner = node.parts[0].type
            cost += owner.name == "map" or owner.is_object
            return Bound(cost, None, self._below(parts[0].schema, node.value))
        if node.form == "call":
            return self._call(node, parts, cost)
        if node.form in ("has", "struct"):
            return Bound(cost + (STRUCT_COST if node.form == "struct" else 0))
        sizes = [part.size or UNKNOWN for part in parts]
        keys, values = ([Size(1, 1)], sizes) if node.form == "list" else (sizes[::2], sizes[1::2])
        inside = (reduce(Size.__or__, each or [Size(0, 0)]) for each in (keys, values))
        cost += LIST_COST if node.form == "list" else MAP_COST
        return Bound(cost, Size(len(values), len(values)), None, _Entries(node.form, *inside))

    def _call(self, node: Node, parts: list[Bound], cost: int) -> Bound:
        if node.value in ("_&&_", "_||_"):
            return Bound(cost)
        if node.value == "dyn":
            return Bound(cost + 1, parts[0].size, None, parts[0].entries)
        if node.value == "_?_:_":
            condition, then, otherwise = parts
            size = (then.size or UNKNOWN) | (otherwise.size or UNKNOWN)
            cost = condition.cost + max(then.cost, otherwise.cost)
            return Bound(cost, size, None, _either(then.entries, otherwise.entries))
        if node.value == "_[_]" and node.overloads[0].parameters[0].name in ("list", "map"):
            inside = parts[0].entries
            return Bound(cost + 1, inside and inside.values, self._below(parts[0].schema, "@items"))
        arguments = [self._sized(*each) for each in zip(node.parts, parts, strict=True)]
        prices = [price(node.value, overload, arguments) for overload in node.overloads]
        sizes = [size for _, size in prices if size is not None]
        if sizes and prices[0][1] is None and _is_scalar(node.type):
            sizes.append(Size(1, 1))
        entries = _either(parts[0].entries, parts[1].entries) if node.value == "_+_" else None
        cost += max(each for each, _ in prices)
        return Bound(cost, reduce(Size.__or__, sizes) if sizes else None, None, entries)

    def _sized(self, node: Node, bound: Bound) -> Sized:
        items = bound.schema is not None and self._below(bound.schema, "@items")
        return Sized(
            node, bound.size or UNKNOWN, Size(0, schemas.max_size(items)) if items else UNKNOWN
        )

    def _loop(self, node: Node, scope: Scope) -> Bound:
        source, start = (self.bound(part, scope) for part in node.parts[:2])
        *names, total = node.value
        outer = {**scope, total: start}
        result = self.bound(node.parts[4], outer)
        cost = source.cost + start.cost + result.cost
        if names == [UNUSED]:
            return Bound(cost, result.size, None, result.entries)
        inside = source.entries
        is_list = (inside.form if inside else node.parts[0].type.name) == "list"
        place = "@indices" if is_list else "@keys"
        key = Bound(0, inside and inside.keys, self._below(source.schema, place))
        value = Bound(0, inside and inside.values, self._below(source.schema, "@items"))
        variables = (value,) if is_list and len(names) == 1 else (key, value)
        inner = outer | dict(zip(names, variables, strict=False))
        going, step = (self.bound(part, inner) for part in node.parts[2:4])
        count = source.size or UNKNOWN
        cost += count.most * (going.cost + step.cost)
        if node.parts[1].form == "constant":
            return Bound(cost, start.size)
        return Bound(cost, count, None, step.entries)
