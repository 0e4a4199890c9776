"""The manual's backup and restore."""

import json
import shutil
from pathlib import Path

import pytest

from kubestage import STAGES
from tests.compose.manual import run_block
from tests.harness import config_map, manifest

pytestmark = pytest.mark.timeout(600)

BACKUP, RESTORE = "deploy/compose/backup", "deploy/compose/restore"


class Saved:
    def __init__(self, project):
        server = project.server
        self.namespace = server.namespace()
        secret = manifest("v1", "Secret", "kept", stringData={"key": "value"})
        self.secret = server.create(secret, self.namespace)
        server.create(manifest("v1", "ServiceAccount", "app"), self.namespace)
        self.token = server.kubectl("create", "token", "app", "-n", self.namespace).stdout
        run_block(project, BACKUP)
        self.folder = Path(project.variables["HOME"]) / "kubestage-backup"

    def assert_is_back(self, server):
        assert server.request("GET", server.path(self.secret)).ok() == self.secret
        assert server.request("GET", "/api", token=self.token).code == 200


@pytest.fixture(scope="module")
def saved(running):
    return Saved(running)


def assert_a_watch_must_list_again(server, obj):
    params = {"resourceVersion": obj["metadata"]["resourceVersion"], "timeoutSeconds": 5}
    reply = server.request("GET", "/api/v1/configmaps?watch=1", params=params)
    assert json.loads(reply.text)["object"]["code"] == 410


def test_a_backup_is_private_and_replaces_no_other(running, saved):
    assert saved.folder.stat().st_mode & 0o077 == 0
    again = run_block(running, BACKUP, check=False)
    assert (again.returncode, "exists" in again.stderr) == (1, True)


@pytest.mark.parametrize("name", ["backup.db", "keys.tar"])
def test_a_damaged_backup_changes_nothing(running, saved, tmp_path, name):
    server, damaged = running.server, shutil.copytree(saved.folder, tmp_path / "damaged")
    whole = (damaged / name).read_bytes()
    (damaged / name).write_bytes(whole[: len(whole) // 2 + 1])
    newer, before = server.create(config_map(name), saved.namespace), running.containers()
    assert running.run(RESTORE, damaged, check=False).returncode != 0
    assert running.containers() == before
    assert server.request("GET", server.path(newer)).ok() == newer


def test_a_restore_goes_back_to_the_backup_even_after_everything_was_lost(running, saved):
    server = running.server
    server.request("DELETE", server.path(saved.secret)).ok()
    later = server.create(config_map("later"), saved.namespace)

    run_block(running, RESTORE)
    running.await_ready(*STAGES)
    saved.assert_is_back(server)
    assert server.request("GET", server.path(later)).code == 404
    assert_a_watch_must_list_again(server, later)

    later = server.create(config_map("later"), saved.namespace)
    running.compose("--profile=*", "down", "--volumes")
    run_block(running, RESTORE)
    running.up()
    saved.assert_is_back(server)
    assert_a_watch_must_list_again(server, later)
