"""Sets of field paths, held in the form that `fieldsV1` has, so that nothing is ever decoded.

A key is a step: `f:name` for a field, `k:{...}` for a list item by its keys, `v:...` for an item
of a set. A path is in the set if its node is empty or has the key `.`. Sets are never changed
once made, so they share nodes freely.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson

from kubestage.api.fielderrors import cut
from kubestage.api.quoting import quoted

FieldSet = dict[str, Any]
Path = tuple[str, ...]

SELF = "."
_FEW = 16
_LONGEST_SHOWN_STEP = 1000

_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


def go_json(value: Any) -> str:
    """JSON as Go writes it, which matters where the text itself is compared."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode().translate(_GO_ESCAPES)


def of_fields(paths: Iterable[Iterable[str]]) -> FieldSet:
    """The set of some paths of field names."""
    fields: FieldSet = {}
    for path in paths:
        node: FieldSet = {}
        for name in reversed(tuple(path)):
            node = {"f:" + name: node}
        fields = union(fields, node)
    return fields


def is_member(node: FieldSet) -> bool:
    return not node or SELF in node


def as_member(children: FieldSet) -> FieldSet:
    return {SELF: {}, **children} if children else {}


def children_of(node: FieldSet) -> FieldSet:
    return {step: child for step, child in node.items() if step != SELF} if SELF in node else node


def _put(fields: FieldSet, step: str, node: FieldSet) -> None:
    """Stores a node in which membership is always spelt out as `.`."""
    if not node:
        fields.pop(step, None)
    else:
        fields[step] = {} if len(node) == 1 and SELF in node else node


_ONLY_SELF: FieldSet = {SELF: {}}


def union(left: FieldSet, right: FieldSet) -> FieldSet:
    if not left or not right:
        return left or right
    result = dict(left)
    for step, theirs in right.items():
        ours = left.get(step)
        if ours is None:
            result[step] = theirs
        elif ours != theirs:
            result[step] = union(ours or _ONLY_SELF, theirs or _ONLY_SELF)
    return result


def union_of(sets: Sequence[FieldSet]) -> FieldSet:
    """By halves: each union copies its result, which one by one would be done for every set."""
    if len(sets) < 2:
        return sets[0] if sets else {}
    return union(union_of(sets[: len(sets) // 2]), union_of(sets[len(sets) // 2 :]))


def _meeting(left: FieldSet, right: FieldSet) -> Iterable[tuple[str, FieldSet]]:
    """The steps of `right` that `left` may have. Many small sets can meet one large one."""
    if len(right) <= len(left) + _FEW:
        return right.items()
    return [(step, right[step]) for step in left if step in right]


def intersection(left: FieldSet, right: FieldSet) -> FieldSet:
    result: FieldSet = {}
    for step, theirs in _meeting(left, right):
        ours = left.get(step)
        if ours == theirs:
            result[step] = ours
        elif ours is not None:
            _put(result, step, intersection(ours or _ONLY_SELF, theirs or _ONLY_SELF))
    return result


def difference(left: FieldSet, right: FieldSet) -> FieldSet:
    """Returns `left` itself if the two have nothing in common."""
    result = left
    for step, theirs in _meeting(left, right):
        ours = left.get(step)
        if ours is None:
            continue
        ours, theirs = ours or _ONLY_SELF, theirs or _ONLY_SELF
        rest = {} if ours == theirs else difference(ours, theirs)
        if rest is not ours:
            if result is left:
                result = dict(left)
            _put(result, step, rest)
    return result


def outside(fields: FieldSet, roots: FieldSet) -> FieldSet:
    """The paths that are neither in `roots` nor under a path that is."""
    result = dict(fields)
    for step, root in roots.items():
        if step not in fields:
            continue
        if is_member(root):
            del result[step]
        elif fields[step]:
            _put(result, step, outside(fields[step], root))
    return result


def paths(fields: FieldSet) -> Iterator[Path]:
    """Every member, in the order in which conflicts are listed."""
    steps = sorted(children_of(fields), key=_step_order)
    yield from ((step,) for step in steps if is_member(fields[step]))
    for step in steps:
        yield from ((step, *rest) for rest in paths(fields[step]))


def _step_order(step: str) -> tuple[int, list[tuple[float, str]]]:
    value = step[2:] if step[0] == "f" else orjson.loads(step[2:])
    parts = value.values() if isinstance(value, dict) else [value]
    ranks = [(part, "") if isinstance(part, int | float) else (0, str(part)) for part in parts]
    return "fkvi".index(step[0]), ranks


def describe(path: Path) -> str:
    """A path as messages show it: `.spec.ports[port=80,protocol="TCP"].name`."""
    return "".join(map(_describe_step, path))


def _describe_step(step: str) -> str:
    if len(step) > _LONGEST_SHOWN_STEP:
        # Every path under it repeats it.
        return "." + cut(step[2 : 3 + _LONGEST_SHOWN_STEP], _LONGEST_SHOWN_STEP)
    if step[0] == "f":
        return "." + step[2:]
    value = orjson.loads(step[2:])
    if step[0] == "k":
        pairs = (f"{name}={orjson.dumps(key).decode()}" for name, key in value.items())
        return f"[{','.join(pairs)}]"
    return f"[{'=' if step[0] == 'v' else ''}{orjson.dumps(value).decode()}]"


def normalized(fields: Any) -> FieldSet:
    """A set that a client wrote, spelt as this module spells it. Raises ValueError."""
    if not isinstance(fields, dict):
        raise ValueError("a field set must be an object")
    result: FieldSet = {}
    for step, node in fields.items():
        if step == SELF:
            continue
        if step[1:2] != ":":
            raise ValueError(f"{quoted(step)} has no prefix")
        # Kinds of step that a later release may add are skipped.
        if step[0] in "fkvi":
            children = normalized(node)
            member = not children or SELF in node
            result[_normalized_step(step)] = as_member(children) if member else children
    return result


def _normalized_step(step: str) -> str:
    if step[0] == "f":
        return step
    value = orjson.loads(step[2:])
    if not isinstance(value, {"k": dict, "i": int, "v": object}[step[0]]):
        raise ValueError(f"{quoted(step)} is not a list item")
    try:
        return step[:2] + go_json(value)
    except orjson.JSONEncodeError:
        raise ValueError("a list item is nested too deeply") from None
