"""Sends every change to NATS. One replica is elected to; two at once do no harm."""

from kubestage import bus
from kubestage.pb.watch_pb2 import Heartbeat
from kubestage_registry.catalog import Catalog
from kubestage_registry.events.changes import is_confidential, messages
from kubestage_registry.storage.backend import OWN_KEYS
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Collection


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
            # Nothing is awaited from here until the messages are made, so they are of one moment.
            outgoing: list[tuple[str, bytes]] = []
            for name, collection in cache.collections.items():
                if collection.last_change != published.get(name, cache.floor):
                    outgoing += self._changes(collection, published.get(name, cache.floor))
                    published[name] = collection.last_change
            if beat:
                heartbeat = Heartbeat(
                    revision=revision, floor=cache.floor, last_change=published, identity=identity
                )
                outgoing.append((bus.heartbeats(cache.name), heartbeat.SerializeToString()))
            for subject, payload in outgoing:
                await self._bus.publish(bus.of_store(subject, identity), payload)

    def _changes(self, collection: Collection, since: int) -> list[tuple[str, bytes]]:
        served = self._catalog.of_collection(collection.name)
        if served is None or served.cache is not self._cache:
            return []
        since = max(since, collection.floor)
        changes, carried = collection.changes_since(since), not is_confidential(served)
        made = messages(served, changes, since, collection.last_change, carried)
        return [(bus.changes(collection.name), each.SerializeToString()) for each in made]
