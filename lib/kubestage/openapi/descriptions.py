"""Descriptions of the built-in types, read from the docstrings of `lightkube-models`."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from kubestage import schema
from kubestage.api.objects import Object

_CLASS = re.compile(r'^class (\w+)\(.*?\):\n    r"""(.*?)"""', re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^ +\* \*\*(\w+)\*\* ``.*?`` - ?", re.MULTILINE)
_WRAP = re.compile(r"(?<=\S)\n +(?=[^\s*-])")
_INDENT = re.compile(r"\n +")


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
    """Reads the source as text: importing it would build a thousand dataclasses."""
    path = Path(str(distribution("lightkube-models").locate_file(f"lightkube/models/{name}.py")))
    classes = {}
    for kind, docstring in _CLASS.findall(path.read_text("utf-8") if path.exists() else ""):
        own, _, listed = docstring.partition("**parameters**")
        _, *parts = _FIELD.split(listed)
        names = (field.removesuffix("_") for field in parts[::2])
        classes[kind] = _unwrapped(own), dict(zip(names, map(_unwrapped, parts[1::2]), strict=True))
    return classes


def _unwrapped(text: str) -> str:
    return _INDENT.sub("\n", _WRAP.sub(" ", text.strip()))
