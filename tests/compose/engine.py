"""The container engine, with Compose as its plugin. What a test makes there carries one name."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from kubestage.local.programs import cache_dir
from tests.harness import program

PROJECT = "kubestage-test"
_OWNED = f"--filter=label=com.docker.compose.project={PROJECT}"


def why_unusable():
    """None if an engine answers."""
    if not shutil.which("docker"):
        return "there is no `docker` on PATH"
    answer = subprocess.run(["docker", "version"], capture_output=True, text=True, timeout=60)
    return answer.stderr.strip() if answer.returncode else None


class Engine:
    label = PROJECT
    """On every stand-in, and so on every image and layer that is built from one."""

    def __init__(self, directory):
        plugins = directory / "cli-plugins"
        plugins.mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(program("docker-compose"))
        context = json.loads(subprocess.check_output(["docker", "context", "inspect"]))
        # BuildKit's cache has no labels, so what a test left there could not be told apart.
        self.environment = {"DOCKER_BUILDKIT": "0", **os.environ} | {
            "DOCKER_HOST": context[0]["Endpoints"]["docker"]["Host"],
            "DOCKER_CONFIG": str(directory),
            "COMPOSE_PROJECT_NAME": PROJECT,
        }

    def run(self, *command, check=True, **options):
        options = {"stdin": subprocess.DEVNULL, "timeout": 600, "env": self.environment, **options}
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert not (check and result.returncode), f"{command}:\n{result.stdout}{result.stderr}"
        return result

    def docker(self, *arguments, **options):
        return self.run("docker", *arguments, **options).stdout

    def containers(self):
        names = self.docker("ps", "--all", "--quiet", _OWNED).split()
        # One may be removed between the two calls.
        return json.loads(self.docker("inspect", *names, check=False)) if names else []

    def _owned(self):
        labelled = f"--filter=label={self.label}"
        return {
            ("container", "rm", "--force", "--volumes"): ("container", "ls", "--all", labelled),
            ("network", "rm"): ("network", "ls", _OWNED),
            ("volume", "rm"): ("volume", "ls", _OWNED),
        }

    def remove_containers(self):
        for removal, listing in self._owned().items():
            if found := self.docker(*listing, "--quiet").split():
                self.docker(*removal, *found)

    def remove_everything(self):
        self.remove_containers()
        self.docker("image", "prune", "--all", "--force", f"--filter=label={self.label}")
        listings = [*self._owned().values(), ("images", "--all", f"--filter=label={self.label}")]
        assert [line for each in listings for line in self.docker(*each).splitlines()[1:]] == []


@contextmanager
def clean_engine(directory):
    """Removes what a killed run left, and at the end what this one made."""
    assert not (problem := why_unusable()), f"no container engine answers: {problem}"
    engine = Engine(directory)
    with (cache_dir() / "engine.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        engine.remove_everything()
        try:
            yield engine
        finally:
            engine.remove_everything()


if __name__ == "__main__":
    sys.exit(why_unusable())
