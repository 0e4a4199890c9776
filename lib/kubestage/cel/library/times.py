"""Timestamps and durations."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from kubestage.api.duration import parse_nanoseconds
from kubestage.api.quoting import quoted
from kubestage.cel.library.operators import quotient
from kubestage.cel.library.overloads import implement
from kubestage.cel.values import SECOND, Duration, Timestamp

RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_WHOLE = re.compile(r"[+-]?[0-9]{1,9}")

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
    with suppress(ValueError):
        if RFC_3339.fullmatch(text):
            return Timestamp.parse(text)
    raise ValueError(f"type conversion error from 'string' to '{Timestamp.type_name}'")


def _duration(text: str) -> Duration:
    with suppress(ValueError):
        return Duration(parse_nanoseconds(text))
    raise ValueError(f"type conversion error from 'string' to '{Duration.type_name}'")


def _shifted(moment: Timestamp, by: Duration, sign: int = 1) -> Timestamp:
    return replace(moment, nanoseconds=moment.nanoseconds + sign * by.nanoseconds)


def _whole(text: str) -> int:
    if not _WHOLE.fullmatch(text):
        raise ValueError(f"strconv.Atoi: parsing {quoted(text)}: invalid syntax")
    return int(text)


def _local(moment: datetime, zone: str) -> datetime:
    if ":" in zone:
        hours, minutes = map(_whole, zone.split(":", 1))
        return moment + timedelta(hours=hours, minutes=-minutes if zone[0] == "-" else minutes)
    if zone.startswith(("/", "\\")) or ".." in zone:
        raise ValueError("time: invalid location name")
    try:
        named = ZoneInfo(zone or "UTC")
    except (KeyError, OSError, ValueError):
        raise ValueError(f"unknown time zone {zone}") from None
    return moment.astimezone(named)


def _no_duration(_: int) -> Duration:
    raise ValueError(f"type conversion error from 'int' to '{Duration.type_name}'")


def _reader(part: Callable[[datetime], int]) -> Callable[..., int]:
    return lambda time, zone="0:00": part(_local(time.moment, zone))


def _counter(unit: int) -> Callable[[Duration], int]:
    return lambda duration: quotient(duration.nanoseconds, unit)


def _sum(result: Callable[[int], object], sign: int) -> Callable[..., object]:
    return lambda left, right: result(left.nanoseconds + sign * right.nanoseconds)


implement("timestamp(string) -> timestamp", _timestamp)
implement("timestamp(int) -> timestamp", lambda seconds: Timestamp(seconds * SECOND))
implement("duration(string) -> duration", _duration)
implement("duration(int) -> duration", Duration, only_tolerated=True)
implement("duration(int) -> duration", _no_duration)
implement("_+_(timestamp, duration) -> timestamp", _shifted)
implement("_+_(duration, timestamp) -> timestamp", lambda by, moment: _shifted(moment, by))
implement("_+_(duration, duration) -> duration", _sum(Duration, 1))
implement("_-_(timestamp, duration) -> timestamp", partial(_shifted, sign=-1))
implement("_-_(timestamp, timestamp) -> duration", _sum(Duration, -1))
implement("_-_(duration, duration) -> duration", _sum(Duration, -1))
for _name, _part in _PARTS.items():
    implement(f"timestamp . get{_name}() -> int", _reader(_part))
    implement(f"timestamp . get{_name}(string) -> int", _reader(_part))
for _name, _unit in _UNITS.items():
    implement(f"duration . get{_name}() -> int", _counter(_unit))
