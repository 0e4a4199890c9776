"""The Compose project with its node."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.cluster import images
from tests.compose.engine import PROJECT
from tests.compose.project import ROOT, project_on_clean_engine
from tests.harness import eventually

# Those that a kubelet, kube-proxy or a network plugin is known to write.
_KERNEL_SETTINGS = (
    "sys/vm/overcommit_memory",
    "sys/vm/panic_on_oom",
    "sys/kernel/panic",
    "sys/kernel/panic_on_oops",
    "sys/kernel/keys/root_maxkeys",
    "sys/kernel/keys/root_maxbytes",
    "sys/net/netfilter/nf_conntrack_max",
    "sys/net/ipv4/conf/all/route_localnet",
    "sys/net/ipv4/conf/all/proxy_arp",
)
_HARNESS = ("tests/cluster/runtime", "tests/aggregation")


def kernel_settings():
    paths = (Path("/proc") / name for name in _KERNEL_SETTINGS)
    return {path: path.read_text() for path in paths if path.exists()}


@contextmanager
def project_with_node(directory):
    """Nothing runs yet."""
    before = kernel_settings()
    with project_on_clean_engine(directory) as project:
        for name in _HARNESS:
            shutil.copytree(ROOT / name, project.directory / name)
        base, node = project.load("NODE_BASE_IMAGE", images.node_base()), f"{PROJECT}/node"
        project.run("docker", "build", f"--build-arg=PYTHON_IMAGE={base}", f"--tag={node}", ".")
        project.variables["NODE_IMAGE"] = node
        project.compose("build")
        yield project
    assert kernel_settings() == before


@contextmanager
def emptied(project):
    try:
        yield
    finally:
        project.server.close()
        project.save_logs()
        if project.containers("node"):
            pods = on_node(project, "sh", "-c", "tail -n 200 /var/log/pods/*/*/*.log", check=False)
            with (project.directory.parent / "pods.log").open("a") as log:
                log.write(pods)
        project.engine.remove_containers()


def on_node(project, *command, **options):
    return project.compose("exec", "-T", "node", *command, **options)


def node_address(project):
    (node,) = project.containers("node")
    return node.addresses[f"{PROJECT}_default"]


def listed(server, *arguments):
    return json.loads(server.kubectl("get", *arguments, "--output=json").stdout)["items"]


def await_addons(server):
    for name in ("kube-proxy", "coredns"):
        wait = ("--for=jsonpath={.status.numberReady}=1", "--namespace=kube-system")
        server.kubectl("wait", f"daemonset/{name}", *wait, "--timeout=170s")


def running_containers(server):
    """By their runtime's IDs, which a restart changes."""
    return {
        (pod["metadata"]["name"], each["containerID"], each["restartCount"])
        for pod in listed(server, "pods", "--all-namespaces")
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        for each in pod["status"]["containerStatuses"]
    }


def await_heartbeat(server):
    """Returns once the kubelet has renewed its Lease again."""
    path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node"

    def renewed():
        return server.request("GET", path).ok()["spec"]["renewTime"]

    before = eventually(renewed)
    eventually(lambda: renewed() != before, interval=0.5, what="the node's heartbeat")
