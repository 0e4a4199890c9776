"""What is wrong with one field of an object: the causes of a 422."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

import orjson

from kubestage.api.objects import Object
from kubestage.api.quoting import bare, quoted

_LONGEST_SHOWN_VALUE = 1000
_LONGEST_SHOWN_TEXT = 10_000
_FOR_HTML = {ord(mark): f"\\u{ord(mark):04x}" for mark in "<>&"}


class Problem(Enum):
    """A cause's `reason`, and the words that start its message."""

    REQUIRED = ("FieldValueRequired", "Required value")
    INVALID = ("FieldValueInvalid", "Invalid value")
    TYPE_INVALID = ("FieldValueTypeInvalid", "Invalid value")
    NOT_SUPPORTED = ("FieldValueNotSupported", "Unsupported value")
    FORBIDDEN = ("FieldValueForbidden", "Forbidden")
    DUPLICATE = ("FieldValueDuplicate", "Duplicate value")
    NOT_FOUND = ("FieldValueNotFound", "Not found")
    TOO_LONG = ("FieldValueTooLong", "Too long")
    TOO_MANY = ("FieldValueTooMany", "Too many")
    INTERNAL = ("InternalError", "Internal error")


UNSHOWN = object()
"""For a value that its error leaves out."""
_WITHOUT_VALUE = {Problem.REQUIRED, Problem.FORBIDDEN, Problem.TOO_LONG, Problem.INTERNAL}


@dataclass(frozen=True, slots=True)
class FieldError:
    problem: Problem
    path: str
    """As clients show it: `spec.containers[0].name`."""
    detail: str = ""
    value: Any = None

    @classmethod
    def required(cls, path: str, detail: str = "") -> Self:
        return cls(Problem.REQUIRED, path, detail)

    @classmethod
    def invalid(cls, path: str, value: Any, detail: str) -> Self:
        return cls(Problem.INVALID, path, detail, value)

    @classmethod
    def not_supported(cls, path: str, value: Any, supported: Any) -> Self:
        choices = ", ".join(quoted(str(choice)) for choice in supported)
        return cls(Problem.NOT_SUPPORTED, path, choices and f"supported values: {choices}", value)

    @classmethod
    def forbidden(cls, path: str, detail: str) -> Self:
        return cls(Problem.FORBIDDEN, path, detail)

    @classmethod
    def duplicate(cls, path: str, value: Any, detail: str = "") -> Self:
        return cls(Problem.DUPLICATE, path, detail, value)

    @classmethod
    def not_found(cls, path: str, value: Any) -> Self:
        return cls(Problem.NOT_FOUND, path, "", value)

    @classmethod
    def too_long(cls, path: str, limit: int) -> Self:
        if limit < 0:
            return cls(Problem.TOO_LONG, path, "value is too long")
        return cls(Problem.TOO_LONG, path, f"may not be more than {limit} byte{'s' * (limit != 1)}")

    @classmethod
    def too_many(cls, path: str, count: int, limit: int) -> Self:
        if limit < 0:
            return cls(Problem.TOO_MANY, path, "has too many items", count)
        return cls(
            Problem.TOO_MANY, path, f"must have at most {limit} item{'s' * (limit != 1)}", count
        )

    @classmethod
    def immutable(cls, path: str, value: Any) -> Self:
        return cls(Problem.INVALID, path, "field is immutable", value)

    @property
    def message(self) -> str:
        return self._message({})

    def _message(self, shown: dict[int, str]) -> str:
        parts = [self.problem.value[1]]
        if self.problem not in _WITHOUT_VALUE and self.value is not UNSHOWN:
            if id(self.value) not in shown:
                shown[id(self.value)] = cut(_written(self.value), _LONGEST_SHOWN_VALUE)
            parts.append(shown[id(self.value)])
        if self.detail:
            parts.append(cut(self.detail, _LONGEST_SHOWN_TEXT))
        return ": ".join(parts)

    def cause(self) -> Object:
        return next(causes([self]))

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


def _written(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value[:_LONGEST_SHOWN_VALUE])
    if isinstance(value, float):
        return bare(value)
    return (
        orjson.dumps(value, default=str)[: 4 * _LONGEST_SHOWN_VALUE]
        .decode(errors="ignore")
        .translate(_FOR_HTML)
    )


def causes(errors: Sequence[FieldError]) -> Iterator[Object]:
    """Each item of a long list may blame the whole list, which is then written only once."""
    shown: dict[int, str] = {}
    for error in errors:
        field = cut(error.path, _LONGEST_SHOWN_TEXT)
        yield {"reason": error.problem.value[0], "message": error._message(shown), "field": field}


def cut(text: str, longest: int) -> str:
    return text[:longest] + "..." if len(text) > longest else text
