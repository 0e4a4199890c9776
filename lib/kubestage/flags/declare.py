"""The types of flag."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from kubestage.api.booleans import parse_bool

T = TypeVar("T")


class FlagError(Exception):
    """A flag, or a file that one names, is wrong. The stage prints this and exits with 2."""


@dataclass(frozen=True, eq=False)
class Flag(Generic[T]):
    name: str
    """Without the dashes."""
    default: T
    help: str
    read: Callable[[Sequence[str]], T]
    """From every value given, in order. Raises ValueError."""
    is_switch: bool = False
    """May be given with no value."""


class Settings:
    """The flags that one stage was given: `settings[SECURE_PORT]`."""

    def __init__(self, given: Mapping[str, Sequence[str]] | None = None) -> None:
        self._given = given or {}

    def __contains__(self, flag: Flag[T]) -> bool:
        return flag.name in self._given

    def __getitem__(self, flag: Flag[T]) -> T:
        if flag not in self:
            return flag.default
        try:
            return flag.read(self._given[flag.name])
        except ValueError as error:
            raise FlagError(f"--{flag.name}: {error}") from None


def text(name: str, default: str, help: str) -> Flag[str]:
    return Flag(name, default, help, lambda values: values[-1])


def choice(name: str, default: str, choices: Sequence[str], help: str) -> Flag[str]:
    def read(values: Sequence[str]) -> str:
        if values[-1] not in choices:
            raise ValueError(f"{values[-1]!r} is not one of {', '.join(choices)}")
        return values[-1]

    return Flag(name, default, help, read)


def boolean(name: str, default: bool, help: str) -> Flag[bool]:
    def read(values: Sequence[str]) -> bool:
        if (value := parse_bool(values[-1].lower())) is None:
            raise ValueError(f"{values[-1]!r} is neither true nor false")
        return value

    return Flag(name, default, help, read, is_switch=True)


def _last_as(convert: Callable[[str], T], what: str) -> Callable[[Sequence[str]], T]:
    def read(values: Sequence[str]) -> T:
        try:
            return convert(values[-1])
        except ValueError:
            raise ValueError(f"{values[-1]!r} is not {what}") from None

    return read


def integer(name: str, default: int, help: str) -> Flag[int]:
    return Flag(name, default, help, _last_as(int, "a whole number"))


def number(name: str, default: float, help: str) -> Flag[float]:
    return Flag(name, default, help, _last_as(float, "a number"))


def duration(name: str, default: float, help: str) -> Flag[float]:
    """In seconds, from text such as `1m30s`."""
    from kubestage.api.duration import parse_duration

    return Flag(name, default, help, _last_as(parse_duration, "a duration such as 1m30s"))


def _split(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(",") if part.strip())


def texts(name: str, default: tuple[str, ...], help: str) -> Flag[tuple[str, ...]]:
    """Separated by commas, or given more than once."""
    return Flag(name, default, help, _split)


def repeated(name: str, help: str) -> Flag[tuple[str, ...]]:
    """Given more than once; a comma is part of the value."""
    return Flag(name, (), help, tuple)


def pairs(name: str, help: str) -> Flag[Mapping[str, str]]:
    """`key=value,key=value`; a key alone has an empty value."""

    def read(values: Sequence[str]) -> Mapping[str, str]:
        parts = (part.partition("=") for part in _split(values))
        return {key.strip(): value.strip() for key, _, value in parts}

    return Flag(name, {}, help, read)
