"""What the clients of `kubestage up` see as gateways and other stages come and go."""

import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from kubestage.local.processes import answers_ok
from tests.harness import config_map, eventually, start_kubestage
from tests.harness.metrics import await_shared_work

# Each protocol asks for a resource of its own, by which the gateways' metrics tell them apart.
RESOURCES = {"configmaps": {"http2": True}, "secrets": {"http2": False}}
CLIENTS = 24


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_kubestage(tmp_path_factory.mktemp("gateways"), "--shutdown-delay-duration=3s") as up:
        yield up


@contextmanager
def steady_clients(cluster):
    """Each keeps its connection to the port in the kubeconfig. None of their requests may fail."""
    done, answers = threading.Event(), Counter()

    def keep_asking(resource):
        headers = {"Authorization": "Bearer admin-token"}
        with cluster.client(headers=headers, **RESOURCES[resource]) as client:
            while not done.wait(0.3):
                answers[client.get(f"/api/v1/namespaces/default/{resource}").status_code] += 1

    with ThreadPoolExecutor(2 * CLIENTS) as pool:
        clients = [pool.submit(keep_asking, each) for each in RESOURCES for _ in range(CLIENTS)]
        try:
            eventually(lambda: answers.total() > 4 * CLIENTS)
            yield
        finally:
            done.set()
    assert [client.exception() for client in clients if client.exception()] == []
    assert list(answers) == [200]


@pytest.mark.long
def test_a_new_gateway_takes_a_share_of_the_clients_that_are_connected(cluster):
    with steady_clients(cluster):
        cluster.command("scale", "gateway=2")
        urls = [each["ready_url"] for each in cluster.replicas("gateway")]
        for resource in RESOURCES:
            await_shared_work(urls, "apiserver_request_total", least=0.3, resource=resource)
        cluster.command("scale", "gateway=1")


def test_gateways_stay_ready_without_aggregator_proxy(cluster):
    (gateway,), (proxy,) = cluster.replicas("gateway"), cluster.replicas("aggregator-proxy")
    os.kill(proxy["pid"], signal.SIGSTOP)
    try:
        eventually(lambda: cluster.request("GET", "/readyz/stage/aggregator-proxy").code == 500)
        summary = cluster.request("GET", "/readyz?verbose")
        assert (summary.code, "warn: stage/aggregator-proxy failed" in summary.text) == (200, True)
        assert answers_ok(gateway["ready_url"])
        cluster.create(config_map("unproxied"), cluster.namespace())
    finally:
        os.kill(proxy["pid"], signal.SIGCONT)
