"""What the commands say when they cannot do what was asked."""

import socket
import subprocess
import sys

import pytest

from kubestage.cli import main
from kubestage.local.settings import GivenFlags

REFUSALS = {
    "frobnicate": "'frobnicate' is not a command",
    "up --scale etcd=3": "'etcd' is not one of gateway, authn",
    "up --scale authz=0": "write authz=N, from 1 to 32",
    "up --port 70000": "'70000' is not a port",
    "scale authz": "write authz=N",
    "scale authz=2": "no cluster is running in",
    "status": "no cluster is running in",
    "serve nothing": "usage: kubestage serve gateway|authn",
}


@pytest.mark.parametrize(("line", "message"), REFUSALS.items(), ids=list(REFUSALS))
def test_a_mistake_is_named(line, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    try:
        status = main(line.split())
    except SystemExit as stop:
        status = stop.code
    assert status != 0
    assert message in capsys.readouterr().err


def failed_up(directory, *flags):
    command = [sys.executable, "-m", "kubestage", "up", "--detach", "--dir", directory, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1, result
    assert "Traceback" not in result.stderr
    return result.stderr


def test_an_unknown_flag_is_named(tmp_path):
    assert "--no-such-flag" in failed_up(tmp_path, "--port=0", "--no-such-flag=1")


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in failed_up(tmp_path, f"--port={port}")


def test_a_second_up_in_one_directory_is_refused(kubestage):
    assert "already running" in failed_up(kubestage.directory, "--port=0")
    assert kubestage.kubeconfig.exists()
    assert kubestage.request("GET", "/livez").code == 200


def test_defaults_yield_to_flags_and_to_the_environment(monkeypatch):
    monkeypatch.setenv("KUBESTAGE_FROM_ENV", "1")
    given = GivenFlags(["--joined=1", "--apart", "2", "--authorization-config=file"])
    names = ["joined", "apart", "from-env", "authorization-mode", "other"]
    assert given.missing_from(dict.fromkeys(names, "default")) == {"other": "default"}
    assert (given.get("joined"), given.get("apart")) == ("1", "2")
