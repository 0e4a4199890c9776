"""The `Backend` on one SQLite file, for one registry."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from kubestage.api.errors import ApiError, timeout, too_large, unavailable
from kubestage.flags import FlagError
from kubestage.tasks import Signal, detach, keep_running
from kubestage_registry.storage.backend import Events, Guards, Overtaken, Page, Record
from kubestage_registry.storage.sqlitelog import Log, Write

T = TypeVar("T")

# etcd's default, so that what is stored here could be stored there.
_LARGEST_WRITE = 1536 << 10
_EXPIRY_SECONDS = 0.5


class Sqlite:
    def __init__(self, log: Log, thread: ThreadPoolExecutor) -> None:
        self._log = log
        self._thread = thread
        self._revision = log.revision
        self._queue: list[tuple[Write, asyncio.Future[int]]] = []
        self._writing: asyncio.Task[None] | None = None
        self._last_added: list[Record] = []
        self._advanced = Signal()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._expiring = detach(keep_running("expiring keys", self._expire))

    @classmethod
    async def open(cls, path: str) -> Self:
        thread = ThreadPoolExecutor(1, "sqlite")
        try:
            return cls(await asyncio.wrap_future(thread.submit(Log, path)), thread)
        except (sqlite3.Error, OSError) as error:
            thread.shutdown()
            why = error.strerror if isinstance(error, OSError) else str(error)
            if isinstance(error, BlockingIOError) or why == "database is locked":
                why = "another server is using it"
            raise FlagError(f"--sqlite-file: cannot open {path}: {why}") from None

    async def _run(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
                raise ApiError(507, "InsufficientStorage", f"SQLite: {error}") from None
            raise unavailable(f"SQLite: {error}", retry_after=0) from None

    async def revision(self) -> int:
        return self._revision

    async def range(self, start: str, end: str, revision: int, limit: int) -> Page:
        if revision > self._log.revision:
            raise timeout("Too large resource version")
        return await self._run(self._log.range, start, end, revision, limit)

    async def commit(
        self, key: str, value: bytes | None, expected: int, ttl: int = 0, guards: Guards = ()
    ) -> int:
        if len(key) + len(value or b"") > _LARGEST_WRITE:
            raise too_large("the object is larger than the store accepts")
        outcome: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._queue.append((Write(key, value, expected, ttl, guards), outcome))
        if self._writing is None or self._writing.done():
            self._writing = detach(self._write_queue())
        return await outcome

    async def _write_queue(self) -> None:
        """Writes that arrive during one sync share the next."""
        while self._queue:
            batch, self._queue = self._queue, []
            outcomes: list[Any]
            try:
                outcomes, added = await self._run(self._log.append, [write for write, _ in batch])
            except Exception as error:
                outcomes, added = [error] * len(batch), []
            if added:
                self._last_added, self._revision = added, added[-1].revision
                self._advanced.fire()
            for (_, waiting), outcome in zip(batch, outcomes, strict=True):
                if waiting.done():
                    continue
                if isinstance(outcome, Exception):
                    waiting.set_exception(outcome)
                else:
                    waiting.set_result(outcome)

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            deletions = [self.commit(*write) for write in await self._run(self._log.expired)]
            for outcome in await asyncio.gather(*deletions, return_exceptions=True):
                if isinstance(outcome, Exception) and not isinstance(outcome, Overtaken):
                    raise outcome

    async def watch(self, start: str, end: str, after: int) -> AsyncGenerator[Events, None]:
        while True:
            while after >= self._revision:
                await self._advanced.wait()
            if self._last_added and self._last_added[0].revision == after + 1:
                events = Events(self._last_added, self._revision)
            else:
                events = await self._run(self._log.events_after, after)
            after = events.revision
            yield Events([each for each in events.records if start <= each.key < end], after)

    async def past(
        self, start: str, end: str, after: int, until: int
    ) -> AsyncGenerator[Record, None]:
        while after < until:
            events = await self._run(self._log.events_after, after)
            after = events.revision
            for each in events.records:
                if start <= each.key < end and each.revision <= until:
                    yield each

    async def size(self) -> int:
        return await self._run(self._log.size)

    def request_progress(self) -> None:
        """There is nothing to ask for: a watch reports every revision, in its range or not."""

    async def compact(self, revision: int) -> None:
        await self._run(self._log.compact, revision)

    async def lead(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        async with self._locks[key]:
            await work()

    async def close(self) -> None:
        self._expiring.cancel()
        if self._writing is not None:
            await self._writing
        await self._run(self._log.close)
        self._thread.shutdown()
