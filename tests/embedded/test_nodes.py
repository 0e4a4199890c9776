"""Simulated nodes, alone and under the real controllers."""

import subprocess

import pytest

from kubestage.local import LocalError, programs
from kubestage.simulation import NOTHING_RUNS, OUTCOME
from kubestage.testing import ApiError, ApiServer
from kubestage.testing.host import Host
from tests.harness import manifest, program
from tests.workloads.manifests import container, job, pod, pod_spec, workload


def status_when(kube, obj, holds):
    path = kube.path(obj)
    return kube.wait(lambda: holds(status := kube.find(path)["status"]) and status)


def is_true(status, kind):
    return any(c["type"] == kind and c["status"] == "True" for c in status.get("conditions", ()))


def ready(status):
    return is_true(status, "Ready")


def test_a_pod_becomes_ready_with_an_address_and_can_be_deleted(kube, kube_nodes):
    helpers = [container("setup"), container("sidecar", restartPolicy="Always")]
    made = [kube.apply(pod("a", initContainers=helpers)), kube.apply(pod("b"))]
    first, second = (status_when(kube, each, ready) for each in made)
    assert {first["podIP"], second["podIP"]} == {"10.244.1.1", "10.244.1.2"}
    assert [[*c["state"]] for c in first["initContainerStatuses"]] == [["terminated"], ["running"]]
    kube.request("DELETE", kube.path(made[0]))
    kube.wait(lambda: kube.find(kube.path(made[0])) is None)
    assert status_when(kube, kube.apply(pod("c")), ready)["podIP"] == first["podIP"]


def test_the_node_and_its_logs_say_that_nothing_runs(kube, kube_nodes):
    (name,) = kube_nodes.names
    node = kube.find(f"/api/v1/nodes/{name}")
    assert NOTHING_RUNS in str(node["status"]["conditions"]) and "taints" not in node["spec"]
    lease = kube.find(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}")
    assert lease["metadata"]["ownerReferences"][0]["uid"] == node["metadata"]["uid"]
    status_when(kube, made := kube.apply(pod()), ready)
    assert kube.request("GET", f"{kube.path(made)}/log") == f"{NOTHING_RUNS}\n"
    command = [program("kubectl"), f"--kubeconfig={kube.kubeconfig}", "exec", "web", "--", "ls"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode and NOTHING_RUNS in ran.stderr


def test_a_test_that_does_not_ask_has_no_node(kube):
    with kube.sandbox():
        assert len(kube.nodes(3).names) == len(kube.find("/api/v1/nodes")["items"]) == 3
        status_when(kube, kube.apply(pod()), ready)
    assert kube.find("/api/v1/nodes")["items"] == kube.find("/api/v1/pods")["items"] == []


def test_pods_fail_or_stay_unready_when_told_to(kube, kube_nodes):
    kube_nodes.never_ready(labels={"slow": "yes"})
    kube_nodes.fail("task")
    slow = kube.apply(pod("slow", metadata={"labels": {"slow": "yes"}}))
    task, done = (kube.apply(pod(name, restartPolicy="Never")) for name in ("task", "done"))
    status_when(kube, server := kube.apply(pod("server")), ready)
    kube_nodes.fail("server")
    failed = status_when(kube, task, lambda status: status["phase"] == "Failed")
    assert failed["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 1
    status_when(kube, done, lambda status: status["phase"] == "Succeeded")
    crashed = status_when(kube, server, lambda status: "CrashLoopBackOff" in str(status))
    assert not ready(crashed) and crashed["containerStatuses"][0]["restartCount"]
    assert not ready(status_when(kube, slow, lambda status: status["phase"] == "Running"))
    kube_nodes.heal()
    assert all(status_when(kube, each, ready) for each in (slow, server))


def test_gates_selectors_and_the_annotation_are_heeded(kube, kube_nodes):
    elsewhere = kube.apply(pod("elsewhere", nodeSelector={"disk": "ssd"}))
    mistyped = kube.apply(pod("mistyped", metadata={"annotations": {OUTCOME: "fial"}}))
    gated = kube.apply(pod("gated", readinessGates=[{"conditionType": "example.com/open"}]))
    running = status_when(kube, gated, lambda status: is_true(status, "ContainersReady"))
    assert not ready(running) and "nodeName" not in kube.find(kube.path(elsewhere))["spec"]
    opened = {"type": "example.com/open", "status": "True"}
    kube.set_status(gated, {"conditions": [*running["conditions"], opened]})
    status_when(kube, gated, ready)
    status_when(kube, mistyped, lambda status: "must be fail or never-ready" in str(status))


def test_the_real_controllers_say_how_to_get_them(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "find", lambda _: None)
    with pytest.raises(LocalError, match=r"kube-controller-manager .* install it with"):
        Host(tmp_path, (), "kube", [])


@pytest.fixture(scope="module")
def with_controllers():
    program("kube-controller-manager"), program("kube-scheduler")
    with ApiServer(controllers="kube") as server:
        yield server


def test_workloads_finish_under_the_real_controllers(with_controllers, tmp_path):
    with with_controllers.sandbox() as kube:
        kube.nodes(2).fail(labels={"job-name": "doomed"})
        helm = [program("helm"), f"--kubeconfig={kube.kubeconfig}"]
        subprocess.run([*helm, "create", tmp_path / "shop"], check=True)
        everywhere = kube.apply(workload("DaemonSet"))
        restarting = {"spec": pod_spec(restartPolicy="OnFailure")}
        work, doomed = job(), job("doomed", backoffLimit=2, template=restarting)
        for each, ending in ((kube.apply(work), "Complete"), (kube.apply(doomed), "Failed")):
            status_when(kube, each, lambda status, ending=ending: is_true(status, ending))
        status_when(kube, everywhere, lambda status: status.get("numberReady") == 2)
        for words in (["install", "shop", tmp_path / "shop", "--wait"], ["test", "shop"]):
            subprocess.run([*helm, *words, "--timeout=60s"], check=True)
        slices = kube.find("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices")
        assert "10.244." in str(slices)
    for path in ("/api/v1/pods", "/api/v1/nodes", "/apis/apps/v1/replicasets"):
        assert kube.find(path)["items"] == []
    with pytest.raises(ApiError, match="not found"):
        kube.request("GET", kube.path(manifest("batch/v1", "Job", "work")))
