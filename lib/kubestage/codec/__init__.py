"""Objects to and from JSON, YAML and protobuf, as the Go API server reads and writes them."""

import orjson

from kubestage.api.errors import unsupported_media_type
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.codec.conforming import conform, conform_metadata
from kubestage.codec.envelope import from_protobuf, to_protobuf
from kubestage.codec.formats import JSON, MAX_DEPTH, PROTOBUF, YAML, Malformed, Parsed
from kubestage.codec.jsontext import check_depth, parse_json
from kubestage.codec.yamltext import load_yaml, parse_yaml
from kubestage.schema.structs import struct_of

__all__ = [
    "JSON",
    "MAX_DEPTH",
    "PROTOBUF",
    "YAML",
    "Malformed",
    "Parsed",
    "check_depth",
    "conform",
    "conform_metadata",
    "encode",
    "from_protobuf",
    "load_yaml",
    "parse",
    "to_protobuf",
]


def parse(body: bytes, media_type: str, expected: GroupVersionKind | None = None) -> Parsed:
    """Checks syntax only.

    `expected` is the kind of a protobuf body that does not name its own, and says how the values
    of a key that JSON repeats go together.
    """
    if media_type == JSON:
        return parse_json(body, expected and struct_of(expected))
    if media_type == PROTOBUF:
        obj = from_protobuf(body, expected)
        check_depth(obj)
        return Parsed(obj)
    if media_type == YAML:
        return parse_yaml(body)
    raise unsupported_media_type(
        "the body of the request was in an unknown format - accepted media types include: "
        f"{JSON}, {YAML}, {PROTOBUF}"
    )


def encode(obj: Object, media_type: str, *, pretty: bool = False) -> bytes:
    """JSON starts with kind and apiVersion, and ends with a newline."""
    if media_type == PROTOBUF:
        return to_protobuf(obj)
    if media_type == YAML:
        from kubestage.codec.yamlwriter import dump_yaml

        return dump_yaml(obj)
    if "kind" in obj and "apiVersion" in obj:
        obj = {"kind": None, "apiVersion": None} | obj
    layout = orjson.OPT_INDENT_2 if pretty else orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(obj, option=layout)
