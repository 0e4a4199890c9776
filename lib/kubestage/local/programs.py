"""Finds the outside programs: on PATH if new enough, else in the per-user cache."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kubestage.local import LocalError


@dataclass(frozen=True)
class Program:
    version_arguments: tuple[str, ...]
    oldest: tuple[int, ...]
    advice: str
    below: tuple[int, ...] | None = None

    @property
    def wanted(self) -> str:
        oldest = ".".join(map(str, self.oldest))
        return f"{oldest} or later" + (
            f", below {'.'.join(map(str, self.below))}" if self.below else ""
        )


_ETCD = "`brew install etcd`, or a release from etcd.io"
_SERVER = Program(("--version",), (1, 34), "the server binaries from kubernetes.io", (1, 35))
PROGRAMS = {
    "etcd": Program(("--version",), (3, 5, 13), _ETCD),
    "etcdctl": Program(("version",), (3, 5), _ETCD),
    "etcdutl": Program(("version",), (3, 5), _ETCD),
    "nats-server": Program(
        ("--version",), (2, 10), "`brew install nats-server`, or a release from nats.io"
    ),
    "jaeger-all-in-one": Program(("version",), (1, 31), "a 1.x release from jaegertracing.io"),
    "kubectl": Program(("version", "--client"), (1, 34), "a release from kubernetes.io", (1, 36)),
    "helm": Program(("version", "--short"), (4,), "`brew install helm`, or a release from helm.sh"),
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kube-scheduler": _SERVER,
    "kubeadm": Program(("version",), (1, 34), "a release from kubernetes.io", (1, 35)),
    "prometheus": Program(("--version",), (2, 34), "a release from prometheus.io"),
    "kustomize": Program(("version",), (5,), "`brew install kustomize`"),
    "docker-compose": Program(("version",), (2, 26), "`brew install docker-compose`"),
    "buf": Program(("--version",), (1, 32), "`brew install bufbuild/buf/buf`"),
    "haproxy": Program(("-v",), (2, 6), "`apt install haproxy` or `brew install haproxy`"),
    "h2load": Program(
        ("--version",), (1, 40), "`apt install nghttp2-client` or `brew install nghttp2`"
    ),
}


def cache_dir() -> Path:
    """Where `make` keeps the programs that it fetches; they are linked from its `bin`."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home) / "kubestage" / "programs"


@functools.cache
def find(name: str) -> Path | None:
    installed = shutil.which(name)
    if installed and _is_suitable(installed, PROGRAMS[name]):
        return Path(installed).absolute()
    fetched = cache_dir() / "bin" / name
    return fetched if fetched.exists() else None


def require(name: str) -> Path:
    path = find(name)
    if path is None:
        raise LocalError(how_to_install(name))
    return path


def how_to_install(name: str) -> str:
    program = PROGRAMS[name]
    return f"{name} ({program.wanted}) is not on PATH; install it with {program.advice}"


def _is_suitable(path: str, program: Program) -> bool:
    try:
        output = subprocess.run(
            [path, *program.version_arguments], capture_output=True, text=True, timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", output)
    if match is None:
        return False
    version = tuple(map(int, match.groups()))
    return version >= program.oldest and (program.below is None or version < program.below)
