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
from tests.harness.launch import start_drop_in
from tools.programs import fetch

SERVERS = ("kubestage", "reference")
ONE_PROCESS = "kubestage-apiserver"
USER = "alice"
"""Has no rights but those that a ClusterRoleBinding gives."""

# As the manifests have it.
_SAMPLER, _SAMPLED = "parentbased_traceidratio", 0.01


@dataclass
class Subject:
    """A running server. Its CPU and memory leave out etcd and Jaeger."""

    server: Any
    processes: dict[str, psutil.Process]
    start_seconds: float

    def cpu_seconds(self) -> Counter[str]:
        used: Any = {name: sum(each.cpu_times()[:2]) for name, each in self.processes.items()}
        return Counter(used)

    def resident_mib(self) -> float:
        # Proportional, so that the libraries which six processes share count once.
        return float(sum(each.memory_full_info().pss for each in self.processes.values()) / 2**20)


def _processes(name: str, server: Any) -> dict[str, psutil.Process]:
    if name != "kubestage":
        program = ONE_PROCESS if name == ONE_PROCESS else "kube-apiserver"
        children = psutil.Process().children(recursive=True)
        # A script's own path comes after its interpreter's.
        started = (c for c in children if program in (Path(word).name for word in c.cmdline()[:2]))
        return {program: next(started)}
    found: dict[str, psutil.Process] = {}
    for each in server.replicas():
        if (stage := each["stage"]) != "jaeger":
            found[f"{stage} 2" if stage in found else stage] = psutil.Process(each["pid"])
    return found


@contextmanager
def etcd_on(directory: Path) -> Iterator[str]:
    """Gives its address."""
    fetch("etcd")
    etcd = peers.etcd(directory / "etcd")
    with ProcessGroup() as group:
        group.start([*etcd.command, "--quota-backend-bytes=8000000000"], directory / "etcd.log")
        eventually(etcd.is_ready, timeout=120, what="etcd")
        yield etcd.address


@contextmanager
def running(
    name: str, directory: Path, etcd: str, *flags: str, traced: bool = True, share: float = _SAMPLED
) -> Iterator[Subject]:
    """One of `SERVERS`, or `ONE_PROCESS`, with the default admission plugins."""
    flags += (f"--etcd-servers=http://{etcd}", "--enable-admission-plugins=ServiceAccount")
    began = time.monotonic()
    if name == "kubestage":
        sampling = {"OTEL_TRACES_SAMPLER": _SAMPLER, "OTEL_TRACES_SAMPLER_ARG": str(share)}
        starting = start_kubestage(directory / name, *flags, env=sampling, traced=traced)
    else:
        start = start_drop_in if name == ONE_PROCESS else start_reference
        starting = start(directory / name, *flags)
    with starting as server:
        yield Subject(server, _processes(name, server), time.monotonic() - began)
