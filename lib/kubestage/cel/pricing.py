"""What one call could cost, and how large its result could be, for the estimate."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubestage.cel.library import Overload
from kubestage.cel.library.authorizer import CHECK_COST, selector_cost
from kubestage.cel.tree import Node

ENDLESS = 2**64 - 1
_LONGEST_FORMAT_PATTERN = 128
_ADDRESS_BYTES = 16


class Size(NamedTuple):
    least: int
    most: int

    def __or__(self, other: "Size") -> "Size":
        return Size(min(self.least, other.least), max(self.most, other.most))


UNKNOWN = Size(0, ENDLESS)


class Sized(NamedTuple):
    node: Node
    size: Size
    item: Size
    """Of each item, if it is a list."""


Price = tuple[int, Size | None]


def _scan(length: int, rate: float = 0.1) -> int:
    return min(ENDLESS, math.ceil(min(length, ENDLESS) * rate))


def _size(least: int, most: int) -> Size:
    return Size(min(least, ENDLESS), min(most, ENDLESS))


def _read(text: Sized, *_: Sized) -> Price:
    return _scan(text.size.most), None


def _copy(text: Sized, *_: Sized) -> Price:
    return _scan(text.size.most), text.size


def _compare(left: Sized, right: Sized) -> Price:
    return _scan(min(left.size.most, right.size.most)), None


def _equal(left: Sized, right: Sized) -> Price:
    name = left.node.type.name
    if name != right.node.type.name or not name.startswith(("net.", "kubernetes.")):
        return _compare(left, right)
    lengths = {"kubernetes.NamedFormat": 64, "kubernetes.URL": right.size.most % ENDLESS or 1}
    return _scan(lengths.get(name, 1)), None


def _sum(left: Sized, right: Sized) -> Size:
    return _size(left.size.least + right.size.least, left.size.most + right.size.most)


def _search(text: Sized, pattern: Sized, *_: Sized) -> int:
    return _scan(text.size.most + 1) * _scan(pattern.size.most, 0.25)


def _each_item(items: Sized, *_: Sized) -> Price:
    if not (inner := items.node.type.parameters):
        return _read(items)
    reading = _scan(items.item.most) if inner[0].name in ("string", "bytes") else 0
    return items.size.most * (1 + reading), None


def _replaced(length: int, old: int, new: int, keeps_length: bool) -> int:
    if not old:
        return (length + 1) * new + length
    return length if keeps_length else math.ceil(length / old) * new


def _replace(text: Sized, old: Sized, new: Sized, *_: Sized) -> Price:
    (shortest, longest), olds, news = text.size, old.size, new.size
    least = _replaced(shortest, olds.most, news.least, olds.most <= news.least)
    most = _replaced(longest, olds.least, news.most, news.most <= olds.least)
    return _scan(longest, 0.2), _size(least, most)


def _split(text: Sized, _: Sized, limit: Sized | None = None) -> Price:
    is_limited = limit is not None and limit.node.form == "constant"
    most = limit.node.value % 2**64 if limit and is_limited else text.size.most
    return _scan(text.size.most, 0.2), Size(0, most)


def _join(items: Sized, separator: Sized | None = None) -> Price:
    item = items.item if items.node.type.parameters else Size(0, 0)
    between = separator.size if separator else Size(0, 0)
    each_end = zip(items.size, item, between, strict=True)
    size = _size(*(count * one + max(0, count - 1) * gap for count, one, gap in each_end))
    return _scan(size.most), size


def _pairs(times: int) -> Callable[[Sized, Sized], Price]:
    return lambda left, right: (left.size.most * right.size.most * times + 1, None)


def _scaled(rate: float, least: float, most: int, added: int = 0) -> Callable[[Sized], Price]:
    return lambda text: (
        _scan(text.size.most, rate),
        _size(int(text.size.least * least) + added, text.size.most * most % 2**64 + added),
    )


def _fixed(cost: int) -> Callable[..., Price]:
    return lambda *_: (cost, None)


def _and_parsing(cost: int) -> Callable[..., Price]:
    return lambda _, text: (cost + _scan(text.size.most), None)


_CONTAINS_IP = _scan(2 * _ADDRESS_BYTES)
_CONTAINS_CIDR = _CONTAINS_IP + _scan(_ADDRESS_BYTES) + 1
# By name, or by name and the types of the parameters.
_PRICED: tuple[tuple[str, Callable[..., Price]], ...] = (
    ("isSorted sum max min indexOf lastIndexOf", _each_item),
    ("url jsonpatch.escapeKey lowerAscii upperAscii substring trim", _copy),
    ("format cidr isIP isCIDR ip(string) quantity isQuantity semver isSemver", _read),
    ("ip.isCanonical", lambda text: (_scan(text.size.most, 0.2), None)),
    ("replace", _replace),
    ("split", _split),
    ("join", _join),
    ("find findAll", lambda text, *more: (_search(text, *more), Size(0, text.size.most))),
    (".matches", lambda *arguments: (_search(*arguments), None)),
    ("contains", lambda text, part: (_scan(text.size.most) * _scan(part.size.most), None)),
    ("startsWith endsWith", lambda _, affix: _read(affix)),
    ("bytes(string)", _scaled(0.1, 1, 4)),
    ("string(bytes)", _scaled(0.1, 0.25, 1)),
    ("strings.quote", _scaled(0.1, 1, 2, 2)),
    ("_==_", _equal),
    ("_!=_", _compare),
    *(
        (f"_{sign}_(string,string) _{sign}_(bytes,bytes)", _compare)
        for sign in ("<", "<=", ">", ">=")
    ),
    ("_+_(string,string) _+_(bytes,bytes)", lambda a, b: (_scan(_sum(a, b).most), _sum(a, b))),
    ("_+_(list,list)", lambda left, right: (1, _sum(left, right))),
    ("@in(T,list)", lambda _, items: (items.size.most, None)),
    ("sets.contains sets.intersects", _pairs(1)),
    ("sets.equivalent", _pairs(2)),
    ("containsIP", _fixed(_CONTAINS_IP)),
    ("containsIP(net.CIDR,string)", _and_parsing(_CONTAINS_IP)),
    ("containsCIDR", _fixed(_CONTAINS_CIDR)),
    ("containsCIDR(net.CIDR,string)", _and_parsing(_CONTAINS_CIDR)),
    ("validate", lambda _, text: (_scan(text.size.most) * _LONGEST_FORMAT_PATTERN // 4, None)),
    ("check", _fixed(CHECK_COST)),
    ("fieldSelector labelSelector", lambda _, text: (selector_cost(text.size.most), None)),
)
_PRICES = {key: function for keys, function in _PRICED for key in keys.split()}


def price(name: str, overload: Overload, arguments: Sequence[Sized]) -> Price:
    typed = f"{name}({','.join(kind.name for kind in overload.parameters)})"
    for key in (typed, f".{name}" if overload.is_member else "", name):
        if key in _PRICES:
            return _PRICES[key](*arguments)
    return 1, None
