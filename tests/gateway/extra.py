"""Gateways with flags of their own, in front of the session's other stages."""

import sys
from contextlib import contextmanager

import httpx

from kubestage import STAGES
from kubestage.local.ports import free_address, free_port
from kubestage.local.processes import ProcessGroup, log_tail
from kubestage.local.state import ClusterDir
from tests.harness import Server, eventually


def gateway_command(cluster, port, *flags):
    """One more gateway for a running cluster. Later flags replace earlier ones."""
    keys, directory = cluster.pki.flags(), ClusterDir(cluster.directory)
    return [
        *(sys.executable, "-m", "kubestage", "serve", "gateway"),
        *(f"--{name}={keys[name]}" for name in ("tls-cert-file", "tls-private-key-file")),
        *(f"--peer={peer}=file:{directory.peers(peer)}" for peer in STAGES[1:]),
        *(f"--rpc-address={free_address()}", f"--admin-address={free_address()}"),
        f"--stage-cert-dir={cluster.pki.stage_dir('gateway')}",
        *("--bind-address=127.0.0.1", f"--secure-port={port}", *flags),
    ]


@contextmanager
def running_gateway(cluster, *flags, env=None):
    port = free_port()
    server = Server(cluster.name, cluster.directory, f"https://127.0.0.1:{port}")
    server.log = ClusterDir(cluster.directory).log(f"gateway-at-{port}")

    def ready():
        if server.process.poll() is not None:
            raise RuntimeError(log_tail(server.log, 20))
        try:
            return server.request("GET", "/readyz").code == 200
        except httpx.TransportError:
            return False

    with ProcessGroup() as group:
        environment = {"OTEL_TRACES_EXPORTER": "none", **(env or {})}
        server.process = group.start(
            gateway_command(cluster, port, *flags), server.log, environment
        )
        eventually(ready, timeout=120)
        try:
            yield server
        finally:
            server.close()
