"""Follows one request through every task that works for it, and interrupts it at a chosen point."""

import asyncio
from collections.abc import Coroutine
from contextlib import contextmanager, suppress

from kubestage.api.errors import ApiError, timeout, unavailable
from kubestage.rpc import set_deadline, time_left
from kubestage.rpc.direct import Direct
from kubestage_registry.storage.backend import Moved, Overtaken
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.sqlite import Sqlite

# Each way to interrupt a request, and the points at which it can happen.
INTERRUPTIONS = {
    "cancellation": {"await"},
    # The request's time is up, for this step and all that follow.
    "timeout": {"read", "write", "call"},
    "denial": {"call"},
    # The store answers nothing more until the request has been answered.
    "outage": {"read", "write"},
    # The write is stored, and its answer is lost.
    "lost answer": {"write"},
    # The write fails, and reaches the store after all else has ended.
    "late write": {"write"},
}
_IN_DOUBT = "the write may or may not be stored"


class _Counted(Coroutine):
    """A task's coroutine, which reports each time that it suspends."""

    def __init__(self, work, on_suspension):
        self._work, self._on_suspension = work, on_suspension

    def send(self, value):
        awaited = self._work.send(value)
        self._on_suspension()
        return awaited

    def throw(self, *error):
        awaited = self._work.throw(*error)
        self._on_suspension()
        return awaited

    def __await__(self):
        raise NotImplementedError


class Trial:
    """Interrupts a request at the `number`th point where that can be done."""

    current = None

    def __init__(self, interruption="cancellation", number=0):
        self.interruption, self.number = interruption, number
        self.has_struck = False
        self._tasks = []
        self._points = 0
        self._is_answered = False
        self._on_their_way = []

    @contextmanager
    def following(self, is_request):
        """`is_request` picks the coroutine of the first task; its descendants are followed too."""

        def make_task(loop, work, **options):
            follows = self.is_followed() if self._tasks else is_request(work)
            if follows:
                work = _Counted(work, self._suspended)
            task = asyncio.Task(work, loop=loop, **options)
            if follows:
                self._tasks.append(task)
            return task

        loop = asyncio.get_running_loop()
        loop.set_task_factory(make_task)
        Trial.current = self
        try:
            yield
        finally:
            Trial.current = None
            loop.set_task_factory(None)

    def is_followed(self):
        return asyncio.current_task() in self._tasks

    async def finish(self):
        """Once the request has its answer: waits for all that it started."""
        self._is_answered = True
        while running := [task for task in self._tasks if not task.done()]:
            _, stuck = await asyncio.wait(running, timeout=30)
            assert not stuck, f"still running: {stuck}"
        for deliver in self._on_their_way:
            with suppress(Moved, Overtaken):
                await deliver()

    def _strikes(self, point):
        if point not in INTERRUPTIONS[self.interruption] or self._tasks[0].done():
            return False
        self._points += 1
        self.has_struck |= self._points == self.number
        return self._points == self.number

    def _suspended(self):
        if self._strikes("await"):
            asyncio.get_running_loop().call_soon(self._tasks[0].cancel)

    def reach(self, point):
        """Raises unless the step can be made. Returns whether the interruption is still to come."""
        strikes = self._strikes(point)
        if strikes and self.interruption == "timeout":
            set_deadline(0)
        # As etcd's client does, and SQLite has no need to.
        if time_left() <= 0:
            raise timeout("the request's time is up")
        if strikes and self.interruption == "denial":
            raise ApiError(403, "Forbidden", "denied")
        is_out = self.interruption == "outage" and self.has_struck and not self._is_answered
        if is_out and point != "call":
            raise unavailable("the store cannot be reached")
        return strikes

    async def write(self, deliver):
        strikes = self.reach("write")
        try:
            # As over a network, a write that has been sent cannot be called back.
            await asyncio.sleep(0)
            if strikes and self.interruption == "late write":
                raise unavailable(_IN_DOUBT, retry_after=0)
        except BaseException:
            self._on_their_way.append(deliver)
            raise
        revision = await deliver()
        if strikes:
            raise unavailable(_IN_DOUBT, retry_after=0)
        return revision


def put_in_the_way(monkeypatch):
    """Lets trials interrupt the servers that are started after this."""
    catch_up, commit, call = Cache.catch_up, Sqlite.commit, Direct.call

    def trial():
        return Trial.current if Trial.current and Trial.current.is_followed() else None

    async def reading(*arguments, **options):
        if trial():
            trial().reach("read")
        return await catch_up(*arguments, **options)

    async def writing(*arguments):
        if trial():
            return await trial().write(lambda: commit(*arguments))
        return await commit(*arguments)

    async def calling(*arguments):
        if trial():
            trial().reach("call")
        return await call(*arguments)

    monkeypatch.setattr(Cache, "catch_up", reading)
    monkeypatch.setattr(Sqlite, "commit", writing)
    monkeypatch.setattr(Direct, "call", calling)
