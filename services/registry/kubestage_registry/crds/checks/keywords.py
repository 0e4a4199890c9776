"""The keywords that a schema may not use, and how list and map types must be declared."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.crds.checks.structural import UNSUPPORTED, wrong_type
from kubestage_registry.crds.structure import (
    EMBEDDED,
    KEEPS_UNKNOWN,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    RESOURCE_FIELDS,
    alternatives,
    children,
    items_of,
    properties_of,
)

Errors = Iterator[FieldError]

_TYPES = ("array", "boolean", "integer", "number", "object", "string")
_IN_A_MAP_LIST = f"if parent array's {LIST_TYPE} is map"
_RESOURCE_STEPS = {f"properties[{name}]": name for name in RESOURCE_FIELDS}


def keyword_errors(
    schema: Object,
    path: str,
    *,
    is_root: bool = True,
    in_metadata: bool = False,
    no_defaults: str = "",
) -> Errors:
    """`no_defaults` says where the node is, if that is a place that may have none."""
    yield from _own_errors(schema, path)
    yield from _topology_errors(schema, path)
    if no_defaults and "default" in schema:
        yield FieldError.forbidden(f"{path}.default", f"must not be set {no_defaults}")
    if in_metadata and schema.get(EMBEDDED):
        yield FieldError.forbidden(f"{path}.{EMBEDDED}", "must not be used inside of resource meta")
    for step, part in (*children(schema), *alternatives(schema)):
        name = _RESOURCE_STEPS.get(step) if is_root or schema.get(EMBEDDED) else None
        where = no_defaults
        if name and is_root:
            where = f"in top-level {name}"
        elif in_metadata and step == "additionalProperties":
            where = "inside additionalProperties applying to object metadata"
        inside = in_metadata or bool(name)
        yield from keyword_errors(
            part, f"{path}.{step}", is_root=False, in_metadata=inside, no_defaults=where
        )


def _own_errors(schema: Object, path: str) -> Errors:
    if schema.get("type", "object") not in _TYPES:
        yield FieldError.not_supported(f"{path}.type", schema["type"], _TYPES)
    if schema.get("type") == "null":
        yield FieldError.forbidden(
            f"{path}.type", "type cannot be set to null, use nullable as an alternative"
        )
    for keyword in UNSUPPORTED:
        if keyword in schema:
            yield FieldError.forbidden(f"{path}.{keyword}", f"{keyword} is not supported")
    if isinstance(schema.get("items"), list):
        yield FieldError.forbidden(
            f"{path}.items", "items must be a schema object and not an array"
        )
    if schema.get("uniqueItems"):
        why = "uniqueItems cannot be set to true since the runtime complexity becomes quadratic"
        yield FieldError.forbidden(f"{path}.uniqueItems", why)
    if properties_of(schema) and schema.get("additionalProperties", True) is not True:
        why = "additionalProperties and properties are mutual exclusive"
        yield FieldError.forbidden(f"{path}.additionalProperties", why)
    if schema.get(KEEPS_UNKNOWN) is False:
        yield FieldError.invalid(f"{path}.{KEEPS_UNKNOWN}", False, "must be true or undefined")


def _topology_errors(schema: Object, path: str) -> Errors:
    for keyword, wanted, choices in (
        (MAP_TYPE, "object", ("atomic", "granular")),
        (LIST_TYPE, "array", ("atomic", "set", "map")),
    ):
        if keyword in schema:
            yield from wrong_type(schema, path, wanted, f"if {keyword} is specified")
            if schema[keyword] not in choices:
                yield FieldError.not_supported(f"{path}.{keyword}", schema[keyword], choices)
    list_type, items = schema.get(LIST_TYPE), items_of(schema)
    if LIST_KEYS in schema and list_type != "map":
        field, why = f"{path}.{LIST_TYPE}", f"must be map if {LIST_KEYS} is non-empty"
        missing = list_type is None
        yield (
            FieldError.required(field, why)
            if missing
            else FieldError.invalid(field, list_type, why)
        )
    if list_type in ("set", "map") and items and items.get("nullable"):
        why = f"cannot be nullable when {LIST_TYPE} is {list_type}"
        yield FieldError.forbidden(f"{path}.items.nullable", why)
    if list_type == "map":
        yield from _keyed_list_errors(schema, path)
    elif list_type == "set" and items and schema.get("type") == "array":
        keyword, usual = (LIST_TYPE, "atomic") if items.get("type") == "array" else (MAP_TYPE, None)
        if items.get("type") in ("array", "object") and items.get(keyword, usual) != "atomic":
            why = f"must be atomic as item of a list with {LIST_TYPE}=set"
            yield FieldError.invalid(f"{path}.items.{keyword}", items.get(LIST_TYPE), why)


def _keyed_list_errors(schema: Object, path: str) -> Errors:
    keys, items = schema.get(LIST_KEYS, []), items_of(schema)
    because = f"if {LIST_TYPE} is map"
    if not keys:
        yield FieldError.required(f"{path}.{LIST_KEYS}", f"must not be empty {because}")
    if "items" not in schema:
        yield FieldError.required(f"{path}.items", f"must have a schema {because}")
    elif items is None:
        yield FieldError.invalid(
            f"{path}.items", schema["items"], f"must only have a single schema {because}"
        )
    elif items.get("type") != "object":
        actual = items.get("type", "")
        yield FieldError.invalid(f"{path}.items.type", actual, f"must be object {_IN_A_MAP_LIST}")
    else:
        if set(keys) - properties_of(items).keys():
            why = "entries must all be names of item properties"
            yield FieldError.invalid(f"{path}.{LIST_KEYS}", keys, why)
        if len(set(keys)) < len(keys):
            yield FieldError.invalid(
                f"{path}.{LIST_KEYS}", keys, "must not contain duplicate entries"
            )
    for key, part in properties_of(items or {}).items():
        if items and key in keys:
            yield from _key_errors(items, key, part, f"{path}.items.properties[{key}]")


def _key_errors(items: Object, key: str, part: Object, path: str) -> Errors:
    subject = f"this property is in {LIST_KEYS}, so it"
    if items.get("type") == "object" and part.get("type") in ("array", "object"):
        yield FieldError.invalid(
            f"{path}.type", "object", f"must be a scalar type {_IN_A_MAP_LIST}"
        )
    if key not in items.get("required", ()) and "default" not in part:
        yield FieldError.required(
            f"{path}.default", f"{subject} must have a default or be a required property"
        )
    if part.get("nullable"):
        yield FieldError.forbidden(f"{path}.nullable", f"{subject} cannot be nullable")
