import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.harness import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/kopf-operator"


@pytest.mark.long
def test_the_example_passes_under_xdist(tmp_path):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-n2",
        "-pno:cacheprovider",
        f"--basetemp={tmp_path}",
    ]
    run = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True)
    assert run.returncode == 0 and "2 passed" in run.stdout, run.stdout + run.stderr


_HOLDING = """
from kubestage.testing import ApiServer
server = ApiServer()
print(server.url, flush=True)
input()
"""


def test_the_server_does_not_outlive_a_run_that_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", _HOLDING], env=environment, **pipes) as run:
        port = urlsplit(run.stdout.readline().strip()).port
        (server,) = psutil.Process(run.pid).children()
        assert port in {each.laddr.port for each in server.net_connections()}
        run.kill()
    eventually(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)
