"""What ownership needs to know of a schema: which values have parts, and how parts are named."""

from functools import cache, lru_cache
from typing import Any

from kubestage import schema
from kubestage.api.objects import Object
from kubestage.managedfields.fieldset import go_json

_ANY_SCALAR = (str, int, float, bool)
_SCALARS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
}
_RAW_EXTENSION = "io.k8s.apimachinery.pkg.runtime.RawExtension"
_OBJECT_META = {"$ref": "#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
_RESOURCE_FIELDS = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": _OBJECT_META,
}


class Shape:
    """One type. The shapes of its members are compiled when they are first met."""

    __slots__ = (
        "_declared",
        "_extra",
        "_item",
        "_open",
        "_properties",
        "granular_list",
        "granular_map",
        "keys",
        "members",
        "types",
    )

    def __init__(self, declared: Object, keeps_unknown: bool = False) -> None:
        self._declared = declared
        self._open = keeps_unknown or bool(declared.get("x-kubernetes-preserve-unknown-fields"))
        self._properties: Object = declared.get("properties") or {}
        if declared.get("x-kubernetes-embedded-resource"):
            self._properties = self._properties | _RESOURCE_FIELDS
        self._extra: Shape | None = None
        self._item: Shape | None = None
        self.members: dict[str, tuple[str, Shape]] = {}
        """The step and the shape of each declared field met so far."""
        self.types = _types(declared)
        self.granular_map = dict in self.types and declared.get("x-kubernetes-map-type") != "atomic"
        self.granular_list, names = _list_keys(declared)
        properties = _resolved(declared.get("items") or {}).get("properties") or {} if names else {}
        self.keys = tuple((name, properties.get(name, {}).get("default")) for name in sorted(names))
        """The fields that identify a list item, with their defaults."""

    def declares(self, name: str) -> bool:
        return name in self._properties

    def allows(self, name: str) -> bool:
        extra = self._declared.get("additionalProperties")
        if extra is None:
            return name in self._properties or self._open or not self._properties
        return name in self._properties or extra is not False

    def member(self, name: str) -> "tuple[str, Shape]":
        """The step that leads to a field or map entry, and its shape."""
        known = self.members.get(name)
        if known is not None:
            return known
        if name in self._properties:
            known = self.members[name] = "f:" + name, shape_of(self._properties[name], self._open)
            return known
        if self._extra is None:
            extra = self._declared.get("additionalProperties")
            self._extra = shape_of(extra, self._open) if isinstance(extra, dict) else DEDUCED
        return "f:" + name, self._extra

    @property
    def item(self) -> "Shape":
        if self._item is None:
            items = self._declared.get("items")
            self._item = shape_of(items, self._open) if items else OPAQUE
        return self._item

    def step(self, item: Any) -> str:
        """The step that leads to an item of this list."""
        if not self.keys or type(item) is not dict:
            return "v:" + go_json(_whole(item))
        pairs = []
        for name, default in self.keys:
            key = item.get(name, default)
            if key is not None or name in item:
                pairs.append((name, _whole(key)))
        if all(type(key) is int or (type(key) is str and len(key) < 100) for _, key in pairs):
            return _common_key_step(tuple(pairs))
        return "k:" + go_json(dict(pairs))


@lru_cache(maxsize=4096)
def _common_key_step(pairs: tuple[tuple[str, Any], ...]) -> str:
    return "k:" + go_json(dict(pairs))


def _whole(value: Any) -> Any:
    """80 and 80.0 name the same item."""
    return (
        int(value) if type(value) is float and value.is_integer() and abs(value) < 2**63 else value
    )


def _types(declared: Object) -> tuple[type, ...]:
    kind = declared.get("type", "")
    if kind == "string" and declared.get("format", "") not in ("", "byte"):
        return _ANY_SCALAR
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind in ("object", "array"):
        return (dict,) if kind == "object" else (list,)
    if "oneOf" in declared and "properties" not in declared and "format" not in declared:
        return _ANY_SCALAR
    return (*_ANY_SCALAR, dict, list)


def _list_keys(declared: Object) -> tuple[bool, list[str]]:
    """Whether a list's items are owned one by one, and the fields that tell them apart."""
    list_type = declared.get("x-kubernetes-list-type")
    if list_type is not None:
        keys = declared.get("x-kubernetes-list-map-keys") if list_type == "map" else None
        return list_type != "atomic", keys or []
    merge_key = declared.get("x-kubernetes-patch-merge-key")
    merges = "merge" in declared.get("x-kubernetes-patch-strategy", "")
    return merges, [merge_key] if merges and merge_key else []


def _reference(declared: Object) -> str:
    reference: str = declared.get("$ref") or (declared.get("allOf") or [{}])[0].get("$ref", "")
    return reference.rpartition("/")[2]


def _resolved(declared: Object) -> Object:
    name = _reference(declared)
    return schema.definitions()[name] if name else declared


@cache
def _named(name: str, map_type: str | None) -> Shape:
    if name == _RAW_EXTENSION:
        return OPAQUE
    declared = schema.definitions()[name]
    return Shape(declared | {"x-kubernetes-map-type": map_type} if map_type else declared)


def shape_of(declared: Object, keeps_unknown: bool = False) -> Shape:
    name = _reference(declared)
    if name:
        return _named(name, declared.get("x-kubernetes-map-type"))
    return Shape(declared, keeps_unknown)


def root_shape(declared: Object) -> Shape:
    """A whole object has the standard metadata, whatever its own schema says."""
    declared = _resolved(declared)
    schemaless = not declared.get("properties") and "additionalProperties" not in declared
    whole = {"type": "object", "x-kubernetes-embedded-resource": True}
    return Shape(declared | whole, schemaless)


DEDUCED = Shape({})
"""A value with no schema: maps have parts, lists do not."""
OPAQUE = Shape({"x-kubernetes-map-type": "atomic"})
