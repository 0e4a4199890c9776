"""A mirror whose registry is slow makes its callers wait, and never answers from an old copy."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from kubestage import mirror as mirroring
from kubestage.api.errors import ApiError, unavailable
from kubestage.contracts.registry import FOLLOW, LAST_CHANGE
from kubestage.local.ports import free_address
from kubestage.mirror import Mirror, MirrorStream
from kubestage.pb import batch_pb2
from kubestage.pb.mirror_pb2 import Revision, Subject, Update
from kubestage.pb.user_pb2 import User
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.rpc.handlers import Handlers
from kubestage.rpc.peers import Peers
from kubestage.rpc.server import Server
from kubestage.telemetry.tracing import Tracing
from tests.rpc.replicas import ASK, until


class Registry:
    """Holds one right, at the store's revision 1. At revision 2 it has been revoked."""

    def __init__(self, store):
        self.address, self.store = free_address(), store
        self.answering, self.streaming = asyncio.Event(), asyncio.Event()
        self.resume()
        self.stuck_at = None
        """Heartbeats from before the revocation are still arriving."""
        self.failure = None
        self.streams = []
        handlers = Handlers("registry", Tracing("registry"))
        handlers.add(FOLLOW, self.follow)
        handlers.add(LAST_CHANGE, self.last_change)
        self.server = Server(handlers)

    def stall(self):
        self.answering.clear()
        self.streaming.clear()

    def resume(self):
        self.answering.set()
        self.streaming.set()

    async def last_change(self, subject):
        await self.answering.wait()
        if self.failure:
            raise self.failure
        return Revision(revision=self.store.revision)

    async def follow(self, request):
        self.streams.append(stream := object())
        try:
            if self.stuck_at:
                await asyncio.Event().wait()
            while True:
                await self.streaming.wait()
                revision = self.stuck_at or self.store.revision
                item = {"name": "right", "object": b"{}" if revision == 1 else b""}
                yield Update(parts=[{"items": [item]}], revisions=[revision])
                await asyncio.sleep(0.05)
        finally:
            self.streams.remove(stream)


@pytest.fixture
async def start(pki):
    async with AsyncExitStack() as stack:

        async def start(count=1):
            store = Revision(revision=1)
            registries = [Registry(store) for _ in range(count)]
            for each in registries:
                await each.server.start(each.address, Credentials(pki.stage_dir("registry")))
                await each.server.set_state(batch_pb2.SERVING)
                stack.push_async_callback(each.server.drain, 0)
            targets = {"registry": ",".join(each.address for each in registries)}
            peers = Peers("authz", targets, Credentials(pki.stage_dir("authz")))
            stack.push_async_callback(peers.close)
            await until(lambda: peers.replicas("registry") == count)
            mirror, stream = Mirror(peers, Subject(resource="rights"), dict), MirrorStream(peers)
            stream.mirrors.append(mirror)
            stream.start()
            stack.callback(stream.stop)
            await until(lambda: mirror.fresh)
            return mirror, store, *registries

        yield start


@pytest.fixture
def soon_stale(monkeypatch):
    monkeypatch.setattr(mirroring, "STALE_AFTER", 0.6)
    monkeypatch.setattr(mirroring, "_RENEW_AFTER", 0.1, raising=False)


async def decision(mirror):
    async def decide(_):
        return User(name="refused" if mirror.get("right") is None else "allowed")

    switchboard, handlers = Switchboard(), Handlers("authz", Tracing("authz"))
    handlers.add(ASK, decide)
    switchboard.join(handlers)
    return (await Direct("gateway", switchboard).call(ASK, User())).name


async def is_waiting(task):
    return not (await asyncio.wait([task], timeout=0.1))[0]


async def test_a_decision_waits_for_a_slow_registry(soon_stale, start):
    mirror, store, registry = await start()
    registry.stall()
    store.revision = 2
    await until(lambda: not mirror.fresh)
    deciding = asyncio.create_task(decision(mirror))
    assert await is_waiting(deciding)
    registry.resume()
    assert await deciding == "refused"


async def test_old_heartbeats_keep_no_right_alive(soon_stale, start):
    mirror, store, registry = await start()
    registry.stuck_at, store.revision = 1, 2
    await until(lambda: not mirror.fresh)
    deciding = asyncio.create_task(decision(mirror))
    assert await is_waiting(deciding)
    registry.stuck_at = None
    assert await deciding == "refused"


async def test_a_registry_that_fails_is_not_waited_for(soon_stale, start):
    mirror, _, registry = await start()
    registry.failure = unavailable("etcd is down")
    await until(lambda: not mirror.fresh)
    with pytest.raises(ApiError) as raised:
        await decision(mirror)
    assert raised.value.code == 503
    registry.failure = None
    await until(lambda: mirror.fresh)
    assert await decision(mirror) == "allowed"


async def test_a_revocation_passes_a_silent_registry_by(start):
    mirror, store, *registries = await start(2)
    await until(lambda: sum(len(each.streams) for each in registries) == 1)
    other, silent = sorted(registries, key=lambda each: len(each.streams))
    silent.stall()
    store.revision = 2
    # One of the two questions goes to the silent one first.
    for _ in range(2):
        await mirror.catch_up()
    assert await decision(mirror) == "refused"
    await until(lambda: (len(silent.streams), len(other.streams)) == (0, 1))


async def test_a_slow_registry_keeps_its_stream_unless_another_is_quicker(start):
    mirror, store, *registries = await start(2)
    await until(lambda: sum(len(each.streams) for each in registries) == 1)
    other, first = sorted(registries, key=lambda each: len(each.streams))
    (stream,) = first.streams
    first.stall()
    other.stall()
    await until(lambda: other.streams)
    store.revision = 2
    first.resume()
    await until(lambda: mirror.revision == 2 and not other.streams)
    assert first.streams == [stream]
