"""What etcd really does: users with few rights, its proxy, slowness, restarts and large replies."""

import asyncio
import itertools
import secrets
import time
from contextlib import aclosing

import pytest
from aetcd.rpc import rpc_pb2 as pb

from kubestage.api.errors import ApiError
from kubestage.flags import FlagError, Settings
from kubestage.local.ports import free_address
from kubestage.local.processes import ProcessGroup
from kubestage.tasks import listening_time
from kubestage_registry.events.publisher import Publisher
from kubestage_registry.storage.backend import Record, prefix_end
from kubestage_registry.storage.compaction import compact_regularly
from kubestage_registry.storage.etcd import Etcd
from kubestage_registry.storage.etcdwatch import WatchState
from tests.harness import program
from tests.storage.etcds import connect, read, start_etcd
from tests.storage.relay import relay_to
from tests.storage.test_etcd import following, persevere, write_and_see


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


class Announcements:
    """Stands where the publisher's connection would, and notes that it was elected."""

    def __init__(self):
        self.made = asyncio.Event()

    async def publish(self, subject, payload):
        self.made.set()


async def test_a_user_who_is_limited_to_the_prefix_can_do_all_but_compact(tmp_path, caplog):
    with start_etcd(tmp_path, tls=True) as etcd:
        for command in (
            "user add root --no-password",
            "user grant-role root root",
            "user add client --no-password",
            "role add limited",
            "user grant-role client limited",
            "role grant-permission limited --prefix read /registry/",
            "auth enable",
        ):
            etcd.control(*command.split())
        with pytest.raises(FlagError, match="read and write the keys that start with /registry/"):
            async with etcd.backend():
                pass

        etcd.control("role", "grant-permission", "limited", "--prefix", "readwrite", "/registry/")
        async with etcd.backend() as backend, following(backend) as cache:
            await write_and_see(backend, cache, "first")
            assert await backend.commit("/registry/brief/one", b"", 0, ttl=60)
            announcements = Announcements()
            chores = (
                Publisher(cache, NoKinds(), announcements).campaign(),
                cache.pulse(),
                compact_regularly(backend, 60),
            )
            tasks = list(map(asyncio.create_task, chores))
            await until(lambda: announcements.made.is_set() or any(t.done() for t in tasks))
            await until(lambda: "compact_rev_key" in caplog.text or tasks[2].done())
            assert [task.cancel() for task in tasks] == [True] * 3
            await asyncio.wait(tasks)


class NoKinds:
    def of_collection(self, name):
        return None


@pytest.fixture(scope="module")
def proxy(plain_etcd, tmp_path_factory):
    """With a namespace, so that no watch through it can see the keys that move the revision."""
    address, directory = free_address(), tmp_path_factory.mktemp("proxy")
    flags = [f"--endpoints={plain_etcd.urls[0]}", f"--listen-addr={address}", "--namespace=tenant"]
    with ProcessGroup() as group:
        command = [program("etcd"), "grpc-proxy", "start", *flags, f"--data-dir={directory}"]
        group.start(command, directory / "log")
        yield f"http://{address}"


async def test_behind_a_proxy_the_cache_catches_up_past_other_keys(plain_etcd, proxy):
    async with (
        plain_etcd.backend() as neighbour,
        connect([proxy]) as backend,
        following(backend) as cache,
    ):
        await write_and_see(backend, cache, "first")
        for writer in (neighbour, backend, neighbour):
            outside = await writer.commit(f"/elsewhere/{secrets.token_hex(4)}", b"", 0)
            await cache.catch_up()
            assert cache.revision >= outside
        # Neither a cache that is current nor a revision of the future causes a write.
        before = await neighbour.revision()
        assert not await cache.reach(before + 1000, 0.1)
        await cache.catch_up()
        assert await neighbour.revision() == before


async def test_behind_a_proxy_a_leader_keeps_its_lease(proxy):
    async with connect([proxy]) as backend:
        lease = await backend._grant(60)
        request = pb.LeaseKeepAliveRequest(ID=lease)
        for _ in range(2):
            assert (await backend._members.current.call("Lease/LeaseKeepAlive", request, 30)).TTL


async def test_without_a_proxy_catching_up_writes_nothing(plain_etcd):
    async with plain_etcd.backend() as backend, following(backend) as cache:
        await persevere(cache.catch_up)
        outside = await backend.commit(f"/elsewhere/{secrets.token_hex(4)}", b"", 0)
        await cache.catch_up()
        assert cache.revision == outside == await backend.revision()


async def test_slowness_is_waited_out(plain_etcd):
    """Side by side, since each takes seconds."""

    async def connecting():
        async with relay_to(plain_etcd.urls[0]) as relay:
            relay.connecting_takes = 1.2
            backend = Etcd([relay.url], Settings({}))
            try:
                assert await backend.commit(f"/{secrets.token_hex(4)}", b"", 0)
            finally:
                await backend.close()

    async def answering(members):
        async with relay_to(plain_etcd.urls[0]) as first, relay_to(plain_etcd.urls[0]) as second:
            relays = [first, second][:members]
            async with connect([each.url for each in relays]) as backend:
                backend._members.current = backend._members.all[0]
                for each in relays:
                    each.replies.hold()
                asking = asyncio.create_task(backend.revision())
                await asyncio.sleep(2.3)
                first.replies.open.set()
                assert await asking
                assert (backend._members.current.url, first.connections) == (first.url, 1)

    await asyncio.gather(connecting(), answering(1), answering(2))


async def test_a_registry_that_was_not_running_does_not_blame_etcd(plain_etcd, monkeypatch):
    async with (
        relay_to(plain_etcd.urls[0]) as relay,
        connect([relay.url]) as backend,
        following(backend) as cache,
    ):
        pulsing = asyncio.create_task(cache.pulse())
        await until(lambda: cache.pulses)
        relay.replies.hold()
        writing = asyncio.create_task(backend.commit(f"/{secrets.token_hex(4)}", b"", 0))
        await relay.replies.arrived.wait()
        pulsed_for, clock = listening_time() - cache._pulsed_at, time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 30)
        assert cache.problem() is None or pulsed_for > 2
        await asyncio.sleep(0.2)
        relay.replies.open.set()
        assert await writing
        assert relay.connections == 1
        pulsing.cancel()


async def test_a_write_that_a_stopping_member_never_began_goes_to_another(tmp_path):
    # Two lone members stand for a cluster: it matters only where the write arrives.
    with start_etcd(tmp_path / "a", tls=True) as stopping, start_etcd(tmp_path / "b") as staying:
        async with (
            relay_to(stopping.urls[0]) as relay,
            connect([relay.url], stopping.tls_flags) as backend,
            staying.backend() as other,
        ):
            backend._members.all += other._members.all
            relay.requests.hold()
            writing = asyncio.create_task(backend.commit("/registry/a", bytes(1 << 19), 0))
            await relay.requests.arrived.wait()
            stopping.processes[0].terminate()
            assert await writing == (await read(other, "/registry/a")).revision


async def test_a_write_whose_answer_is_lost_is_not_sent_again(plain_etcd):
    key = f"/{secrets.token_hex(4)}"
    async with (
        relay_to(plain_etcd.urls[0]) as relay,
        connect([relay.url, *plain_etcd.urls]) as backend,
        plain_etcd.backend() as witness,
    ):
        relay.replies.hold()
        writing = asyncio.create_task(backend.commit(key, b"once", 0))
        while not await read(witness, key):
            pass
        await relay.reset()
        with pytest.raises(ApiError, match="may or may not be stored") as lost:
            await writing
        assert not lost.value.retry_after


async def test_a_large_backlog_comes_in_parts_that_end_with_whole_revisions(plain_etcd):
    at = f"/{secrets.token_hex(4)}/"
    async with plain_etcd.backend() as backend:
        before = await backend.revision()
        for turn in range(8):
            request = pb.TxnRequest()
            for name in "abc":
                put = request.success.add().request_put
                put.key, put.value = f"{at}{turn}{name}".encode(), bytes(300_000)
            last = (await backend._members.call("KV/Txn", request, 30, False)).header.revision
        parts = []
        async with aclosing(backend.watch(at, prefix_end(at), before)) as watch:
            while not parts or parts[-1].revision < last:
                parts.append(await anext(watch))
    keys = [each.key for part in parts for each in part.records]
    assert keys == [f"{at}{turn}{name}" for turn, name in itertools.product(range(8), "abc")]
    assert {len(part.records) for part in parts} <= {3, 6, 9}
    assert all(part.revision == part.records[-1].revision for part in parts)


def test_progress_that_overtakes_the_creation_of_a_watch_is_ignored():
    state = WatchState("/", "0", 4)
    progress = pb.WatchResponse(header={"revision": 5}, watch_id=-1)
    created = pb.WatchResponse(created=True, watch_id=state.request.create_request.watch_id)
    event = pb.WatchResponse(events=[{"kv": {"key": b"/a", "value": b"1", "mod_revision": 5}}])
    passed_on = list(map(state.receive, (progress, created, event, progress)))
    assert passed_on == [None, None, ([Record("/a", b"1", 5)], 5), ([], 5)]


def test_events_are_held_back_for_earlier_writes_and_not_for_those_made_meanwhile():
    state, sizes = WatchState("/", "0", 0), []
    for revision in range(1, 10):
        # The watch is always two writes behind.
        state.wrote("/a", revision + 2)
        stored = {"key": b"/a", "value": b"1", "mod_revision": revision}
        if events := state.receive(pb.WatchResponse(events=[{"kv": stored}])):
            sizes.append(len(events.records))
    assert sizes == [3, 3, 3]


async def test_a_cache_that_has_missed_very_much_takes_a_snapshot(plain_etcd, monkeypatch, caplog):
    monkeypatch.setattr("kubestage_registry.storage.following._MOST_MISSED_BYTES", 1 << 20)
    name = secrets.token_hex(4)
    async with (
        relay_to(plain_etcd.urls[0]) as relay,
        connect([relay.url]) as backend,
        following(backend) as cache,
        plain_etcd.backend() as other,
    ):
        await persevere(cache.catch_up)
        relay.replies.hold()
        revision = 0
        for turn in range(5):
            revision = await other.commit(f"/registry/{name}/a", b"%d" % turn * 10**6, revision)
        await relay.reset()
        await persevere(cache.catch_up)
        assert cache.collection(name).entries["a"].revision == revision
        assert "far behind" in caplog.text
