"""kube-apiserver, the controllers and a node: a Kubernetes that has nothing of kubestage's."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.cluster.node import await_addons
from tests.compose import stand_ins
from tests.compose.engine import PROJECT
from tests.harness import program


@contextmanager
def host_cluster(project):
    """The project's commands get `kubectl` and `kubestage`, as a reader of the manual has them."""
    usual = project.variables
    files = (
        "docker-compose.yml",
        "docker-compose.override.yml",
        Path(__file__).with_name("host.yml"),
    )
    folders = (Path(sys.executable).parent, program("kubectl").parent, os.environ["PATH"])
    project.variables = usual | {
        "COMPOSE_FILE": os.pathsep.join(map(str, files)),
        "API_SERVER_IMAGE": f"{PROJECT}/api-server",
        "KUBECONFIG": str(project.server.kubeconfig),
        "PATH": os.pathsep.join(map(str, folders)),
    }
    project.load("API_SERVER_IMAGE", stand_ins.kubernetes("kube-apiserver"))
    try:
        project.compose("up", "--detach", "--wait", "node", "renewer")
        project.copy_keys_out()
        await_addons(project.server)
        yield
    finally:
        project.variables = usual
