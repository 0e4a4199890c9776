"""etcd's watch reaches the registry later than its replies to writes do."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import orjson

from kubestage.local.ports import free_address
from kubestage.schema import builtin_resources
from kubestage_registry.builtin import builtin_families
from kubestage_registry.encryption.keyring import Keyring
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.entry import Entry
from kubestage_registry.strategy import Strategy
from tests.harness import config_map
from tests.storage.etcds import connect
from tests.storage.stored import Keys, encoded


class _Relay(grpc.GenericRpcHandler):
    def __init__(self, channel):
        self.flowing = asyncio.Event()
        self.flowing.set()
        self._channel = channel

    def service(self, call):
        async def carry(requests, _):
            async for reply in self._channel.stream_stream(call.method)(requests):
                if call.method.endswith("/Watch"):
                    await self.flowing.wait()
                yield reply

        return grpc.stream_stream_rpc_method_handler(carry)


@asynccontextmanager
async def relayed(url):
    async with grpc.aio.insecure_channel(url.removeprefix("http://")) as channel:
        relay, address = _Relay(channel), free_address()
        server = grpc.aio.server(handlers=[relay])
        server.add_insecure_port(address)
        await server.start()
        try:
            yield relay, f"http://{address}"
        finally:
            await server.stop(0)


async def test_a_write_is_not_taken_for_an_earlier_one_of_the_same_bytes(plain_etcd):
    keys, key = Keys(plain_etcd.urls[0]), "configmaps/default/a"
    on, off = (encoded(config_map("a", metadata={"namespace": "default"}, a=a)) for a in "10")
    families = builtin_families(builtin_resources(), lambda _: Strategy(), {})
    family = next(each for each in families if each.collection == "configmaps")

    def shown(entry):
        return int(orjson.loads(entry.facts(family).json)["metadata"]["resourceVersion"])

    async with relayed(keys.url) as (relay, url), connect([url]) as backend:
        cache, told = Cache("0", backend, keys.prefix, Keyring()), []
        maps = cache.collection("configmaps")
        maps.listeners.append(lambda change: told.append(shown(change.new)))
        following = asyncio.create_task(cache.follow())
        try:
            assert await cache.reach(1, 60)
            relay.flowing.clear()
            revisions = []
            # As another replica would.
            for value in (on, off):
                keys.put(key, value)
                revisions.append(keys.revision(key))
            own = Entry("default/a", on, 0)
            writing = asyncio.create_task(cache.write(maps, own, revisions[-1]))
            while keys.get(key) != on:
                await asyncio.wait([writing], timeout=0.01)
                assert not (writing.done() and writing.exception())
            relay.flowing.set()
            await writing
            revisions.append(keys.revision(key))
            assert await cache.reach(revisions[-1], 60)
        finally:
            following.cancel()
            await asyncio.wait([following])
    assert shown(own) == revisions[-1]
    assert told == revisions == [change.new.revision for change in maps.changes_since(maps.floor)]
