"""Quantities and semantic versions."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from kubestage.api.quantity import is_written_whole, parse_quantity
from kubestage.api.quoting import quoted
from kubestage.cel.library.overloads import declare, declare_parser
from kubestage.cel.values import INT64, Opaque

_is_digits = re.compile(r"[0-9]*").fullmatch
_is_label = re.compile(r"[0-9A-Za-z-]*").fullmatch


@dataclass(frozen=True, order=True)
class Quantity(Opaque):
    type_name = "kubernetes.Quantity"
    amount: Fraction
    is_whole: bool = field(default=True, compare=False)
    """kube-apiserver goes by how it was written, and not only by its value."""

    def is_integer(self) -> bool:
        return self.is_whole and self.amount.denominator == 1 and self.amount.numerator in INT64

    def plus(self, other: "Quantity | int", sign: int = 1) -> "Quantity":
        added = other if isinstance(other, Quantity) else Quantity(Fraction(other))
        is_whole = all(each.is_whole for each in (self, added) if each.amount)
        return Quantity(self.amount + sign * added.amount, is_whole)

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


def _number(text: str, what: str, subject: str = "") -> int:
    if not _is_digits(text):
        raise ValueError(f"Invalid character(s) found in {what} number {quoted(text)}")
    if len(text) > 1 and text[0] == "0":
        subject = subject or f"{what.title()} number"
        raise ValueError(f"{subject} must not contain leading zeroes {quoted(text)}")
    if not text or int(text[:21]) >= 2**64:
        why = "value out of range" if text else "invalid syntax"
        raise ValueError(f"strconv.ParseUint: parsing {quoted(text)}: {why}")
    return int(text)


def _label(text: str, what: str, if_empty: str) -> str:
    if not text:
        raise ValueError(if_empty)
    if not _is_label(text):
        raise ValueError(f"Invalid character(s) found in {what} {quoted(text)}")
    return text


def _prerelease(text: str) -> tuple[bool, int, str]:
    if _is_digits(_label(text, "prerelease", "Prerelease is empty")):
        return False, _number(text, "prerelease", "Numeric PreRelease version"), ""
    return True, 0, text


def _normalized(text: str) -> str:
    parts = [
        re.sub(r"^(?![0-9])", "0", part.lstrip("0")) if len(part) > 1 else part
        for part in text.removeprefix("v").split(".", 2)
    ]
    if len(parts) < 3 and re.search("[+-]", parts[-1]):
        raise ValueError("short version cannot contain PreRelease/Build meta data")
    return ".".join([*parts, "0", "0"][:3])


def _semver(text: str, normalize: bool = False) -> Semver:
    parts = (_normalized(text) if normalize else text).split(".", 2)
    if len(parts) < 3:
        raise ValueError("No Major.Minor.Patch elements found" if text else "Version string empty")
    rest, plus, build = parts[2].partition("+")
    patch, dash, prerelease = rest.partition("-")
    numbers = _number(parts[0], "major"), _number(parts[1], "minor"), _number(patch, "patch")
    labels = tuple(map(_prerelease, prerelease.split("."))) if dash else ()
    for each in build.split(".") if plus else ():
        _label(each, "build meta data", "Build meta data is empty")
    return Semver(*numbers, not labels, labels)


def _compare(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


_Q, _V = Quantity.type_name, Semver.type_name

declare_parser(
    "quantity",
    "isQuantity",
    _Q,
    lambda text: Quantity(parse_quantity(text), is_written_whole(text)),
)
declare(f"{_Q} . isInteger() -> bool", Quantity.is_integer)
declare(f"{_Q} . asInteger() -> int", Quantity.as_integer)
declare(f"{_Q} . asApproximateFloat() -> double", lambda value: float(value.amount))
declare(f"sign({_Q}) -> int", lambda value: _compare(value.amount, 0))
# Release 0.1.0 took it as a method too.
declare(f"{_Q} . sign() -> int", lambda value: _compare(value.amount, 0), only_stored=True)
for _other in (_Q, "int"):
    declare(f"{_Q} . add({_other}) -> {_Q}", Quantity.plus)
    declare(f"{_Q} . sub({_other}) -> {_Q}", lambda a, b: a.plus(b, -1))

declare_parser("semver", "isSemver", _V, _semver)
declare_parser("semver", "isSemver", _V, _semver, "bool")
declare(f"{_V} . major() -> int", lambda version: version.major)
declare(f"{_V} . minor() -> int", lambda version: version.minor)
declare(f"{_V} . patch() -> int", lambda version: version.patch)

for _kind in (_Q, _V):
    declare(f"{_kind} . isGreaterThan({_kind}) -> bool", lambda left, right: left > right)
    declare(f"{_kind} . isLessThan({_kind}) -> bool", lambda left, right: left < right)
    declare(f"{_kind} . compareTo({_kind}) -> int", _compare)
