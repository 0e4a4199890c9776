"""An apply with no owners, as an admission policy makes: nothing conflicts or is dropped."""

from collections.abc import Iterator
from typing import Any

from kubestage.api.errors import bad_request
from kubestage.api.objects import Object
from kubestage.managedfields import values
from kubestage.managedfields.fieldset import Path, describe
from kubestage.managedfields.shape import Shape, root_shape


def merge_configuration(obj: Object, configuration: Object, schema: Object) -> Object:
    """The result shares parts with its inputs."""
    shape = root_shape(schema)
    values.check(configuration, shape, "invalid ApplyConfiguration")
    # Setting one of these would silently drop whatever the object's author put in it.
    if atomic := ", ".join(map(describe, _atomic_paths(configuration, shape, ()))):
        raise bad_request(
            f"invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {atomic}"
        )
    merged: Object = values.merge(obj, configuration, shape)
    return merged


def _atomic_paths(value: Any, shape: Shape, path: Path) -> Iterator[Path]:
    if type(value) is dict and shape.granular_map:
        for name, part in value.items():
            step, child = shape.member(name)
            yield from _atomic_paths(part, child, (*path, step))
    elif type(value) is list and shape.granular_list:
        for index, item in enumerate(value):
            yield from _atomic_paths(item, shape.item, (*path, f"i:{index}"))
    elif type(value) in (dict, list):
        yield path
