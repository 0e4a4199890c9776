"""A stage's own up-to-date copy of the objects that it decides by."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import aclosing
from copy import copy
from typing import Any, Generic, TypeVar

import orjson

from kubestage.api.errors import ApiError, unavailable
from kubestage.api.objects import Object
from kubestage.contracts.registry import FOLLOW, LAST_CHANGE
from kubestage.pb.mirror_pb2 import Following, Part, Subject, Update
from kubestage.rpc import NotYet
from kubestage.rpc.methods import Transport
from kubestage.tasks import SharedCheck, Signal, detach, keep_running, listening_time, patience
from kubestage.telemetry.tracing import waiting

T = TypeVar("T")

log = logging.getLogger(__name__)

_NO_NAMES: Set[str] = frozenset()

STALE_AFTER = 10.0
_RENEW_AFTER = 3.0
_AFTER_A_FAILURE = 0.25
_CATCH_UP_SECONDS = 20.0
# Three heartbeats, so that a revoked right still ends within a second.
_MOVE_AFTER = 0.75
_LONGEST_MOVE_AFTER = 4.0
_MOST_DOUBLINGS = 3


class Mirror(Generic[T]):
    """Holds what `parse` made of each object. Values are shared: do not change them.

    Reading raises a 503 unless the copy has every write of more than ten seconds ago. Only the
    answer to a question proves that, since a heartbeat may have lain unread for any time.
    So does a read whose answer could include an object that is stored but cannot be read.
    """

    def __init__(
        self, transport: Transport, subject: Subject, parse: Callable[[Object], T]
    ) -> None:
        self.subject = subject
        self.revision = 0
        self._transport = transport
        self._parse = parse
        self._values: dict[str, dict[str, T]] = {}
        self._unreadable: dict[str, set[str]] = {}
        self._unconfirmed: set[tuple[str, str]] = set()
        self._listeners: list[Callable[[T | None, T | None], None]] = []
        self._fresh_until = 0.0
        self._is_cut_off = True
        """Its last question failed, as it does not when a registry is merely slow."""
        self._advanced = Signal()
        self._catch_up = SharedCheck(self._reach_last_change, min_interval=0.002)

    @property
    def fresh(self) -> bool:
        return time.monotonic() < self._fresh_until

    def require_fresh(self) -> None:
        """For code that reads an index of its own, kept by `on_change`."""
        if time.monotonic() >= self._fresh_until:
            behind = self._behind()
            raise behind if self._is_cut_off else NotYet(behind.message, self.until_fresh)

    async def until_fresh(self) -> None:
        """For code that a `NotYet` would not run again: a stream's handler, or a loop."""
        while not (self.fresh or self._is_cut_off):
            await self.catch_up()

    async def keep_fresh(self) -> None:
        while not self.revision:
            await self._advanced.wait()
        while True:
            if (early := self._fresh_until - STALE_AFTER + _RENEW_AFTER - time.monotonic()) > 0:
                await asyncio.sleep(max(early, 0.01))
                continue
            try:
                await self.catch_up()
            except ApiError:
                await asyncio.sleep(_AFTER_A_FAILURE)

    def get(self, name: str, namespace: str = "") -> T | None:
        value = self.readable(namespace).get(name)
        if value is None and name in self._unreadable.get(namespace, ()):
            raise self.cannot_read(name, namespace)
        return value

    def in_namespace(self, namespace: str) -> Mapping[str, T]:
        """By name. Cluster-scoped objects are in the namespace `""`."""
        self.require_readable(namespace)
        return self.readable(namespace)

    def readable(self, namespace: str) -> Mapping[str, T]:
        """For a decision that the lack of an object can only make stricter."""
        self.require_fresh()
        return self._values.get(namespace) or {}

    def unreadable(self, namespace: str) -> Set[str]:
        """The names under which something is stored that cannot be read. Listeners saw it go."""
        return self._unreadable.get(namespace) or _NO_NAMES

    def require_readable(self, namespace: str) -> None:
        if names := self._unreadable.get(namespace):
            raise self.cannot_read(next(iter(names)), namespace)

    def cannot_read(self, name: str, namespace: str = "") -> Exception:
        where = f" in {namespace}" if namespace else ""
        return unavailable(f'the stored {self.subject.resource} "{name}"{where} cannot be read', 0)

    def resumption(self) -> Subject:
        """What to ask of a new stream, whose registry may read what the last could not."""
        subject = copy(self.subject)
        if self._unreadable:
            subject.since = 0
        return subject

    def __iter__(self) -> Iterator[T]:
        self.require_fresh()
        for namespace in self._unreadable:
            self.require_readable(namespace)
        return iter([value for names in self._values.values() for value in names.values()])

    async def find(self, name: str, namespace: str = "") -> T | None:
        """Like `get`, but None is certain: another replica may have created it a moment ago."""
        await self.until_fresh()
        if (value := self.readable(namespace).get(name)) is not None:
            return value
        await self.catch_up()
        return self.get(name, namespace)

    async def catch_up(self) -> None:
        """Returns once every write acknowledged before this call is here."""
        with waiting("mirror catching up", "registry", resource=self.subject.resource):
            await self._catch_up()

    def on_change(self, listener: Callable[[T | None, T | None], None]) -> None:
        """Calls `listener(old, new)` for each object that is here and for each change."""
        self._listeners.append(listener)
        for names in self._values.values():
            for value in names.values():
                listener(None, value)

    def _behind(self) -> ApiError:
        return unavailable(f"this stage's copy of {self.subject.resource} is not up to date")

    def _confirm(self, asked_at: float) -> None:
        if asked_at + STALE_AFTER > self._fresh_until:
            self._fresh_until, self._is_cut_off = asked_at + STALE_AFTER, False

    async def _reach_last_change(self) -> None:
        asked, asked_at = copy(self.subject), time.monotonic()
        asked.since = self.revision
        del asked.only[:]
        try:
            last = await self._transport.call(LAST_CHANGE, asked)
            is_foreign = last.other_history and self.subject.identity == asked.identity
            if is_foreign or self.revision < max(last.revision, 1):
                await self._await_revision(max(last.revision, 1), is_foreign)
        except ApiError:
            self._is_cut_off = True
            raise
        self._confirm(asked_at)

    async def _await_revision(self, revision: int, of_another_history: bool) -> None:
        try:
            async with patience(_CATCH_UP_SECONDS):
                if of_another_history:
                    await self._advanced.wait()
                while self.revision < revision:
                    await self._advanced.wait()
        except TimeoutError:
            raise self._behind() from None

    def apply(self, part: Part) -> None:
        # Until `reach`, the copy is of no one revision. If this breaks off, it needs a snapshot.
        self.subject.since = 0
        if part.reset:
            self._unconfirmed = {
                (namespace, name)
                for namespace, names in (*self._values.items(), *self._unreadable.items())
                for name in names
            }
        for item in part.items:
            self._unconfirmed.discard((item.namespace, item.name))
            new, unreadable = None, item.unreadable
            try:
                new = self._parse(orjson.loads(item.object)) if item.object else None
            except Exception:
                key = f"{self.subject.resource}/{item.namespace}/{item.name}"
                log.exception("a stored object is not valid", extra={"object": key})
                unreadable = True
            self._replace(item.namespace, item.name, new, unreadable)

    def reach(self, revision: int, identity: str = "", asked_at: float | None = None) -> None:
        """That revision was the store's at `asked_at` or later, which is by default now."""
        while self._unconfirmed:
            self._replace(*self._unconfirmed.pop(), None)
        self.revision = self.subject.since = revision
        self.subject.identity = identity
        self._confirm(time.monotonic() if asked_at is None else asked_at)
        self._advanced.fire()

    def _replace(self, namespace: str, name: str, new: T | None, unreadable: bool = False) -> None:
        if unreadable:
            self._unreadable.setdefault(namespace, set()).add(name)
        elif name in (names := self._unreadable.get(namespace, set())):
            names.remove(name)
            if not names:
                del self._unreadable[namespace]
        old = self._swap(namespace, name, new)
        if old is not None or new is not None:
            try:
                for listener in self._listeners:
                    listener(old, new)
            except Exception:
                # So that the next snapshot tells of the change again.
                self._swap(namespace, name, old)
                raise

    def _swap(self, namespace: str, name: str, new: T | None) -> T | None:
        names = self._values.setdefault(namespace, {})
        old = names.pop(name, None)
        if new is not None:
            names[name] = new
        elif not names:
            del self._values[namespace]
        return old


class MirrorStream:
    """Feeds some mirrors from one stream.

    When that is silent it opens a rival, on another registry if there is one, and keeps whichever
    speaks first. So a paused registry is soon left, and nothing is lost by doubting a slow one.
    """

    def __init__(self, transport: Transport) -> None:
        self.mirrors: list[Mirror[Any]] = []
        self._transport = transport
        self._tasks: list[asyncio.Task[None]] = []
        self._streams: list[asyncio.Task[None]] = []
        self._silent_since = 0.0
        self._rivals = 0
        """How many were opened since the heartbeats were last on time."""

    def start(self) -> None:
        if self.mirrors:
            loops = [self._follow_forever, *(mirror.keep_fresh for mirror in self.mirrors)]
            self._tasks = [detach(keep_running("mirroring", loop)) for loop in loops]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _follow_forever(self) -> None:
        try:
            while True:
                if not self._streams:
                    self._open()
                elif self._patience_left() <= 0:
                    log.info("the mirrors' registry has gone quiet; asking another too")
                    self._rivals = min(self._rivals + 1, _MOST_DOUBLINGS)
                    self._keep_only(self._streams[0])
                    self._open()
                # The patience shortens when a snapshot ends, or a second registry appears.
                seconds = min(self._patience_left(), _MOVE_AFTER)
                done, _ = await asyncio.wait(
                    self._streams, timeout=seconds, return_when=asyncio.FIRST_COMPLETED
                )
                self._streams = [each for each in self._streams if each not in done]
                failures = [each.exception() for each in done if not each.cancelled()]
                if not self._streams and (failure := next(filter(None, failures), None)):
                    raise failure
        finally:
            self._keep_only(None)

    def _open(self) -> None:
        self._streams.append(asyncio.create_task(self._follow()))
        self._silent_since = listening_time()

    def _keep_only(self, kept: asyncio.Task[None] | None) -> None:
        for stream in self._streams:
            if stream is not kept:
                stream.cancel()
        self._streams = [each for each in self._streams if each is kept]

    async def _follow(self) -> None:
        request = Following(subjects=[m.resumption() for m in self.mirrors], takes_unreadable=True)
        asked_at = time.monotonic()
        async with aclosing(self._transport.stream(FOLLOW, request)) as updates:
            on_time_until = 0.0
            async for update in updates:
                # A rival's request is of the copy as it was before this.
                self._keep_only(asyncio.current_task())
                self._apply(update, asked_at)
                self._silent_since = listening_time()
                if update.revisions:
                    if self._silent_since < on_time_until:
                        self._rivals = 0
                    on_time_until = self._silent_since + _MOVE_AFTER

    def _apply(self, update: Update, asked_at: float) -> None:
        for part in update.parts:
            self.mirrors[part.subject].apply(part)
        # A registry of an earlier release names no identities.
        identities = update.identities or [""] * len(update.revisions)
        for index, revision in enumerate(update.revisions):
            self.mirrors[index].reach(revision, identities[index], asked_at)

    def _patience_left(self) -> float:
        # If every registry is starved, a new stream costs it more than waiting does.
        backoff = 1 << self._rivals
        if not all(mirror.subject.since for mirror in self.mirrors):
            seconds = STALE_AFTER * backoff
        elif self._transport.replicas("registry") > 1:
            seconds = min(_MOVE_AFTER * backoff, _LONGEST_MOVE_AFTER)
        else:
            seconds = _LONGEST_MOVE_AFTER
        return self._silent_since + seconds - listening_time()
