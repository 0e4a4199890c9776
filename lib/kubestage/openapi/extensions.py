"""Merges an extension server's v2 document into this server's."""

from itertools import count
from typing import Any

from kubestage.api.objects import Object
from kubestage.openapi.definitions import KINDS

_SHARED = ("definitions", "parameters")


def merge_extension(document: Object, extension: Object) -> None:
    """What the document already has stays. A different thing of the same name is renamed."""
    renames = {}
    for section in _SHARED:
        ours, theirs = document.get(section, {}), _section(extension, section)
        for name in theirs.keys() & ours.keys():
            names = (f"{name}_v{number}" if number > 1 else name for number in count(1))
            meaning = _meaning(theirs[name])
            free = next(new for new in names if _meaning(ours.get(new, theirs[name])) == meaning)
            renames[f"#/{section}/{name}"] = f"#/{section}/{free}"
    for section in _SHARED:
        for name, value in _section(extension, section).items():
            new_name = renames.get(f"#/{section}/{name}", name).removeprefix(f"#/{section}/")
            document.setdefault(section, {}).setdefault(new_name, _renamed(value, renames))
    for path, item in _section(extension, "paths").items():
        if path.startswith("/apis/"):
            document["paths"].setdefault(path, _renamed(item, renames))


def _section(document: Object, name: str) -> Object:
    section = document.get(name)
    if not isinstance(section, dict):
        return {}
    return {key: value for key, value in section.items() if isinstance(value, dict)}


def _meaning(value: Any) -> Any:
    """Two servers word their descriptions differently, and list different kinds for one type."""
    if not isinstance(value, dict):
        return value
    return {
        key: _meaning(part)
        for key, part in value.items()
        if key != KINDS and not (key == "description" and isinstance(part, str))
    }


def _renamed(value: Any, renames: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_renamed(item, renames) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: renames.get(part, part)
        if key == "$ref" and isinstance(part, str)
        else _renamed(part, renames)
        for key, part in value.items()
    }
