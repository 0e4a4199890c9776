"""The real controller manager and scheduler on a server, with nodes that only pretend."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

from kubestage.api.objects import timestamp
from kubestage.local import peers
from kubestage.local.processes import ProcessGroup
from kubestage.pki import kubeconfig
from kubestage.pki.directory import CONTROLLERS
from tests.harness import eventually, manifest, program

NODES = ("node-1", "node-2")
_MERGE = "application/merge-patch+json"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_HEARTBEAT_SECONDS = 5


def _log(server, name):
    return server.directory / "logs" / f"{name}.log"


def _register(server, name):
    room = {"cpu": "8", "memory": "16Gi", "pods": "100"}
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    labels = {"kubernetes.io/hostname": name}
    server.create(
        manifest("v1", "Node", name, metadata={"labels": labels}, status=status), user=name
    )
    lease = manifest("coordination.k8s.io/v1", "Lease", name, spec={"holderIdentity": name})
    server.request("POST", _LEASES, lease, user=name).ok()


def _heartbeat(server, name):
    renewal = {"spec": {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}}
    server.request("PATCH", f"{_LEASES}/{name}", renewal, content_type=_MERGE, user=name).ok()


def _run_pods(server, node):
    """Starts, finishes and removes pods at once. A write that loses a race is made again later."""
    bound = {"fieldSelector": f"spec.nodeName={node}"}
    for pod in server.request("GET", "/api/v1/pods", params=bound, user=node).ok()["items"]:
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            server.request("DELETE", path, options, user=node)
        elif pod["status"]["phase"] == "Pending":
            done = pod["spec"]["restartPolicy"] == "Never"
            ready = {"type": "Ready", "status": str(not done), "lastTransitionTime": timestamp()}
            pod["status"]["phase"] = "Succeeded" if done else "Running"
            pod["status"].setdefault("conditions", []).append(ready)
            server.request("PUT", f"{path}/status", pod, user=node)


def _be_kubelets(server, stopping):
    last_heartbeat = 0
    while not stopping.wait(0.2):
        if time.monotonic() - last_heartbeat > _HEARTBEAT_SECONDS:
            last_heartbeat = time.monotonic()
            for node in NODES:
                _heartbeat(server, node)
        for node in NODES:
            _run_pods(server, node)


def _holds_lease(server, name):
    path = f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}"
    return server.request("GET", path).ok()["spec"].get("holderIdentity")


@contextmanager
def running_cluster(server):
    """Both programs elect a leader, and act under their own names with their default roles."""
    for node in NODES:
        _register(server, node)
    stopping = threading.Event()
    with ProcessGroup() as group, ThreadPoolExecutor(1) as pool:
        for name in CONTROLLERS:
            program(name)
            file = server.directory / f"kubeconfig-{name}"
            credential = server.pki.pair(f"{name}/client")
            file.write_bytes(kubeconfig(server.url, server.pki.cluster_ca.read_bytes(), credential))
            service = peers.controller(name, file, server.pki, "--kube-api-qps=200")
            group.start(service.command, _log(server, name))
        kubelets = pool.submit(_be_kubelets, server, stopping)
        try:
            for name in CONTROLLERS:
                eventually(lambda name=name: _holds_lease(server, name), timeout=180, interval=0.3)
            yield server
        finally:
            stopping.set()
            kubelets.result()


# What controllers say, on any server, when they lose a race for one of a story's objects.
_RACES = re.compile(
    "the object has been modified|because it is being terminated"
    r'|^(?=.*test-[0-9a-f]{10}).*(?:" not found|" already exists|Precondition failed|still remain)'
)
_ERROR_LINE = re.compile(r"^[EF]\d{4} \S+ +\d+ (\S+)\] (.*)$", re.MULTILINE)


def logged_errors(server):
    """The errors that are not races, by the program and the place in it that logged them."""
    return {
        f"{name} {place}": text
        for name in CONTROLLERS
        for place, text in _ERROR_LINE.findall(_log(server, name).read_text())
        if not _RACES.search(text)
    }
