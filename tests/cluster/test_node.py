"""A real kubelet joins kubestage, and runs pods."""

import json
import random
import re

import httpx
import pytest

from kubestage import STAGES
from kubestage.local.ports import free_port
from kubestage.local.processes import answers_ok
from tests.aggregation.test_nodes import WEBSOCKETS, over, running
from tests.cluster import servers
from tests.cluster.node import await_heartbeat, listed, on_node, running_containers
from tests.cluster.servers import await_rollout, deployment, service
from tests.compose import stand_ins
from tests.compose.manual import run_block
from tests.harness import config_map, eventually, manifest
from tests.harness.prometheus import scraped_apps

pytestmark = pytest.mark.timeout(900)

PAGE = "hello from a volume"
WHO_AM_I = """
import json, pathlib, ssl, urllib.request
account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
token = (account / "token").read_text()
request = urllib.request.Request(
    "https://kubernetes.default.svc/apis/authentication.k8s.io/v1/selfsubjectreviews",
    b"{}",
    {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
)
tls = ssl.create_default_context(cafile=account / "ca.crt")
files = {path.name: path.read_text() for path in pathlib.Path("/given").glob("[a-z]*")}
user = json.load(urllib.request.urlopen(request, context=tls))["status"]["userInfo"]
print(json.dumps({"user": user, **files}))
"""


@pytest.fixture(scope="module")
def server(cluster):
    return cluster.server


@pytest.fixture(scope="module")
def web(server):
    """The namespace of a Deployment and a Service `web`, whose pods echo their input."""
    namespace = server.namespace()
    script = "busybox httpd -p 8000 -h /page; echo started; while read -r l; do echo got $l; done"
    container = {
        "image": "busybox:1",
        "command": ["sh", "-c", script],
        "stdin": True,
        "readinessProbe": {"httpGet": {"port": 8000}, "periodSeconds": 1},
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("page", "tmp")],
    }
    volumes = [{"name": "page", "configMap": {"name": "page"}}, {"name": "tmp", "emptyDir": {}}]
    page = config_map("page", **{"index.html": PAGE})
    for obj in (page, deployment("web", container, 2, volumes=volumes), service("web", 80, 8000)):
        server.create(obj, namespace)
    await_rollout(server, namespace, "deployment/web")
    return namespace


@pytest.fixture
def pod(server, web):
    pods = (each["metadata"] for each in listed(server, "pods", "--namespace", web))
    return next(each["name"] for each in pods if "deletionTimestamp" not in each)


def test_it_joins_with_a_token_and_is_restricted(cluster, server):
    (request,) = listed(server, "certificatesigningrequests")
    assert request["spec"]["username"].startswith("system:bootstrap:")
    (node,) = listed(server, "nodes")
    assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"

    def as_node(*arguments):
        command = ("exec", "-T", "node", "kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf")
        return cluster.run("docker", "compose", *command, *arguments, check=False)

    assert "system:node:node" in as_node("auth", "whoami").stdout
    assert "Forbidden" in as_node("get", "secrets", "--namespace=kube-system").stderr
    assert (
        "not allowed" in as_node("label", "node/node", "node-restriction.kubernetes.io/a=b").stderr
    )


def test_it_has_no_route_out(cluster):
    routes = on_node(cluster, "ip", "route").splitlines()
    assert routes and not [route for route in routes if "via" in route or "default" in route]


def test_a_deployment_rolls_out_again(server, web, pod):
    server.kubectl("rollout", "restart", "deployment/web", "--namespace", web)
    await_rollout(server, web, "deployment/web")
    server.kubectl("wait", "--for=delete", f"pod/{pod}", "--namespace", web)


def test_a_job_reads_its_volumes_and_reaches_the_api_through_its_service(server):
    namespace = server.namespace()
    sources = [{"configMap": {"name": "a"}}, {"secret": {"name": "b"}}]
    sources.append({"serviceAccountToken": {"audience": "vault", "path": "token"}})
    container = {"name": "main", "image": "kubestage:local", "command": ["python", "-c", WHO_AM_I]}
    container["volumeMounts"] = [{"name": "given", "mountPath": "/given"}]
    spec = {"restartPolicy": "Never", "containers": [container]}
    spec["volumes"] = [{"name": "given", "projected": {"sources": sources}}]
    server.create(config_map("a", colour="blue"), namespace)
    server.create(manifest("v1", "Secret", "b", stringData={"password": "swordfish"}), namespace)
    server.create(manifest("batch/v1", "Job", "ask", spec={"template": {"spec": spec}}), namespace)
    server.kubectl("wait", "--for=condition=Complete", "job/ask", "-n", namespace, "--timeout=120s")

    seen = json.loads(server.kubectl("logs", "job/ask", "--namespace", namespace).stdout)
    assert (seen["colour"], seen["password"]) == ("blue", "swordfish")
    assert seen["user"]["username"] == f"system:serviceaccount:{namespace}:default"
    assert seen["user"]["extra"]["authentication.kubernetes.io/node-name"] == ["node"]
    spec = {"token": seen["token"], "audiences": ["vault"]}
    review = server.create(manifest("authentication.k8s.io/v1", "TokenReview", "", spec=spec))
    assert review["status"]["audiences"] == ["vault"]


@WEBSOCKETS
def test_what_is_attached_appears_in_the_followed_log(server, web, pod, websockets):
    with (
        running(server, "logs", "-f", pod, "-n", web) as logs,
        running(server, "attach", "-i", pod, "-n", web, env=over(websockets)) as attached,
    ):
        assert logs.stdout.readline() == "started\n"
        print(websockets, file=attached.stdin, flush=True)
        assert attached.stdout.readline() == f"got {websockets}\n"
        assert f"got {websockets}\n" in logs.stdout


@WEBSOCKETS
def test_a_quiet_exec_outlasts_the_idle_limit(server, web, pod, websockets):
    command = ("exec", "-i", pod, "-n", web, "--", "sh", "-c", "cat; sleep 11; exit 7")
    result = server.kubectl(*command, input="hello", check=False, env=over(websockets))
    assert (result.stdout, result.returncode) == ("hello", 7)


def test_a_file_is_copied_there_and_back(server, web, pod, tmp_path):
    (tmp_path / "sent").write_bytes(content := random.Random(1).randbytes(5 << 20))
    server.kubectl("cp", tmp_path / "sent", f"{web}/{pod}:/tmp/file")
    server.kubectl("cp", f"{web}/{pod}:/tmp/file", tmp_path / "returned")
    assert (tmp_path / "returned").read_bytes() == content


@WEBSOCKETS
def test_a_port_is_forwarded(server, web, websockets):
    with running(
        server, "port-forward", "service/web", ":80", "-n", web, env=over(websockets)
    ) as p:
        address = re.search(r"127\S+", p.stdout.readline())[0]
        assert httpx.get(f"http://{address}", trust_env=False).text == PAGE


def test_a_pod_a_service_and_the_node_are_proxied(server, web, pod):
    with running(server, "proxy", "--port=0") as proxy:
        root = f"http://{proxy.stdout.readline().split()[-1]}/api/v1"
        for path, text in (
            (f"namespaces/{web}/pods/{pod}:8000/proxy/", PAGE),
            (f"namespaces/{web}/services/web/proxy/", PAGE),
            ("nodes/node/proxy/healthz", "ok"),
        ):
            assert httpx.get(f"{root}/{path}", trust_env=False).text == text


def test_a_webhook_in_a_pod_is_called(server):
    servers.run_webhook(server)
    refused = config_map("a", metadata={"labels": {"refused": "yes"}})
    path = "/api/v1/namespaces/default/configmaps?dryRun=All"
    eventually(lambda: "a pod says no" in server.request("POST", path, refused).text)


def test_an_extension_server_in_a_pod_is_called(server, web, pod):
    servers.run_metrics_server(server)
    summary = "/api/v1/nodes/node/proxy/stats/summary?only_cpu_and_memory=true"
    assert "usageNanoCores" in str(server.request("GET", summary).ok()["pods"])
    eventually(lambda: pod in server.kubectl("top", "pods", "-n", web).stdout)
    assert "Forbidden" in server.kubectl("top", "pods", "-n", web, user="alice", check=False).stderr


def test_restarting_each_stage_leaves_the_node_ready_and_its_pods_running(
    cluster, server, web, pod
):
    def readiness():
        conditions = listed(server, "nodes")[0]["status"]["conditions"]
        return [(c["status"], c["lastTransitionTime"]) for c in conditions if c["type"] == "Ready"]

    before = readiness(), running_containers(server)
    for stage in STAGES:
        cluster.compose("restart", "--no-deps", stage)
        cluster.await_ready(stage)
        await_heartbeat(server)
        eventually(lambda: "started" in server.kubectl("logs", pod, "-n", web).stdout)
    assert (readiness(), running_containers(server)) == before
    server.kubectl("scale", "deployment/web", "--replicas=3", "--namespace", web)
    await_rollout(server, web, "deployment/web")


def test_the_monitoring_profile_scrapes_every_stage(cluster):
    program = {"/usr/bin/prometheus": stand_ins.fetched("prometheus")}
    instructions = ('ENTRYPOINT ["/usr/bin/prometheus"]', "WORKDIR /prometheus")
    image = cluster.load(
        "PROMETHEUS_IMAGE", stand_ins.StandIn(copied=program, instructions=instructions)
    )
    cluster.variables |= {"PROMETHEUS_IMAGE": image, "PROMETHEUS_PORT": str(port := free_port())}
    run_block(cluster, "--profile monitoring", "monitoring.md")
    eventually(lambda: answers_ok(f"http://127.0.0.1:{port}/-/ready"))
    eventually(lambda: scraped_apps(f"http://127.0.0.1:{port}") == set(STAGES), interval=1)


def test_a_drain_evicts_its_pods(server, web):
    server.kubectl(
        "drain", "node", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=120s"
    )
    assert {pod["status"]["phase"] for pod in listed(server, "pods", "-n", web)} == {"Pending"}
    server.kubectl("uncordon", "node")
    await_rollout(server, web, "deployment/web")
