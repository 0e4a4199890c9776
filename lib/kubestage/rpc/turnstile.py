"""Has large replies made one at a time, and no faster than their caller reads them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import perf_counter

from kubestage.rpc import wire
from kubestage.telemetry.tracing import note_past


class Turnstile:
    """Lets one through at each turn of the loop, so that small calls run in between.

    Nothing is held afterwards: a reply that then waits for a webhook keeps no other back.
    """

    def __init__(self, room: Callable[[], Awaitable[None]] | None = None) -> None:
        self._room = room
        self._queue = asyncio.Lock()

    def install(self) -> None:
        """For the current task's handler, and those of the tasks that it starts."""
        _current.set(self)

    async def pass_through(self) -> None:
        async with self._queue:
            await asyncio.sleep(0)
            if self._room is not None:
                await self._room()


_current: ContextVar[Turnstile | None] = ContextVar("turnstile", default=None)


async def make_room(size: int) -> None:
    """A handler awaits this just before it makes a reply of about that many bytes."""
    if size > wire.LARGE and (turnstile := _current.get()) is not None:
        started = perf_counter()
        await turnstile.pass_through()
        note_past("waiting to make a large reply", started)
