"""How the registry's own code hears of changes: one at a time, or as a call to reconcile."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import orjson
from prometheus_client import Gauge

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.meters import Count, Spread
from kubestage_registry.served import Served
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Change
from kubestage_registry.storage.flaws import Unreadable

log = logging.getLogger(__name__)

Listener = Callable[[str, str, Object | None], None]
OnUnreadable = Callable[[str, str], None]

_INVALID = "it is not a valid object of this kind"

# A reconciler is a queue of one, under the names of kube-apiserver's queues.
_ADDS = Count("workqueue_adds_total", "Times that a loop became due.", ("name",))
_DEPTH = Gauge("workqueue_depth", "Whether a loop is due.", ("name",))
_QUEUED = Spread(
    "workqueue_queue_duration_seconds",
    "How long a loop was due before it ran.",
    ("name",),
    [10.0**power for power in range(-8, 2)],
)


def listen(served: Served, listener: Listener, on_unreadable: OnUnreadable | None = None) -> None:
    """Without `on_unreadable`, the listener is left with what it last heard of such a key."""

    def tell(change: Change) -> None:
        namespace, name = served.place(change.key)
        try:
            obj = orjson.loads(change.new.facts(served.family).json) if change.new else None
            listener(name, namespace, obj)
            return
        except Unreadable:
            pass
        except Exception:
            log.exception("cannot follow %s %s", served.resource.plural, change.key)
            if change.new is not None:
                served.collection.flaws.note(change.key, _INVALID)
        if on_unreadable is not None:
            on_unreadable(name, namespace)

    served.collection.listeners.append(tell)


@contextmanager
def alone(what: str) -> Iterator[None]:
    """For work on one stored object, which holds up no other if it is unreadable or invalid."""
    try:
        yield
    except Unreadable:
        pass
    except ApiError as error:
        if error.code != 422:
            raise
        _pass_over(what, error.message)
    except (LookupError, TypeError, ValueError):
        _pass_over(what, _INVALID)


@lru_cache(maxsize=1024)
def _pass_over(what: str, why: str) -> None:
    """Logs it once."""
    log.warning("a stored object is left as it is", extra={"object": what, "why": why})


class Reconciler:
    """Calls `reconcile` once the cache is filled, when woken, and after `every` quiet seconds.

    One that meets an unreadable value has done what it can, and runs again when any is mended.
    """

    def __init__(
        self,
        cache: Cache,
        reconcile: Callable[[], Awaitable[None]],
        every: float | None,
        name: str = "",
    ) -> None:
        self._name = name
        self._depth = _DEPTH.labels(name)
        self._due_at = 0.0
        self._cache = cache
        self._reconcile = reconcile
        self._every = every
        self._due = asyncio.Event()
        self._succeeded = False
        self._hindered = False
        cache.on_mended.append(self._resume)

    def _resume(self) -> None:
        if self._hindered:
            self.wake()

    def wake(self, *_: object) -> None:
        if not self._due.is_set():
            self._due.set()
            self._due_at = time.monotonic()
            self._depth.set(1)
            _ADDS.add(self._name)

    def problem(self) -> str | None:
        return None if self._succeeded else "not finished"

    async def run(self) -> None:
        await self._cache.reach(1, seconds=60)
        while True:
            self.wake()
            self._due.clear()
            self._depth.set(0)
            _QUEUED.observe(time.monotonic() - self._due_at, self._name)
            # Until it is known not to be: a value may be mended before the failure gets here.
            self._hindered = True
            with suppress(Unreadable):
                await self._reconcile()
                self._hindered = False
            self._succeeded = True
            # A burst of changes costs a few runs, not one each.
            await asyncio.sleep(0.02)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), self._every)
