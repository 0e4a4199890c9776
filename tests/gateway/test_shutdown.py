"""Stopping a gateway, and the cluster's view of which gateways are alive."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import httpx
import pytest

from tests.harness import config_map, eventually

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
ENDPOINTS = "/api/v1/namespaces/default/endpoints/kubernetes"
SLICE = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"


@pytest.fixture
def systemd(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        yield manager


def test_a_stopping_gateway_fails_no_request(kubestage, gateway_with, systemd):
    flags = ("--shutdown-delay-duration=1s", "--shutdown-watch-termination-grace-period=1s")
    gateway = gateway_with(*flags, env={"NOTIFY_SOCKET": systemd.getsockname()})
    assert systemd.recv(99) == b"READY=1\n"
    maps, written = f"/api/v1/namespaces/{kubestage.namespace()}/configmaps", []

    def write_until_refused(worker):
        with gateway.client(headers={"Authorization": "Bearer admin-token"}) as client:
            for count in range(100_000):
                try:
                    reply = client.post(maps, json=config_map(f"map-{worker}-{count}"))
                except httpx.ConnectError:
                    # Nothing was sent, so a balancer takes it to another gateway.
                    return
                written.append(reply.status_code)

    with gateway.watch(maps) as events, ThreadPoolExecutor() as pool:
        writers = [pool.submit(write_until_refused, worker) for worker in range(3)]
        next(events)
        gateway.process.terminate()
        assert systemd.recv(99) == b"STOPPING=1\n"
        assert "[-]shutdown failed" in gateway.request("GET", "/readyz").text
        assert {event["type"] for event in events} == {"ADDED"}
        for writer in writers:
            writer.result()
    assert gateway.process.wait(60) == 0
    assert set(written) == {201}
    assert len(kubestage.request("GET", maps).ok()["items"]) == len(written)


def test_new_requests_are_told_to_retry_while_old_ones_finish(kubestage, gateway_with):
    gateway = gateway_with("--shutdown-send-retry-after", "--disable-http2-serving")
    maps, begun, may_end = (
        f"/api/v1/namespaces/{kubestage.namespace()}/configmaps",
        threading.Event(),
        threading.Event(),
    )

    def slow_body():
        yield b'{"metadata":'
        begun.set()
        may_end.wait(60)
        yield b'{"name":"slow"}}'

    with (
        gateway.client(http2=True, headers={"Authorization": "Bearer admin-token"}) as client,
        ThreadPoolExecutor() as pool,
    ):
        slow = pool.submit(client.post, maps, content=slow_body())
        begun.wait(60)
        eventually(lambda: 'request_kind="mutating"} 1' in gateway.request("GET", "/metrics").text)
        gateway.process.terminate()
        refused = eventually(lambda: (reply := gateway.request("GET", maps)).code != 200 and reply)
        may_end.set()
        assert (refused.code, refused.headers["retry-after"]) == (429, "5")
        assert (slow.result().status_code, slow.result().http_version) == (201, "HTTP/1.1")
    assert gateway.process.wait(60) == 0


def test_the_kubernetes_service_follows_the_live_gateways(kubestage, gateway_with):
    def leases():
        selector = {"labelSelector": "apiserver.kubernetes.io/identity=kube-apiserver"}
        return {
            each["metadata"]["name"]
            for each in kubestage.request("GET", LEASES, params=selector).ok()["items"]
        }

    def lead_to(*addresses):
        subsets = kubestage.request("GET", ENDPOINTS).ok().get("subsets", ())
        sliced = kubestage.request("GET", SLICE).ok()["endpoints"] or ()
        assert [each["ip"] for subset in subsets for each in subset["addresses"]] == [*addresses]
        assert [each["addresses"][0] for each in sliced] == [*addresses]
        return True

    def plant(name, address, age):
        renewed = (datetime.now(UTC) - timedelta(seconds=age)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        metadata = {
            "name": name,
            "labels": {"apiserver.kubernetes.io/identity": "kube-apiserver"},
            "annotations": {"kubestage.io/address": f"{address}:{port}"},
        }
        kubestage.request(
            "POST",
            LEASES,
            {"metadata": metadata, "spec": {"renewTime": renewed, "leaseDurationSeconds": 3600}},
        ).ok()

    # These addresses are only written down: nothing dials them.
    before = eventually(leases)
    gateway = gateway_with("--advertise-address=192.0.2.10")
    port = urlsplit(gateway.url).port
    eventually(lambda: lead_to("192.0.2.10"))
    assert len(leases() - before) == 1
    assert kubestage.request("GET", SLICE).ok()["ports"] == [
        {"name": "https", "protocol": "TCP", "port": port}
    ]
    for name, address, age in (
        ("alive", "192.0.2.11", -600),
        ("killed", "192.0.2.12", 60),
        ("expired", "192.0.2.13", 4000),
    ):
        plant(name, address, age)
    gateway.process.terminate()
    assert gateway.process.wait(60) == 0
    assert lead_to("192.0.2.11")
    assert leases() - before == {"alive", "killed"}
    for path in (ENDPOINTS, SLICE, f"{LEASES}/alive", f"{LEASES}/killed"):
        kubestage.request("DELETE", path).ok()
