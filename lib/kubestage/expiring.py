"""A bounded cache whose entries each have their own lifetime."""

import time
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Expiring(Generic[K, V]):
    """When it is full, the oldest entries go."""

    def __init__(self, capacity: int = 8192) -> None:
        self._capacity = capacity
        self._entries: dict[K, tuple[float, V]] = {}

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and time.monotonic() < entry[0] else None

    def put(self, key: K, value: V, seconds: float) -> None:
        self._entries.pop(key, None)
        if len(self._entries) >= self._capacity:
            self._entries = dict(list(self._entries.items())[self._capacity // 4 + 1 :])
        if seconds > 0:
            self._entries[key] = (time.monotonic() + seconds, value)
