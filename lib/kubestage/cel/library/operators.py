"""Arithmetic, comparison and equality."""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from kubestage.cel.library.overloads import implement, size_of, tenths
from kubestage.cel.values import INT64, KeyedList, UInt, equal

_NUMBERS = ("int", "uint", "double")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def checked_int(value: int) -> int:
    if value not in INT64:
        raise ValueError("integer overflow")
    return value


def checked_uint(value: int) -> UInt:
    if not 0 <= value < 2**64:
        raise ValueError("unsigned integer overflow")
    return UInt(value)


def quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    if not right:
        raise ValueError("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: int, right: int) -> int:
    if not right:
        raise ValueError("modulus by zero")
    return left - checked_int(quotient(left, right)) * right if left < 0 else left % abs(right)


def _divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _then(check: Callable[[int], int], compute: Callable[[int, int], int]) -> Callable[..., int]:
    return lambda left, right: check(compute(left, right))


def _concatenate(left: list[Any], right: list[Any]) -> list[Any]:
    if isinstance(left, KeyedList):
        return KeyedList((left.by_key(left) | left.by_key(right)).values(), left.keys)
    return left + right


def _ordered(compare: Callable[[float, float], bool], left: float, right: float) -> bool:
    if math.isnan(left) or math.isnan(right):
        raise ValueError("NaN values cannot be ordered")
    return compare(left, right)


def _shorter(left: Any, right: Any) -> int:
    return tenths(min(size_of(left), size_of(right)))


def _both(left: Any, right: Any) -> int:
    return tenths(len(left) + len(right))


for _sign, _whole, _real in (
    ("+", operator.add, operator.add),
    ("-", operator.sub, operator.sub),
    ("*", operator.mul, operator.mul),
    ("/", quotient, _divide_doubles),
    ("%", _remainder, None),
):
    implement(f"_{_sign}_(int, int) -> int", _then(checked_int, _whole))
    implement(f"_{_sign}_(uint, uint) -> uint", _then(checked_uint, _whole))
    if _real:
        implement(f"_{_sign}_(double, double) -> double", _real)

implement("_+_(string, string) -> string", operator.add, _both)
implement("_+_(bytes, bytes) -> bytes", operator.add, _both)
implement("_+_(list<T>, list<T>) -> list<T>", _concatenate, work=_both)
implement("-_(int) -> int", lambda value: checked_int(-value))
implement("-_(double) -> double", operator.neg)
implement("!_(bool) -> bool", operator.not_)
implement("_==_(T, T) -> bool", equal, _shorter)
implement("_!=_(T, T) -> bool", lambda left, right: not equal(left, right), _shorter)

for _sign, _compare in _ORDERS.items():
    for _left, _right in product(_NUMBERS, repeat=2):
        _run = partial(_ordered, _compare) if "double" in (_left, _right) else _compare
        implement(f"_{_sign}_({_left}, {_right}) -> bool", _run)
    for _kind in ("bool", "string", "bytes", "timestamp", "duration"):
        implement(f"_{_sign}_({_kind}, {_kind}) -> bool", _compare, _shorter)
