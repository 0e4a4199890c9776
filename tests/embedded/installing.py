"""Installs kubestage as a user would, and runs it alone: `python -m tests.embedded.installing`.

It needs a package index, so it is not part of the suite. The git URL installs what is committed.
With the argument `installed`, it installs nothing and runs the kubestage of this environment.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from kubestage.local.state import ClusterDir
from tests.harness import Server

ROOT = Path(__file__).resolve().parents[2]


def install(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    programs = folder / "venv/bin"
    subprocess.run([programs / "pip", "install", "--quiet", source], cwd=folder, check=True)
    return programs


def try_out(programs, folder):
    directory = ClusterDir(folder / ".kubestage")
    alone = {"cwd": folder, "env": {"PATH": str(programs), "HOME": str(folder)}, "check": True}
    try:
        subprocess.run(["kubestage", "up", "--detach", "--port=0"], **alone)
        replicas = {each["stage"]: each for each in directory.state()["replicas"]}
        assert not {"etcd", "nats"} & replicas.keys()
        server = Server("kubestage", directory.root, f"https://{replicas['gateway']['address']}")
        server.run("helm", "create", folder / "web")
        server.run("helm", "install", "web", folder / "web", "-n", "shop", "--create-namespace")
        listed = server.kubectl("get", "deployments,services", "-n", "shop", "-o", "name").stdout
        assert listed.split() == ["deployment.apps/web", "service/web"]
        server.kubectl("delete", "namespace", "shop", "--timeout=60s")
    finally:
        subprocess.run(["kubestage", "down"], **alone)


def build_wheel(folder):
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT]
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl"))


WAYS = {
    "wheel": lambda folder: install(build_wheel(folder), folder),
    "git": lambda folder: install(f"git+{ROOT.as_uri()}", folder),
    "installed": lambda _: Path(sys.executable).parent,
}

if __name__ == "__main__":
    for way in sys.argv[1:] or ("wheel", "git"):
        with tempfile.TemporaryDirectory() as scratch:
            try_out(WAYS[way](Path(scratch)), Path(scratch))
        print(f"{way}: kubestage serves kubectl and Helm")
