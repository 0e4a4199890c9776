"""What the controllers share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage_registry.api import Api
from kubestage_registry.served import Served
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.flaws import Unreadable
from kubestage_registry.store.objects import Objects

Key = TypeVar("Key", bound=Hashable)

log = logging.getLogger(__name__)

DEFINITIONS = ("apiextensions.k8s.io", "customresourcedefinitions")

_AGAIN_SECONDS = 0.1
_AFTER_FAILURE_SECONDS = 1.0


class Worker(Generic[Key]):
    """Settles each key that is added. If `settle` answers False, or fails, it runs again soon."""

    def __init__(self, api: Api, name: str, settle: Callable[[Key], Awaitable[bool]]) -> None:
        self._name = name
        self._settle = settle
        self._queue: asyncio.Queue[Key] = asyncio.Queue()
        self._queued: set[Key] = set()
        self._postponed: set[Key] = set()
        api.context.background(name, self._run)

    def add(self, key: Key) -> None:
        if key not in self._queued:
            self._queued.add(key)
            self._queue.put_nowait(key)

    def _postpone(self, key: Key, seconds: float) -> None:
        def resume() -> None:
            self._postponed.discard(key)
            self.add(key)

        if key not in self._postponed:
            self._postponed.add(key)
            asyncio.get_running_loop().call_later(seconds, resume)

    async def _run(self) -> None:
        while True:
            self._queued.discard(key := await self._queue.get())
            try:
                if not await self._settle(key):
                    self._postpone(key, _AGAIN_SECONDS)
            except Unreadable:
                # Its key has been logged.
                self._postpone(key, _AFTER_FAILURE_SECONDS)
            except ApiError as error:
                if error.code not in (404, 409):
                    log.warning("%s will try again: %s", self._name, error.message)
                self._postpone(key, _AFTER_FAILURE_SECONDS if error.code != 409 else 0)
            except Exception:
                log.exception("%s failed and will try again", self._name)
                self._postpone(key, _AFTER_FAILURE_SECONDS)
            await asyncio.sleep(0)


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code != 404:
            raise


def stored_resources(api: Api) -> list[Served]:
    """Each resource that is served and stored, once, in the version that the cache holds."""
    names = dict.fromkeys(each.resource.storage_prefix for each in api.catalog)
    return [served for name in names if name and (served := api.catalog.of_collection(name))]


class Newcomers:
    """For a controller that follows every resource, and looks for new ones often."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._seen = 0

    def among(self) -> list[Served]:
        """The stored resources, or none if the catalog has gained nothing since the last call."""
        seen, self._seen = self._seen, self._api.catalog.publications
        return [] if seen == self._seen else stored_resources(self._api)


def undefined_collections(api: Api) -> list[Collection]:
    """Those whose definitions cannot be read, so that their objects cannot either."""
    folders = (f"{group}/{plural}" for group, plural in api.catalog.unreadable)
    return [api.storage.main.collection(folder) for folder in folders]


def objects_of(served: Served) -> Objects:
    return Objects(lambda: served)


def waits_on(obj: Object, finalizer: str) -> bool:
    metadata = obj["metadata"]
    return "deletionTimestamp" in metadata and finalizer in metadata.get("finalizers", ())


async def release(objects: Objects, obj: Object, finalizer: str) -> None:
    """Removes a finalizer, unless the object has been replaced by another of its name."""
    metadata = obj["metadata"]

    def remove(current: Object) -> None:
        if current["metadata"]["uid"] == metadata["uid"]:
            present = current["metadata"].get("finalizers", ())
            current["metadata"]["finalizers"] = [each for each in present if each != finalizer]

    with unless_gone():
        await objects.modify(metadata["name"], metadata.get("namespace", ""), remove)
