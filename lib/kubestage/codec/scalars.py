"""Checks and converts the values that are not structs.

`as_x` takes any JSON value to the canonical JSON of type x, and null to x's zero value.
`write_x` takes that to a protobuf message's bytes, and `read_x` takes them back.
"""

import binascii
import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import orjson

from kubestage.api.duration import format_nanoseconds, parse_nanoseconds
from kubestage.api.quantity import canonical_quantity
from kubestage.codec.formats import plain_number
from kubestage.codec.wire import VARINTS, delimited, read_fields, read_varint, signed

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,](\d{1,30}))?(?:Z|[+-]\d\d:\d\d)", re.A)
_CONTROL = re.compile(r"[\x00-\x1f]").search
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZERO_TIME = datetime.min.replace(tzinfo=UTC)
_JSON_TYPES = {str: "string", bool: "bool", list: "array", dict: "object"}
_LONGEST_CACHED = 64

# The tags of fields 1 to 3, as numbers and as strings.
_NUMBER_1, _NUMBER_2, _BYTES_1, _BYTES_3 = 0x08, 0x10, 0x0A, 0x1A


def mismatch(value: Any, wanted: str) -> ValueError:
    found = _JSON_TYPES.get(type(value)) or f"number {value}"
    return ValueError(f"cannot unmarshal {found} into a field of type {wanted}")


def as_string(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    raise mismatch(value, "string")


def as_bool(value: Any) -> bool:
    if value is None or isinstance(value, bool):
        return bool(value)
    raise mismatch(value, "bool")


def as_int32(value: Any) -> int:
    return _as_integer(value, 32)


def as_int64(value: Any) -> int:
    return _as_integer(value, 64)


def _as_integer(value: Any, bits: int) -> int:
    if value is None or (type(value) is int and -(1 << bits - 1) <= value < 1 << bits - 1):
        return value or 0
    raise mismatch(value, f"int{bits}")


def as_float64(value: Any) -> int | float:
    if value is None or type(value) in (int, float):
        return plain_number(float(value or 0))
    raise mismatch(value, "float64")


def read_float64(number: float) -> int | float:
    if not math.isfinite(number):
        raise ValueError(f"{number} is not a number that JSON can hold")
    return plain_number(number)


def as_list(value: Any) -> Any:
    if value is None or isinstance(value, list | tuple):
        return value or ()
    raise mismatch(value, "array")


def as_object(value: Any) -> dict[str, Any]:
    if value is None or isinstance(value, dict):
        return value or {}
    raise mismatch(value, "object")


def as_raw(value: Any) -> Any:
    return value


def write_raw(value: Any) -> bytes:
    return b"" if value is None else delimited(1, orjson.dumps(value))


def read_raw(message: bytes) -> Any:
    size, start = read_varint(message, 1) if message[:1] == b"\n" else (0, 0)
    is_alone = start + size == len(message)
    content = message[start:] if is_alone else dict(read_fields(message)).get(_BYTES_1)
    return orjson.loads(content) if content else None


def as_bytes(value: Any) -> str | None:
    if type(value) is list:
        numbers = list(map(as_int32, value))
        if beyond := [each for each in numbers if not 0 <= each < 256]:
            raise mismatch(beyond[0], "uint8")
        return read_bytes(bytes(numbers))
    return None if value is None else read_bytes(write_bytes(as_string(value)))


def write_bytes(text: str) -> bytes:
    try:
        return binascii.a2b_base64(text.replace("\n", "").replace("\r", ""), strict_mode=True)
    except ValueError as error:
        raise ValueError(f"illegal base64 data: {error}") from None


def read_bytes(content: bytes) -> str:
    return binascii.b2a_base64(content, newline=False).decode()


def as_quantity(value: Any) -> str:
    if type(value) is str:
        # Go trims the JSON text, in which a line end or a tab is an escape and so stays.
        return canonical_quantity(value if _CONTROL(value) else value.strip())
    if value is None or type(value) in (int, float):
        return canonical_quantity(str(plain_number(value) if type(value) is float else value or 0))
    raise mismatch(value, "Quantity")


def write_quantity(value: Any) -> bytes:
    return delimited(1, as_quantity(value).encode())


def read_quantity(message: bytes) -> str:
    short = len(message) <= _LONGEST_CACHED
    return (_read_quantity if short else _read_quantity.__wrapped__)(message)


@lru_cache(maxsize=1024)
def _read_quantity(message: bytes) -> str:
    return canonical_quantity(dict(read_fields(message)).get(_BYTES_1, b"0").decode())


def as_int_or_string(value: Any) -> int | str:
    return value if isinstance(value, str) else as_int32(value)


def write_int_or_string(value: int | str | None) -> bytes:
    if isinstance(value, str):
        return b"\x08\x01\x10\x00" + delimited(3, value.encode())
    return b"\x08\x00\x10" + VARINTS[value or 0] + b"\x1a\x00"


def read_int_or_string(message: bytes) -> int | str:
    fields = dict(read_fields(message))
    if fields.get(_NUMBER_1):
        return str(fields.get(_BYTES_3, b""), errors="replace")
    return signed(fields.get(_NUMBER_2, 0), 32)


def as_duration(value: Any) -> str:
    return format_nanoseconds(parse_nanoseconds("0" if value is None else as_string(value)))


def write_duration(text: str | None) -> bytes:
    return b"\x08" + VARINTS[parse_nanoseconds(text or "0")]


def read_duration(message: bytes) -> str:
    return format_nanoseconds(signed(dict(read_fields(message)).get(_NUMBER_1, 0)))


def as_time(value: Any) -> str | None:
    return None if value is None else _time_forms(as_string(value), "seconds")[0]


def write_time(text: str | None) -> bytes:
    return _time_forms(text, "seconds")[1] if text else b""


def read_time(message: bytes) -> str | None:
    short = len(message) <= _LONGEST_CACHED
    return (_read_moment if short else _read_moment.__wrapped__)(message, "seconds")


def as_micro_time(value: Any) -> str | None:
    return None if value is None else _time_forms(as_string(value), "microseconds")[0]


def write_micro_time(text: str | None) -> bytes:
    return _time_forms(text, "microseconds")[1] if text else b""


def read_micro_time(message: bytes) -> str | None:
    return _read_moment.__wrapped__(message, "microseconds")


@lru_cache(maxsize=4096)
def _time_forms(text: str, precision: str) -> tuple[str | None, bytes]:
    """A time's canonical text, and its protobuf message."""
    precise = precision == "microseconds"
    match = _TIME.fullmatch(text)
    try:
        if not match or (precise and len(match[1] or "") != 6):
            raise ValueError(f"write it like 2006-01-02T15:04:05{'.000000' * precise}Z")
        moment = datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(f'parsing time "{text[:_LONGEST_CACHED]}": {error}') from None
    if (shown := _show_moment(moment, precision)) is None:
        return None, b""
    seconds = (moment - _EPOCH) // timedelta(seconds=1)
    nanoseconds = moment.microsecond * 1000 if precise else 0
    return shown, b"\x08" + VARINTS[seconds] + b"\x10" + VARINTS[nanoseconds]


@lru_cache(maxsize=4096)
def _read_moment(message: bytes, precision: str) -> str | None:
    if not message:
        return None
    fields = dict(read_fields(message))
    seconds, nanoseconds = signed(fields.get(_NUMBER_1, 0)), signed(fields.get(_NUMBER_2, 0), 32)
    try:
        moment = _EPOCH + timedelta(seconds=seconds, microseconds=nanoseconds // 1000)
    except OverflowError:
        raise ValueError("a time is outside the years 1 to 9999") from None
    return _show_moment(moment, precision)


def _show_moment(moment: datetime, precision: str) -> str | None:
    if moment == _ZERO_TIME:
        return None
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
