"""Replicas come and go under load, and no request fails."""

import asyncio
import os
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice

import pytest

from kubestage import STAGES
from kubestage.local.processes import answers_ok
from kubestage.pki.authority import pair_files
from tests.chaos.workload import Workload, client_session
from tests.harness import config_map, eventually, start_kubestage
from tests.harness.metrics import await_shared_work


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # The clients play the balancer, so each gateway must have a port to itself.
    flags = ("--shutdown-delay-duration=2s", "--permit-port-sharing=false")
    with start_kubestage(tmp_path_factory.mktemp("scaling"), *flags) as up:
        yield up


def scale(cluster, count):
    cluster.command("scale", *(f"{stage}={count}" for stage in STAGES))


@asynccontextmanager
async def under_load(cluster):
    """Clients that, like a balancer, use only the gateways that say they are ready."""
    ready = [cluster.url]

    async def probe(gateway):
        return await asyncio.to_thread(answers_ok, gateway["ready_url"])

    async def balance():
        while True:
            gateways = cluster.replicas("gateway")
            answers = await asyncio.gather(*map(probe, gateways))
            urls = [
                f"https://{g['address']}" for g, ok in zip(gateways, answers, strict=True) if ok
            ]
            ready[:] = urls or ready
            await asyncio.sleep(0.1)

    async with client_session(cluster.pki) as session, asyncio.TaskGroup() as group:
        balancer = group.create_task(balance())
        workload = Workload(session, lambda: ready, seed=1, patience=60)
        async with workload.running(clients=3, watchers=1):
            yield
        balancer.cancel()
    operations = workload.history.operations
    assert [each for each in operations if each.in_doubt or each.code == 429] == []
    assert sum(each.succeeded for each in operations) > 100


def assert_work_is_shared(cluster):
    # No request of this load reaches the aggregator-proxy.
    for stage in set(STAGES) - {"aggregator-proxy"}:
        await_shared_work([each["ready_url"] for each in cluster.replicas(stage)], seconds=2)


def restart(cluster, number):
    old = [
        each for each in cluster.replicas() if each["stage"] in STAGES and each["replica"] == number
    ]
    for each in old:
        os.kill(each["pid"], signal.SIGTERM)
    for each in old:

        def is_back(each=each):
            new = cluster.replicas(each["stage"])[number]
            return new["restarts"] > each["restarts"] and answers_ok(new["ready_url"])

        eventually(is_back, timeout=180, interval=0.2)


def assert_a_watch_sees_the_other_gateways_writes(cluster):
    namespace = cluster.namespace()
    path, writer = f"/api/v1/namespaces/{namespace}/configmaps", cluster.gateway(1)

    def write(number):
        return writer.create(config_map(f"c{number}"), namespace)["metadata"]

    with cluster.watch(path) as events, ThreadPoolExecutor(4) as pool:
        written = [*pool.map(write, range(40)), write("last")]
        seen = [event["object"]["metadata"] for event in islice(events, len(written))]
    assert seen == sorted(written, key=lambda metadata: int(metadata["resourceVersion"]))


def served_certificate(cluster, replica):
    context = ssl.create_default_context(cafile=cluster.pki.stage_dir("gateway") / "ca.crt")
    context.load_cert_chain(*pair_files(cluster.pki.stage_dir("gateway") / "tls"))
    context.set_alpn_protocols(["h2"])
    host, port = replica["address"].split(":")
    name = f"{replica['stage']}.kubestage.internal"
    with context.wrap_socket(socket.create_connection((host, port)), server_hostname=name) as tls:
        return int(tls.getpeercert()["serialNumber"], 16)


def renew_certificates(cluster):
    cluster.pki.ensure(renew=True)
    for replica in cluster.replicas():
        if replica["stage"] in STAGES[1:]:
            serial = cluster.pki.pair(f"{replica['stage']}/tls").certificate.serial_number
            eventually(lambda r=replica, s=serial: served_certificate(cluster, r) == s)


def scale_up_roll_and_scale_down(cluster):
    scale(cluster, 3)
    assert_work_is_shared(cluster)
    scale(cluster, 2)
    assert_a_watch_sees_the_other_gateways_writes(cluster)
    renew_certificates(cluster)
    restart(cluster, 0)
    restart(cluster, 1)
    scale(cluster, 1)


@pytest.mark.timeout(900)
@pytest.mark.long
async def test_scaling_renewal_and_a_rolling_restart_fail_no_request(cluster):
    async with under_load(cluster):
        await asyncio.to_thread(scale_up_roll_and_scale_down, cluster)
