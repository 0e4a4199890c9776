"""JSON patch (RFC 6902), with the leniencies that Kubernetes clients rely on.

`replace` may create a key, a missing key tests equal to null, and an index may be negative.
"""

import re
from typing import Any

import orjson

from kubestage import offloop
from kubestage.api.errors import bad_request, too_large
from kubestage.api.objects import Object, clone
from kubestage.api.quoting import bare, quoted
from kubestage.patch.errors import FailedTest, rejected

MAX_OPERATIONS = 10_000
MAX_COPIED_BYTES = 3 << 20

_INDEX = re.compile(r"[+-]?[0-9]{1,18}")

Container = Object | list[Any]


class _Failed(Exception):
    """One operation cannot be carried out."""


def json_patch(obj: Object, operations: Any) -> Object:
    if not isinstance(operations, list) or not all(isinstance(op, dict) for op in operations):
        raise bad_request("error decoding patch: a JSON patch must be an array of objects")
    if len(operations) > MAX_OPERATIONS:
        raise too_large(
            f"The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, "
            f"got {len(operations)}"
        )
    document = _Document(clone(obj))
    try:
        for position, operation in enumerate(operations):
            try:
                document.run(operation)
            except _Failed as failure:
                raise rejected(f"operation {position} of the JSON patch: {failure}") from None
        # Moves and copies can nest an object deeper than any request body could.
        orjson.dumps(document.root)
    except (orjson.JSONEncodeError, RecursionError):
        raise rejected("the patched object is nested too deeply") from None
    return document.root


class _Document:
    def __init__(self, root: Object) -> None:
        self.root = root
        self._copied_bytes = 0

    def run(self, operation: Object) -> None:
        offloop.charge(10)
        path = _pointer(operation, "path")
        match operation.get("op"):
            case "add":
                self._add(path, _own_value(operation))
            case "remove":
                self._remove(path)
            case "replace":
                self._replace(path, _own_value(operation))
            case "move":
                self._add(path, self._remove(_pointer(operation, "from")))
            case "copy":
                self._add(path, self._copy(_pointer(operation, "from")))
            case "test":
                if not _same(self._get(path), operation.get("value")):
                    raise rejected(f"testing value {path} failed", FailedTest)
            case other:
                raise _Failed(
                    f"{quoted(bare(other))} is not one of add, remove, replace, move, copy and test"
                )

    def _locate(self, path: str) -> tuple[Container, str]:
        """The container that holds the path's last step, and that step."""
        if not path.startswith("/"):
            raise _Failed(f'the path "{path}" does not start with "/"')
        *steps, last = (step.replace("~1", "/").replace("~0", "~") for step in path[1:].split("/"))
        container: Any = self.root
        for step in steps:
            container = _child(container, step, path)
            if not isinstance(container, dict | list):
                raise _Failed(f'the object is missing "{step}" of the path {path}')
        return container, last

    def _get(self, path: str) -> Any:
        return _child(*self._locate(path), path) if path else self.root

    def _add(self, path: str, value: Any) -> None:
        container, step = self._locate(path)
        if isinstance(container, dict):
            container[step] = value
        elif step == "-":
            container.append(value)
        else:
            container.insert(_index(step, len(container) + 1, path), value)

    def _remove(self, path: str) -> Any:
        container, step = self._locate(path)
        if isinstance(container, list):
            return container.pop(_index(step, len(container), path))
        if step not in container:
            raise _Failed(f"the object has nothing at {path}")
        return container.pop(step)

    def _replace(self, path: str, value: Any) -> None:
        if not path:
            if not isinstance(value, dict):
                raise _Failed("only an object can replace the whole object")
            self.root = value
            return
        container, step = self._locate(path)
        if isinstance(container, dict):
            container[step] = value
        else:
            container[_index(step, len(container), path)] = value

    def _copy(self, path: str) -> Any:
        encoded = orjson.dumps(self._get(path))
        offloop.charge(len(encoded) // 16)
        self._copied_bytes += len(encoded)
        if self._copied_bytes > MAX_COPIED_BYTES:
            raise _Failed(f"copies would add more than {MAX_COPIED_BYTES} bytes")
        return orjson.loads(encoded)


def _pointer(operation: Object, member: str) -> str:
    path = operation.get(member)
    if not isinstance(path, str):
        raise _Failed(f'"{member}" must be a string')
    return path


def _own_value(operation: Object) -> Any:
    """A copy, since later operations may change it."""
    return orjson.loads(orjson.dumps(operation.get("value")))


def _child(container: Container, step: str, path: str) -> Any:
    if isinstance(container, dict):
        return container.get(step)
    return container[_index(step, len(container), path)]


def _index(step: str, size: int, path: str) -> int:
    if not _INDEX.fullmatch(step) or not -size <= int(step) < size:
        raise _Failed(f'"{step}" of the path {path} is not an index of that list')
    return int(step) % size


def _same(left: Any, right: Any) -> bool:
    """Python's own equality would take `true` for 1."""
    option = orjson.OPT_SORT_KEYS
    return orjson.dumps(left, option=option) == orjson.dumps(right, option=option)
