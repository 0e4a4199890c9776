"""kubestage-apiserver takes kube-apiserver's place under running pods, and gives it back."""

import pytest

from tests.cluster import servers
from tests.cluster.node import await_heartbeat, listed, running_containers
from tests.harness import config_map, eventually

pytestmark = pytest.mark.timeout(900)


def serve_with(project, program, image):
    project.variables |= {"API_SERVER": program, "API_SERVER_IMAGE": image}
    project.compose("up", "--detach", "--no-deps", "balancer")
    project.server.close()
    project.await_ready()


def test_no_pod_restarts(host):
    server, namespace = host.server, host.server.namespace()
    sleeper = {"image": "busybox:1", "command": ["sh", "-c", "echo started; sleep 9999"]}
    server.create(servers.deployment("sleeper", sleeper), namespace)
    servers.await_rollout(server, namespace, "deployment/sleeper")
    servers.run_webhook(server)
    refused = config_map("a", metadata={"labels": {"refused": "yes"}})
    turns = (
        ("kubestage-apiserver", host.variables["KUBESTAGE_IMAGE"], "python"),
        ("kube-apiserver", host.variables["API_SERVER_IMAGE"], "go"),
    )
    for replicas, (program, image, language) in enumerate(turns, 2):
        before = running_containers(server)
        serve_with(host, program, image)
        assert server.request("GET", "/version").ok()["goVersion"].startswith(language)
        await_heartbeat(server)

        server.kubectl("scale", "deployment/sleeper", f"--replicas={replicas}", "-n", namespace)
        servers.await_rollout(server, namespace, "deployment/sleeper")
        assert server.kubectl("logs", "deployment/sleeper", "-n", namespace).stdout == "started\n"
        path = "/api/v1/namespaces/default/configmaps"
        eventually(lambda path=path: "a pod says no" in server.request("POST", path, refused).text)
        after = running_containers(server)
        assert before < after and len(after) == len(before) + 1
    assert not [e for e in listed(server, "events", "-A") if e["reason"] == "NodeNotReady"]
