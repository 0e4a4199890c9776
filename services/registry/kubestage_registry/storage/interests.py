"""Wakes those who wait for changes in some collections, and lets the others sleep."""

import asyncio
from collections.abc import Set


class Interests:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], Set[str]] = {}

    def fire(self, changed: Set[str] | None = None) -> None:
        """With None, anything may have."""
        for woken, collections in self._waiting.items():
            if (changed is None or not collections.isdisjoint(changed)) and not woken.done():
                woken.set_result(None)

    async def wait(self, collections: Set[str]) -> None:
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[woken] = collections
        try:
            await woken
        finally:
            del self._waiting[woken]
