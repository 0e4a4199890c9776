"""Which fields two versions of an object differ in. Every write comes through here."""

from typing import Any, NamedTuple

import orjson

from kubestage.api.objects import Object
from kubestage.managedfields.fieldset import SELF, FieldSet, as_member
from kubestage.managedfields.shape import Shape

_ABSENT: Any = object()


class Changes(NamedTuple):
    written: FieldSet
    """Added or modified."""
    removed: FieldSet


def compare(old: Object, new: Object, shape: Shape, typed: bool = False) -> Changes:
    """`typed` promises that no field is a boolean in one and a number in the other."""
    written, removed = changes = Changes({}, {})
    members = shape.members
    for name, value in new.items():
        before = old.get(name, _ABSENT)
        if before is value or (before == value and (typed or _is_alike(before, value))):
            continue
        step, child = members.get(name) or shape.member(name)
        if before is _ABSENT:
            written[step] = _everything(value, child)
        else:
            _compare_values(before, value, child, step, changes, typed)
    for name, before in old.items():
        if name not in new:
            step, child = members.get(name) or shape.member(name)
            removed[step] = _everything(before, child)
    return changes


def _is_alike(old: Any, new: Any) -> bool:
    """For values that are equal to Python, to which `true` is 1."""
    if type(old) not in (dict, list):
        return (type(old) is bool) == (type(new) is bool)
    if orjson.dumps(old) == orjson.dumps(new):
        return True
    if type(old) is list:
        return all(map(_is_alike, old, new))
    return all(_is_alike(part, new[name]) for name, part in old.items())


def _everything(value: Any, shape: Shape) -> FieldSet:
    """The node of a value that came or went whole: itself, and all that it holds."""
    if type(value) is dict and value and shape.granular_map:
        node: FieldSet = {SELF: {}}
        members = shape.members
        for name, part in value.items():
            step, child = members.get(name) or shape.member(name)
            node[step] = {} if type(part) is str else _everything(part, child)
        return node
    if type(value) is list and value and shape.granular_list:
        node = {SELF: {}}
        child = shape.item
        for item in value:
            step = shape.step(item)
            # Items that share a key can only be owned together, as one value.
            node[step] = {} if step in node else _everything(item, child)
        return node
    return {}


def _compare_values(
    old: Any, new: Any, shape: Shape, step: str, changes: Changes, typed: bool
) -> None:
    """Records under `step` how two unequal values differ."""
    kinds, (written, removed) = (type(old), type(new)), changes
    if shape.granular_map and dict in kinds:
        container: type = dict
        inner = compare(
            old if kinds[0] is dict else {}, new if kinds[1] is dict else {}, shape, typed
        )
    elif shape.granular_list and list in kinds:
        container = list
        inner = _compare_lists(
            old if kinds[0] is list else [], new if kinds[1] is list else [], shape, typed
        )
    else:
        written[step] = {}
        return
    retyped = any(value is not None and type(value) is not container for value in (old, new))
    if retyped or not (old or new):
        written[step] = as_member(inner.written)
    elif inner.written:
        written[step] = inner.written
    if inner.removed:
        removed[step] = inner.removed


def _compare_lists(old: list[Any], new: list[Any], shape: Shape, typed: bool) -> Changes:
    written, removed = changes = Changes({}, {})
    child = shape.item
    old_items, new_items = grouped(old, shape), grouped(new, shape)
    for step, after in new_items.items():
        before = old_items.pop(step, None)
        if before == after and (typed or _is_alike(before, after)):
            continue
        if before and len(before) == len(after) == 1:
            _compare_values(before[0], after[0], child, step, changes, typed)
            continue
        written[step] = _everything(after[0], child) if len(after) == 1 else {}
        if before and 1 in (len(before), len(after)):
            old_items[step] = before
    for step, before in old_items.items():
        removed[step] = _everything(before[0], child) if len(before) == 1 else {}
    return changes


def grouped(items: list[Any], shape: Shape) -> dict[str, list[Any]]:
    """A list's items by their step. A stored list may hold several with the same key."""
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(shape.step(item), []).append(item)
    return groups
