"""The deadlines of many calls. One timer costs less than one for each call."""

import asyncio
import math
from collections.abc import Callable, Hashable
from functools import cached_property
from types import TracebackType
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Each check looks at every call.
_BETWEEN_CHECKS = 0.02


class Deadlines(Generic[Key]):
    def __init__(self, overdue: Callable[[Key], None]) -> None:
        self._overdue = overdue
        self._due: dict[Key, float] = {}
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._next = math.inf

    def set(self, call_id: Key, seconds: float) -> None:
        due = self._due[call_id] = self._loop.time() + seconds
        if due < self._next:
            self._check_at(due)

    def drop(self, call_id: Key) -> None:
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


class _Limit:
    __slots__ = ("_cancelling", "_deadlines", "_has_expired", "_seconds", "_task")

    def __init__(self, deadlines: "Deadlines[_Limit]", seconds: float) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._deadlines, self._seconds, self._task = deadlines, seconds, task
        self._cancelling, self._has_expired = task.cancelling(), False

    def expire(self) -> None:
        self._has_expired = True
        self._task.cancel()

    def __enter__(self) -> None:
        self._deadlines.set(self, self._seconds)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._deadlines.drop(self)
        is_ours = self._has_expired and self._task.uncancel() <= self._cancelling
        if is_ours and kind is asyncio.CancelledError:
            raise TimeoutError from error


class Timeouts:
    """`with timeouts.after(seconds)` is `asyncio.timeout`, for what every request passes."""

    @cached_property
    def _deadlines(self) -> Deadlines[_Limit]:
        return Deadlines(_Limit.expire)

    def after(self, seconds: float) -> _Limit:
        return _Limit(self._deadlines, seconds)
