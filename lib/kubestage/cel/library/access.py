"""Indexing, membership, size, and optional values."""

from typing import Any

from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.library.overloads import declare, implement
from kubestage.cel.values import NOTHING, NUMBERS, Duration, Maybe, Opaque, equal


def find(container: Any, key: Any) -> Maybe:
    """`container[?key]`, which passes through an optional container."""
    if isinstance(container, Maybe):
        return find(container.value, key) if container.present else NOTHING
    if isinstance(container, dict):
        return Maybe(True, container[key]) if _has_key(key, container) else NOTHING
    if not isinstance(container, list):
        return NOTHING
    if type(key) not in NUMBERS or key % 1:
        raise no_overload()
    return Maybe(True, container[int(key)]) if 0 <= key < len(container) else NOTHING


def _index(container: Any, key: Any) -> Any:
    found = find(container, key)
    if isinstance(container, Maybe):
        return found
    if found.present:
        return found.value
    raise ValueFault(
        f"{'index out of bounds' if isinstance(container, list) else 'no such key'}: {key}"
    )


def _has_key(key: Any, container: dict[Any, Any]) -> bool:
    return isinstance(key, str | int | float) and key in container


def _contains(wanted: Any, items: list[Any]) -> bool:
    return wanted in items if type(wanted) is str else any(equal(wanted, item) for item in items)


def _value(held: Maybe) -> Any:
    if not held.present:
        raise ValueFault("optional.none() dereference")
    return held.value


def _unless_zero(value: Any) -> Maybe:
    is_zero = value == Duration(0) if isinstance(value, Opaque) else not value
    return NOTHING if is_zero else Maybe(True, value)


def _unwrap(items: list[Any]) -> list[Any]:
    if not all(isinstance(item, Maybe) for item in items):
        raise no_overload()
    return [item.value for item in items if item.present]


def _insert(built: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    """`transformMap` owns the map that it builds, so it grows in place."""
    for key, value in entries.items():
        if key in built:
            raise ValueFault(f"insert failed: key {key} already exists")
        built[key] = value
    return built


implement("_[_](dyn, dyn) -> dyn", _index)
implement("_[?_](dyn, dyn) -> optional", find)
implement("_?._(dyn, string) -> optional", find)
implement("@in(dyn, list) -> bool", _contains, lambda _, size: size)
implement("@in(dyn, map) -> bool", _has_key)
for _kind in ("string", "bytes", "list", "map"):
    implement(f"size({_kind}) -> int", len)
implement("cel.@mapInsert(map, map) -> map", _insert, lambda _, size: max(1, size))
implement("cel.@mapInsert(map, dyn, dyn) -> map", lambda built, k, v: _insert(built, {k: v}))

implement("optional.of(dyn) -> optional", lambda value: Maybe(True, value))
implement("optional.ofNonZeroValue(dyn) -> optional", _unless_zero)
implement("optional.none() -> optional", lambda: NOTHING)
implement("optional . hasValue() -> bool", lambda held: held.present)
implement("optional . value() -> dyn", _value)
implement("list . first() -> optional", lambda items: find(items, 0))
implement("list . last() -> optional", lambda items: find(items, len(items) - 1))
declare("optional.unwrap(list<optional<T>>) -> list<T>", _unwrap, int)
declare("list<optional<T>> . unwrapOpt() -> list<T>", _unwrap, int)
