"""The schemas that a document publishes: built-in and custom, in v3 form and in v2 form."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import orjson

from kubestage import schema
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource
from kubestage.openapi.descriptions import described
from kubestage.schema.structs import META, OBJECT_META

V3_PREFIX = "#/components/schemas/"
V2_PREFIX = "#/definitions/"
KINDS = "x-kubernetes-group-version-kind"

_REFERENCE = re.compile(rb'"\$ref":"#/(?:components/schemas|definitions)/([^"]+)"')
_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_NOT_IN_V2 = ("allOf", "oneOf", "anyOf", "not", "nullable", "default")
_UNPUBLISHED = ("example", "externalDocs")


def name_of(resource: Resource, kind: GroupVersionKind) -> str:
    """The definition of a kind that one of this resource's endpoints takes or gives."""
    if resource.custom and kind.group == resource.group:
        return ".".join([*reversed(kind.group.split(".")), kind.version, kind.kind])
    return schema.definition_name(kind)


def reachable(root: object, find: Callable[[str], Object | None]) -> Object:
    """Every definition that `root` refers to, directly or not, by name."""
    found: Object = {}
    # Piece by piece, because each call to orjson or `re` keeps the interpreter until it ends.
    waiting = list(root.values()) if isinstance(root, dict) else [root]
    while waiting:
        for name in set(map(bytes.decode, _REFERENCE.findall(orjson.dumps(waiting.pop())))):
            if name not in found and (definition := find(name)) is not None:
                found[name] = definition
                waiting.append(definition)
    return dict(sorted(found.items()))


def built_in(name: str) -> Object | None:
    return described(name) if name in schema.definitions() else None


def custom_definitions(
    resources: Iterable[Resource],
    schemas: Mapping[GroupVersionKind, Object],
    selectable_fields: Mapping[GroupVersionKind, Sequence[Object]],
) -> Object:
    definitions = {}
    for resource in resources:
        kind, list_kind = resource.gvk, resource.gvk._replace(kind=resource.list_kind)
        selectable = [
            {"fieldPath": field["jsonPath"].removeprefix(".")}
            for field in selectable_fields.get(kind) or ()
        ]
        common = {"x-kubernetes-selectable-fields": selectable} if selectable else {}
        root: Object = _published(schemas.get(kind) or {_KEEPS_UNKNOWN: True}) | {"type": "object"}
        root["properties"] = root.get("properties", {}) | _standard_fields(OBJECT_META)
        items = {"type": "array", "items": {"$ref": V3_PREFIX + name_of(resource, kind)}}
        listing = {
            "description": f"A list of {kind.kind} objects.",
            "type": "object",
            "required": ["items"],
            "properties": _standard_fields(f"{META}.ListMeta") | {"items": items},
        }
        for its_kind, definition in ((kind, root), (list_kind, listing)):
            named = {KINDS: [its_kind._asdict()]}
            definitions[name_of(resource, its_kind)] = definition | named | common
    return definitions


def _standard_fields(metadata: str) -> Object:
    return {
        "apiVersion": {"description": "The group and version of this object.", "type": "string"},
        "kind": {"description": "The kind of this object.", "type": "string"},
        "metadata": {
            "description": "Standard metadata.",
            "allOf": [{"$ref": V3_PREFIX + metadata}],
        },
    }


def _with_children(declared: Object, change: Callable[[Object], Object]) -> Object:
    result = dict(declared)
    for key in ("items", "additionalProperties"):
        if isinstance(declared.get(key), dict):
            result[key] = change(declared[key])
    if declared.get("properties"):
        result["properties"] = {name: change(part) for name, part in declared["properties"].items()}
    return result


def _published(declared: Object) -> Object:
    """Spells out what the Kubernetes extensions imply, for clients that do not know them."""
    result = _with_children(declared, _published)
    for key in _UNPUBLISHED:
        result.pop(key, None)
    if result.get("x-kubernetes-int-or-string"):
        either = [{"type": "integer"}, {"type": "string"}]
        if "anyOf" not in result:
            result["anyOf"] = either
        elif result["anyOf"] != either:
            result["allOf"] = [{"anyOf": either}, *result.get("allOf", ())]
    if result.get("x-kubernetes-embedded-resource"):
        result["properties"] = result.get("properties", {}) | _standard_fields(OBJECT_META)
        result["required"] = list(
            dict.fromkeys([*result.get("required", ()), "kind", "apiVersion"])
        )
    return result


def as_v2(definition: Object) -> Object:
    """Drops what v2 cannot say, erring towards letting a client send more."""
    result = _as_v2(definition)
    if definition.get(_KEEPS_UNKNOWN) and KINDS in definition:
        del result[_KEEPS_UNKNOWN]
        result["type"] = "object"
    elif "oneOf" in definition and "type" not in definition:
        result["type"] = "string"
    return result


def _as_v2(declared: Object) -> Object:
    result = _with_children(declared, _as_v2)
    for key in _NOT_IN_V2:
        result.pop(key, None)
    if reference := declared.get("$ref") or (declared.get("allOf") or [{}])[0].get("$ref"):
        result["$ref"] = V2_PREFIX + reference.removeprefix(V3_PREFIX)
    if declared.get("nullable") or declared.get(_KEEPS_UNKNOWN):
        for key in ("type", "items", "properties"):
            result.pop(key, None)
        if declared.get("x-kubernetes-embedded-resource"):
            result.pop("required", None)
    properties, extra = declared.get("properties") or {}, declared.get("additionalProperties")
    required = [
        name
        for name in result.pop("required", ())
        if not properties.get(name, extra if isinstance(extra, dict) else {}).get("nullable")
    ]
    if required:
        result["required"] = required
    return result
