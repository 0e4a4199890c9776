"""Feeds other stages' mirrors."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource
from kubestage.pb import mirror_pb2 as pb
from kubestage_registry.events.mirrored import Mirrored, News
from kubestage_registry.grants import require_grant
from kubestage_registry.servedapi import ServedApi
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.history import History
from kubestage_registry.storage.missingkeys import DEFINITIONS

_ITEMS_AT_ONCE = 100
_BYTES_AT_ONCE = 256 << 10
# A message costs both ends more than a change does, so those that come this close share one.
_REST_SECONDS = 0.005


def _portions(news: Sequence[News]) -> Iterator[Sequence[News]]:
    start = size = 0
    for stop, (_, now) in enumerate(news, 1):
        size += len(now.data) if isinstance(now, Entry) else 0
        if size >= _BYTES_AT_ONCE or stop in (start + _ITEMS_AT_ONCE, len(news)):
            yield news[start:stop]
            start, size = stop, 0


class _Follower:
    """How far one mirror has come."""

    _cache: Cache
    _history: History

    def __init__(
        self, api: ServedApi, index: int, subject: pb.Subject, takes_unreadable: bool = False
    ) -> None:
        self._api = api
        self._takes_unreadable = takes_unreadable
        self._index = index
        self._subject = subject
        self._name = (subject.group, subject.version, subject.resource)
        self._start_afresh()
        holds = self._history.holds(subject.identity, subject.since)
        if holds and subject.since <= self._cache.revision:
            self.identity, self.revision = subject.identity, subject.since

    def _start_afresh(self) -> None:
        self.identity, self.revision = "", 0
        self._served = self._api.catalog.get(*self._name)
        self._cache = self._served.cache if self._served else self._api.storage.main
        self._history = self._cache.history
        self._mirrored: Mirrored | None = None

    @property
    def _waits(self) -> bool:
        """For a KMS plugin's answer, briefly, while the stream's other mirrors go on."""
        return bool(self.revision and self._served and self._served.collection.flaws.opening)

    @property
    def collection(self) -> str:
        return self._served.collection.name if self._served else DEFINITIONS

    @property
    def is_of_many(self) -> bool:
        """Whether its kind is one of those that a large cluster writes all the time."""
        return self._served is not None and self._served.strategy.outline is not None

    @property
    def behind(self) -> bool:
        served = self._api.catalog.get(*self._name)
        if served is not self._served or self._cache.history is not self._history:
            self._start_afresh()
        if not self.revision:
            return True
        if served is None or self._waits:
            return False
        opened = self._mirrored is not None and self._mirrored.has_opened
        return opened or served.collection.last_change > self.revision

    async def advance(self) -> AsyncGenerator[pb.Part, None]:
        """Once it has been found to be `behind`."""
        served, since = self._served, self.revision
        self.identity, self.revision = self._history.identity, self._cache.revision
        if served is None:
            yield pb.Part(subject=self._index, reset=True)
            return
        if (mirrored := self._mirrored) is None:
            subject = self._subject
            selection = served.selection(
                subject.namespace, subject.label_selector, subject.field_selector
            )
            mirrored = self._mirrored = Mirrored(
                served, selection, self._takes_unreadable, subject.only
            )
        if since and since >= served.collection.floor:
            news = await mirrored.since(since)
        else:
            news = await mirrored.everything()
            yield pb.Part(subject=self._index, reset=True)
        for portion in _portions(news):
            yield pb.Part(subject=self._index, items=await mirrored.items(portion))

    def pass_quietly(self) -> None:
        """Moves to the cache's revision, when nothing has changed."""
        if self._served is None or self._served.collection.last_change <= self.revision:
            self.identity, self.revision = self._history.identity, self._cache.revision


class Mirrors:
    def __init__(self, api: ServedApi) -> None:
        self._api = api

    async def last_change(self, subject: pb.Subject) -> pb.Revision:
        require_grant("watch", GroupResource(subject.group, subject.resource))
        try:
            served = await self._api.catalog.find(subject.group, subject.version, subject.resource)
        except ApiError as error:
            if (
                error.code == 404
                or (subject.group, subject.resource) in self._api.catalog.unreadable
            ):
                return pb.Revision()
            raise
        await served.cache.catch_up()
        known = not subject.identity or served.cache.history.holds(subject.identity, subject.since)
        return pb.Revision(revision=served.collection.last_change, other_history=not known)

    async def follow(self, request: pb.Following) -> AsyncGenerator[pb.Update, None]:
        for subject in request.subjects:
            require_grant("watch", GroupResource(subject.group, subject.resource))
        for cache in self._api.storage.all:
            await cache.catch_up()
        main, pulses = self._api.storage.main, -1
        followers = [
            _Follower(self._api, *each, request.takes_unreadable)
            for each in enumerate(request.subjects)
        ]
        while True:
            while pulses == main.pulses and not any(each.behind for each in followers):
                await main.advanced.wait({each.collection for each in followers} | {DEFINITIONS})
            pulses, update, items, size = main.pulses, pb.Update(), 0, 0
            may_rest = False
            for follower in followers:
                if not follower.behind:
                    follower.pass_quietly()
                    continue
                may_rest |= follower.is_of_many
                async for part in follower.advance():
                    if items >= _ITEMS_AT_ONCE or size >= _BYTES_AT_ONCE:
                        yield update
                        update, items, size = pb.Update(), 0, 0
                    update.parts.append(part)
                    items += len(part.items)
                    size += sum(len(item.object) for item in part.items)
            update.revisions.extend(follower.revision for follower in followers)
            update.identities.extend(follower.identity for follower in followers)
            yield update
            if may_rest:
                await asyncio.sleep(_REST_SECONDS)
