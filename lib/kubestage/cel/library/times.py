"""Timestamps and durations."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from kubestage.api.duration import parse_nanoseconds
from kubestage.cel.library.operators import quotient
from kubestage.cel.library.overloads import implement
from kubestage.cel.values import SECOND, Duration, Timestamp

RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d\d?):(\d\d)")

_PARTS: dict[str, Callable[[datetime], int]] = {
    "FullYear": lambda moment: moment.year,
    "Month": lambda moment: moment.month - 1,
    "Date": lambda moment: moment.day,
    "DayOfMonth": lambda moment: moment.day - 1,
    "DayOfWeek": lambda moment: moment.isoweekday() % 7,
    "DayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "Hours": lambda moment: moment.hour,
    "Minutes": lambda moment: moment.minute,
    "Seconds": lambda moment: moment.second,
    "Milliseconds": lambda moment: moment.microsecond // 1000,
}
_UNITS = {"Hours": 3600 * SECOND, "Minutes": 60 * SECOND, "Seconds": SECOND, "Milliseconds": 10**6}


def _timestamp(text: str) -> Timestamp:
    if not RFC_3339.fullmatch(text):
        raise ValueError("type conversion error from 'string' to 'google.protobuf.Timestamp'")
    return Timestamp.parse(text)


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-shift if offset[1] == "-" else shift)
    try:
        return ZoneInfo(name or "UTC")
    except (KeyError, OSError, ValueError):
        raise ValueError(f"unknown time zone {name}") from None


def _reader(part: Callable[[datetime], int]) -> Callable[..., int]:
    return lambda time, zone="0:00": part(time.moment.astimezone(_zone(zone)))


def _counter(unit: int) -> Callable[[Duration], int]:
    return lambda duration: quotient(duration.nanoseconds, unit)


def _sum(result: Callable[[int], object], sign: int) -> Callable[..., object]:
    return lambda left, right: result(left.nanoseconds + sign * right.nanoseconds)


implement("timestamp(string) -> timestamp", _timestamp)
implement("timestamp(int) -> timestamp", lambda seconds: Timestamp(seconds * SECOND))
implement("duration(string) -> duration", lambda text: Duration(parse_nanoseconds(text)))
implement("duration(int) -> duration", Duration)
implement("_+_(timestamp, duration) -> timestamp", _sum(Timestamp, 1))
implement("_+_(duration, timestamp) -> timestamp", _sum(Timestamp, 1))
implement("_+_(duration, duration) -> duration", _sum(Duration, 1))
implement("_-_(timestamp, duration) -> timestamp", _sum(Timestamp, -1))
implement("_-_(timestamp, timestamp) -> duration", _sum(Duration, -1))
implement("_-_(duration, duration) -> duration", _sum(Duration, -1))
for _name, _part in _PARTS.items():
    implement(f"timestamp . get{_name}() -> int", _reader(_part))
    implement(f"timestamp . get{_name}(string) -> int", _reader(_part))
for _name, _unit in _UNITS.items():
    implement(f"duration . get{_name}() -> int", _counter(_unit))
