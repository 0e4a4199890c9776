"""Defaults, declared the way rules are. A defaulter fills in the value that it is given."""

from collections.abc import Callable, Iterable
from typing import Any

from kubestage.api.objects import Object

Defaulter = Callable[[Any], None]


def defaults(*whole: Defaulter, **parts: Any) -> Defaulter:
    """For an object. A part is a value for an absent field, or a defaulter for a present one.

    Values go in first (`{}` as a new dict each time), then `whole` runs, then the parts' own.
    """
    values = tuple((key, part) for key, part in parts.items() if not callable(part))
    inner = tuple((key, part) for key, part in parts.items() if callable(part))

    def fill(obj: Object) -> None:
        for key, value in values:
            if obj.get(key) is None:
                obj[key] = value.copy() if isinstance(value, dict | list) else value
        for defaulter in whole:
            defaulter(obj)
        for key, defaulter in inner:
            if key in obj and (part := obj[key]) is not None:
                defaulter(part)

    return fill


def for_each(defaulter: Defaulter) -> Defaulter:
    def fill(items: Iterable[Any]) -> None:
        for item in items:
            defaulter(item)

    return fill


def without(*keys: str) -> Defaulter:
    def drop(obj: Object) -> None:
        for key in keys:
            if key in obj:
                del obj[key]

    return drop
