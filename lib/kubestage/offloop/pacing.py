"""Lets other requests run in the middle of a long piece of work."""

import asyncio
from time import perf_counter

_SLICE_SECONDS = 0.004


class Pacer:
    def __init__(self) -> None:
        self._until = perf_counter() + _SLICE_SECONDS

    def due(self) -> bool:
        return perf_counter() > self._until

    async def pause(self) -> None:
        # A request takes several turns of the loop, and should not wait a slice for each.
        for _ in range(8):
            await asyncio.sleep(0)
        self._until = perf_counter() + _SLICE_SECONDS
