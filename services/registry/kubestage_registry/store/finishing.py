"""Steps of a write that go on when its caller has left, because half of them would be wrong."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from kubestage.api.errors import ApiError
from kubestage.rpc import set_deadline, time_left
from kubestage.tasks import log_failure
from kubestage_registry.storage.cache import LostRace

T = TypeVar("T")

log = logging.getLogger(__name__)

OUTAGE = (503, 504)
_SECONDS = 60.0
_SECONDS_AT_SHUTDOWN = 5.0

_unfinished: set[asyncio.Task[Any]] = set()


def begin(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task with the request's trace and notes, and a deadline of its own."""

    async def run() -> T:
        set_deadline(_SECONDS)
        return await work

    task = asyncio.create_task(run())
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    task.add_done_callback(partial(log_failure, expected=(ApiError, LostRace)))
    return task


async def outcome(task: asyncio.Task[T]) -> T:
    """Unlike awaiting the task, this leaves it running if the waiter is cancelled."""
    await asyncio.wait([task])
    return task.result()


def keep_trying(what: str, step: Callable[[], Awaitable[object]]) -> None:
    """Repeats a step that an outage broke off, until it succeeds, is refused or time is up."""

    async def repeat() -> None:
        pause = 0.005
        while time_left() > pause:
            await asyncio.sleep(pause)
            try:
                await step()
            except ApiError as error:
                if error.code in OUTAGE:
                    pause = min(pause * 2, 1.0)
                    continue
                log.info("stopped %s: %s", what, error.message)
            return
        log.warning("gave up %s: the store does not answer", what)

    begin(repeat())


async def finish_all() -> None:
    """For a registry that is about to stop."""
    loop = asyncio.get_running_loop()
    give_up = loop.time() + _SECONDS_AT_SHUTDOWN
    # A process may hold several servers, each with its loop.
    while ours := [task for task in _unfinished.copy() if task.get_loop() is loop]:
        if (await asyncio.wait(ours, timeout=give_up - loop.time()))[1]:
            return
