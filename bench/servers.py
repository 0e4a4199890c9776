"""Both servers, set up alike, and what their processes use."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from kubestage.local import peers
from kubestage.local.processes import ProcessGroup
from tests.harness import eventually, start_kubestage, start_reference
from tools.programs import fetch

USER = "alice"
"""Has no rights but those that a ClusterRoleBinding gives."""

# As docker-compose.yml and the manifests have it.
_SAMPLING = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.01"}


@dataclass
class Subject:
    """A running server. Its CPU and memory leave out etcd and Jaeger."""

    server: Any
    processes: dict[str, psutil.Process]
    start_seconds: float

    def cpu_seconds(self) -> Counter[str]:
        used: Any = {name: sum(each.cpu_times()[:2]) for name, each in self.processes.items()}
        return Counter(used)

    def resident_bytes(self) -> int:
        # Proportional, so that the libraries which six processes share count once.
        return sum(each.memory_full_info().pss for each in self.processes.values())


def _processes(server: Any) -> dict[str, psutil.Process]:
    if server.name == "kubestage":
        own = (each for each in server.replicas() if each["stage"] != "jaeger")
        return {each["stage"]: psutil.Process(each["pid"]) for each in own}
    children = psutil.Process().children(recursive=True)
    return {each.name(): each for each in children if each.name() == "kube-apiserver"}


def _grant_everything(server: Any) -> None:
    group = "rbac.authorization.k8s.io"
    server.create(
        {
            "apiVersion": f"{group}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "bench"},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": USER}],
        }
    )


@contextmanager
def running(name: str, directory: Path) -> Iterator[Subject]:
    """`kubestage` or `reference`, on a new etcd."""
    fetch("etcd")
    etcd = peers.etcd(directory / "etcd")
    with ProcessGroup() as group:
        group.start([*etcd.command, "--quota-backend-bytes=8000000000"], directory / "etcd.log")
        eventually(etcd.is_ready, what="etcd")
        flags, began = (directory / name, f"--etcd-servers=http://{etcd.address}"), time.monotonic()
        if name == "kubestage":
            starting = start_kubestage(*flags, env=_SAMPLING, traced=True)
        else:
            starting = start_reference(*flags)
        with starting as server:
            subject = Subject(server, _processes(server), time.monotonic() - began)
            _grant_everything(server)
            yield subject
