"""Small pieces of asyncio that several stages need."""

import asyncio
import contextvars
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Set
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from kubestage.api.errors import ApiError

T = TypeVar("T")
E = TypeVar("E", bound=BaseException)

log = logging.getLogger(__name__)

# The loop holds tasks weakly.
_detached: set[asyncio.Task[Any]] = set()


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that belongs to no request: it inherits no deadline, trace or notes."""
    task = asyncio.create_task(work, context=contextvars.Context())
    _detached.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[Any]) -> None:
    _detached.discard(task)
    log_failure(task)


def log_failure(task: asyncio.Task[Any], expected: tuple[type[Exception], ...] = ()) -> None:
    """The done-callback for a task that nobody awaits."""
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, expected):
        name = getattr(task.get_coro(), "__qualname__", "")
        log.error("a task failed", exc_info=error, extra={"task": name})


def without_frames(error: E) -> E:
    """For an error that has been dealt with, and that is kept or is part of a cycle.

    Its frames hold the request and its objects, which would stay until the next collection.
    """
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return error


async def keep_running(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """Runs `work` until it returns, starting it again whenever it fails."""
    pause = 0.05
    while True:
        started = time.monotonic()
        try:
            return await work()
        except ApiError as error:
            level = logging.INFO if error.code in (409, 503) else logging.WARNING
            log.log(level, "%s will try again: %s", name, error.message)
        except Exception:
            log.exception("%s failed and will start again", name)
        pause = 0.05 if time.monotonic() - started > 1 else min(pause * 2, 2.0)
        await asyncio.sleep(pause)


class _ListeningClock:
    _TICK = 0.25

    def __init__(self) -> None:
        self._counted = self._ticked_at = time.monotonic()
        self._tick()

    def now(self) -> float:
        return self._counted + min(time.monotonic() - self._ticked_at, 2 * self._TICK)

    def _tick(self) -> None:
        self._counted, self._ticked_at = self.now(), time.monotonic()
        asyncio.get_running_loop().call_later(self._TICK, self._tick, context=contextvars.Context())


_clocks: WeakKeyDictionary[asyncio.AbstractEventLoop, _ListeningClock] = WeakKeyDictionary()


def listening_clock() -> Callable[[], float]:
    """This loop's `listening_time`, which any thread may then read."""
    loop = asyncio.get_running_loop()
    if (clock := _clocks.get(loop)) is None:
        clock = _clocks[loop] = _ListeningClock()
    return clock.now


def listening_time() -> float:
    """The clock for a peer's silence: a stall of this event loop adds half a second at most."""
    return listening_clock()()


class Patience:
    def __init__(self, limit: asyncio.Timeout, seconds: float, tick: float) -> None:
        self._limit = limit
        self._tick = tick
        self.renew(seconds)
        self.timer = asyncio.get_running_loop().call_later(tick, self._count)

    def renew(self, seconds: float) -> None:
        self._left, self._since = seconds, time.monotonic()

    def _count(self) -> None:
        loop = asyncio.get_running_loop()
        self.renew(self._left - min(time.monotonic() - self._since, 2 * self._tick))
        if self._left > 0:
            self.timer = loop.call_later(min(self._tick, self._left), self._count)
        else:
            self._limit.reschedule(loop.time())


@asynccontextmanager
async def patience(seconds: float, tick: float = 0.0) -> AsyncIterator[Patience]:
    """Like `asyncio.timeout`, but a stall of this event loop counts for two ticks at most.

    A process that could not listen must not blame its peer. A tick is by default a tenth.
    """
    async with asyncio.timeout(None) as limit:
        counting = Patience(limit, seconds, tick or seconds / 10)
        try:
            yield counting
        finally:
            counting.timer.cancel()


class Signal:
    """Wakes whoever is waiting at the moment."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], Set[str] | None] = {}

    def fire(self, about: Set[str] | None = None) -> None:
        """Those who wait only for other topics sleep on. None stands for every topic."""
        for woken, topics in self._waiting.items():
            is_meant = about is None or topics is None or not topics.isdisjoint(about)
            if is_meant and not woken.done():
                woken.set_result(None)

    async def wait(self, topics: Set[str] | None = None) -> None:
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[woken] = topics
        try:
            await woken
        finally:
            del self._waiting[woken]


class SharedCheck(Generic[T]):
    """Answers many callers with one run of a check that began after each of them asked."""

    def __init__(self, check: Callable[[], Awaitable[T]], min_interval: float = 0.0) -> None:
        self._check = check
        self._min_interval = min_interval
        self._waiting: list[asyncio.Future[T]] = []
        self._running = False

    def __call__(self) -> asyncio.Future[T]:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(answer)
        if not self._running:
            self._running = True
            detach(self._run())
        return answer

    async def _run(self) -> None:
        try:
            while self._waiting:
                waiting, self._waiting = self._waiting, []
                await self._answer(waiting)
                if self._min_interval:
                    await asyncio.sleep(self._min_interval)
        finally:
            self._running = False

    async def _answer(self, waiting: list[asyncio.Future[T]]) -> None:
        try:
            value = await self._check()
        except Exception as error:
            if not isinstance(error, ApiError) and all(answer.done() for answer in waiting):
                log.exception("a check failed after its callers had left")
            for answer in waiting:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for answer in waiting:
                if not answer.done():
                    answer.set_result(value)
