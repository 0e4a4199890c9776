"""Everything in one store, kept current by one watch on the whole prefix.

With one watch there is one revision for all resources, and almost every revision arrives as an
event, so proving that the cache is current seldom needs a progress request.
"""

import asyncio
import heapq
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence, Set
from contextlib import suppress

from kubestage.api.errors import ApiError, unavailable
from kubestage.meters import REQUEST_BUCKETS, Spread
from kubestage.tasks import SharedCheck, Signal, detach, listening_clock, listening_time
from kubestage.telemetry.tracing import Span, calling, note_call, note_past, trace_headers
from kubestage_registry.storage.backend import (
    OWN_KEYS,
    Backend,
    Events,
    Guards,
    Overtaken,
    Page,
    Record,
    prefix_end,
)
from kubestage_registry.storage.cipher import Cipher
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.fence import Fence
from kubestage_registry.storage.flaws import Flaws
from kubestage_registry.storage.folders import resource_in
from kubestage_registry.storage.following import BEHIND, Following
from kubestage_registry.storage.history import IDENTITY_KEY, History
from kubestage_registry.storage.unsealing import Sealed, Unsealing

PULSE_SECONDS = 0.25
_CATCH_UP_SECONDS = 5.0
_UNHEALTHY_AFTER = 3.0
_STALLED_SECONDS = 2.0
_PAGE = 500
_REQUESTS = Spread(
    "etcd_request_duration_seconds",
    "Time of a call to the store.",
    ("operation", "group", "resource"),
    REQUEST_BUCKETS,
)

Unchanged = Sequence[tuple[Collection, Entry]]
"""Entries that must still be current when a write is made."""


class LostRace(Exception):
    def __init__(self, current: Entry | None) -> None:
        self.current = current


def split_key(path: str) -> tuple[str, str]:
    """A key without the etcd prefix, as its collection and the key within that."""
    folder, _, key = path.partition("/")
    if "." in folder or folder == "services":
        inner, _, key = key.partition("/")
        return f"{folder}/{inner}", key
    return folder, key


def _as_text(key: str) -> str:
    """A key may be any bytes, and goes on into logs and messages."""
    if key.isascii():
        return key
    return key.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _measure(operation: str, collection: str, started: float) -> None:
    _REQUESTS.observe(
        time.perf_counter() - started, operation, *resource_in(collection) or ("", "")
    )


def _finish(waiting: asyncio.Future[None]) -> None:
    if not waiting.done():
        waiting.set_result(None)


class Cache:
    def __init__(self, name: str, backend: Backend, prefix: str, cipher: Cipher) -> None:
        self.name = name
        """Tells this store's revisions from another's."""
        self.backend = backend
        self.cipher = cipher
        self.prefix = prefix.rstrip("/") + "/"
        self.fence = Fence(backend, self.prefix)
        self.revision = 0
        self.floor = 0
        """The revision of the last snapshot."""
        self.applying = 0
        """The revision of the event that listeners are being told of."""
        self.collections: dict[str, Collection] = {}
        self.history = History()
        """Each snapshot begins a new one."""
        self.on_snapshot: list[Callable[[], None]] = []
        self.on_mended: list[Callable[[], None]] = []
        """Told when a value that could not be read has been decrypted, replaced or deleted."""
        self.pulses = 0
        """How often the cache has been proved current."""
        self.advanced = Signal()
        """Fires after each batch of changes, about the collections changed, and each pulse."""
        self.on_traced_write: Callable[[int, str], Awaitable[None]] | None = None
        """Told the revision and the `traceparent` of each write that is traced."""
        self.unsealing = Unsealing(cipher, self.prefix, self.collections, self.advanced.fire)
        self._system = type(backend).__name__.lower()
        self._about_revision = self._about("revision")
        self._identity_key = self.prefix + IDENTITY_KEY
        self._own_keys = self.prefix + OWN_KEYS
        self._following = Following(backend, self.prefix, self)
        self._pulsed_at = -math.inf
        self._pulse_clock: Callable[[], float] = time.monotonic
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._current_revision = SharedCheck(self._ask_for_revision)
        self._expected: dict[tuple[str, int, bytes], Entry] = {}
        """Writes in flight, by key, the revision that they replace, and value."""

    def _calling(self, operation: str, **about: str) -> Span:
        return calling(f"etcd {operation}", self._system, self._about(operation) | about)

    def _about(self, operation: str) -> dict[str, str]:
        system = dict.fromkeys(("db.system.name", "peer.service"), self._system)
        return system | {"db.operation.name": operation, "db.namespace": self.prefix}

    def collection(self, name: str) -> Collection:
        if name not in self.collections:
            flaws = Flaws(f"{self.prefix}{name}/", self._tell_mended)
            self.collections[name] = Collection(name, self.floor, flaws)
        return self.collections[name]

    def _tell_mended(self) -> None:
        for listener in self.on_mended:
            listener()

    def problem(self) -> str | None:
        if self._pulse_clock() - self._pulsed_at < _UNHEALTHY_AFTER:
            return None
        return "etcd does not answer" if self.revision else "etcd has not been read yet"

    async def catch_up(self) -> None:
        """Returns once the cache has every write acknowledged before this call."""
        started, failure = time.perf_counter(), None
        try:
            revision = await self._current_revision()
            # A cache that is advancing is only slow.
            while (before := self.revision) < revision:
                if not await self.reach(revision, _CATCH_UP_SECONDS) and self.revision <= before:
                    raise unavailable(BEHIND)
        except ApiError as error:
            failure = ApiError(error.code, error.reason, "")
            raise
        finally:
            note_call("etcd revision", self._system, self._about_revision, started, failure)

    async def _ask_for_revision(self) -> int:
        """Once for all the reads that wait together."""
        started = time.perf_counter()
        try:
            with self._calling("revision"):
                return await self._following.store_revision()
        finally:
            _measure("getCurrentResourceVersion", "", started)

    async def reach(self, revision: int, seconds: float) -> bool:
        give_up, pause = listening_time() + seconds, 0.003
        while self.revision < revision and listening_time() < give_up:
            before = self.revision
            await self._wait_for(revision, pause)
            if self.revision == before:
                # A watch that is behind gets no answer, so this is asked again and again.
                self.backend.request_progress()
            pause = min(pause * 3, 0.1)
        return self.revision >= revision

    async def _wait_for(self, revision: int, seconds: float) -> None:
        if self.revision >= revision:
            return
        loop = asyncio.get_running_loop()
        reached: asyncio.Future[None] = loop.create_future()
        heapq.heappush(self._waiting, (revision, id(reached), reached))
        timer = loop.call_later(seconds, _finish, reached)
        try:
            await reached
        finally:
            timer.cancel()

    def _advance(self, revision: int, changed: Set[str] | None = None) -> None:
        self.revision = revision
        while self._waiting and self._waiting[0][0] <= revision:
            _finish(heapq.heappop(self._waiting)[2])
        self.advanced.fire(changed)

    async def write(
        self,
        collection: Collection,
        entry: Entry,
        expected: int,
        ttl: int = 0,
        unchanged: Unchanged = (),
    ) -> None:
        """Gives the entry its revision, or raises LostRace or Moved."""
        key = f"{self.prefix}{collection.name}/{entry.key}"
        value = await self.cipher.seal(collection.name, key, entry.data)
        guards = [(f"{self.prefix}{of.name}/{each.key}", each.revision) for of, each in unchanged]
        # An object's uid makes its creation unlike any other, which a bare record's may not be.
        if expected or entry.draft is not None:
            self._expected[key, expected, value] = entry
        try:
            entry.revision = await self._commit(key, value, expected, ttl, guards)
        finally:
            self._expected.pop((key, expected, value), None)

    async def delete(self, collection: Collection, entry: Entry) -> int:
        key = f"{self.prefix}{collection.name}/{entry.key}"
        return await self._commit(key, None, entry.revision, 0)

    async def _commit(
        self, key: str, value: bytes | None, expected: int, ttl: int, guards: Guards = ()
    ) -> int:
        operation = "delete" if value is None else "update" if expected else "create"
        started = time.perf_counter()
        try:
            with self._calling("txn", key=key) as traced:
                try:
                    revision = await self.fence.commit(key, value, expected, ttl, guards)
                finally:
                    _measure(operation, split_key(key[len(self.prefix) :])[0], started)
                if traced and self.on_traced_write is not None:
                    await self.on_traced_write(revision, trace_headers()[0])
        except Overtaken as race:
            raise LostRace(race.current and await self.entry_of(race.current)) from None
        # Without this wait, a flood of writes would leave the watch ever further behind.
        stalled_at, started = 0, time.perf_counter()
        while stalled_at < self.revision < revision:
            stalled_at = self.revision
            await self._wait_for(revision, _STALLED_SECONDS)
        note_past("cache catching up", started, self._system)
        return revision

    async def read_at(self, collection: Collection, prefix: str, revision: int) -> list[Entry]:
        """From the store, for a revision older than the cache remembers. Raises Compacted."""
        with self._calling("range"):
            pages = self._pages(f"{self.prefix}{collection.name}/{prefix}", revision)
            return [await self.entry_of(each) async for page in pages for each in page.records]

    async def unseal(self, collection: Collection, entry: Entry) -> None:
        """Tries again to decrypt an entry: a key may have been added, or a KMS come back."""
        await self.unsealing.unseal(collection, entry)

    async def is_stale(self, collection: Collection, entry: Entry) -> bool:
        """Whether it is sealed with an old key, so that even a write of no change must be made."""
        if not self.cipher.protects(collection.name):
            return False
        key = f"{self.prefix}{collection.name}/{entry.key}"
        for record in (await self.backend.range(key, key + "\0", 0, 1)).records:
            return (await self.cipher.open(collection.name, key, record.value or b""))[1]
        return False

    async def follow(self) -> None:
        await self._following.run()

    async def pulse(self) -> None:
        """Proves the cache current, over and over, which is what heartbeats stand for."""
        self._pulse_clock = listening_clock()
        while True:
            while not self.revision:
                await self.advanced.wait()
            with suppress(ApiError):
                await self.catch_up()
                self.pulses += 1
                self._pulsed_at = self._pulse_clock()
                self.advanced.fire()
            if self.pulses % 20 == 0:
                # Those who waited for a revision that never came.
                self._waiting = sorted(each for each in self._waiting if not each[2].done())
                for collection in self.collections.values():
                    collection.trim()
                if self._following.identity_is_due:
                    await self._following.renew_identity()
            await asyncio.sleep(PULSE_SECONDS)

    async def take(self, events: Events) -> None:
        entries = await self._entries_of(events.records)
        sealed: list[Sealed] = []
        changed: set[str] = set()
        for record, entry in zip(events.records, entries, strict=True):
            if record.key == self._identity_key:
                self.history.rename(record)
            if record.key.startswith(self._own_keys):
                continue
            name, key = self._place(record)
            self.applying = record.revision
            changed.add(name)
            self.collection(name).put(key, entry, record.revision)
            if entry is not None and entry.sealed:
                sealed.append((self.collections[name], entry))
        self.history.recent += events.records
        self._open_soon(sealed)
        self._advance(max(self.revision, events.revision), changed)

    def _open_soon(self, sealed: Sequence[Sealed]) -> None:
        if sealed:
            detach(self.unsealing.try_each(sealed))

    def _place(self, record: Record) -> tuple[str, str]:
        path = _as_text(record.key[len(self.prefix) :])
        name, key = split_key(path)
        # A folder's own key is no object, and an empty key would say that it was redefined.
        return (name, key) if key else ("", f"/{path}")

    async def _entries_of(self, events: Sequence[Record]) -> list[Entry | None]:
        entries: list[Entry | None] = []
        revisions: dict[str, int] = {}
        for event in events:
            entry = None
            if event.value is not None and not event.key.startswith(self._own_keys):
                entry = self._own_write(event, revisions) or await self.entry_of(event)
            revisions[event.key] = 0 if entry is None else event.revision
            entries.append(entry)
        return entries

    def _own_write(self, event: Record, revisions: Mapping[str, int]) -> Entry | None:
        """It has been decoded already. `revisions` are of events that are not yet applied.

        The same bytes may be written many times, but only one event follows a given revision.
        """
        if not self._expected:
            return None
        if (replaced := revisions.get(event.key)) is None:
            name, key = self._place(event)
            old = self.collection(name).entries.get(key)
            replaced = old.revision if old else 0
        if entry := self._expected.pop((event.key, replaced, event.value or b""), None):
            entry.revision = event.revision
        return entry

    async def entry_of(self, record: Record) -> Entry:
        name, key = self._place(record)
        entry = Entry(key, record.value or b"", record.revision)
        try:
            entry.data, _ = await self.cipher.open(name, _as_text(record.key), entry.data, False)
        except ApiError:
            entry.sealed = True
        return entry

    async def _pages(self, prefix: str, revision: int) -> AsyncIterator[Page]:
        start, more = prefix, True
        while more:
            page = await self.backend.range(start, prefix_end(prefix), revision, _PAGE)
            yield page
            revision, more = page.revision, page.more
            start = page.records[-1].key + "\0" if more else ""

    async def load(self, revision: int, named: bool) -> None:
        found: dict[str, dict[str, Entry]] = defaultdict(dict)
        history = History()
        async for page in self._pages(self.prefix, revision):
            for record in page.records:
                if not record.key.startswith(self._own_keys):
                    name, key = self._place(record)
                    found[name][key] = await self.entry_of(record)
                # An older identity may be that of this store's original.
                elif named and record.key == self._identity_key:
                    history.rename(record)
                    history.recent.append(record)
        if not self.revision:
            # Nothing is served yet, so nothing is held up, and what starts finds what it needs.
            await self.unsealing.try_each(
                (self.collection(name), entry) for name in found for entry in found[name].values()
            )
        self.history = history
        # The write of an identity changes no object, so a watch may begin just before it.
        self.floor = self.applying = self.revision = revision - len(history.recent)
        for name in sorted(found.keys() | self.collections.keys()):
            self.collection(name).replace(found[name], self.floor)
        self._open_soon(self.unsealing.remaining())
        self._advance(revision)
        for listener in self.on_snapshot:
            listener()
