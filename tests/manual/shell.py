"""Runs a block as its reader would, in a scratch folder beside a running cluster."""

import os
import re
import subprocess
import sys
from pathlib import Path

from kubestage.local.ports import free_port
from kubestage.local.processes import ProcessGroup
from kubestage.local.state import ClusterDir
from tests.harness import program
from tests.manual.pages import ROOT
from tests.manual.stand_ins import make_keys, stand_in

_RUNNABLE = re.compile(
    r"(\w+=\S+ )*(kubectl|kubestage|kubestage-apiserver|etcdctl|openssl"
    r"|python examples/\S+|eval \"\$\(kubestage) "
)
# `why` exits with 1 for a refusal and for an error alike, so it must also have explained.
_WHY = """\
explained() {
  local said; said=$("$@") || test $? = 1
  echo "$said"; grep -Eq '^Time |"allowed": |waits for' <<< "$said"
}"""


class Shell:
    def __init__(self, server, home, block, collector_port):
        self.server, self.home, self.block = server, home, block
        # A block must not take, or call, a port that something else on this machine has.
        self._ports = {"8443": free_port(), "7443": free_port(), "4317": collector_port}

    def run(self):
        """Runs the commands that can run, then checks the others. Returns what was printed."""
        checks = {command: stand_in(command) for command in self.block.commands}
        lines = [self._adapt(command) for command in self.block.commands if not checks[command]]
        printed = self._bash(lines) if lines else ""
        for check in filter(None, checks.values()):
            check(self)
        return printed

    def _adapt(self, command):
        assert _RUNNABLE.match(command), f"neither run nor in stand_ins.py: {command}"
        command = re.sub(r"\b(8443|7443|4317)\b", lambda port: str(self._ports[port[0]]), command)
        if "kubestage up" in command:
            assert "--detach" in command, f"it would never return: {command}"
            command += "" if "--port" in command else " --port=0"
        command = re.sub(r"^(?=kube(stage|ctl) why )", "explained ", command)
        # `set -e` overlooks a failure before `&&`.
        return f"{command} || exit" if "&&" in command else command

    def _bash(self, lines):
        self.home.mkdir()
        for folder in ("examples", "deploy"):
            (self.home / folder).symlink_to(ROOT / folder)
        if "kubestage up" not in self.block.text:
            (self.home / ".kubestage").symlink_to(self.server.directory)
        if "certs renew" in self.block.text:
            make_keys(self.home / "kubestage-keys")
            self.server.kubectl("create", "namespace", "kubestage", check=False)
        script = "\n".join([f"cd '{self.home}'", _WHY, *lines])
        log = self.home / "printed"
        try:
            with ProcessGroup() as group:
                command = ["bash", "-euo", "pipefail", "-c", script]
                code = group.start(command, log, self._environment()).wait()
        finally:
            self._stop_own_clusters()
        assert code == 0, f"{self.block.text}\n{log.read_text()}"
        return log.read_text()

    def _environment(self):
        """Only the clients are installed, so `up` starts as it does after `pip install`."""
        clients = self.home / "bin"
        clients.mkdir()
        for each in ("kubectl", "etcdctl"):
            (clients / each).symlink_to(program(each))
        path = [Path(sys.executable).parent, clients, os.defpath]
        return {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "KUBECONFIG": str(self.server.kubeconfig),
            "KUBECACHEDIR": str(self.server.directory / "kube-cache"),
            # docs/migrating.md asks its reader for these two.
            "ETCD": self.server.etcd_url,
            "FLAGS": "--etcd-prefix=/registry --service-cluster-ip-range=10.96.0.0/16",
        }

    def _stop_own_clusters(self):
        for folder in self.home.iterdir():
            is_own = not folder.is_symlink() and (folder / "logs").exists()
            if is_own and ClusterDir(folder).is_running():
                down = [sys.executable, "-m", "kubestage", "down", f"--dir={folder}"]
                subprocess.run(down, check=True)
