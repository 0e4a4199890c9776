"""Durations as Go writes them, such as `1h30m` and `250ms`."""

import re
from fractions import Fraction

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"
_SYNTAX = re.compile(rf"[+-]?(?:0|(?:{_TERM})+)")
_LONGEST_TEXT = 200


def parse_duration(text: str) -> float:
    """Seconds. Raises ValueError."""
    return parse_nanoseconds(text) / _SECOND


def format_duration(seconds: float) -> str:
    return format_nanoseconds(round(seconds * _SECOND))


def parse_nanoseconds(text: str) -> int:
    if len(text) <= _LONGEST_TEXT and _SYNTAX.fullmatch(text):
        total = sum(int(Fraction(n) * _UNITS[unit]) for n, unit in re.findall(_TERM, text))
        if total < 2**63:
            return -total if text.startswith("-") else total
    raise ValueError(f'invalid duration "{text[:_LONGEST_TEXT]}": write it like 1h30m or 250ms')


def format_nanoseconds(count: int) -> str:
    if count < 0:
        return "-" + format_nanoseconds(-count)
    if 0 < count < _SECOND:
        unit = next(unit for unit in ("ms", "\u00b5s", "ns") if count >= _UNITS[unit])
        return _decimal(count, _UNITS[unit]) + unit
    minutes, rest = divmod(count, _UNITS["m"])
    hours, minutes = divmod(minutes, 60)
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{larger}{_decimal(rest, _SECOND)}s"


def _decimal(count: int, unit: int) -> str:
    whole, part = divmod(count, unit)
    return f"{whole}.{str(unit + part)[1:]}".rstrip("0").rstrip(".")
