"""A stage's own up-to-date copy of the objects that it decides by."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing
from copy import copy
from typing import Any, Generic, TypeVar

import orjson

from kubestage.api.errors import unavailable
from kubestage.api.objects import Object
from kubestage.contracts.registry import FOLLOW, LAST_CHANGE
from kubestage.pb.mirror_pb2 import Following, Part, Subject
from kubestage.rpc import set_deadline
from kubestage.rpc.methods import Transport
from kubestage.tasks import SharedCheck, Signal, detach, keep_running

T = TypeVar("T")

log = logging.getLogger(__name__)

STALE_AFTER = 10.0
_CATCH_UP_SECONDS = 5.0
# Three heartbeats, so that a revoked right still ends within a second.
_MOVE_AFTER = 0.75
_LONGEST_MOVE_AFTER = 4.0


class Mirror(Generic[T]):
    """Holds what `parse` made of each object. Values are shared: do not change them.

    Reading raises a 503 before the first snapshot, and after ten seconds of silence.
    """

    def __init__(
        self, transport: Transport, subject: Subject, parse: Callable[[Object], T]
    ) -> None:
        self.subject = subject
        self.revision = 0
        self._transport = transport
        self._parse = parse
        self._values: dict[str, dict[str, T]] = {}
        self._unconfirmed: set[tuple[str, str]] = set()
        self._listeners: list[Callable[[T | None, T | None], None]] = []
        self._fresh_until = 0.0
        self._advanced = Signal()
        self._catch_up = SharedCheck(self._reach_last_change, min_interval=0.002)

    @property
    def fresh(self) -> bool:
        return time.monotonic() < self._fresh_until

    def require_fresh(self) -> None:
        """For code that reads an index of its own, kept by `on_change`."""
        if time.monotonic() >= self._fresh_until:
            raise self._behind()

    def get(self, name: str, namespace: str = "") -> T | None:
        return self.in_namespace(namespace).get(name)

    def in_namespace(self, namespace: str) -> Mapping[str, T]:
        """By name. Cluster-scoped objects are in the namespace `""`."""
        self.require_fresh()
        return self._values.get(namespace) or {}

    def __iter__(self) -> Iterator[T]:
        self.require_fresh()
        return iter([value for names in self._values.values() for value in names.values()])

    async def find(self, name: str, namespace: str = "") -> T | None:
        """Like `get`, but None is certain: another replica may have created it a moment ago."""
        if (value := self.get(name, namespace)) is not None:
            return value
        await self.catch_up()
        return self.get(name, namespace)

    async def catch_up(self) -> None:
        """Returns once every write acknowledged before this call is here."""
        await self._catch_up()

    def on_change(self, listener: Callable[[T | None, T | None], None]) -> None:
        """Calls `listener(old, new)` for each object that is here and for each change."""
        self._listeners.append(listener)
        for names in self._values.values():
            for value in names.values():
                listener(None, value)

    def _behind(self) -> Exception:
        return unavailable(f"this stage's copy of {self.subject.resource} is not up to date")

    async def _reach_last_change(self) -> None:
        set_deadline(_CATCH_UP_SECONDS)
        asked = copy(self.subject)
        asked.since = self.revision
        last = await self._transport.call(LAST_CHANGE, asked)
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                if last.other_history and self.subject.identity == asked.identity:
                    await self._advanced.wait()
                while self.revision < max(last.revision, 1):
                    await self._advanced.wait()
        except TimeoutError:
            raise self._behind() from None

    def apply(self, part: Part) -> None:
        # Until `reach`, the copy is of no one revision. If this breaks off, it needs a snapshot.
        self.subject.since = 0
        if part.reset:
            self._unconfirmed = {
                (namespace, name) for namespace, names in self._values.items() for name in names
            }
        for item in part.items:
            self._unconfirmed.discard((item.namespace, item.name))
            new = self._parse(orjson.loads(item.object)) if item.object else None
            self._replace(item.namespace, item.name, new)

    def reach(self, revision: int, identity: str = "") -> None:
        while self._unconfirmed:
            self._replace(*self._unconfirmed.pop(), None)
        self.revision = self.subject.since = revision
        self.subject.identity = identity
        self._fresh_until = time.monotonic() + STALE_AFTER
        self._advanced.fire()

    def _replace(self, namespace: str, name: str, new: T | None) -> None:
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
    """Feeds some mirrors from one stream, moving to another registry when it goes quiet."""

    def __init__(self, transport: Transport) -> None:
        self.mirrors: list[Mirror[Any]] = []
        self._transport = transport
        self._task: asyncio.Task[None] | None = None
        self._move_after = _MOVE_AFTER

    def start(self) -> None:
        if self.mirrors:
            self._task = detach(keep_running("mirroring", self._follow_forever))

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _follow_forever(self) -> None:
        while True:
            try:
                await self._follow()
            except TimeoutError:
                log.info("the mirrors' registry has gone quiet; trying another")
                # If every registry is starved, a new stream costs it more than waiting does.
                self._move_after = min(2 * self._move_after, _LONGEST_MOVE_AFTER)

    async def _follow(self) -> None:
        request = Following(subjects=[mirror.subject for mirror in self.mirrors])
        clock, heard_at = asyncio.get_running_loop().time, -math.inf
        async with (
            aclosing(self._transport.stream(FOLLOW, request)) as updates,
            asyncio.timeout(self._patience()) as silence,
        ):
            async for update in updates:
                for part in update.parts:
                    self.mirrors[part.subject].apply(part)
                # A registry of an earlier release names no identities.
                identities = update.identities or [""] * len(update.revisions)
                for index, revision in enumerate(update.revisions):
                    self.mirrors[index].reach(revision, identities[index])
                if clock() - heard_at < _MOVE_AFTER:
                    self._move_after = _MOVE_AFTER
                heard_at = clock()
                silence.reschedule(heard_at + self._patience())

    def _patience(self) -> float:
        following = all(mirror.subject.since and mirror.fresh for mirror in self.mirrors)
        can_move = following and self._transport.replicas("registry") > 1
        return self._move_after if can_move else STALE_AFTER
