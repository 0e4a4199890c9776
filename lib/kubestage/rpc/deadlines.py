"""The deadlines of one stream's calls. One timer costs less than one for each call."""

import asyncio
import math
from collections.abc import Callable

# Each check looks at every call.
_BETWEEN_CHECKS = 0.02


class Deadlines:
    def __init__(self, overdue: Callable[[int], None]) -> None:
        self._overdue = overdue
        self._due: dict[int, float] = {}
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._next = math.inf

    def set(self, call_id: int, seconds: float) -> None:
        due = self._due[call_id] = self._loop.time() + seconds
        if due < self._next:
            self._check_at(due)

    def drop(self, call_id: int) -> None:
        self._due.pop(call_id, None)

    def _check_at(self, due: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._next, self._timer = due, self._loop.call_at(due, self._check)

    def _check(self) -> None:
        now, self._next = max(self._next, self._loop.time()), math.inf
        for call_id in [call_id for call_id, due in self._due.items() if due <= now]:
            del self._due[call_id]
            self._overdue(call_id)
        if self._due:
            self._check_at(max(min(self._due.values()), now + _BETWEEN_CHECKS))
