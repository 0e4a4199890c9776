"""Quantities and semantic versions."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from kubestage.api.quantity import parse_quantity
from kubestage.cel.library.overloads import declare, declare_parser
from kubestage.cel.values import INT64, Opaque

_NUMBER = r"0|[1-9][0-9]{0,18}"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER})\.({_NUMBER})\.({_NUMBER})(?:-({_LABEL}(?:\.{_LABEL})*))?"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


@dataclass(frozen=True, order=True)
class Quantity(Opaque):
    type_name = "kubernetes.Quantity"
    amount: Fraction

    def is_integer(self) -> bool:
        return self.amount.denominator == 1 and self.amount.numerator in INT64

    def as_integer(self) -> int:
        if not self.is_integer():
            raise ValueError("cannot convert value to integer")
        return self.amount.numerator


@dataclass(frozen=True, order=True)
class Semver(Opaque):
    type_name = "kubernetes.Semver"
    major: int
    minor: int
    patch: int
    is_release: bool
    labels: tuple[tuple[bool, int, str], ...]
    """Numbers sort before words."""


def _semver(text: str, normalize: bool = False) -> Semver:
    if normalize:
        parts = [re.sub(r"^0+(?=[0-9])", "", part) for part in text.removeprefix("v").split(".", 2)]
        text = ".".join([*parts, "0", "0"][:3])
    match = _SEMVER.fullmatch(text)
    if not match:
        raise ValueError("not a semantic version of the form MAJOR.MINOR.PATCH")
    labels = tuple(
        (False, int(label), "") if label.isdigit() else (True, 0, label)
        for label in (match[4].split(".") if match[4] else ())
    )
    return Semver(int(match[1]), int(match[2]), int(match[3]), not labels, labels)


def _amount(value: Quantity | int) -> Fraction | int:
    return value.amount if isinstance(value, Quantity) else value


def _compare(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


_Q, _V = Quantity.type_name, Semver.type_name

declare_parser("quantity", "isQuantity", _Q, lambda text: Quantity(parse_quantity(text)))
declare(f"{_Q} . isInteger() -> bool", Quantity.is_integer)
declare(f"{_Q} . asInteger() -> int", Quantity.as_integer)
declare(f"{_Q} . asApproximateFloat() -> double", lambda value: float(value.amount))
declare(f"sign({_Q}) -> int", lambda value: _compare(value.amount, 0))
declare(f"{_Q} . sign() -> int", lambda value: _compare(value.amount, 0))
for _other in (_Q, "int"):
    declare(f"{_Q} . add({_other}) -> {_Q}", lambda a, b: Quantity(a.amount + _amount(b)))
    declare(f"{_Q} . sub({_other}) -> {_Q}", lambda a, b: Quantity(a.amount - _amount(b)))

declare_parser("semver", "isSemver", _V, _semver)
declare_parser("semver", "isSemver", _V, _semver, "bool")
declare(f"{_V} . major() -> int", lambda version: version.major)
declare(f"{_V} . minor() -> int", lambda version: version.minor)
declare(f"{_V} . patch() -> int", lambda version: version.patch)

for _kind in (_Q, _V):
    declare(f"{_kind} . isGreaterThan({_kind}) -> bool", lambda left, right: left > right)
    declare(f"{_kind} . isLessThan({_kind}) -> bool", lambda left, right: left < right)
    declare(f"{_kind} . compareTo({_kind}) -> int", _compare)
