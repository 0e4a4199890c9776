"""The commands that a test cannot run, each with why, and what is checked in its place."""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import yaml

from tests.harness import program
from tests.harness.launch import STARTERS
from tests.manual.pages import ROOT

_CHECKS = {}


def stand_in(command):
    """The check for a command, which takes its block's `Shell`; or None if it is to be run."""
    line = command.replace("\\\n", " ")
    for pattern, check in _CHECKS.items():
        if match := re.fullmatch(pattern, line):
            return lambda shell: check(shell, *match.groups())
    return None


def _instead_of(pattern):
    return lambda check: _CHECKS.setdefault(pattern, check)


@functools.cache
def _output(*command):
    return subprocess.check_output(command, cwd=ROOT, text=True)


def make_keys(folder):
    command = [sys.executable, "-m", "kubestage", "certs", f"--dir={folder}", "--secrets=kubestage"]
    subprocess.run(command, check=True, capture_output=True)


def _check_flags(words, *command):
    if flags := {word.partition("=")[0] for word in words if word.startswith("--")}:
        unknown = flags - set(re.findall(r"--[\w-]+", _output(*command, "--help")))
        assert not unknown, f"{command} does not take {unknown}"


@functools.cache
def _compose():
    command = (program("docker-compose"), "--profile=*", "config", "--format=json")
    return json.loads(_output(*command))


@_instead_of(r"make ([\w-]+)(?: +ARGS=(.+))?")
def _make(shell, target, arguments):
    """Targets install, or run for minutes. It has a recipe, whose module takes the flags."""
    recipe = _output("make", "--dry-run", "--no-print-directory", target).splitlines()[-1]
    assert re.search(r"\.venv/(bench/)?bin/", recipe)
    if arguments:
        (module,) = re.findall(r"-m (\S+)", recipe) or ["pytest"]
        _check_flags(shlex.split(arguments)[0].split(), sys.executable, "-m", module)


@_instead_of(r"pip install \.")
def _pip(shell):
    """It needs a package index; `tests/embedded/installing.py` runs it. It gives the command."""
    assert "kubestage" in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]


@_instead_of(r"python -m (tools\.\w+)(.*)")
def _generator(shell, module, arguments):
    """It rewrites the checkout, and `make check` runs it. It starts, and takes the flags."""
    _check_flags(["--help", *arguments.split()], sys.executable, "-m", module)


@_instead_of(r"\.venv/bin/python -m tests\.harness \S+ (\w+)")
def _kept_server(shell, server):
    """It runs until Ctrl-C. The harness knows that server."""
    assert server in STARTERS


@_instead_of(r"(\w+)=\S+ \.venv/bin/pytest (\S+)")
def _pytest(shell, variable, path):
    """Those tests are in this suite. They exist, and the variable is read."""
    assert (ROOT / path).exists()
    assert f'"{variable}"' in (ROOT / "tests/conftest.py").read_text()


@_instead_of(r"docker compose (?:--profile (\S+) )?(\w+)(.*)")
def _docker_compose(shell, profile, verb, arguments):
    """It needs an engine. Compose has the verb and flags, and the file the profile and service."""
    services, words = _compose()["services"], arguments.split()
    assert f"compose {verb} " in _output(program("docker-compose"), verb, "--help")
    assert not profile or any(profile in each.get("profiles", ()) for each in services.values())
    assert set(re.findall(r"(\S+)=\d", arguments)) <= services.keys()
    _check_flags(words, program("docker-compose"), verb)


@_instead_of(r"(deploy/compose/\w+)(?: \S+)?")
def _compose_script(shell, script):
    """It needs an engine, on which `tests/compose` runs this block. It is a sound script."""
    assert os.access(ROOT / script, os.X_OK)
    subprocess.run(["sh", "-n", ROOT / script], check=True)


@_instead_of(r"export KUBECONFIG=\$PWD/(\S+)/kubeconfig")
def _compose_kubeconfig(shell, folder):
    """Only a container writes that file. The folder is mounted into it."""
    mounts = _compose()["services"]["certs"]["volumes"]
    assert str(ROOT / folder) in {each["source"] for each in mounts}


@_instead_of(r"kubectl -n (\S+) port-forward service/(\S+) \d+:(\d+) &")
def _port_forward(shell, namespace, service, port):
    """It needs a kubelet. The manifests have that Service, with that port."""
    (found,) = (
        each
        for each in yaml.safe_load_all(_output(program("kubectl"), "kustomize", "deploy/k8s-small"))
        if (each["kind"], each["metadata"]["name"]) == ("Service", service)
    )
    assert found["metadata"]["namespace"] == namespace
    assert int(port) in {each["port"] for each in found["spec"]["ports"]}


@_instead_of(r"kubectl --kubeconfig ~/(kubestage-keys/kubeconfig) get namespaces")
def _through_the_forward(shell, path):
    """It needs the pods. The block before writes that kubeconfig, for the forwarded port."""
    make_keys(shell.home / "kubestage-keys")
    (cluster,) = yaml.safe_load((shell.home / path).read_text())["clusters"]
    local = cluster["cluster"]["server"].rpartition(":")[2]
    assert re.search(rf"port-forward \S+ {local}:", shell.block.text)
