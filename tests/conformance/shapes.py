"""The fields of the built-in types, in the notation of `kubestage.schema.structs`."""

from functools import cache

from kubestage.schema import definitions
from kubestage.schema.structs import OBJECT_META, SPECIAL_TYPES, TYPE_META, fields_of

_LISTS = ("[]", "boxed[]")
_MAP = "map[string]"


def form_of(type_):
    """("list" or "map", the items' type), ("struct", its name), or (a scalar's form, None)."""
    type_ = type_.lstrip("*")
    if type_.startswith(_LISTS):
        return "list", type_.partition("[]")[2]
    if type_.startswith(_MAP):
        return "map", type_.removeprefix(_MAP)
    if type_.startswith("io.k8s") and type_ not in SPECIAL_TYPES:
        return "struct", type_
    return SPECIAL_TYPES.get(type_, "int" if "int" in type_ else type_), None


@cache
def members(struct):
    """Each field's type by its name, those of inlined structs included."""
    found = {}
    for field in fields_of(struct):
        if field.name:
            found[field.name] = field.type
        elif field.type != TYPE_META:
            found |= members(field.type.lstrip("*"))
    if struct == OBJECT_META:
        del found["managedFields"]  # `tests/patching` compares these
    return found


def choices(struct, name):
    schema = definitions().get(struct, {}).get("properties", {}).get(name, {})
    return schema.get("enum") or schema.get("items", {}).get("enum") or []


def needed(struct):
    return [name for name in definitions().get(struct, {}).get("required", ()) if name]


def field_of(path):
    """A path's field, whatever the indexes and keys: those are ints and 1-tuples."""
    return ".".join(step for step in path if isinstance(step, str))


def every_field(type_, path=(), within=()):
    form, inner = form_of(type_)
    if form in ("list", "map"):
        yield from every_field(inner, path, within)
    elif form == "struct" and inner not in within:
        for name, member in members(inner).items():
            yield field_of((*path, name))
            yield from every_field(member, (*path, name), (*within, inner))
