"""etcd is restored from a snapshot under a running cluster."""

import asyncio
import json
import os
import signal
from contextlib import contextmanager

import nats
import pytest
from aetcd.rpc.rpc_pb2 import NOSPACE, AlarmRequest

from kubestage.api.errors import ApiError
from kubestage.local.ports import free_address
from kubestage.local.processes import ProcessGroup
from tests.embedded.objects import WIDGETS
from tests.harness import config_map, eventually, manifest, program, start_kubestage
from tests.storage.etcds import connect, start_etcd
from tests.storage.test_etcd import following, persevere, write_and_see

RBAC = "rbac.authorization.k8s.io"
BUMP = ("--bump-revision=1000000", "--mark-compacted")


def administrator(user):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    return manifest(f"{RBAC}/v1", "ClusterRoleBinding", user, roleRef=role, subjects=subjects)


@contextmanager
def out_of_sight(etcd):
    """Runs a stopped etcd at an address that its registries do not know."""
    known, etcd.urls = etcd.urls, [f"http://{free_address()}"]
    etcd.start(0)
    yield
    etcd.kill(0)
    etcd.urls = known


async def write_past(etcd, revision):
    async with etcd.backend() as backend:
        while (now := await backend.revision()) <= revision:
            await backend.commit(f"/other/{now}", b"", 0)


def restart_registry(server):
    (registry,) = server.replicas("registry")
    os.kill(registry["pid"], signal.SIGKILL)
    eventually(lambda: server.replicas("registry")[0]["restarts"] > registry["restarts"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("restoring")
    with (
        start_etcd(directory / "etcd") as etcd,
        start_kubestage(directory / "kubestage", f"--etcd-servers={etcd.urls[0]}") as server,
    ):
        yield server, etcd


@pytest.mark.parametrize(
    ("registry", "store"),
    [("restarted", "behind"), ("running", "behind"), ("running", "past"), ("running", "bumped")],
)
def test_what_the_snapshot_lacks_stops_counting(cluster, tmp_path, registry, store):
    server, etcd = cluster
    namespace = server.namespace()
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    server.create(config_map("kept", version="saved"), namespace)
    etcd.save(tmp_path / "snapshot")

    server.request("PUT", f"{maps}/kept", config_map("kept", version="lost")).ok()
    server.create(WIDGETS)
    eventually(lambda: server.request("GET", "/apis/example.com/v1/widgets").code == 200)
    server.create(administrator("alice"))
    assert server.request("GET", "/api/v1/secrets", user="alice").code == 200
    with server.watch(maps) as events:
        assert next(events)["object"]["data"] == {"version": "lost"}
        reached = int(server.request("GET", maps).ok()["metadata"]["resourceVersion"])
        etcd.kill(0)
        etcd.restore(tmp_path / "snapshot", *(BUMP if store == "bumped" else ()))
        if store == "past":
            with out_of_sight(etcd):
                asyncio.run(write_past(etcd, reached + 20))
        if registry == "restarted":
            restart_registry(server)
        etcd.start(0)
        binding = f"/apis/{RBAC}/v1/clusterrolebindings/alice"
        eventually(lambda: server.request("GET", binding).code == 404, timeout=30)
        eventually(
            lambda: server.request("GET", "/api/v1/secrets", user="alice").code == 403, timeout=20
        )
        assert [(each["type"], each["object"]["code"]) for each in events] == [("ERROR", 410)]

    assert server.request("GET", "/apis/example.com/v1/widgets").code == 404
    with server.watch(maps) as events:
        assert next(events)["object"]["data"] == {"version": "saved"}
        created = server.create(config_map("new"), namespace)
        assert next(events) == {"type": "ADDED", "object": created}
    granted = server.create(administrator("bob"))
    assert server.request("GET", "/api/v1/secrets", user="bob").code == 200
    server.request("DELETE", server.path(granted)).ok()


async def test_a_gateway_leaves_an_original_that_goes_on_publishing(cluster, tmp_path):
    server, etcd = cluster
    namespace = server.namespace()
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    etcd.save(tmp_path / "snapshot")
    server.create(config_map("lost"), namespace)
    original = await nats.connect(f"nats://{server.replicas('nats')[0]['address']}")
    beat = await (await original.subscribe("kubestage.heartbeats.>")).next_msg(60)

    def first_watched():
        with server.stream("GET", maps, params={"watch": "1"}) as response:
            return json.loads(next(response.iter_lines())).get("object", {}).get("metadata")

    def restore():
        with server.watch(maps) as events:
            next(events)
            etcd.kill(0)
            etcd.restore(tmp_path / "snapshot")
            restart_registry(server)
            etcd.start(0)
            eventually(lambda: server.request("GET", f"{maps}/lost").code == 404)
            created = server.create(config_map("new"), namespace)
            assert eventually(first_watched) == created["metadata"]
            assert next(events)["object"]["code"] == 410

    restoring = asyncio.create_task(asyncio.to_thread(restore))
    while not restoring.done():
        await original.publish(beat.subject, beat.data)
        await asyncio.sleep(0.1)
    await original.close()
    await restoring


def test_a_watch_outlasts_a_restart_of_the_same_etcd(cluster):
    server, etcd = cluster
    namespace = server.namespace()
    maps = f"/api/v1/namespaces/{namespace}/configmaps"
    with server.watch(maps) as events:
        before = server.create(config_map("before"), namespace)
        assert next(events)["object"] == before
        etcd.kill(0)
        etcd.start(0)
        eventually(lambda: server.request("GET", maps).code == 200)
        after = server.create(config_map("after"), namespace)
        assert next(events)["object"] == after


async def test_a_cache_notices_other_contents_at_the_very_same_revisions(tmp_path):
    with start_etcd(tmp_path) as etcd:
        async with etcd.backend() as backend, following(backend) as cache:
            await write_and_see(backend, cache, "first")
            etcd.save(tmp_path / "snapshot")
            lost = await backend.commit("/registry/things/second", b"lost", 0)
            await cache.catch_up()
            etcd.kill(0)
            etcd.restore(tmp_path / "snapshot")
            with out_of_sight(etcd):
                async with etcd.backend() as other:
                    assert await other.commit("/registry/things/second", b"other", 0) == lost
            await asyncio.to_thread(etcd.start, 0)
            await persevere(cache.catch_up)
            assert cache.collection("things").entries["second"].data == b"other"


async def test_a_cache_notices_a_restore_behind_a_proxy_that_keeps_its_watch_open(tmp_path):
    with start_etcd(tmp_path) as etcd, ProcessGroup() as group:
        proxy = free_address()
        flags = [f"--endpoints={etcd.urls[0]}", f"--listen-addr={proxy}", f"--data-dir={tmp_path}"]
        group.start([program("etcd"), "grpc-proxy", "start", *flags], tmp_path / "proxy.log")
        async with connect([f"http://{proxy}"]) as backend, following(backend) as cache:
            await write_and_see(backend, cache, "kept")
            etcd.save(tmp_path / "snapshot")
            await write_and_see(backend, cache, "lost")
            etcd.kill(0)
            etcd.restore(tmp_path / "snapshot")
            await asyncio.to_thread(etcd.start, 0)
            await persevere(cache.catch_up)
            assert list(cache.collection("things").entries) == ["kept"]


async def test_a_full_etcd_can_be_read_and_emptied(tmp_path):
    with start_etcd(tmp_path) as etcd:
        async with etcd.backend() as backend:
            await backend.commit("/registry/things/first", b"{}", 0)
            await raise_no_space(backend)
            async with following(backend) as cache:
                await persevere(cache.catch_up)
                things = cache.collection("things")
                with pytest.raises(ApiError, match="etcd is full"):
                    await backend.commit("/registry/things/second", b"{}", 0)
                await cache.delete(things, things.entries["first"])
                assert not things.entries


async def raise_no_space(backend):
    alarm = AlarmRequest(action=AlarmRequest.ACTIVATE, alarm=NOSPACE)
    await backend._members.call("Maintenance/Alarm", alarm, 10)
