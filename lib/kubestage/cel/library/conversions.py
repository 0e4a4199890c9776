"""Conversions between the standard types."""

import math
import re
from typing import Any

from kubestage.api.booleans import parse_bool
from kubestage.api.quoting import float_text
from kubestage.cel.library.operators import checked_int, checked_uint
from kubestage.cel.library.overloads import implement, scan
from kubestage.cel.values import INT64, SECOND, TypeValue, type_name

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")


def _unconvertible(target: str) -> ValueError:
    return ValueError(f"type conversion error from 'string' to '{target}'")


def _whole(value: str | float, target: str) -> int:
    span = INT64 if target == "int" else range(2**64)
    if isinstance(value, str):
        is_number = _INTEGER.fullmatch(value) and (target == "int" or value[0].isdigit())
        if not is_number or int(value) not in span:
            raise _unconvertible(target)
    elif isinstance(value, float) and not (span.start < value < span.stop or value == 0):
        return span.stop
    return int(value)


def _double(text: str) -> float:
    try:
        if text.isascii() and text == text.strip() and "_" not in text:
            is_hexadecimal = "x" in text.lower() and "p" in text.lower()
            number = float.fromhex(text) if is_hexadecimal else float(text)
            if not math.isinf(number) or "inf" in text.lower():
                return number
    except (ValueError, OverflowError):
        pass
    raise _unconvertible("double")


def _boolean(text: str) -> bool:
    if (value := parse_bool(text)) is None:
        raise _unconvertible("bool")
    return value


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise ValueError("invalid UTF-8 in bytes, cannot convert to string") from None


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
implement("string(double) -> string", lambda value: float_text(value, 6))
implement("string(bool) -> string", lambda value: str(value).lower())
implement("string(bytes) -> string", _text, scan)
implement("bytes(string) -> bytes", str.encode, scan)
implement("bool(string) -> bool", _boolean)
for _kind in ("bytes", "bool", "timestamp", "duration"):
    implement(f"{_kind}({_kind}) -> {_kind}", _same)
implement("dyn(T) -> dyn", _same)
implement("type(T) -> type<T>", lambda value: TypeValue(type_name(value)))
