"""Opens watches, and keeps a feed for as long as anybody watches its resource."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from kubestage import bus
from kubestage.contracts.registry import PLAN
from kubestage.pb.registry_pb2 import Request
from kubestage.pb.watch_pb2 import ReplayRequest, WatchPlan
from kubestage.runtime import Context
from kubestage_gateway.watch.audience import Audience
from kubestage_gateway.watch.courier import Courier
from kubestage_gateway.watch.feed import Feed
from kubestage_gateway.watch.station import SILENCE_SECONDS, Station
from kubestage_gateway.watch.watcher import Progress, Watcher


class Watches:
    def __init__(self, context: Context) -> None:
        self.active: set[Watcher] = set()
        self._context = context
        self._bus = bus.open_bus(context)
        self._stations: dict[tuple[str, str], Station] = {}
        self._feeds: dict[tuple[str, str], Feed] = {}
        context.background("checking for heartbeats", self._notice_silence)

    async def open(self, request: Request) -> Watcher:
        return Watcher(self._context, await self._context.call(PLAN, request), self._join)

    @contextmanager
    def _join(self, watcher: Watcher) -> Iterator[tuple[ReplayRequest, Progress]]:
        plan = watcher.plan
        feed, form = self._feed(plan), plan.form.SerializeToString()
        reach, identity = feed.cursor.revision, feed.station.identity
        if form not in feed.couriers:
            feed.couriers[form] = Courier(self._context, Audience(plan.form, reach), feed.delivered)
        courier = feed.couriers[form]
        audience = courier.audience
        courier.add(watcher)
        self.active.add(watcher)
        try:
            yield (
                ReplayRequest(plan=plan, reach=reach, identity=identity),
                lambda: audience.revision,
            )
        finally:
            self.active.discard(watcher)
            courier.remove(watcher)
            if not audience:
                del feed.couriers[form]
            if not feed.couriers:
                feed.close()

    def _feed(self, plan: WatchPlan) -> Feed:
        feed = self._feeds.get((plan.store, plan.collection))
        if feed is None or feed.closed:
            feed = Feed(self._context, plan, partial(self._station, plan.store))
            self._feeds[plan.store, plan.collection] = feed
            feed.repair_if_needed()
        elif plan.identity not in ("", feed.station.identity):
            feed.doubt()
        return feed

    def _station(self, store: str, identity: str) -> Station:
        if (store, identity) not in self._stations:
            station = Station(self._bus, self._context.tracing, store, identity)
            self._stations[store, identity] = station
        return self._stations[store, identity]

    async def _notice_silence(self) -> None:
        while True:
            await asyncio.sleep(SILENCE_SECONDS / 4)
            self._feeds = {key: feed for key, feed in self._feeds.items() if not feed.closed}
            for feed in self._feeds.values():
                feed.repair_if_needed()
            for key, station in list(self._stations.items()):
                if not station.listeners and not station.is_alive:
                    self._stations.pop(key).close()
