"""Conversions between the standard types."""

import math
import re
from decimal import Decimal
from typing import Any

from kubestage.api.booleans import parse_bool
from kubestage.cel.library.operators import checked_int, checked_uint
from kubestage.cel.library.overloads import implement, scan
from kubestage.cel.values import SECOND, TypeValue, type_name

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")


def _unconvertible(target: str) -> ValueError:
    return ValueError(f"type conversion error from 'string' to '{target}'")


def _whole(value: str | float, target: str) -> int:
    if isinstance(value, str) and not _INTEGER.fullmatch(value):
        raise _unconvertible(target)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("integer overflow")
    return int(value)


def _double(text: str) -> float:
    try:
        if text.isascii() and text == text.strip() and "_" not in text:
            return float(text)
    except ValueError:
        pass
    raise _unconvertible("double")


def _boolean(text: str) -> bool:
    if (value := parse_bool(text)) is None:
        raise _unconvertible("bool")
    return value


def double_text(value: float) -> str:
    """The fewest digits that read back the same, with an exponent from a million up."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
    exact = Decimal(repr(value)).normalize()
    exponent = exact.adjusted()
    if -4 <= exponent < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exponent):f}e{exponent:+03d}"


def _same(value: Any) -> Any:
    return value


for _kind in ("int", "uint", "double", "string"):
    implement(f"int({_kind}) -> int", lambda value: checked_int(_whole(value, "int")))
    implement(f"uint({_kind}) -> uint", lambda value: checked_uint(_whole(value, "uint")))
    implement(f"double({_kind}) -> double", _double if _kind == "string" else float)
implement("int(timestamp) -> int", lambda moment: moment.nanoseconds // SECOND)
implement("int(duration) -> int", lambda duration: duration.nanoseconds)
for _kind in ("string", "int", "uint", "timestamp", "duration"):
    implement(f"string({_kind}) -> string", str)
implement("string(double) -> string", double_text)
implement("string(bool) -> string", lambda value: str(value).lower())
implement("string(bytes) -> string", bytes.decode, scan)
implement("bytes(string) -> bytes", str.encode, scan)
implement("bool(string) -> bool", _boolean)
for _kind in ("bytes", "bool", "dyn", "timestamp", "duration"):
    implement(f"{_kind}({_kind}) -> {_kind}", _same)
implement("type(dyn) -> type", lambda value: TypeValue(type_name(value)))
