"""Runs the installed kube-apiserver for long enough to ask what it serves."""

import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kubestage.api.objects import Object

_START_SECONDS = 180


@dataclass(frozen=True)
class Reference:
    http: httpx.Client
    log: Path

    def get(self, path: str) -> Object:
        body: Object = self.http.get(path).raise_for_status().json()
        return body


@contextmanager
def running(apiserver: Path, etcd: Path, *flags: str) -> Iterator[Reference]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, store_port, peer_port = _free_ports(3)
        store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
        token = _write_credentials(folder)
        etcd_flags = [
            "--unsafe-no-fsync",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
        ]
        own_flags = [
            "--vmodule=store=4",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--cert-dir=certs",
            f"--etcd-servers={store}",
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--service-account-key-file=key.pem",
            "--service-account-signing-key-file=key.pem",
            "--service-account-issuer=https://kubernetes.default.svc",
        ]
        stack.enter_context(_process(etcd, etcd_flags, folder / "etcd.log"))
        log = folder / "apiserver.log"
        server = stack.enter_context(_process(apiserver, [*own_flags, *flags], log))
        http = httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}"},
            verify=False,
            trust_env=False,
            timeout=60,
        )
        reference = Reference(stack.enter_context(http), log)
        _wait_until_ready(reference, server)
        yield reference


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def _write_credentials(folder: Path) -> str:
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "key.pem").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return token


@contextmanager
def _process(program: Path, flags: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        log.open("wb") as output,
        subprocess.Popen([program, *flags], cwd=log.parent, stdout=output, stderr=output) as child,
    ):
        try:
            yield child
        finally:
            child.kill()


def _wait_until_ready(reference: Reference, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if reference.http.get("/readyz").is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"kube-apiserver did not start:\n{reference.log.read_text()[-2000:]}")
