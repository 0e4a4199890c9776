"""Finds what a folder holds: manifests, charts, and test suites for definitions."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from kubestage.codec import load_yaml
from kubestage.configfile import ConfigError, read_text
from kubestage.testing.manifests import in_file_order
from tests.harness import program

NAMESPACE = "corpus"
_SUFFIXES = (".yaml", ".yml", ".json")
_NOWHERE = "https://127.0.0.1:1/"


@dataclass
class Project:
    name: str
    objects: list = field(default_factory=list)
    """Each with its file."""
    suites: list = field(default_factory=list)
    """Each with its file."""
    unread: list = field(default_factory=list)
    """Why each of the other files was left out."""


def projects_in(folder, scratch):
    """Each folder in it is a project, unless it holds manifests itself."""
    folder = Path(folder)
    is_one = any(each.suffix.lower() in (*_SUFFIXES, ".tgz") for each in folder.iterdir())
    for root in [folder] if is_one else sorted(filter(Path.is_dir, folder.iterdir())):
        project = Project(root.name)
        _read(root, project, Path(scratch))
        for _, obj in project.objects:
            _call_nobody(obj)
        yield project


def _read(path, project, scratch):
    try:
        if path.suffix == ".tgz" or (path / "Chart.yaml").exists():
            project.objects += [(path, obj) for _, obj in in_file_order([_render(path, scratch)])]
        elif path.is_dir():
            for each in sorted(path.iterdir()):
                _read(each, project, scratch)
        elif path.suffix.lower() in _SUFFIXES and "\ncrdName:" in f"\n{read_text(path)}":
            project.suites.append((path, load_yaml(read_text(path))[0]))
        elif path.suffix.lower() in _SUFFIXES:
            project.objects += in_file_order([path])
    except (ConfigError, ValueError) as error:
        project.unread.append(str(error))


def _render(chart, scratch):
    """With the values in CHART.values, if that file stands beside it."""
    command = [program("helm"), "template", "corpus", chart, f"--namespace={NAMESPACE}"]
    command += ["--include-crds", "--kube-version=1.34.0"]
    if (values := Path(f"{chart}.values")).exists():
        command.append(f"--values={values}")
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise ConfigError(chart, result.stderr.strip())
    (rendered := scratch / f"{chart.name}.yaml").write_text(result.stdout)
    return rendered


def _call_nobody(value):
    """Neither server may call an address that a stranger's file names."""
    if isinstance(value, list):
        for item in value:
            _call_nobody(item)
    elif isinstance(value, dict):
        if isinstance(config := value.get("clientConfig"), dict) and "url" in config:
            config["url"] = _NOWHERE
        if value.get("type") == "ExternalName" and "externalName" in value:
            value["externalName"] = "localhost"
        if value.get("kind") == "EndpointSlice":
            value["endpoints"] = []
        _call_nobody(list(value.values()))
