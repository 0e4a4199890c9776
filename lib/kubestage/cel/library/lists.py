"""Functions of lists, and of lists taken as sets."""

from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import Any

from kubestage.cel.errors import no_overload
from kubestage.cel.library.operators import checked_int, checked_uint
from kubestage.cel.library.overloads import declare, implement
from kubestage.cel.values import NUMBERS, Duration, equal, identity, type_name

_SUMMABLE = ("int", "uint", "double", "duration")
_ORDERED = (*_SUMMABLE, "bool", "timestamp", "string", "bytes")
_ORDERED_NAMES = ("bool", "string", "bytes", "google.protobuf.Timestamp", Duration.type_name)


def _comparable(items: list[Any]) -> list[Any]:
    kinds = {type_name(item) for item in items if type(item) not in NUMBERS}
    if kinds and (len(set(map(type, items))) > 1 or kinds.pop() not in _ORDERED_NAMES):
        raise no_overload()
    return items


def _extreme(choose: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    def run(items: list[Any]) -> Any:
        if not items:
            raise ValueError(f"{choose.__name__} called on empty list")
        return choose(_comparable(items))

    return run


def _sum(items: list[Any]) -> Any:
    match sorted(set(map(type_name, items))):
        case [] | ["int"]:
            return checked_int(sum(items))
        case ["uint"]:
            return checked_uint(sum(items))
        case ["double"]:
            return sum(items)
        case [Duration.type_name]:
            return Duration(sum(item.nanoseconds for item in items))
    raise no_overload()


def _is_sorted(items: list[Any]) -> bool:
    return not any(left > right for left, right in pairwise(_comparable(items)))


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
    return 10 * len(items) + sum(inner)


def _distinct(items: list[Any]) -> list[Any]:
    first: dict[Hashable, Any] = {}
    for item in items:
        first.setdefault(identity(item), item)
    return list(first.values())


def _sort_by(items: list[Any], keys: list[Any]) -> list[Any]:
    return [items[at] for at in sorted(range(len(items)), key=_comparable(keys).__getitem__)]


def _members(items: list[Any]) -> set[Hashable]:
    return set(map(identity, items))


def _each(size: int, *_: int) -> int:
    return size


def _pairs(left: int, right: int) -> int:
    return 1 + left * right


for _kind in _ORDERED:
    declare(f"list<{_kind}> . isSorted() -> bool", _is_sorted, _each)
    declare(f"list<{_kind}> . min() -> {_kind}", _extreme(min), _each)
    declare(f"list<{_kind}> . max() -> {_kind}", _extreme(max), _each)
for _kind in _SUMMABLE:
    declare(f"list<{_kind}> . sum() -> {_kind}", _sum, _each)
implement("indexOf(list, dyn) -> int", lambda items, item: _positions(items, item)[0], _each)
implement("lastIndexOf(list, dyn) -> int", lambda items, item: _positions(items, item)[-1], _each)

implement("slice(list, int, int) -> list", _slice, _each)
implement("flatten(list) -> list", _flatten, output_size=_flat_size)
implement("flatten(list, int) -> list", _flatten, output_size=_flat_size)
implement("distinct(list) -> list", _distinct, _each)
implement("reverse(list) -> list", lambda items: items[::-1], _each)
implement("sort(list) -> list", lambda items: sorted(_comparable(items)), _each)
implement("@sortByAssociatedKeys(list, list) -> list", _sort_by, _each)
implement("lists.range(int) -> list", lambda n: list(range(n)), output_size=lambda n: 10 * n)

implement("sets.contains(list, list) -> bool", lambda a, b: _members(a) >= _members(b), _pairs)
implement("sets.equivalent(list, list) -> bool", lambda a, b: _members(a) == _members(b), _pairs)
implement(
    "sets.intersects(list, list) -> bool", lambda a, b: bool(_members(a) & _members(b)), _pairs
)
