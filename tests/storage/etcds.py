"""Real etcd clusters, with or without TLS."""

import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager

from kubestage.flags import Settings
from kubestage.local.ports import LOOPBACK, free_address
from kubestage.local.processes import ProcessGroup, answers_ok
from kubestage.local.settings import as_arguments
from kubestage.pki import Authority, Identity
from kubestage_registry.storage.etcd import Etcd
from tests.harness import eventually, program


def _run(name, *arguments):
    subprocess.run([program(name), *map(str, arguments)], check=True, capture_output=True)


class EtcdCluster:
    def __init__(self, directory, group, size, tls):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.urls = [f"{'https' if tls else 'http'}://{free_address()}" for _ in range(size)]
        self.processes = {}
        self.tls_flags = {}
        """What a client needs."""
        self._group = group
        self._peers = [f"http://{free_address()}" for _ in range(size)]
        self._health = [f"http://{free_address()}" for _ in range(size)]
        self._own_tls_flags = {}
        if tls:
            self.issue_certificates()

    def issue_certificates(self, authority=None):
        """From a new authority, in the same files."""
        authority = authority or Authority.create("etcd")
        trusted, _ = authority.write(self.directory / "ca")
        own = authority.issue(Identity("etcd", hosts=(LOOPBACK,))).write(self.directory / "etcd")
        client = authority.issue(Identity("client")).write(self.directory / "client")
        authority.issue(Identity("root")).write(self.directory / "root")
        self._own_tls_flags = {
            "cert-file": own[0],
            "key-file": own[1],
            "trusted-ca-file": trusted,
            "client-cert-auth": "true",
        }
        names = ("etcd-cafile", "etcd-certfile", "etcd-keyfile")
        self.tls_flags = dict(zip(names, map(str, (trusted, *client)), strict=True))

    def start(self, *members):
        for index in members:
            flags = {
                "name": index,
                "data-dir": self.directory / f"data-{index}",
                "listen-client-urls": self.urls[index],
                "advertise-client-urls": self.urls[index],
                "listen-peer-urls": self._peers[index],
                "initial-advertise-peer-urls": self._peers[index],
                "initial-cluster": ",".join(f"{n}={url}" for n, url in enumerate(self._peers)),
                "listen-metrics-urls": self._health[index],
                "heartbeat-interval": 40,
                "election-timeout": 400 if len(self.urls) > 1 else 200,
                **self._own_tls_flags,
            }
            command = [program("etcd"), *as_arguments(flags)]
            self.processes[index] = self._group.start(command, self.directory / f"{index}.log")
        for index in members:
            eventually(lambda index=index: answers_ok(f"{self._health[index]}/health"))

    def kill(self, index):
        self.processes[index].kill()
        self.processes[index].wait()

    def control(self, *arguments):
        """etcdctl, with the certificate of the user `root` if there are certificates."""
        keys = ("--cacert", "ca.crt"), ("--cert", "root.crt"), ("--key", "root.key")
        flags = [f"{flag}={self.directory / name}" for flag, name in keys if self.tls_flags]
        _run("etcdctl", "--endpoints", self.urls[0], *flags, *arguments)

    def save(self, file):
        _run("etcdctl", "--endpoints", self.urls[0], "snapshot", "save", file)

    def restore(self, file, *flags, like=None):
        """Replaces a stopped, lone member's data. With `like`, it gets that cluster's IDs too."""
        data, peer = self.directory / "data-0", (like or self)._peers[0]
        shutil.rmtree(data, ignore_errors=True)
        member = {"name": 0, "initial-advertise-peer-urls": peer, "initial-cluster": f"0={peer}"}
        _run(
            "etcdutl",
            "snapshot",
            "restore",
            file,
            "--data-dir",
            data,
            *as_arguments(member),
            *flags,
        )

    def backend(self):
        return connect(self.urls, self.tls_flags)


@contextmanager
def start_etcd(directory, size=1, tls=False):
    with ProcessGroup() as group:
        cluster = EtcdCluster(directory, group, size, tls)
        cluster.start(*range(size))
        yield cluster


@asynccontextmanager
async def connect(urls, flags=None, seconds=60):
    backend = Etcd(urls, Settings({name: [value] for name, value in (flags or {}).items()}))
    try:
        await backend.check("/registry", seconds)
        yield backend
    finally:
        await backend.close()


async def read(backend, key):
    records = (await backend.range(key, key + "\0", 0, 1)).records
    return records[0] if records else None
