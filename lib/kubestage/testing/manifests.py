"""Reads manifests as people save them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.codec import load_yaml
from kubestage.configfile import ConfigError, read_text

_SUFFIXES = (".yaml", ".yml", ".json")
# Other objects may need these, wherever they stand in the files.
_FIRST = ("CustomResourceDefinition", "Namespace")


def read_manifests(paths: Iterable[str | Path]) -> list[tuple[Path, Object]]:
    """Each object with its file, in an order in which they can be applied. Raises ConfigError."""
    return sorted(in_file_order(paths), key=lambda each: each[1]["kind"] not in _FIRST)


def in_file_order(paths: Iterable[str | Path]) -> list[tuple[Path, Object]]:
    return [
        (file, obj)
        for path in paths
        for file in _files(Path(path))
        for number, document in enumerate(_documents(file), 1)
        if document is not None
        for obj in _objects(document, file, f"document {number}")
    ]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in _SUFFIXES
        and not file.name.startswith(".")
        and file.stem.lower() != "kustomization"
    ]
    if not files:
        raise ConfigError(path, f"the folder has no {', '.join(_SUFFIXES)} file")
    return files


def _documents(file: Path) -> list[Any]:
    text = read_text(file)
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
