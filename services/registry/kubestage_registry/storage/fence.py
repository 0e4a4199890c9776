"""Gives a final outcome to writes whose answer never came.

Such a write may still be on its way, and be stored after whoever sent it has read that it was
not, and has acted on that. So a covered write names the revision of one more key, the fence.
Writing that key ends every write on its way: those that are still awaited are sent again.
"""

from collections.abc import Awaitable
from contextlib import suppress

from kubestage_registry.storage.backend import Backend, Guards, Moved, Overtaken

FENCE_KEY = "kubestage/fence"


class Fence:
    def __init__(self, backend: Backend, prefix: str) -> None:
        self._backend = backend
        self._prefix = prefix
        self._key = prefix + FENCE_KEY
        self._covered: tuple[str, ...] = ()
        self._revision = 0
        self._doubted: set[int] = set()
        """The fence's revisions that unanswered writes named."""

    def cover(self, collection: str) -> None:
        self._covered += (f"{self._prefix}{collection}/",)

    def commit(
        self, key: str, value: bytes | None, expected: int, ttl: int = 0, guards: Guards = ()
    ) -> Awaitable[int]:
        """As `Backend.commit`."""
        commit = self._commit if key.startswith(self._covered) else self._backend.commit
        return commit(key, value, expected, ttl, guards)

    async def _commit(
        self, key: str, value: bytes | None, expected: int, ttl: int, guards: Guards
    ) -> int:
        while True:
            fence = self._key, self._revision
            try:
                return await self._backend.commit(key, value, expected, ttl, [*guards, fence])
            except Moved:
                found = (await self._backend.range(self._key, self._key + "\0", 0, 1)).records
                self._revision = found[0].revision if found else 0
                if self._revision == fence[1]:
                    raise
            except Overtaken:
                raise
            except BaseException:
                self._doubted.add(fence[1])
                raise

    async def settle(self) -> None:
        """Afterwards each covered write that has failed here is either stored, or never will be."""
        for revision in list(self._doubted):
            with suppress(Overtaken):
                self._revision = await self._backend.commit(self._key, b"", revision)
            self._doubted.discard(revision)
