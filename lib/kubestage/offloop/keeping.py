"""`functools.cached_property` as it is from Python 3.12."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class kept(Generic[T]):
    """Python 3.11's has one lock for all instances, so a thread's long work would stop the loop."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = vars(instance)[self._make.__name__] = self._make(instance)
        return value
