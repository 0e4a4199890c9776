"""What an apply does to values: check them, list their fields, merge them, remove fields."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kubestage.api.errors import bad_request
from kubestage.managedfields.compare import grouped
from kubestage.managedfields.fieldset import (
    FieldSet,
    Path,
    as_member,
    children_of,
    describe,
    is_member,
)
from kubestage.managedfields.shape import Shape

_PROBLEMS_SHOWN = 20
_TYPE_NAMES = {
    str: "string",
    int: "numeric (int or float)",
    float: "numeric (int or float)",
    bool: "boolean",
    dict: "map",
    list: "list",
}


def check(applied: Any, shape: Shape, what: str) -> None:
    if found := list(islice(problems(applied, shape), _PROBLEMS_SHOWN)):
        raise bad_request(f"{what}: {'; '.join(found)}")


def problems(value: Any, shape: Shape, path: Path = ()) -> Iterator[str]:
    """Why an applied configuration does not fit its schema."""
    if value is None:
        return
    if type(value) not in shape.types:
        wanted = _TYPE_NAMES[shape.types[0]] if len(shape.types) < 3 else "a scalar"
        yield f"{describe(path)}: expected {wanted}, got {_TYPE_NAMES.get(type(value), 'other')}"
    elif type(value) is dict:
        for name, part in value.items():
            step, child = shape.member(name)
            if shape.allows(name):
                yield from problems(part, child, (*path, step))
            else:
                yield f"{describe((*path, step))}: field not declared in schema"
    elif type(value) is list:
        yield from _list_problems(value, shape, path)


def _list_problems(items: list[Any], shape: Shape, path: Path) -> Iterator[str]:
    seen = set()
    for index, item in enumerate(items):
        step = shape.step(item) if shape.granular_list else f"i:{index}"
        if shape.keys and (type(item) is not dict or step == "k:{}"):
            names = ", ".join(name for name, _ in shape.keys)
            yield f"{describe(path)}: element {index}: must be a map with the key fields {names}"
        elif shape.granular_list and not shape.keys and item is None:
            yield f"{describe(path)}: element {index}: a set may not hold null"
        elif step in seen:
            yield f"{describe(path)}: duplicate entries for key {describe((step,))}"
        else:
            seen.add(step)
            yield from problems(item, shape.item, (*path, step))


def fields_of(value: Any, shape: Shape) -> FieldSet:
    """The paths under a value that whoever applies it comes to own."""
    fields: FieldSet = {}
    if type(value) is dict and shape.granular_map:
        for name, part in value.items():
            step, child = shape.member(name)
            inner = fields_of(part, child)
            if inner:
                fields[step] = inner if shape.declares(name) else as_member(inner)
            elif part != [] or not child.granular_list or not shape.declares(name):
                fields[step] = {}
    elif type(value) is list and shape.granular_list:
        for item in value:
            step = shape.step(item)
            fields[step] = {} if step in fields else as_member(fields_of(item, shape.item))
    return fields


def _child_shape(shape: Shape, step: str) -> Shape:
    return shape.member(step[2:])[1] if step[0] == "f" else shape.item


def with_parents(fields: FieldSet, shape: Shape) -> FieldSet:
    """Adds each declared field that leads to a member, so that it goes when its last part does."""
    result = dict(fields)
    for step, node in fields.items():
        if node:
            inner = with_parents(node, _child_shape(shape, step))
            declared = step[0] == "f" and shape.declares(step[2:])
            result[step] = as_member(inner) if declared else inner
    return result


def fitted(fields: FieldSet, shape: Shape) -> FieldSet:
    """Whoever owns part of a value that its schema has since made atomic owns all of it."""
    result = dict(fields)
    for step, node in fields.items():
        if node:
            child = _child_shape(shape, step)
            result[step] = fitted(node, child) if child.granular_map or child.granular_list else {}
    return result


def merge(live: Any, applied: Any, shape: Shape) -> Any:
    """A null or empty container takes nothing away: only giving up a field does."""
    if not live:
        return applied
    if type(live) is dict and shape.granular_map and (applied is None or type(applied) is dict):
        merged = dict(live)
        for name, part in (applied or {}).items():
            merged[name] = merge(live.get(name), part, shape.member(name)[1])
        return merged
    if type(live) is list and shape.granular_list and (applied is None or type(applied) is list):
        return _merge_lists(live, applied or [], shape)
    return applied


def _merge_lists(live: list[Any], applied: list[Any], shape: Shape) -> list[Any]:
    """Applied items take the applied order, and other items keep their places among them."""
    stored = grouped(live, shape)
    wanted = {shape.step(item): item for item in applied}
    for step, item in wanted.items():
        if len(stored.get(step, ())) == 1:
            wanted[step] = merge(stored[step][0], item, shape.item)
    waiting = deque(wanted)
    shared = deque(step for step in wanted if step in stored)
    merged = []
    for item in live:
        step = shape.step(item)
        if step not in wanted:
            merged.append(item)
        elif shared and step == shared[0]:
            shared.popleft()
            while (due := waiting.popleft()) != step:
                merged.append(wanted[due])
            merged.append(wanted[step])
    return merged + [wanted[step] for step in waiting]


def without(value: Any, fields: FieldSet, shape: Shape) -> Any:
    """The value less some paths under it. A container that loses everything becomes null."""
    fields = children_of(fields)
    if not fields:
        return value
    if type(value) is dict and shape.granular_map:
        kept = {}
        for name, part in value.items():
            step, child = shape.member(name)
            if step not in fields:
                kept[name] = part
            elif not is_member(fields[step]):
                kept[name] = without(part, fields[step], child)
        return kept or None
    if type(value) is list and shape.granular_list:
        nodes = ((item, fields.get(shape.step(item))) for item in value)
        return [
            item if node is None else without(item, node, shape.item)
            for item, node in nodes
            if node is None or not is_member(node)
        ] or None
    return value


def restore_nulls(source: Any, pruned: Any, sparing_metadata: bool = False) -> None:
    """Puts back the nulls that a custom resource's schema has pruned as absent."""
    if isinstance(source, dict) and isinstance(pruned, dict):
        for name, part in source.items():
            if sparing_metadata and name == "metadata" and "kind" in source:
                continue
            if part is None:
                pruned.setdefault(name, None)
            else:
                restore_nulls(part, pruned.get(name), sparing_metadata)
    elif isinstance(source, list) and isinstance(pruned, list) and len(source) == len(pruned):
        for item, kept in zip(source, pruned, strict=True):
            restore_nulls(item, kept, sparing_metadata)
