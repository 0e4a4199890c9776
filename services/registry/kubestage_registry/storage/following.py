"""Keeps a cache on its store's watch, and notices when the store is no longer the same one."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Protocol

from kubestage.api.errors import ApiError, unavailable
from kubestage.tasks import listening_time
from kubestage_registry.storage.backend import Backend, Compacted, Events, Record, prefix_end
from kubestage_registry.storage.history import IDENTITY_KEY, History, renew_identity, repeats

log = logging.getLogger(__name__)

BEHIND = "this registry's cache is behind etcd"
_CONFIRM_SECONDS = 5.0
# What was missed is held until all of it has come. Past this, a snapshot takes less memory.
_MOST_MISSED_BYTES = 128 << 20


class Copy(Protocol):
    revision: int
    history: History

    async def load(self, revision: int, named: bool) -> None:
        """Starts again from a snapshot. If `named`, a new identity begins at that revision."""

    async def take(self, events: Events) -> None: ...


class _Replaced(Exception):
    """The store's history is not the one that the copy has seen."""


class _FarBehind(Exception):
    """The copy has missed more than is worth holding."""


class Following:
    def __init__(self, backend: Backend, prefix: str, copy: Copy) -> None:
        self.identity_is_due = False
        self._backend = backend
        self._prefix = prefix
        self._copy = copy
        self._confirmed: asyncio.Timeout | None = None
        """Set while the store is known to be the copy's. Its expiry breaks the watch."""

    async def store_revision(self) -> int:
        """The current one, of the same history as the copy's."""
        while True:
            known, confirmed = self._copy.revision, self._confirmed
            revision = await self._backend.revision()
            if confirmed is None or confirmed is not self._confirmed:
                await self._until_confirmed()
            elif revision >= known:
                return revision
            else:
                # A proxy can keep a watch open while the store behind it is replaced.
                self._confirmed = None
                confirmed.reschedule(0)

    async def _until_confirmed(self) -> None:
        give_up = listening_time() + _CONFIRM_SECONDS
        while self._confirmed is None:
            if listening_time() > give_up:
                raise unavailable(BEHIND)
            self._backend.request_progress()
            await asyncio.sleep(0.01)

    async def run(self) -> None:
        while True:
            # Whenever the watch has been broken, the store may have been replaced.
            renewed_at = await self.renew_identity()
            try:
                await self._resume(renewed_at)
                continue
            except Compacted:
                log.warning("etcd was compacted past this cache, which is being read again")
            except _FarBehind:
                log.warning("this cache is far behind etcd, and is being read again")
            except _Replaced:
                if self._copy.revision:
                    log.warning("etcd's data may have been replaced, and is being read again")
            with suppress(Compacted, _Replaced, _FarBehind):
                await self._start_afresh(renewed_at)

    async def renew_identity(self) -> int:
        """Returns a revision that the store has reached."""
        # This finds a member that works sooner than a write would.
        revision = await self._backend.revision()
        try:
            revision = await renew_identity(self._backend, self._prefix + IDENTITY_KEY)
            self.identity_is_due = False
        except ApiError as error:
            # A store that is full must still be read, and emptied.
            if error.code != 507:
                raise
            self.identity_is_due = True
        return revision

    def _watch(self, after: int) -> AsyncGenerator[Events, None]:
        return self._backend.watch(self._prefix, prefix_end(self._prefix), after)

    async def _start_afresh(self, revision: int) -> None:
        named = not self.identity_is_due
        await self._copy.load(revision, named)
        await (self._resume(revision) if named else self._keep_up(self._watch(revision)))

    async def _resume(self, renewed_at: int) -> None:
        """Goes on from the copy's revision, if the store repeats the events that led to it."""
        recent = self._copy.history.recent
        if not recent or renewed_at < self._copy.revision:
            raise _Replaced
        try:
            await self._resume_after(list(recent), renewed_at)
        except Compacted:
            await self._resume_after([recent[-1]], renewed_at)

    async def _resume_after(self, known: Sequence[Record], renewed_at: int) -> None:
        records: list[Record] = []
        reached, missed = self._copy.revision, 0
        async with aclosing(self._watch(known[0].revision - 1)) as watch:
            async for events in watch:
                records += events.records
                if events.revision >= max(renewed_at, reached):
                    break
                missed += sum(len(each.key) + len(each.value or b"") for each in events.records)
                if missed > _MOST_MISSED_BYTES:
                    raise _FarBehind
            else:
                return
            seen = sum(each.revision <= reached for each in records)
            if not repeats(records[:seen], known):
                raise _Replaced
            # All at once, so that nothing new is told under the former identity.
            await self._copy.take(Events(records[seen:], events.revision))
            records.clear()
            await self._keep_up(watch)

    async def _keep_up(self, watch: AsyncGenerator[Events, None]) -> None:
        confirmed = asyncio.timeout(None)
        try:
            async with aclosing(watch), confirmed as self._confirmed:
                async for events in watch:
                    await self._copy.take(events)
        except TimeoutError:
            if not confirmed.expired():
                raise
        finally:
            self._confirmed = None
