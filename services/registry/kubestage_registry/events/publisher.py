"""Sends every change to NATS. One replica is elected to; two at once do no harm."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from kubestage import bus
from kubestage.pb.watch_pb2 import Heartbeat
from kubestage_registry.catalog import Catalog
from kubestage_registry.events.changes import is_confidential, messages, read_large
from kubestage_registry.served import Served
from kubestage_registry.storage.backend import OWN_KEYS
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Change, Collection

# A message costs more than a change does, so those that come this close share one.
_REST_SECONDS = 0.003


class _News(NamedTuple):
    served: Served
    changes: Sequence[Change]
    previous: int
    revision: int


class Publisher:
    def __init__(self, cache: Cache, catalog: Catalog, connection: bus.Bus) -> None:
        self._cache = cache
        self._catalog = catalog
        self._bus = connection

    async def campaign(self) -> None:
        await self._cache.reach(1, seconds=60)
        while True:
            await self._cache.backend.lead(
                f"{self._cache.prefix}{OWN_KEYS}publisher", self._publish
            )

    async def _publish(self) -> None:
        while True:
            identity = self._cache.history.identity
            await self._publish_as(identity)
            last = Heartbeat(identity=identity, superseded=True).SerializeToString()
            await self._bus.publish(bus.of_store(bus.heartbeats(self._cache.name), identity), last)

    async def _publish_as(self, identity: str) -> None:
        """Returns when the store has another."""
        cache = self._cache
        published = {name: each.last_change for name, each in cache.collections.items()}
        revision, pulses = cache.revision, cache.pulses
        while cache.history.identity == identity:
            if (revision, pulses) == (cache.revision, cache.pulses):
                await cache.advanced.wait()
                continue
            revision, beat = cache.revision, pulses != cache.pulses
            pulses = cache.pulses
            # Nothing is awaited from here until the heartbeat is made, so all is of one moment.
            news: list[_News] = []
            for name, collection in cache.collections.items():
                if collection.last_change != published.get(name, cache.floor):
                    news += self._news(collection, published.get(name, cache.floor))
                    published[name] = collection.last_change
            heartbeat = beat and Heartbeat(
                revision=revision, floor=cache.floor, last_change=published, identity=identity
            )
            for each in news:
                await self._tell(each, identity)
            if heartbeat:
                subject = bus.of_store(bus.heartbeats(cache.name), identity)
                await self._bus.publish(subject, heartbeat.SerializeToString())
            if news:
                await asyncio.sleep(_REST_SECONDS)

    def _news(self, collection: Collection, since: int) -> list[_News]:
        served = self._catalog.of_collection(collection.name)
        if served is None or served.cache is not self._cache:
            return []
        since = max(since, collection.floor)
        return [_News(served, collection.changes_since(since), since, collection.last_change)]

    async def _tell(self, news: _News, identity: str) -> None:
        await read_large(news.served, news.changes)
        subject = bus.of_store(bus.changes(news.served.family.collection), identity)
        for message in messages(*news, not is_confidential(news.served)):
            await self._bus.publish(subject, message.SerializeToString())
