"""`up` in a directory that has met with trouble: it recovers, or says at once what to do."""

import asyncio
import base64
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from kubestage.local import LocalError
from kubestage.local.embedding import is_embedded
from kubestage.local.ownetcd import OwnEtcd
from kubestage.local.ports import free_address
from kubestage.local.processes import ProcessGroup, Service
from kubestage.local.settings import Settings
from kubestage.local.state import ClusterDir
from kubestage.local.supervisor import Supervisor
from kubestage.pki import ClusterPki
from kubestage.runtime.admin import serve_admin
from tests.harness import eventually, program
from tests.local.test_commands import failed_up
from tests.local.test_lifecycle import UP
from tests.local.test_pki import clock_off_by

QUOTA = 4 << 20


@contextmanager
def running(directory, said):
    program("etcd")
    etcd = OwnEtcd(ClusterDir(directory), said.append)
    etcd.check_data()
    with ProcessGroup() as group:
        small = {"ETCD_QUOTA_BACKEND_BYTES": str(QUOTA), "ETCD_BACKEND_BATCH_LIMIT": "1"}
        group.start(etcd.service.command, ClusterDir(directory).log("etcd-0"), small)
        eventually(lambda: "NOSPACE" in (etcd.service.problem() or "NOSPACE"))
        yield etcd


def put(etcd, key, size):
    encoded = (base64.b64encode(each).decode() for each in (key.encode(), bytes(size)))
    etcd._call("kv/put", **dict(zip(("key", "value"), encoded, strict=True)))


def fill(etcd, keys):
    with pytest.raises(OSError, match="database space exceeded"):
        [put(etcd, key, 200_000) for key in keys]


def test_an_etcd_that_is_full_of_history_is_given_room(tmp_path):
    with running(tmp_path, said := []) as etcd:
        fill(etcd, ["same"] * 100)
        etcd.heed_alarms()
        assert etcd.service.is_ready()
        put(etcd, "another", 200_000)
        assert said[-1] == "etcd now uses 0 MiB of its 4"


def test_up_says_at_once_what_to_do_with_an_etcd_that_is_full_of_objects(tmp_path, monkeypatch):
    with running(tmp_path, []) as etcd:
        fill(etcd, map(str, range(100)))
    monkeypatch.setenv("ETCD_QUOTA_BACKEND_BYTES", str(QUOTA // 2))
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    assert "with ETCD_QUOTA_BACKEND_BYTES=" in failed_up(tmp_path, "--port=0", "--controllers=none")


def test_a_store_that_is_gone_does_not_become_a_new_cluster(tmp_path):
    with running(tmp_path, []) as etcd:
        etcd.check_data()
    for wal in tmp_path.glob("etcd/member/wal/*.wal"):
        wal.write_bytes(b"")
    with pytest.raises(LocalError, match="objects are gone"):
        etcd.check_data()
    etcd.mark_as_used()
    shutil.rmtree(tmp_path / "etcd")
    assert f"or remove {tmp_path}/etcd-mark to start" in failed_up(tmp_path, "--port=0")
    assert not (tmp_path / "etcd").exists()
    (tmp_path / "etcd-mark").unlink()
    etcd.check_data()

    (tmp_path / "objects.sqlite-mark").write_text("0")
    assert is_embedded(Settings(ClusterDir(tmp_path), 0), print)


async def test_what_is_not_ready_says_why(tmp_path):
    failing, silent, ready = free_address(), free_address(), free_address()
    servers = [
        await serve_admin(failing, lambda: {"etcd": "it is away", "kms": "so is this"}),
        await serve_admin(ready, dict),
    ]
    command = [sys.executable, "-c", "print('first'); print('last words')"]
    with ProcessGroup() as group:
        supervisor = Supervisor(ClusterDir(tmp_path), group, print)
        for stage, address in {"registry": failing, "authn": silent, "authz": ready}.items():
            supervisor.start(Service(stage, 0, command, address, f"http://{address}/readyz"))
        expected = [
            "registry-0: etcd failed: it is away; kms failed: so is this",
            "authn-0: it is not listening yet; its log ends: last words",
        ]
        await asyncio.to_thread(eventually, lambda: supervisor.problems() == expected)
    for server in servers:
        server.close()


def test_up_starts_after_a_clock_that_ran_ahead_and_outlasts_a_full_disk(tmp_path, monkeypatch):
    with clock_off_by(30):
        ClusterPki(tmp_path / "pki").ensure()
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    command = [*UP, f"--dir={tmp_path}", "--port=0", "--embedded", "--controllers=builtin"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        try:
            assert "Press Ctrl-C to stop.\n" in up.stdout
            resource.prlimit(up.pid, resource.RLIMIT_FSIZE, (0, 0))
            os.kill(ClusterDir(tmp_path).state()["replicas"][0]["pid"], signal.SIGKILL)
            assert any("File too large" in line and "state.json" in line for line in up.stdout)
        finally:
            up.terminate()
        assert "Stopping\n" in up.stdout
    assert up.returncode == 0
