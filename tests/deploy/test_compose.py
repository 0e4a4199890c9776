"""docker-compose.yml, read by Compose itself, with each service run as a process."""

import json
import os
import shutil
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from kubestage import STAGES
from kubestage.local.processes import answers_ok, stop
from kubestage.pki import ClusterPki
from tests.deploy import checks
from tests.deploy.sandbox import ROOT, Container, sandbox
from tests.harness import Server, eventually, program


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "--profile=controllers", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_a_container_is_given_only_its_own_keys(services):
    for name, service in services.items():
        volumes = [each for each in service.get("volumes", ()) if each["type"] == "volume"]
        keys = [each for each in volumes if each["source"] != "etcd-data"]
        if name not in ("certs", "renewer", "balancer", "jaeger"):
            assert [(each["source"], each["read_only"]) for each in keys] == [
                (f"{name}-keys", True)
            ]


def test_nothing_stops_a_stage_from_being_scaled(services):
    for stage in STAGES:
        assert not {"ports", "container_name", "hostname"} & services[stage].keys()


def test_only_the_registry_can_reach_etcd(services):
    networks = {name: service.get("networks", {}).keys() for name, service in services.items()}
    assert {name for name in services if networks[name] & networks["etcd"]} == {"etcd", "registry"}


class Compose:
    def __init__(self, box, services):
        self.box = box
        self.services = services
        self.containers = {name: self._container(name) for name in services if name != "jaeger"}
        # On the host, the published port leads to the balancer.
        box.addresses["certs"] = box.addresses["renewer"] = box.addresses["balancer"]
        self.server = Server(
            "compose", self.volume("client"), f"https://{box.addresses['balancer']}:6443"
        )
        self.pki = ClusterPki(box.root(self.containers["certs"]) / "pki")
        self.admin = (self.pki.root / "admin/client.crt", self.pki.root / "admin/client.key")

    def volume(self, name):
        return self.box.directory / "volumes" / name

    def up(self, names):
        graph = {name: self.services[name].get("depends_on", {}).keys() & names for name in names}
        order = TopologicalSorter(graph)
        order.prepare()
        while order.is_active():
            wave = order.get_ready()
            for name in wave:
                self.box.start(self.containers[name])
            for name in wave:
                self.box.wait(name, lambda name=name: self._is_healthy(name))
            order.done(*wave)

    def stop(self, names):
        for process in (processes := [self.box.processes.pop(name) for name in names]):
            process.kill()
        stop(processes, 10)

    def _is_healthy(self, name):
        if name == "certs":
            return self.box.processes[name].poll() == 0
        if name == "balancer":
            return answers_ok(f"{self.server.url}/readyz")
        if name in STAGES and not answers_ok(f"http://{self.box.addresses[name]}:8080/readyz"):
            return False  # spares starting an interpreter for each attempt
        test = self.services[name].get("healthcheck", {}).get("test")
        return not test or self.box.execute(self.containers[name], test[1:]).returncode == 0

    def _container(self, name):
        service = self.services[name]
        entrypoint = service.get("entrypoint") or (["kubestage"] if "build" in service else [])
        command = [*entrypoint, *(service.get("command") or ())]
        command = [word.replace("--owner=65532", f"--owner={os.getuid()}") for word in command]
        container = Container(name, command, service.get("environment", {}))
        for point in service.get("tmpfs", ()):
            container.mounts[point] = self.volume(f"{name}-tmp")
        for volume in service.get("volumes", ()):
            source = Path(volume["source"])
            if volume["type"] == "bind" and source.is_file():
                container.files[volume["target"]] = source.read_text()
            else:
                container.mounts[volume["target"]] = self.volume(source.name)
        return container


@pytest.fixture(scope="module")
def compose(services, image, tmp_path_factory):
    with sandbox(tmp_path_factory.mktemp("compose"), image, services) as box:
        compose = Compose(box, services)
        compose.up(compose.containers.keys())
        yield compose


def test_keys_are_written_only_to_volumes(compose):
    assert all(path.is_symlink() for path in compose.pki.root.iterdir())


def test_kubectl_works_and_the_controllers_act(compose):
    checks.assert_kubectl_works(compose.server)
    unplaced = ("get", "pods", "-o", "jsonpath={.items[*].status.conditions[0].reason}")
    both = "Unschedulable Unschedulable"
    eventually(lambda: compose.server.kubectl(*unplaced).stdout == both, interval=0.5)


def test_a_write_is_traced_and_watched(compose):
    checks.assert_a_write_is_traced_and_watched(
        compose.server, compose.admin, compose.box.collector
    )
    stages = {"gateway.kubestage.internal", "registry.kubestage.internal"}
    assert checks.nats_users(compose.box.addresses["nats"]) == stages


def test_a_backup_can_be_restored(compose):
    """The steps of docs/deploying.md."""
    box, kubectl, etcd = compose.box, compose.server.kubectl, compose.containers["etcd"]
    kubectl("create", "secret", "generic", "kept", "--from-literal=key=value")
    kept = kubectl("get", "secret/kept", "-o", "json").stdout
    assert box.execute(etcd, ["etcdctl", "snapshot", "save", "/data/backup.db"]).returncode == 0
    kubectl("delete", "secret/kept")
    later = json.loads(kubectl("create", "configmap", "later", "-o", "json").stdout)

    compose.stop(["kube-controller-manager", "kube-scheduler", *STAGES, "etcd"])
    shutil.rmtree(compose.volume("etcd-data") / "etcd")
    restore = ["etcdutl", "snapshot", "restore", "/data/backup.db", "--data-dir=/data/etcd"]
    result = box.execute(etcd, [*restore, "--bump-revision=1000000000", "--mark-compacted"])
    assert result.returncode == 0, result.stderr
    compose.up({"etcd", *STAGES})
    box.wait("balancer", lambda: answers_ok(f"{compose.server.url}/readyz"))

    assert kubectl("get", "secret/kept", "-o", "json").stdout == kept
    assert "not found" in kubectl("get", "configmap/later", check=False).stderr
    # A client that watched the lost history is told to list again.
    since = later["metadata"]["resourceVersion"]
    watch = f"/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion={since}"
    assert json.loads(kubectl("get", "--raw", watch).stdout)["object"]["code"] == 410
