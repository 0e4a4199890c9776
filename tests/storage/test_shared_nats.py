"""Clusters that are given the same NATS."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import nats
import pytest

from kubestage.local import peers
from kubestage.local.processes import ProcessGroup
from kubestage.pb.watch_pb2 import Changes
from tests.harness import config_map, eventually, program, start_kubestage
from tests.storage.etcds import EtcdCluster, start_etcd

MAPS = "/api/v1/namespaces/default/configmaps"


@pytest.fixture(scope="module")
def bus(tmp_path_factory):
    program("nats-server")
    service = peers.nats()
    with ProcessGroup() as group:
        group.start(service.command, tmp_path_factory.mktemp("nats") / "log")
        eventually(service.is_ready)
        yield service


@pytest.fixture(scope="module")
def clusters(tmp_path_factory, bus):
    """Two under different prefixes of one etcd, a copy of the first, and a file with its copy."""
    directory = tmp_path_factory.mktemp("clusters")
    with ExitStack() as stack, ThreadPoolExecutor() as pool:

        def start(name, *flags):
            flags = ("--embedded", f"--nats-servers=nats://{bus.address}", *flags)
            return pool.submit(stack.enter_context, start_kubestage(directory / name, *flags))

        etcd = stack.enter_context(start_etcd(directory / "etcd"))
        starting = {
            "original": start("original", f"--etcd-servers={etcd.urls[0]}"),
            "neighbour": start("neighbour", f"--etcd-servers={etcd.urls[0]}", "--etcd-prefix=/b"),
            "file": start("file", f"--sqlite-file={directory / 'first.db'}"),
        }
        for each in starting.values():
            each.result()

        etcd.save(directory / "snapshot")
        twin = EtcdCluster(directory / "twin", stack.enter_context(ProcessGroup()), 1, tls=False)
        twin.restore(directory / "snapshot", like=etcd)
        twin.start(0)
        for suffix in ("db", "db-wal"):
            shutil.copy(directory / f"first.{suffix}", directory / f"second.{suffix}")
        starting["copy"] = start("copy", f"--etcd-servers={twin.urls[0]}")
        starting["file-copy"] = start("file-copy", f"--sqlite-file={directory / 'second.db'}")
        yield {name: each.result() for name, each in starting.items()}


def subscriptions(bus, beginning):
    url = bus.ready_url.replace("healthz", "connz?subs=1")
    connections = httpx.get(url, trust_env=False).json()["connections"]
    subjects = (name for each in connections for name in each.get("subscriptions_list", ()))
    return [name for name in subjects if name.startswith(beginning)]


def test_each_watcher_gets_its_own_cluster_s_events_and_no_others(clusters, bus):
    with ExitStack() as stack:
        watches = {
            name: stack.enter_context(server.watch(MAPS, params={"labelSelector": "watched"}))
            for name, server in clusters.items()
        }
        eventually(lambda: len(subscriptions(bus, "kubestage.changes.configmaps")) == len(clusters))
        for turn in range(10):
            for name, server in clusters.items():
                sent = config_map(f"{name}-{turn}", metadata={"labels": {"watched": "yes"}})
                created = server.create(sent, "default")
                assert next(watches[name]) == {"type": "ADDED", "object": created}


async def test_subjects_and_messages_name_one_cluster_each(clusters, bus):
    listener = await nats.connect(f"nats://{bus.address}")
    heard = await listener.subscribe("kubestage.changes.>")
    await listener.flush()
    subjects = {}
    try:
        async with asyncio.timeout(60):
            # A copy publishes once the lease that it inherited has run out.
            while missing := clusters.keys() - subjects.keys():
                for name in missing:
                    sent = config_map("", metadata={"generateName": f"{name}.x"})
                    clusters[name].create(sent, "default")
                await asyncio.sleep(0.2)
                while heard.pending_msgs:
                    message = await heard.next_msg()
                    for change in (changes := Changes.FromString(message.data)).changes:
                        if (name := change.key.partition("/")[2].partition(".x")[0]) in clusters:
                            subjects[name] = message.subject, changes
    finally:
        await listener.close()
    assert len({subject for subject, _ in subjects.values()}) == len(clusters)
    for subject, changes in subjects.values():
        assert subject == f"kubestage.changes.configmaps.{changes.identity}"
