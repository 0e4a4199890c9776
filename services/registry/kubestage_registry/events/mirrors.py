"""Feeds other stages' mirrors."""

from collections.abc import AsyncGenerator, Iterator, Sequence

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource
from kubestage.pb import mirror_pb2 as pb
from kubestage_registry.events.watches import events_of
from kubestage_registry.grants import require_grant
from kubestage_registry.requests.rendering import PLAIN_JSON, render_entries
from kubestage_registry.served import Served
from kubestage_registry.servedapi import ServedApi
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.history import History
from kubestage_registry.store.select import select

_ITEMS_AT_ONCE = 100
_BYTES_AT_ONCE = 256 << 10

Events = Sequence[tuple[str, Entry]]


def _portions(events: Events) -> Iterator[Events]:
    start = size = 0
    for stop, (_, entry) in enumerate(events, 1):
        size += len(entry.data)
        if size >= _BYTES_AT_ONCE or stop in (start + _ITEMS_AT_ONCE, len(events)):
            yield events[start:stop]
            start, size = stop, 0


class _Follower:
    """How far one mirror has come."""

    _cache: Cache
    _history: History

    def __init__(self, api: ServedApi, index: int, subject: pb.Subject) -> None:
        self._api = api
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

    @property
    def behind(self) -> bool:
        served = self._api.catalog.get(*self._name)
        if served is not self._served or self._cache.history is not self._history:
            self._start_afresh()
        if not self.revision:
            return True
        return served is not None and served.collection.last_change > self.revision

    async def advance(self) -> AsyncGenerator[pb.Part, None]:
        """Once it has been found to be `behind`."""
        served, since = self._served, self.revision
        self.pass_quietly()
        if served is None:
            yield pb.Part(subject=self._index, reset=True)
            return
        subject = self._subject
        selection = served.selection(
            subject.namespace, subject.label_selector, subject.field_selector
        )
        if since >= served.collection.floor:
            events = await events_of(served, selection, served.collection.changes_since(since))
        else:
            entries, self.revision = await select(served, selection)
            events = [("ADDED", entry) for entry in entries]
            yield pb.Part(subject=self._index, reset=True)
        for portion in _portions(events):
            yield await self._part(served, portion)

    async def _part(self, served: Served, events: Sequence[tuple[str, Entry]]) -> pb.Part:
        present = [entry for event, entry in events if event != "DELETED"]
        rendered = iter(await render_entries(served, present, PLAIN_JSON))
        part = pb.Part(subject=self._index)
        for event, entry in events:
            namespace, _, name = entry.key.rpartition("/")
            obj = b"" if event == "DELETED" else next(rendered)
            part.items.add(namespace=namespace, name=name, object=obj)
        return part

    def pass_quietly(self) -> None:
        """Moves to the cache's revision, when nothing has changed."""
        self.identity, self.revision = self._history.identity, self._cache.revision


class Mirrors:
    def __init__(self, api: ServedApi) -> None:
        self._api = api

    async def last_change(self, subject: pb.Subject) -> pb.Revision:
        require_grant("watch", GroupResource(subject.group, subject.resource))
        try:
            served = await self._api.catalog.find(subject.group, subject.version, subject.resource)
        except ApiError as error:
            if error.code == 404:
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
        followers = [_Follower(self._api, *each) for each in enumerate(request.subjects)]
        while True:
            while pulses == main.pulses and not any(each.behind for each in followers):
                await main.advanced.wait()
            pulses, update, items, size = main.pulses, pb.Update(), 0, 0
            for follower in followers:
                if not follower.behind:
                    follower.pass_quietly()
                    continue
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
