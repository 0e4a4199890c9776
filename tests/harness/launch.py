"""Starts kubestage and the reference, with the same users and matching flags."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from kubestage.local import peers
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.local.processes import ProcessGroup, log_tail
from kubestage.local.settings import SERVICE_RANGE, GivenFlags, as_arguments
from kubestage.local.state import ClusterDir
from kubestage.pki import ClusterPki, kubeconfig
from tests.harness.server import Server, token_file
from tests.harness.waiting import eventually
from tools.programs import fetch

# Left out of both servers, unless a test chooses plugins or runs controllers: with no controller
# to make each namespace's default account, this one would refuse every pod.
MISSING_ADMISSION_PLUGINS = ("ServiceAccount",)
START_TIMEOUT = 280
DROP_IN = Path(sys.executable).with_name("kubestage-apiserver")


class Pair(NamedTuple):
    kubestage: Server
    reference: Server


@contextmanager
def start_kubestage(directory, *flags, env=None, traced=False):
    """`kubestage up` with more flags. It has no controllers and no Jaeger unless asked."""
    cluster = ClusterDir(Path(directory))
    for name in ("etcd", "nats-server", *(["jaeger-all-in-one"] if traced else [])):
        fetch(name)
    defaults = {"port": "0", "controllers": "none", **_shared_flags(cluster.root, flags)}
    command = [sys.executable, "-m", "kubestage", "up", f"--dir={cluster.root}"]
    command += [*as_arguments(GivenFlags(flags).missing_from(defaults)), *flags]
    environment = ({} if traced else {"OTEL_TRACES_EXPORTER": "none"}) | (env or {})
    cluster.kubeconfig.unlink(missing_ok=True)
    with ProcessGroup() as group:
        process = group.start(command, cluster.log("up"), environment)
        _await(process, cluster.log("up"), lambda: _is_ready(cluster))
        addresses = {each["stage"]: each["address"] for each in cluster.state()["replicas"][::-1]}
        etcd_url = GivenFlags(flags).get("etcd-servers") or (
            f"http://{addresses['etcd']}" if "etcd" in addresses else None
        )
        with _serving("kubestage", cluster.root, f"https://{addresses['gateway']}", etcd_url) as s:
            yield s


@contextmanager
def start_reference(directory, *flags, program=None):
    """kube-apiserver, or `program` in its place, on its own etcd unless the flags name one."""
    cluster, given = ClusterDir(Path(directory)), GivenFlags(flags)
    pki, port = ClusterPki(cluster.root / "pki"), free_port()
    pki.ensure()
    defaults = {
        **pki.flags(),
        **_shared_flags(cluster.root, flags),
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "endpoint-reconciler-type": "none",
        "secure-port": str(port),
        "authorization-mode": "Node,RBAC",
        "service-cluster-ip-range": SERVICE_RANGE,
    }
    with ProcessGroup() as group:
        etcd_url = given.get("etcd-servers")
        if etcd_url is None:
            fetch("etcd")
            etcd = peers.etcd(cluster.root / "etcd")
            log = cluster.log("etcd")
            _await(group.start([*etcd.command, "--unsafe-no-fsync"], log), log, etcd.is_ready)
            etcd_url = defaults["etcd-servers"] = f"http://{etcd.address}"
        command = [
            program or fetch("kube-apiserver"),
            *as_arguments(given.missing_from(defaults)),
            *flags,
        ]
        command += as_arguments(given.restricting_nodes())
        process = group.start(command, cluster.log("kube-apiserver"))
        url = f"https://{LOOPBACK}:{port}"
        authority = Path(given.get("tls-cert-file") or pki.cluster_ca).read_bytes()
        cluster.kubeconfig.write_bytes(kubeconfig(url, authority, pki.pair("admin/client")))
        with _serving(
            "kubestage" if program else "reference", cluster.root, url, etcd_url
        ) as server:
            _await(process, cluster.log("kube-apiserver"), lambda: _answers(server))
            yield server


def start_drop_in(directory, *flags):
    """kubestage-apiserver, with the very command line that the reference would get."""
    return start_reference(directory, *flags, program=DROP_IN)


@contextmanager
def start_twins(directory, *flags):
    """kubestage-apiserver and the reference, side by side."""
    starts = (
        start_drop_in(directory / "ours", *flags),
        start_reference(directory / "theirs", *flags),
    )
    with _together(starts) as pair:
        yield pair


@contextmanager
def start_pair(directory, *flags, kubestage_flags=(), reference_flags=(), env=None):
    """Both servers, started side by side. `flags` go to both; give files by full path."""
    starts = (
        start_kubestage(Path(directory) / "kubestage", *flags, *kubestage_flags, env=env),
        start_reference(Path(directory) / "reference", *flags, *reference_flags),
    )
    with _together(starts) as pair:
        yield pair


@contextmanager
def _together(starts):
    with ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            servers = [pool.submit(stack.enter_context, start) for start in starts]
        yield Pair(*(server.result() for server in servers))


def _start_shared_kubestage(directory):
    embedded = ["--embedded"] if os.environ.get("TEST_EMBEDDED") else []
    return start_kubestage(directory, *embedded, traced=True)


STARTERS = {"kubestage": _start_shared_kubestage, "reference": start_reference}


def kept_server(directory):
    """The server that `python -m tests.harness` keeps running in a directory, if any."""
    try:
        server = Server(**json.loads((directory / "server.json").read_text()))
    except FileNotFoundError:
        return None
    return server if _answers(server) else None


@contextmanager
def _serving(name, directory, url, etcd_url):
    details = {"name": name, "directory": str(directory), "url": url, "etcd_url": etcd_url}
    (directory / "server.json").write_text(json.dumps(details))
    server = Server(**details)
    try:
        yield server
    finally:
        server.close()
        (directory / "server.json").unlink(missing_ok=True)


def _shared_flags(directory, flags):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "tokens.csv").write_text(token_file())
    shared, given = {"token-auth-file": str(directory / "tokens.csv")}, GivenFlags(flags)
    enabled = set((given.get("enable-admission-plugins") or "").split(","))
    missing = [plugin for plugin in MISSING_ADMISSION_PLUGINS if plugin not in enabled]
    if (
        missing
        and given.get("controllers") in (None, "none")
        and given.get("admission-control") is None
    ):
        shared["disable-admission-plugins"] = ",".join(missing)
    return shared


def _is_ready(cluster):
    return cluster.kubeconfig.exists() and cluster.state()["ready"]


def _answers(server):
    try:
        return server.request("GET", "/readyz").code == 200
    except httpx.TransportError:
        return False


def _await(process, log, condition):
    def ready():
        if process.poll() is not None:
            raise RuntimeError(f"{process.args[0]} exited. The end of {log}:\n{log_tail(log, 40)}")
        return condition()

    eventually(ready, timeout=START_TIMEOUT, interval=0.1, what=f"start-up (see {log})")
