import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.sandbox import ROOT


def build_steps():
    """The Dockerfile's first stage, as (instruction, argument)."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return [line.split(" ", 1) for line in text.split("\nFROM ")[0].splitlines() if line]


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """Follows the Dockerfile's COPY and RUN lines, and gives the installed `bin` folder."""
    directory = tmp_path_factory.mktemp("image")
    source, prefix = directory / "src", directory / "kubestage"
    source.mkdir()
    sent = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"}
    environment = os.environ | {
        "PATH": f"{Path(sys.base_prefix) / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_COMPILE": "0",  # two thirds of the time, spent on modules that are never imported
    }
    for instruction, argument in build_steps():
        if instruction == "COPY":
            *names, target = argument.split()
            assert set(names) <= sent
            for name in names:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
        elif instruction == "RUN":
            script = argument.replace("/opt/kubestage", str(prefix))
            script = script.replace("python -m", f"python{sys.version_info.major} -m")
            subprocess.run(["sh", "-ec", script], cwd=source, env=environment, check=True)
    shutil.rmtree(source)
    return prefix / "bin"
