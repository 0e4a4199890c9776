"""Which field names the registry's source uses where, and which of those a schema has."""

import sys
from collections import defaultdict

from kubestage.schema.structs import OBJECT_META
from tests.conformance.shapes import form_of, members

_PACKAGE = "kubestage_registry/"
PIECES = ("structure", "updates", "defaults", "gated", "tables")
_PIECE_FILES = tuple(f"rules/{name}.py" for name in PIECES)

_tried = defaultdict(set)
_found = set()


def caller():
    """The innermost line of the registry that is running, or None if a piece is at work."""
    frame = sys._getframe(1)
    while frame and _PACKAGE not in frame.f_code.co_filename:
        frame = frame.f_back
    file = frame.f_code.co_filename.rpartition(_PACKAGE)[2] if frame else _PIECE_FILES[0]
    return None if file in _PIECE_FILES else f"{file}:{frame.f_lineno}"


def author():
    """The line that is declaring a rule: the innermost outside of the pieces and of this check."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.endswith(_PIECE_FILES) or frame.f_globals["__name__"].endswith(
        (".ledger", ".pieces")
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename.rpartition(_PACKAGE)[2]}:{frame.f_lineno}"


def has(type_, steps):
    """Whether a type has this path. `*` is any item or field, and a map has every key."""
    if not steps:
        return True
    (form, inner), (step, *rest) = form_of(type_), steps
    if form != "struct":
        return (form == "map" or (form, step) == ("list", "*")) and has(inner, rest)
    known = members(inner)
    if step == "*":
        return any(has(member, rest) for member in known.values())
    if step in known:
        return has(known[step], rest)
    if inner == OBJECT_META:
        return step == "managedFields"
    return step in ("apiVersion", "kind") and "metadata" in known


def declare(place, path):
    _tried.setdefault((place, path), set())


def apply(place, path, struct):
    _tried[place, path].add(struct.rpartition(".")[2])
    if has(struct, path.split(".")):
        _found.add((place, path))


def complaints():
    for (place, path), structs in sorted(_tried.items()):
        if (place, path) not in _found:
            where = ", ".join(sorted(structs)) or "anything, since no specimen reaches it"
            yield f"{place}: {path} is no field of {where}"
