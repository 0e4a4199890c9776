"""How each built-in type is written: its JSON names, protobuf numbers and what it omits."""

from functools import cache
from typing import NamedTuple

from kubestage.api.objects import GroupVersionKind
from kubestage.schema.files import load

META = "io.k8s.apimachinery.pkg.apis.meta.v1"
TYPE_META = f"{META}.TypeMeta"
OBJECT_META = f"{META}.ObjectMeta"
_APIEXTENSIONS = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions"

SPECIAL_TYPES = {
    f"{META}.Time": "time",
    f"{META}.MicroTime": "micro_time",
    f"{META}.Duration": "duration",
    f"{META}.FieldsV1": "raw",
    "io.k8s.apimachinery.pkg.runtime.RawExtension": "raw",
    "io.k8s.apimachinery.pkg.runtime.Unknown": "raw",
    "io.k8s.apimachinery.pkg.api.resource.Quantity": "quantity",
    "io.k8s.apimachinery.pkg.util.intstr.IntOrString": "int_or_string",
    f"{_APIEXTENSIONS}.v1.JSON": "raw",
    f"{_APIEXTENSIONS}.v1beta1.JSON": "raw",
}
"""Structs whose JSON is not an object of their fields, and the form that each has."""


class Field(NamedTuple):
    name: str
    """Empty for an inlined struct, whose fields JSON shows as the parent's own."""
    number: int
    """0 if protobuf does not carry it."""
    type: str
    """In Go's notation. `boxed[]` is a list that protobuf wraps in a message."""
    omit_empty: bool
    omit_zero: bool


@cache
def fields_of(struct: str) -> tuple[Field, ...]:
    """A struct's fields in the order of its JSON. Structs have their OpenAPI names."""
    return tuple(
        Field(name, number, type_, "omitempty" in options, "omitzero" in options)
        for name, number, type_, *options in load("structs")[struct]
    )


def struct_of(gvk: GroupVersionKind) -> str | None:
    """The struct of a built-in kind. Status and the options are part of every version."""
    structs = load("structs")
    own = f"{load('packages').get(gvk.api_version)}.{gvk.kind}"
    shared = f"{META}.{gvk.kind}"
    return own if own in structs else shared if shared in structs else None
