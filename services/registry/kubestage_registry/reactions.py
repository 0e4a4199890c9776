"""How the registry's own code hears of changes: one at a time, or as a call to reconcile."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import orjson

from kubestage.api.objects import Object
from kubestage_registry.served import Served
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Change

log = logging.getLogger(__name__)

Listener = Callable[[str, str, Object | None], None]


def listen(served: Served, listener: Listener) -> None:
    def tell(change: Change) -> None:
        namespace, _, name = change.key.rpartition("/")
        try:
            obj = orjson.loads(change.new.facts(served.family).json) if change.new else None
            listener(name, namespace, obj)
        except Exception:
            # One unreadable object must not stop the cache.
            log.exception("cannot follow %s %s", served.resource.plural, change.key)

    served.collection.listeners.append(tell)


class Reconciler:
    """Calls `reconcile` once the cache is filled, when woken, and after `every` quiet seconds."""

    def __init__(
        self, cache: Cache, reconcile: Callable[[], Awaitable[None]], every: float | None
    ) -> None:
        self._cache = cache
        self._reconcile = reconcile
        self._every = every
        self._due = asyncio.Event()
        self._succeeded = False

    def wake(self, *_: object) -> None:
        self._due.set()

    def problem(self) -> str | None:
        return None if self._succeeded else "not finished"

    async def run(self) -> None:
        await self._cache.reach(1, seconds=60)
        while True:
            self._due.clear()
            await self._reconcile()
            self._succeeded = True
            # A burst of changes costs a few runs, not one each.
            await asyncio.sleep(0.02)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), self._every)
