"""A copy of the checkout, in which `docker compose` runs on stand-in images."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import yaml

from kubestage import STAGES
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.local.processes import answers_ok
from tests.compose import stand_ins
from tests.compose.engine import PROJECT, clean_engine
from tests.harness import Server, eventually
from tests.harness.server import token_file
from tools.interpreter import image_version

ROOT = Path(__file__).parents[2]
_SHIPPED = ("Dockerfile", ".dockerignore", "docker-compose.yml", "deploy", "examples", "lib")
_SHIPPED += ("services", "pyproject.toml", "hatch_build.py", "README.md", "requirements.lock")


class Container(NamedTuple):
    id: str
    name: str
    service: str
    image: str
    running: bool
    restarts: int
    addresses: dict[str, str]  # by network

    @property
    def ready_url(self):
        return f"http://{self.addresses[f'{PROJECT}_default']}:8080/readyz"


class Project:
    def __init__(self, engine, directory):
        self.engine = engine
        self.directory = directory / "checkout"
        api, jaeger = free_port(), free_port()
        self.jaeger_url = f"http://{LOOPBACK}:{jaeger}"
        client = self.directory / "deploy/compose/client"
        self.server = Server("compose", client, f"https://{LOOPBACK}:{api}")
        self.variables = {
            "API_PORT": str(api),
            "JAEGER_PORT": str(jaeger),
            "KUBESTAGE_IMAGE": f"{PROJECT}/kubestage",
            "HOME": str(directory),
        }

    def copy_checkout(self):
        self.directory.mkdir()
        unwanted = shutil.ignore_patterns("__pycache__", "kubeconfig")
        for name in _SHIPPED:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, self.directory / name, ignore=unwanted)
            else:
                shutil.copy(ROOT / name, self.directory)
        shutil.copy(
            ROOT / "tests/compose/override.yml", self.directory / "docker-compose.override.yml"
        )
        (self.directory / "tokens.csv").write_text(token_file())

    def override(self, **environment):
        """Sets variables in every stage."""
        path = self.directory / "docker-compose.override.yml"
        overrides = yaml.safe_load(path.read_text())
        for stage in STAGES:
            overrides["services"][stage]["environment"] |= environment
        path.write_text(yaml.safe_dump(overrides))

    def load_stand_ins(self):
        python = stand_ins.python(image_version(ROOT), ROOT / "requirements.lock")
        images = {"PYTHON_IMAGE": python, **stand_ins.third_parties()}
        self.variables |= {name: self.load(name, image) for name, image in images.items()}

    def load(self, variable, stand_in):
        name = variable.removesuffix("_IMAGE").lower().replace("_", "-")
        stand_ins.load(self.engine, stand_in, f"{PROJECT}/{name}", stand_ins.scratch_folder(name))
        return f"{PROJECT}/{name}"

    def run(self, *command, **options):
        environment = self.engine.environment | self.variables
        return self.engine.run(*command, cwd=self.directory, env=environment, **options)

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options).stdout

    def containers(self, service=None):
        found = map(_container, self.engine.containers())
        return sorted((c for c in found if service in (None, c.service)), key=lambda c: c.name)

    def up(self, *options):
        self.compose(*options, "up", "--detach", "--wait", "--wait-timeout=300")
        self.await_ready()
        self.copy_keys_out()

    def scale(self, **counts):
        """Returns once the replicas that were added are ready, and the others have gone."""
        scales = [f"--scale={stage}={count}" for stage, count in counts.items()]
        self.compose("up", "--detach", "--no-deps", "--no-recreate", *scales, *counts)
        for stage, count in counts.items():
            assert len(self.containers(stage)) == count
        self.await_ready(*counts)

    def await_ready(self, *stages):
        """Waits for these stages' replicas, and then for the API behind the balancer."""
        for container in self.containers():
            if container.service in stages:
                url, what = container.ready_url, f"the readiness of {container.name}"
                eventually(lambda u=url: answers_ok(u), timeout=180, interval=0.2, what=what)
        eventually(self._answers, timeout=180, interval=0.2, what="the API")

    def _answers(self):
        try:
            return self.server.request("GET", "/api/v1/namespaces/default").ok()
        except httpx.TransportError as error:
            raise AssertionError(repr(error)) from None

    def copy_keys_out(self):
        """Gives `server.pki` its files, with which tests act as other users and read etcd."""
        self.compose("cp", "renewer:/pki/.", self.server.pki.root)

    def save_logs(self):
        text = self.compose("--profile=*", "logs", "--timestamps", "--no-color", check=False)
        with (self.directory.parent / "compose.log").open("a") as log:
            log.write(text)


def _container(details):
    networks = details["NetworkSettings"]["Networks"]
    return Container(
        details["Id"],
        details["Name"].lstrip("/"),
        details["Config"]["Labels"]["com.docker.compose.service"],
        details["Image"],
        details["State"]["Running"],
        details["RestartCount"],
        {name: network["IPAddress"] for name, network in networks.items()},
    )


@contextmanager
def project_on_clean_engine(directory):
    """Nothing runs yet. The containers' logs are left in `compose.log`."""
    with clean_engine(directory / "docker") as engine:
        project = Project(engine, directory)
        project.copy_checkout()
        project.load_stand_ins()
        try:
            yield project
        finally:
            project.server.close()
            project.save_logs()
