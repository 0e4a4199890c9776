"""CEL's values. Those that JSON has are Python's own."""

import base64
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, ClassVar, Self

from kubestage.cel.errors import ValueFault

SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS_1_TO_9999 = range(-62135596800 * SECOND, 253402300800 * SECOND)
INT64 = range(-(2**63), 2**63)


class UInt(int):
    __slots__ = ()


NUMBERS = (int, float, UInt)


class Opaque:
    """A value of a library's own type. Subclasses compare by their fields."""

    type_name: ClassVar[str]


@dataclass(frozen=True, order=True)
class Duration(Opaque):
    type_name = "google.protobuf.Duration"
    nanoseconds: int

    def __post_init__(self) -> None:
        if self.nanoseconds not in INT64:
            raise ValueFault("integer overflow")

    def __str__(self) -> str:
        whole, part = divmod(abs(self.nanoseconds), SECOND)
        return f"{'-' if self.nanoseconds < 0 else ''}{whole}{_fraction(part)}s"


@dataclass(frozen=True, order=True)
class Timestamp(Opaque):
    type_name = "google.protobuf.Timestamp"
    nanoseconds: int
    offset: timedelta = field(default=timedelta(), compare=False)
    """Of the zone that it was written in, and is written in again."""

    def __post_init__(self) -> None:
        if self.nanoseconds not in _YEARS_1_TO_9999:
            raise ValueFault("timestamp overflow")

    @classmethod
    def parse(cls, text: str) -> Self:
        """RFC 3339, or a date alone. Raises ValueError."""
        moment = datetime.fromisoformat(text.upper())
        elapsed = moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC) - EPOCH
        fraction = text.partition(".")[2]
        digits = fraction[: len(fraction) - len(fraction.lstrip("0123456789"))]
        whole = elapsed // timedelta(seconds=1) * SECOND
        return cls(whole + int(digits[:9].ljust(9, "0")), moment.utcoffset() or timedelta())

    @property
    def moment(self) -> datetime:
        return EPOCH + timedelta(microseconds=self.nanoseconds // 1000)

    def __str__(self) -> str:
        local = self.moment.astimezone(timezone(self.offset)).isoformat(timespec="seconds")
        zone = local[19:] if self.offset else "Z"
        return f"{local[:19]}{_fraction(self.nanoseconds % SECOND)}{zone}"


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09d}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class TypeValue(Opaque):
    type_name = "type"
    name: str


@dataclass(frozen=True, eq=False)
class Maybe(Opaque):
    """CEL's optional."""

    type_name = "optional_type"
    present: bool
    value: Any = None

    def __eq__(self, other: object) -> bool:
        same_state = isinstance(other, Maybe) and self.present == other.present
        return same_state and equal(self.value, getattr(other, "value", None))

    def __hash__(self) -> int:
        return hash(identity(self.value))


NOTHING = Maybe(False)


class KeyedList(list[Any]):
    """A list of type `set` (no keys) or `map`: order does not count, and `+` merges."""

    __slots__ = ("keys",)

    def __init__(self, items: Any, keys: tuple[str, ...]) -> None:
        super().__init__(items)
        self.keys = keys

    def by_key(self, items: list[Any]) -> dict[Hashable, Any]:
        if not self.keys:
            return {identity(item): item for item in items}
        if not all(isinstance(item, dict) for item in items):
            raise ValueFault("a list of type map holds only objects")
        return {tuple(identity(item.get(key)) for key in self.keys): item for item in items}


_TYPE_NAMES = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
}


def type_name(value: Any) -> str:
    if isinstance(value, Opaque):
        return value.type_name
    return _TYPE_NAMES.get(type(value)) or ("list" if isinstance(value, list) else "map")


def go_name(value: Any) -> str:
    """As some of kube-apiserver's errors name a value's type."""
    package, _, name = type_name(value).removesuffix("_type").rpartition(".")
    return f"{'types' if package in ('', 'google.protobuf') else 'cel'}.{name[0].upper()}{name[1:]}"


def equal(left: Any, right: Any) -> bool:
    """Unlike in Python, `true` is not 1, and the left list's type says whether order counts."""
    if isinstance(left, list):
        if not isinstance(right, list) or len(left) != len(right):
            return False
        if isinstance(left, KeyedList):
            return equal(left.by_key(left), left.by_key(right))
        return all(map(equal, left, right))
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and len(left) == len(right)
            and all(key in right and equal(item, right[key]) for key, item in left.items())
        )
    return bool(left == right) and (type(left) is bool) == (type(right) is bool)


def identity(value: Any) -> Hashable:
    """A key that equal values share."""
    if isinstance(value, list):
        return (frozenset if isinstance(value, KeyedList) else tuple)(map(identity, value))
    if isinstance(value, dict):
        return dict, frozenset((key, identity(item)) for key, item in value.items())
    return (bool, value) if type(value) is bool else value


def to_json(value: Any) -> Any:
    """A result as it goes into an object. Raises EvalError for one that JSON cannot hold."""
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Timestamp | Duration):
        return str(value)
    if isinstance(value, Maybe) and value.present:
        return to_json(value.value)
    if isinstance(value, dict | Opaque) or (type(value) is float and not math.isfinite(value)):
        raise ValueFault(f"this {type_name(value)} has no form in JSON")
    return int(value) if type(value) is UInt else value
