"""kube-apiserver's metrics about what is stored, under its names."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from weakref import WeakSet

from prometheus_client import REGISTRY, Gauge
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubestage.api.errors import ApiError
from kubestage.meters import Count
from kubestage.runtime import Context
from kubestage_registry.catalog import Catalog
from kubestage_registry.flags.etcd import SIZE_INTERVAL
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.stores import Stores

_SIZE = Gauge(
    "apiserver_storage_size_bytes", "The size of a store's file.", ("storage_cluster_id",)
)
for _outcome in ("mismatch", "panic"):
    Count(
        f"apiserver_validation_declarative_validation_{_outcome}_total",
        "Always 0: each kind has one set of rules, so there is no second to disagree or fail.",
    )


class _Objects(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        about = "Stored objects of each resource."
        older = GaugeMetricFamily("apiserver_storage_objects", about, labels=["resource"])
        newer = GaugeMetricFamily("apiserver_resource_objects", about, labels=["group", "resource"])
        counts = {
            served.family.stored.resource.group_resource: len(served.collection.entries)
            for catalog in list(_catalogs)
            for served in list(catalog)
            if served.resource.custom or served.resource.storage_prefix
        }
        for name, count in counts.items():
            older.add_metric([str(name)], count)
            newer.add_metric(name, count)
        yield from (older, newer)


_catalogs: WeakSet[Catalog] = WeakSet()
REGISTRY.register(_Objects())


async def _keep_measuring(cache: Cache, seconds: float) -> None:
    while True:
        with suppress(ApiError):
            size = await cache.backend.size()
            _SIZE.labels(f"etcd-{cache.name}").set(size)
        await asyncio.sleep(seconds)


def measure(context: Context, stores: Stores, catalog: Catalog) -> None:
    async def leave() -> None:
        _catalogs.discard(catalog)

    _catalogs.add(catalog)
    context.on_stop(leave)
    for cache in stores.all if (seconds := context.settings[SIZE_INTERVAL]) > 0 else ():
        context.background("measuring the store", partial(_keep_measuring, cache, seconds))
