"""What a cluster that runs must be able to do. Each story takes a server from `running_cluster`."""

from functools import partial

from tests.harness import eventually, manifest
from tests.workloads.cluster import NODES
from tests.workloads.manifests import budget, job, pod, workload

soon = partial(eventually, timeout=180, interval=0.2)


def _namespace(server):
    namespace = server.namespace()
    account = manifest("v1", "ServiceAccount", "default")
    soon(lambda: server.request("GET", server.path(account, namespace)).ok())
    return namespace


def _status(server, obj, namespace):
    return server.request("GET", server.path(obj, namespace)).ok()["status"]


def _items(server, like, namespace):
    return server.request("GET", server.path(like, namespace, named=False)).ok()["items"]


def _pods(server, namespace):
    return _items(server, pod(), namespace)


def _running(server, namespace, count, image="example.test/app:1"):
    def settled():
        pods = _pods(server, namespace)
        states = [
            (each["spec"]["containers"][0]["image"], each["status"]["phase"]) for each in pods
        ]
        return states == [(image, "Running")] * count and pods

    return soon(settled, what=f"{count} running pods of {image}")


def a_deployment_rolls_out_and_back(server):
    namespace = _namespace(server)
    kubectl = partial(server.kubectl, "--namespace", namespace)
    server.create(workload("Deployment", replicas=3), namespace)
    assert {each["spec"]["nodeName"] for each in _running(server, namespace, 3)} <= set(NODES)
    kubectl("set", "image", "deployment/web", "main=example.test/app:2")
    _running(server, namespace, 3, "example.test/app:2")
    kubectl("rollout", "undo", "deployment/web")
    kubectl("rollout", "status", "deployment/web")
    _running(server, namespace, 3)
    assert len(_items(server, workload("ReplicaSet"), namespace)) == 2


def a_stateful_set_makes_its_pods(server):
    namespace = _namespace(server)
    stateful_set = server.create(workload("StatefulSet", replicas=2), namespace)
    assert [each["metadata"]["name"] for each in _running(server, namespace, 2)] == [
        "web-0",
        "web-1",
    ]
    soon(lambda: _status(server, stateful_set, namespace).get("readyReplicas") == 2)
    assert len(_items(server, workload("ControllerRevision"), namespace)) == 1


def a_daemon_set_makes_its_pods(server):
    namespace = _namespace(server)
    daemon_set = server.create(workload("DaemonSet"), namespace)
    pods = _running(server, namespace, len(NODES))
    assert {each["spec"]["nodeName"] for each in pods} == set(NODES)
    soon(lambda: _status(server, daemon_set, namespace)["numberReady"] == len(NODES))


def a_job_completes(server):
    namespace = _namespace(server)
    work = server.create(job(completions=3, parallelism=2, completionMode="Indexed"), namespace)
    soon(lambda: _status(server, work, namespace).get("completionTime"))
    assert _status(server, work, namespace)["completedIndexes"] == "0-2"


def drain_respects_a_budget(server):
    namespace = _namespace(server)
    guarded = workload("ReplicaSet", "guarded", replicas=2)
    guarded["spec"]["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": NODES[0]}
    server.create(guarded, namespace)
    limit = server.create(budget(minAvailable=1, selector=guarded["spec"]["selector"]), namespace)
    soon(lambda: _status(server, limit, namespace)["disruptionsAllowed"] == 1)
    drain = partial(server.kubectl, "drain", NODES[0], "--pod-selector=app=guarded")

    def refused():
        return "disruption budget" in drain("--timeout=1s", check=False).stderr

    soon(refused)
    soon(
        lambda: (
            sorted(each["status"]["phase"] for each in _pods(server, namespace))
            == ["Pending", "Running"]
        )
    )
    server.request("DELETE", server.path(limit, namespace)).ok()
    drain()
    assert {each["status"]["phase"] for each in _pods(server, namespace)} <= {"Pending"}
    server.kubectl("uncordon", NODES[0])


def deleting_an_owner_collects_its_dependents(server):
    for policy, survivors in (("Background", 0), ("Foreground", 0), ("Orphan", 2)):
        namespace = _namespace(server)
        owner = server.create(workload("Deployment", replicas=2), namespace)
        _running(server, namespace, 2)
        server.request("DELETE", server.path(owner), {"propagationPolicy": policy}).ok()
        soon(lambda owner=owner: server.request("GET", server.path(owner)).code == 404)
        if policy == "Background":
            soon(lambda namespace=namespace: not _pods(server, namespace))
        assert len(_pods(server, namespace)) == survivors


def a_deleted_namespace_empties_and_goes(server):
    namespace = _namespace(server)
    server.create(workload("Deployment", replicas=2), namespace)
    _running(server, namespace, 2)
    path = f"/api/v1/namespaces/{namespace}"
    assert server.request("DELETE", path).ok()["status"]["phase"] == "Terminating"
    soon(lambda: server.request("GET", path).code == 404)
    assert _pods(server, namespace) == _items(server, workload("ReplicaSet"), namespace) == []


STORIES = (
    a_deployment_rolls_out_and_back,
    a_stateful_set_makes_its_pods,
    a_daemon_set_makes_its_pods,
    a_job_completes,
    deleting_an_owner_collects_its_dependents,
    a_deleted_namespace_empties_and_goes,
    drain_respects_a_budget,
)
