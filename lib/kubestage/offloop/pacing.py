"""Lets other requests run in the middle of a long piece of work."""

import asyncio
from time import perf_counter

_SLICE_SECONDS = 0.004
_TURNS = 8
_LONGEST_PAUSE_SECONDS = 2 * _SLICE_SECONDS


class Pacer:
    _pausing = 0

    def __init__(self) -> None:
        self._until = perf_counter() + _SLICE_SECONDS

    def due(self) -> bool:
        return perf_counter() > self._until

    async def pause(self) -> None:
        began = perf_counter()
        Pacer._pausing += 1
        try:
            # A request takes several turns of the loop, and should not wait a slice for each.
            for _ in range(_TURNS):
                await asyncio.sleep(0)
                # On a busy loop turns are long, and all long work together still gets a share.
                if perf_counter() - began > _LONGEST_PAUSE_SECONDS * Pacer._pausing:
                    break
        finally:
            Pacer._pausing -= 1
        self._until = perf_counter() + _SLICE_SECONDS
