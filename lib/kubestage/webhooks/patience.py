"""A time limit for a webhook, which leaves out the time when this process could not listen."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICK = 0.02


@asynccontextmanager
async def patience(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but a stall of the event loop counts for two ticks at most.

    Any caller can stall it, with an object that a policy takes seconds over.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count(left: float, since: float) -> None:
        nonlocal timer
        now = time.monotonic()
        if (left := left - min(now - since, 2 * _TICK)) > 0:
            timer = loop.call_later(_TICK, count, left, now)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        timer = loop.call_later(_TICK, count, seconds, time.monotonic())
        try:
            yield
        finally:
            timer.cancel()
