"""Indexing, membership, size, and optional values."""

from functools import partial
from typing import Any

from kubestage.api.quoting import bare
from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.library.overloads import implement
from kubestage.cel.values import (
    NOTHING,
    NUMBERS,
    Duration,
    Maybe,
    Opaque,
    Timestamp,
    equal,
    go_name,
    type_name,
)

_FIRST_MOMENT = Timestamp.parse("0001-01-01")


def check_key(key: Any) -> None:
    if not isinstance(key, str | int | float):
        raise ValueFault(f"invalid qualifier type: {go_name(key)}")


def find(container: Any, key: Any) -> Maybe:
    """`container[?key]`, which passes through an optional container."""
    if isinstance(container, Maybe):
        return find(container.value, key) if container.present else NOTHING
    check_key(key)
    if isinstance(container, dict):
        return Maybe(True, container[key]) if _has_key(key, container) else NOTHING
    if not isinstance(container, list):
        return NOTHING
    if type(key) not in NUMBERS:
        raise ValueFault(f"unsupported index type '{type_name(key)}' in list")
    if key % 1:
        raise ValueFault(f"unsupported index value {bare(key)} in list")
    return Maybe(True, container[int(key)]) if 0 <= key < len(container) else NOTHING


def _index(container: Any, key: Any) -> Any:
    found = find(container, key)
    if isinstance(container, Maybe):
        return found
    if type(found.value) is ValueFault:
        raise ValueFault(*found.value.args)
    if found.present:
        return found.value
    raise ValueFault(
        f"{'index out of bounds' if isinstance(container, list) else 'no such key'}: {bare(key)}"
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
    is_zero = value in (Duration(0), _FIRST_MOMENT) if isinstance(value, Opaque) else not value
    return NOTHING if is_zero else Maybe(True, value)


def _unwrap(name: str, items: list[Any]) -> list[Any]:
    if items and not isinstance(items[0], Maybe):
        raise ValueFault(f"no such overload: {name}(list)")
    if not all(isinstance(item, Maybe) for item in items):
        raise no_overload()
    return [item.value for item in items if item.present]


def _insert(built: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    """`transformMap` owns the map that it builds, so it grows in place."""
    for key, value in entries.items():
        if key in built:
            raise ValueFault(f"insert failed: key {bare(key)} already exists")
        built[key] = value
    return built


for _container, _key in (("list<V>", "int"), ("map<K,V>", "K")):
    implement(f"_[_]({_container}, {_key}) -> V", _index, takes_anything=True)
for _container, _key in (("list<V>", "int"), ("map<K,V>", "K")):
    implement(f"_[_](optional<{_container}>, {_key}) -> optional<V>", _index, takes_anything=True)
    for _held in (_container, f"optional<{_container}>"):
        implement(f"_[?_]({_held}, {_key}) -> optional<V>", find, takes_anything=True)
implement("_?._(dyn, string) -> optional<V>", find)
implement("@in(T, list<T>) -> bool", _contains, lambda _, items: len(items))
implement("@in(K, map<K,V>) -> bool", _has_key)
for _kind in ("bytes", "list<T>", "map<K,V>", "string"):
    implement(f"size({_kind}) -> int", len)
    implement(f"{_kind} . size() -> int", len)
implement("cel.@mapInsert(map<K,V>, K, V) -> map<K,V>", lambda built, k, v: _insert(built, {k: v}))
implement("cel.@mapInsert(map<K,V>, map<K,V>) -> map<K,V>", _insert, work=lambda _, new: len(new))

implement("optional.of(V) -> optional<V>", lambda value: Maybe(True, value))
implement("optional.ofNonZeroValue(V) -> optional<V>", _unless_zero)
implement("optional.none() -> optional<V>", lambda: NOTHING)
implement("optional<V> . hasValue() -> bool", lambda held: held.present)
implement("optional<V> . value() -> V", _value)
implement("list<V> . first() -> optional<V>", lambda items: find(items, 0))
implement("list<V> . last() -> optional<V>", lambda items: find(items, len(items) - 1))
implement(
    "optional.unwrap(list<optional<V>>) -> list<V>", partial(_unwrap, "optional.unwrap"), work=len
)
implement("list<optional<V>> . unwrapOpt() -> list<V>", partial(_unwrap, "unwrapOpt"), work=len)
# The evaluator runs these itself, since they leave an argument unevaluated.
for _signature in (
    "_?_:_(bool, T, T) -> T",
    "@not_strictly_false(bool) -> bool",
    "optional<V> . or(optional<V>) -> optional<V>",
    "optional<V> . orValue(V) -> V",
):
    implement(_signature, no_overload)
