"""Functions of lists, and of lists taken as sets."""

import operator
from collections.abc import Callable, Hashable
from functools import partial
from itertools import pairwise
from typing import Any

from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.library.operators import checked_int, checked_uint
from kubestage.cel.library.overloads import Cost, declare, implement
from kubestage.cel.values import NUMBERS, Duration, UInt, equal, identity, type_name

_ZEROS = {"int": 0, "uint": UInt(0), "double": 0.0, "duration": Duration(0)}
_ORDERED = (*_ZEROS, "bool", "timestamp", "string", "bytes")
_ORDERED_NAMES = ("bool", "string", "bytes", "google.protobuf.Timestamp", Duration.type_name)


def _comparable(items: list[Any]) -> list[Any]:
    kinds = {type_name(item) for item in items if type(item) not in NUMBERS}
    if kinds and (len(set(map(type, items))) > 1 or kinds.pop() not in _ORDERED_NAMES):
        raise no_overload()
    return items


def _is_ordered(value: Any) -> bool:
    return type(value) in NUMBERS or type_name(value) in _ORDERED_NAMES


def _ordered_items(name: str, items: list[Any]) -> list[Any]:
    if items and not _is_ordered(items[0]):
        raise ValueFault(f"no such overload: {name}(list)")
    if not all(map(_is_ordered, items)):
        raise no_overload()
    return items


def _exceeds(left: Any, right: Any) -> bool:
    """Values that cannot be compared are passed over."""
    alike = type(left) is type(right) or (type(left) in NUMBERS and type(right) in NUMBERS)
    return alike and bool(left > right)


def _extreme(name: str, items: list[Any]) -> Any:
    if not items:
        raise ValueError(f"{name} called on empty list")
    best = items[0]
    for item in _ordered_items(name, items):
        if _exceeds(best, item) if name == "min" else _exceeds(item, best):
            best = item
    return best


def _sum(zero: Any, items: list[Any]) -> Any:
    match sorted(set(map(type_name, items))):
        case []:
            return zero
        case ["int"]:
            return checked_int(sum(items))
        case ["uint"]:
            return checked_uint(sum(items))
        case ["double"]:
            return sum(items)
        case [Duration.type_name]:
            return Duration(sum(item.nanoseconds for item in items))
    if type(items[0]) not in (*NUMBERS, Duration):
        raise ValueFault("no such overload: sum(list)")
    raise no_overload()


def _is_sorted(items: list[Any]) -> bool:
    _ordered_items("isSorted", items[:1])
    return not any(_exceeds(*_ordered_items("isSorted", list(pair))) for pair in pairwise(items))


def _positions(items: list[Any], wanted: Any) -> list[int]:
    return [position for position, item in enumerate(items) if equal(item, wanted)] or [-1]


def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise ValueError(f"cannot slice({start}, {end}) of a list of {len(items)}")
    return items[start:end]


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise ValueError("level must be non-negative")
    flat = []
    for item in items:
        flat += _flatten(item, depth - 1) if depth and isinstance(item, list) else [item]
    return flat


def _flat_size(items: list[Any], depth: int = 1) -> int:
    inner = (_flat_size(item, depth - 1) for item in items if depth > 0 and isinstance(item, list))
    return len(items) + sum(inner)


def _distinct(items: list[Any]) -> list[Any]:
    first: dict[Hashable, Any] = {}
    for item in items:
        first.setdefault(identity(item), item)
    return list(first.values())


def _sort_by(items: list[Any], keys: list[Any]) -> list[Any]:
    return [items[at] for at in sorted(range(len(items)), key=_comparable(keys).__getitem__)]


def _as_sets(holds: Callable[[Any, Any], bool], left: list[Any], right: list[Any]) -> bool:
    return holds(set(map(identity, left)), set(map(identity, right)))


def _length(items: list[Any], *_: Any) -> int:
    return len(items)


def traversal(value: Any, *_: Any) -> int:
    if isinstance(value, list):
        return sum(map(traversal, value))
    if isinstance(value, dict):
        return sum(map(traversal, value)) + sum(map(traversal, value.values()))
    if isinstance(value, str | bytes):
        return int(len(value.encode() if isinstance(value, str) else value) * 0.1)
    return 1


def _pairs(times: int) -> Cost:
    return lambda left, right: 1 + times * len(left) * len(right)


def _walking(signature: str, run: Callable[..., Any]) -> None:
    declare(signature, run, traversal, work=lambda items, *_: len(items) - traversal(items))


for _kind in _ORDERED:
    _walking(f"list<{_kind}> . isSorted() -> bool", _is_sorted)
    _walking(f"list<{_kind}> . min() -> {_kind}", partial(_extreme, "min"))
    _walking(f"list<{_kind}> . max() -> {_kind}", partial(_extreme, "max"))
for _kind, _zero in _ZEROS.items():
    _walking(f"list<{_kind}> . sum() -> {_kind}", partial(_sum, _zero))
_walking("list<T> . indexOf(T) -> int", lambda items, item: _positions(items, item)[0])
_walking("list<T> . lastIndexOf(T) -> int", lambda items, item: _positions(items, item)[-1])

for _name, _holds, _times in (
    ("contains", operator.ge, 1),
    ("equivalent", operator.eq, 2),
    ("intersects", lambda left, right: not left.isdisjoint(right), 1),
):
    declare(f"sets.{_name}(list<T>, list<T>) -> bool", partial(_as_sets, _holds), _pairs(_times))

# New in 1.34, so not for new expressions, which 1.33 must be able to run after a rollback.
_stored = partial(implement, only_stored=True, work=_length)
_stored("list<T> . slice(int, int) -> list<T>", _slice)
_stored("list<list<T>> . flatten() -> list<T>", _flatten, work=_flat_size)
_stored("list<dyn> . flatten(int) -> list<dyn>", _flatten, work=_flat_size)
_stored("list<T> . distinct() -> list<T>", _distinct)
_stored("list<T> . reverse() -> list<T>", lambda items: items[::-1])
_stored("lists.range(int) -> list<int>", lambda count: list(range(count)), work=int)
for _kind in _ORDERED:
    _stored(f"list<{_kind}> . sort() -> list<{_kind}>", lambda items: sorted(_comparable(items)))
    _stored(f"list<T> . @sortByAssociatedKeys(list<{_kind}>) -> list<T>", _sort_by)
