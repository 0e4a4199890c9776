"""Caches whose keys a client chooses, and which are therefore bounded in bytes."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])


def remembered(entries: int, longest: int) -> Callable[[F], F]:
    """`lru_cache`, for the calls whose first argument is shorter than `longest`."""

    def decorate(function: F) -> F:
        cached = lru_cache(entries)(function)

        @wraps(function)
        def call(first: Any, *rest: Any) -> Any:
            return cached(first, *rest) if len(first) < longest else function(first, *rest)

        return cast(F, call)

    return decorate


class Expiring(Generic[K, V]):
    """Each entry has its own lifetime. When it is full, the oldest entries go."""

    def __init__(self, capacity: int = 8192, most_bytes: int = 16 << 20) -> None:
        self.size = 0
        """Of its keys and values, as text."""
        self._capacity = capacity
        self._most_bytes = most_bytes
        self._entries: OrderedDict[K, tuple[float, V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and time.monotonic() < entry[0] else None

    def put(self, key: K, value: V, seconds: float) -> None:
        entries = self._entries
        if key in entries:
            self.size -= entries.pop(key)[2]
        # A few huge entries must not push out everybody else's.
        if seconds <= 0 or (size := len(repr((key, value)))) > self._most_bytes // 64:
            return
        entries[key] = (time.monotonic() + seconds, value, size)
        self.size += size
        while len(entries) > self._capacity or self.size > self._most_bytes:
            self.size -= entries.popitem(last=False)[1][2]
