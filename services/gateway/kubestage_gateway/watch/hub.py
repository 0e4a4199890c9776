"""Opens watches, and keeps a feed for as long as anybody watches its resource."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubestage import bus
from kubestage.contracts.registry import PLAN
from kubestage.pb.registry_pb2 import Request
from kubestage.pb.watch_pb2 import Heartbeat
from kubestage.runtime import Context
from kubestage_gateway.watch.audience import Audience
from kubestage_gateway.watch.deliveries import Deliveries
from kubestage_gateway.watch.feed import Feed
from kubestage_gateway.watch.watcher import Progress, Watcher

_SILENCE_SECONDS = 1.0


class _Store:
    """The feeds of one etcd, whose revisions and heartbeats they share."""

    def __init__(self, context: Context, name: str, connection: bus.Bus | None) -> None:
        self.feeds: dict[str, Feed] = {}
        self.deliveries = Deliveries(context.tracing)
        self._heard_at = 0.0
        if connection is not None:
            connection.subscribe(bus.heartbeats(name), self._heartbeat)
            connection.subscribe(bus.write_traces(name), self.deliveries.traced)

    def bus_is_alive(self) -> bool:
        return time.monotonic() - self._heard_at < _SILENCE_SECONDS

    def _heartbeat(self, payload: bytes) -> None:
        self._heard_at = time.monotonic()
        beat = Heartbeat.FromString(payload)
        for name, feed in self.feeds.items():
            feed.heartbeat(beat.revision, beat.last_change.get(name, beat.floor))


class Watches:
    def __init__(self, context: Context) -> None:
        self.active: set[Watcher] = set()
        self._context = context
        self._bus = bus.open_bus(context)
        self._stores: dict[str, _Store] = {}
        context.background("checking for heartbeats", self._notice_silence)

    async def open(self, request: Request) -> Watcher:
        return Watcher(self._context, await self._context.call(PLAN, request), self._join)

    @contextmanager
    def _join(self, watcher: Watcher) -> Iterator[tuple[int, Progress]]:
        plan = watcher.plan
        if plan.store not in self._stores:
            self._stores[plan.store] = _Store(self._context, plan.store, self._bus)
        store = self._stores[plan.store]
        feed = store.feeds.get(plan.collection) or self._open_feed(store, watcher)
        form = plan.form.SerializeToString()
        if form not in feed.audiences:
            revision, delivered = feed.cursor.revision, store.deliveries.delivered
            feed.audiences[form] = Audience(self._context, plan.form, revision, delivered)
        audience = feed.audiences[form]
        audience.add(watcher)
        self.active.add(watcher)
        try:
            yield feed.cursor.revision, lambda: audience.revision
        finally:
            self.active.discard(watcher)
            audience.remove(watcher)
            if not audience:
                del feed.audiences[form]
            if not feed.audiences:
                self._close_feed(store, feed)

    def _open_feed(self, store: _Store, watcher: Watcher) -> Feed:
        name, revision = watcher.plan.collection, watcher.plan.revision
        feed = store.feeds[name] = Feed(self._context, name, revision, store.bus_is_alive)
        if self._bus is not None:
            self._bus.subscribe(bus.changes(name), feed.receive)
        feed.repair_if_needed()
        return feed

    def _close_feed(self, store: _Store, feed: Feed) -> None:
        del store.feeds[feed.collection]
        feed.close()
        if self._bus is not None:
            self._bus.unsubscribe(bus.changes(feed.collection))

    async def _notice_silence(self) -> None:
        while True:
            await asyncio.sleep(_SILENCE_SECONDS / 4)
            for store in self._stores.values():
                for feed in store.feeds.values():
                    feed.repair_if_needed()
