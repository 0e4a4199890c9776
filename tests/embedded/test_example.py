import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil

EXAMPLE = Path(__file__).parents[2] / "examples/kopf-operator"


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


def test_the_server_is_this_process_and_so_cannot_outlive_it(kube):
    listening = (each for each in psutil.Process().net_connections() if each.status == "LISTEN")
    assert urlsplit(kube.url).port in {each.laddr.port for each in listening}
