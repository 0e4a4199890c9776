"""`docker compose up` serves clients, and a lost stage fails only the requests that need it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.clients.helm import assert_helm_works
from tests.compose.engine import PROJECT
from tests.compose.load import proxied_path
from tests.deploy import checks
from tests.harness import config_map, eventually, manifest
from tests.harness.traces import WRITE_PATH, find_trace, stages_of

MAPS = "/api/v1/namespaces/default/configmaps"
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")


def test_kubectl_and_helm_work(running, tmp_path):
    checks.assert_kubectl_works(running.server)
    assert_helm_works(running.server, tmp_path)
    assert running.server.kubectl("get", "pods", "-o", "name").stdout == ""


def test_the_controllers_profile_runs_workloads(running, tmp_path):
    server = running.server
    namespace = server.namespace()
    running.up("--profile=controllers")
    try:
        server.kubectl("create", "deployment", "web", "--image=a", "--replicas=2", "-n", namespace)
        reasons = ("-o", "jsonpath={.items[*].status.conditions[0].reason}", "-n", namespace)
        both = "Unschedulable Unschedulable"
        eventually(lambda: server.kubectl("get", "pods", *reasons).stdout == both, timeout=120)
        assert_helm_works(server, tmp_path)
        server.kubectl("delete", "namespace", namespace, "--timeout=120s")
        assert [each.name for each in running.containers() if each.restarts] == []
    finally:
        running.compose("--profile=controllers", "rm", "--stop", "--force", *CONTROLLERS)


def test_a_create_is_one_trace(running):
    running.server.kubectl("create", "configmap", "traced-create")
    assert stages_of(find_trace(running.jaeger_url, "traced-create")) == WRITE_PATH


def test_events_cross_nats_between_the_stages_that_may_use_it(running):
    stages = {"gateway.kubestage.internal", "registry.kubestage.internal"}
    (nats,) = running.containers("nats")
    with running.server.watch(MAPS, params={"fieldSelector": "metadata.name=seen"}) as events:
        running.server.create(config_map("seen"), "default")
        assert next(events)["type"] == "ADDED"
        eventually(lambda: checks.nats_users(nats.addresses[f"{PROJECT}_bus"]) == stages)


def test_the_image_has_the_compiled_codec(running):
    assert "codec: compiled" in running.compose("exec", "-T", "registry", "kubestage", "--version")


def test_a_node_cannot_delete_anothers_pod(running):
    server, namespace = running.server, running.server.namespace()
    server.create(manifest("v1", "ServiceAccount", "default"), namespace)
    spec = {"nodeName": "node-2", "containers": [{"name": "c", "image": "i"}]}
    path = server.path(server.create(manifest("v1", "Pod", "p", spec=spec), namespace))
    assert server.request("DELETE", path, user="node-1").code == 403
    assert server.request("DELETE", path, user="node-2").code == 200


@contextmanager
def without(project, stage):
    """Gives a function that sends a request on a new connection, once the balancer has reacted."""
    server = project.server

    def send(method, path, body=None):
        server.close()
        return server.request(method, path, body)

    project.compose("stop", stage)
    try:
        time.sleep(4)  # Nothing should happen, so there is nothing to wait for.
        yield send
    finally:
        project.engine.docker("start", *(each.id for each in project.containers(stage)))
        project.await_ready(stage)


def test_without_aggregator_proxy_only_what_it_forwards_fails(running):
    forwarded = proxied_path(running)
    with without(running, "aggregator-proxy") as send:
        assert send("GET", "/readyz").code == 200
        assert send("POST", MAPS, config_map("unproxied")).code == 201
        assert "unproxied" in running.server.kubectl("get", "configmaps").stdout
        assert send("GET", forwarded).code == 503
    eventually(lambda: running.server.request("GET", forwarded).code == 200)


def test_without_admission_reads_go_on(running):
    with without(running, "admission") as send:
        assert send("GET", "/readyz").code == 200
        assert send("GET", MAPS).code == 200
        refused = send("POST", MAPS, config_map("unadmitted"))
        assert (refused.code, "admission" in refused.text) == (503, True)


def test_with_no_gateway_ready_a_client_is_told_which_stage_is_missing(running):
    with without(running, "authz") as send:
        refused = send("GET", MAPS)
        assert (refused.code, "authz" in refused.text) == (503, True)


def test_a_gateway_that_stalls_loses_no_connection(running):
    seconds = 2.5

    def connect(number):
        time.sleep(number * seconds / 30)
        try:
            with running.server.client() as client:
                return client.get("/version").status_code
        except httpx.TransportError as error:
            return repr(error)

    (gateway,) = running.containers("gateway")
    running.engine.docker("pause", gateway.id)
    with ThreadPoolExecutor(30) as pool:
        answers = pool.map(connect, range(30))
        time.sleep(seconds)
        running.engine.docker("unpause", gateway.id)
    assert list(answers) == [200] * 30
