"""Encodes an OpenAPI document as the protobuf that kubectl asks for.

The messages mirror the JSON, with three patterns: a map is a list of `Named...` pairs, a union is
a `oneof`, and a free-form value is YAML text. The descriptors say which is which.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import orjson
from google.protobuf import any_pb2, descriptor_pool, message_factory

from kubestage import offloop, schema
from kubestage.api.objects import Object

_EXTENSIONS = ("vendor_extension", "specification_extension")
_LISTS = ("TypeItem", "ItemsItem", "StringArray")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SECURITY = {"basic": "basic_authentication_security", "apiKey": "api_key_security"}

_CHOICES: dict[str, Callable[[Object], str]] = {
    "Parameter": lambda v: "body_parameter" if v.get("in") == "body" else "non_body_parameter",
    "NonBodyParameter": lambda v: f"{v.get('in')}_parameter_sub_schema".replace("mD", "m_d"),
    "SecurityDefinitionsItem": lambda v: _SECURITY.get(v.get("type", ""), ""),
}


def to_protobuf(document: Object, major_version: int) -> bytes:
    message = document_class(major_version)()
    _fill(message, document)
    encoded: bytes = offloop.unbroken(message.SerializeToString)
    return encoded


@cache
def document_class(major_version: int) -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(any_pb2.DESCRIPTOR.serialized_pb)
    file = pool.AddSerializedFile(schema.openapi_descriptor(major_version))
    return message_factory.GetMessageClass(file.message_types_by_name["Document"])


@cache
def _layout(descriptor: Any) -> tuple[dict[str, Any], Any, Any]:
    """A message's fields by JSON key, its list of extensions, and its list of other keys."""
    fields, extensions, others = {}, None, None
    for field in descriptor.fields:
        if field.name in _EXTENSIONS:
            extensions = field
        elif field.message_type and field.message_type.name.startswith("Named"):
            others = field
        else:
            fields["$ref" if field.name == "_ref" else field.camelcase_name] = field
    return fields, extensions, others


def _fill(message: Any, value: Any) -> None:
    offloop.charge(5)
    descriptor = message.DESCRIPTOR
    message.SetInParent()
    if descriptor.name == "Any":
        text = orjson.dumps(value).decode()
        message.yaml = _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    elif descriptor.name in _LISTS:
        _set(message, descriptor.fields[0], value if isinstance(value, list) else [value])
    elif descriptor.oneofs:
        if chosen := descriptor.fields_by_name.get(_choice(descriptor, value)):
            _set(message, chosen, value)
    elif isinstance(value, dict):
        fields, extensions, others = _layout(descriptor)
        for key, part in value.items():
            if key in fields:
                _set(message, fields[key], part)
            elif listed := (extensions if extensions and key.startswith("x-") else others):
                _fill(getattr(message, listed.name).add(name=key).value, part)


def _choice(descriptor: Any, value: Any) -> str:
    if isinstance(value, bool):
        return "boolean"
    if not isinstance(value, dict):
        return "string" if isinstance(value, str) else "number"
    if descriptor.name in _CHOICES:
        return _CHOICES[descriptor.name](value)
    names: list[str] = [field.name for field in descriptor.fields]
    refers = "$ref" in value and names[-1] in ("reference", "json_reference")
    return names[-1] if refers else names[0]


def _set(message: Any, field: Any, value: Any) -> None:
    # A value that the message cannot hold (an extension server may send any) is left out.
    with suppress(TypeError, ValueError, AttributeError):
        if not field.is_repeated and field.message_type:
            _fill(getattr(message, field.name), value)
        elif not field.is_repeated:
            setattr(message, field.name, value)
        elif field.message_type:
            for item in value:
                _fill(getattr(message, field.name).add(), item)
        else:
            getattr(message, field.name).extend(value)
