"""Joins Go's type tables with the protobuf descriptors: how each API type is written."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto

from kubestage.api.objects import Object
from kubestage.schema.structs import SPECIAL_TYPES, TYPE_META
from tools.generate_schemas.gobinary import GoBinary, GoField

_APIEXTENSIONS = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions"

# Kinds that the server reads or writes, though it serves no resource in their version.
_UNLISTED_PACKAGES = {
    "io.k8s.api.admission.v1": "admission.k8s.io/v1",
    "io.k8s.api.admission.v1beta1": "admission.k8s.io/v1beta1",
    "io.k8s.api.apidiscovery.v2": "apidiscovery.k8s.io/v2",
    "io.k8s.api.apidiscovery.v2beta1": "apidiscovery.k8s.io/v2beta1",
    "io.k8s.api.authentication.v1beta1": "authentication.k8s.io/v1beta1",
    "io.k8s.api.authorization.v1beta1": "authorization.k8s.io/v1beta1",
    "io.k8s.api.policy.v1beta1": "policy/v1beta1",
    "io.k8s.apimachinery.pkg.apis.meta.v1": "meta.k8s.io/v1",
    "io.k8s.apimachinery.pkg.apis.meta.v1beta1": "meta.k8s.io/v1beta1",
    "io.k8s.apiserver.pkg.apis.audit.v1": "audit.k8s.io/v1",
    f"{_APIEXTENSIONS}.v1beta1": "apiextensions.k8s.io/v1beta1",
}
_PARTS = re.compile(r"((?:\*|\[\]|map\[string\])*)(.*)")


def definition_name(go_name: str) -> str:
    host, slash, path = go_name.partition("/")
    return ".".join([*reversed(host.split(".")), *path.split("/")]) if slash else go_name


def packages_of(definitions: Mapping[str, Object]) -> dict[str, str]:
    """The apiVersion of each package's kinds."""
    packages = {}
    for name, definition in definitions.items():
        for gvk in definition.get("x-kubernetes-group-version-kind", ()):
            api_version = f"{gvk['group']}/{gvk['version']}".lstrip("/")
            packages[name.rpartition(".")[0]] = api_version
    return packages | _UNLISTED_PACKAGES


def struct_table(
    binary: GoBinary, messages: Mapping[str, DescriptorProto], packages: Mapping[str, str]
) -> Object:
    """Every kind in the packages, and all that it contains."""
    pending = [
        name
        for name in binary.struct_names
        if definition_name(name).rpartition(".")[0] in packages
        and (name.endswith(".WatchEvent") or _is_kind(binary, name))
    ]
    table: Object = {}
    while pending:
        go_name = pending.pop()
        name = definition_name(go_name)
        if name in table or name in SPECIAL_TYPES:
            continue
        fields = [field for field in binary.fields(go_name) if field.tags.get("json") != "-"]
        table[name] = list(_rows(go_name, fields, messages.get(go_name)))
        pending += [inner for field in fields if "/" in (inner := _split(field.type)[1])]
    return table


def _is_kind(binary: GoBinary, name: str) -> bool:
    return any(definition_name(field.type) == TYPE_META for field in binary.fields(name))


def _split(go_type: str) -> tuple[str, str]:
    match = _PARTS.fullmatch(go_type)
    assert match
    return match[1], match[2]


def _rows(owner: str, fields: list[GoField], message: DescriptorProto | None) -> Iterator[Any]:
    unmatched = {field.name.lower(): field for field in message.field} if message else {}
    for field in fields:
        name, *options = field.tags.get("json", "").split(",")
        if not name and not field.embedded:
            name = field.name
        wrappers, inner = _split(field.type)
        wire = None
        if definition_name(inner) != TYPE_META:
            tagged = re.search(r"name=([^,]+)", field.tags.get("protobuf", ""))
            guesses = [tagged[1] if tagged else "", field.name, name]
            wire = next((unmatched.pop(g.lower()) for g in guesses if g.lower() in unmatched), None)
        if wire and _is_boxed(wrappers, wire):
            wrappers = wrappers.replace("[]", "boxed[]")
        elif wire and not wrappers.startswith("map"):
            _check_wire_type(f"{owner}.{field.name}", inner, wire)
        omit = [option for option in ("omitempty", "omitzero") if option in options]
        yield [name, wire.number if wire else 0, wrappers + definition_name(inner), *omit]
    if unmatched:
        raise ValueError(f"{owner}: no Go field matches protobuf's {', '.join(unmatched)}")


def _is_boxed(wrappers: str, wire: FieldDescriptorProto) -> bool:
    """Whether protobuf holds the list inside a message of its own."""
    return wrappers == "map[string][]" or ("[]" in wrappers and wire.label != wire.LABEL_REPEATED)


def _check_wire_type(place: str, inner: str, wire: FieldDescriptorProto) -> None:
    """The codec infers wire types from Go types, so a release that breaks the rule must show."""
    expected = "message" if "/" in inner else {"float64": "double"}.get(inner, inner)
    actual = FieldDescriptorProto.Type.Name(wire.type)
    if actual != f"TYPE_{expected.upper()}":
        raise ValueError(f"{place} is {inner} in Go but {actual} in protobuf")
