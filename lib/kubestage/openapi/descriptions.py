"""Descriptions of the built-in types, from the docstrings of whichever `lightkube-models` is here.

Its modules cannot be imported without lightkube, so Python's parser is asked for the docstrings.
"""

import ast
import re
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from kubestage import schema
from kubestage.api.objects import Object

_PACKAGE = "lightkube-models"
_FIELD = re.compile(r"^ +\* \*\*(\w+)\*\* ``.*?`` - ?", re.MULTILINE)
_WRAP = re.compile(r"(?<=\S)\n +(?=[^\s*-])")
_INDENT = re.compile(r"\n +")


def problem() -> str | None:
    """Why no type would have a description, judged by a small one that every release has."""
    try:
        if _module("scheduling_v1").get("PriorityClass", ("", {}))[1].get("value"):
            return None
        found = f"{_PACKAGE} {distribution(_PACKAGE).version} has none that can be read"
    except PackageNotFoundError:
        found = f"{_PACKAGE} is not installed"
    return f"OpenAPI needs descriptions of the built-in types, and {found}: install its 1.34"


def described(name: str) -> Object:
    """The definition of a built-in type, with whatever descriptions there are for it."""
    definition = schema.definitions()[name]
    *_, group, version, kind = name.split(".")
    own, fields = _module(f"{group}_{version}").get(kind, ("", {}))
    result = {"description": own, **definition} if own else dict(definition)
    if "properties" in definition:
        result["properties"] = {
            field: {"description": text, **declared}
            if (text := fields.get(_python_name(field)))
            else declared
            for field, declared in definition["properties"].items()
        }
    return result


def _python_name(field: str) -> str:
    return field.replace("-", "_").replace("$", "d_")


@cache
def _module(name: str) -> dict[str, tuple[str, dict[str, str]]]:
    path = Path(str(distribution(_PACKAGE).locate_file(f"lightkube/models/{name}.py")))
    classes = {}
    for node in ast.parse(path.read_bytes() if path.exists() else "").body:
        if not isinstance(node, ast.ClassDef):
            continue
        kind, docstring = node.name, ast.get_docstring(node, clean=False) or ""
        own, _, listed = docstring.partition("**parameters**")
        _, *parts = _FIELD.split(listed)
        names = (field.removesuffix("_") for field in parts[::2])
        classes[kind] = _unwrapped(own), dict(zip(names, map(_unwrapped, parts[1::2]), strict=True))
    return classes


def _unwrapped(text: str) -> str:
    return _INDENT.sub("\n", _WRAP.sub(" ", text.strip()))
