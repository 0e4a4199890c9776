"""Reads manifests as people save them."""

import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.codec import load_yaml
from kubestage.configfile import ConfigError, read_text
from kubestage.local import programs

_SUFFIXES = (".yaml", ".yml", ".json")
# Other objects may need these, wherever they stand in the files.
_RANKS = dict.fromkeys(("CustomResourceDefinition", "Namespace"), 0)
_RANKS |= dict.fromkeys(("ServiceAccount", "PriorityClass", "RuntimeClass"), 1)
_OF_KUSTOMIZE = ("kustomization", "kustomizeconfig")
_CHANGING_NOTHING = {"apiVersion", "kind", "metadata", "resources", "configurations"}


def read_manifests(paths: Iterable[str | Path]) -> list[tuple[Path, Object]]:
    """Each object with its file, in an order in which they can be applied. Raises ConfigError."""
    return sorted(in_file_order(paths), key=lambda each: _RANKS.get(each[1]["kind"], 2))


def in_file_order(paths: Iterable[str | Path]) -> list[tuple[Path, Object]]:
    return [
        (file, obj)
        for path in paths
        for file, text in _texts(Path(path))
        for number, document in enumerate(_documents(file, text), 1)
        if document is not None
        for obj in _objects(document, file, f"document {number}")
    ]


def _texts(path: Path) -> list[tuple[Path, str]]:
    beside = sorted(path.iterdir()) if path.is_dir() else [path]
    for file in beside:
        if file.stem.lower() == "kustomization" and file.suffix.lower() in ("", ".yaml", ".yml"):
            if (built := _kustomized(file)) is not None:
                return built
            path = file.parent
    return [(file, read_text(file)) for file in _files(path)]


def _kustomized(file: Path) -> list[tuple[Path, str]] | None:
    """None for one that says nothing. One that only lists files needs no other program."""
    said = next(iter(_documents(file, read_text(file))), None) or {}
    if not isinstance(said, dict) or not isinstance(said.get("resources") or [], list):
        raise ConfigError(file, "it is not a kustomization")
    listed = [file.parent / str(each) for each in said.get("resources") or ()]
    needs = [key for key, value in said.items() if value and key not in _CHANGING_NOTHING]
    needs += [f"the resource {each.name}" for each in listed if not each.is_file()]
    if not needs:
        return [(each, read_text(each)) for each in listed] or None
    for name, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if program := shutil.which(name) or programs.find(name):
            built = subprocess.run([program, verb, file.parent.absolute()], capture_output=True)
            if built.returncode:
                raise ConfigError(file, built.stderr.decode(errors="replace").strip())
            return [(file, built.stdout.decode())]
    raise ConfigError(file, f"{needs[0]} needs kustomize or kubectl, and neither is on PATH")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in _SUFFIXES
        and not file.name.startswith(".")
        and file.stem.lower() not in _OF_KUSTOMIZE
    ]
    if not files:
        raise ConfigError(path, f"the folder has no {', '.join(_SUFFIXES)} file")
    return files


def _documents(file: Path, text: str) -> list[Any]:
    with suppress(orjson.JSONDecodeError):
        return [orjson.loads(text)]
    try:
        return load_yaml(text)
    except ApiError as error:
        raise ConfigError(file, error.message) from None


def _objects(document: Any, file: Path, place: str) -> Iterator[Object]:
    if not isinstance(document, dict):
        raise ConfigError(file, "it is not an object", place)
    kind = document.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in document:
        # The items of a PodList, as a server writes it, do not say what they are.
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
        if not isinstance(items := document["items"] or [], list):
            raise ConfigError(file, "items is not a list", place)
        for index, item in enumerate(items):
            whole = implied | item if isinstance(item, dict) else item
            yield from _objects(whole, file, f"{place}, items[{index}]")
        return
    for field, shape in (("apiVersion", str), ("kind", str), ("metadata", dict)):
        if not (document.get(field) and isinstance(document[field], shape)):
            raise ConfigError(file, f"it has no {field}", place)
    yield document
