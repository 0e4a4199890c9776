"""The envelope around a protobuf object: `k8s\\0`, then its apiVersion and kind, then itself."""

from functools import lru_cache

from kubestage.api.errors import not_acceptable
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.codec import compiled
from kubestage.codec.conforming import conform, known_struct
from kubestage.codec.formats import JSON, YAML, Malformed
from kubestage.codec.protowriter import WRITER
from kubestage.codec.wire import VARINTS, delimited, read_fields, read_varint, tag
from kubestage.schema.structs import fields_of, struct_of

MAGIC = b"k8s\0"
TRAILER = delimited(3, b"") + delimited(4, b"")
"""The content's encoding and type, which are always empty."""

_FIRST, _SECOND = tag(1)[0], tag(2)[0]
_REVISION = tag(6)[0]
_MAX_ENVELOPE_FIELDS = 16


def has_protobuf(gvk: GroupVersionKind) -> bool:
    """Custom resources and Tables have no protobuf form."""
    struct = struct_of(gvk)
    return struct is not None and any(field.number for field in fields_of(struct))


def to_protobuf(obj: Object) -> bytes:
    struct, opening = opening_of(obj["apiVersion"], obj["kind"])
    try:
        message = compiled.write(struct, obj) or WRITER.function(struct)(obj)
    except (AttributeError, TypeError, ValueError):
        # Conforming fills in nulls, or else says which field is wrong.
        gvk = GroupVersionKind.of(obj["apiVersion"], obj["kind"])
        message = WRITER.function(struct)(conform(obj, gvk))
    return b"".join((opening, VARINTS[len(message)], message, TRAILER))


def from_protobuf(data: bytes, expected: GroupVersionKind | None = None) -> Object:
    """The result is conformed. `expected` supplies what the envelope leaves empty."""
    try:
        if expected is None or (message := _usual_content(data, expected)) is None:
            type_meta, message = unwrap(data)
            names = _few_fields(type_meta)
            version = names.get(_FIRST, b"").decode() or (expected.api_version if expected else "")
            kind = names.get(_SECOND, b"").decode() or (expected.kind if expected else "")
        else:
            version, kind = expected.api_version, expected.kind
        struct = known_struct(GroupVersionKind.of(version, kind))
        if (obj := compiled.read(struct, message)) is None:
            # upb's descriptors are slow to import.
            from kubestage.codec.protoreader import read_message

            obj = read_message(struct, message)
        return {"kind": kind, "apiVersion": version} | obj
    except Malformed:
        raise
    except ValueError as error:
        raise Malformed(f"the protobuf message cannot be read: {error}") from None


def skim(data: bytes, gvk: GroupVersionKind, only: frozenset[tuple[str, ...]]) -> Object | None:
    """Some fields of an object of that kind, if there is a quicker way than `from_protobuf`."""
    if not compiled.IN_USE or (message := _usual_content(data, gvk)) is None:
        return None
    obj = compiled.read(known_struct(gvk), message, only)
    return obj and {"kind": gvk.kind, "apiVersion": gvk.api_version} | obj


@lru_cache(maxsize=1024)
def _usual_opening(gvk: GroupVersionKind) -> bytes | None:
    return opening_of(gvk.api_version, gvk.kind)[1] if has_protobuf(gvk) else None


def _usual_content(data: bytes, gvk: GroupVersionKind) -> bytes | None:
    """The object's message, if it is of that kind and wrapped as `to_protobuf` would have it."""
    if (opening := _usual_opening(gvk)) is None or not data.startswith(opening):
        return None
    try:
        size, start = read_varint(data, len(opening))
    except ValueError:
        return None
    return data[start : start + size] if data[start + size :] == TRAILER else None


def unwrap(data: bytes) -> tuple[bytes, bytes]:
    """The messages of the type and of the object. Raises ValueError."""
    if not data.startswith(MAGIC):
        raise ValueError("it does not start with k8s and a zero byte")
    fields = _few_fields(data, len(MAGIC))
    return fields.get(_FIRST, b""), fields.get(_SECOND, b"")


def content_offset(data: bytes) -> int:
    """Where the field that holds the object starts, in what `to_protobuf` wrote."""
    return sum(read_varint(data, len(MAGIC) + 1))


def stamped(data: bytes, api_version: str, kind: str, revision: str) -> bytes | None:
    """With another resourceVersion. None unless it is laid out as `to_protobuf` would have it."""
    opening = opening_of(api_version, kind)[1]
    if not data.startswith(opening):
        return None
    size, start = read_varint(data, len(opening))
    if data[start + size :] != TRAILER or data[start] != _FIRST:
        return None
    metadata_size, metadata = read_varint(data, start + 1)
    at, end = metadata, metadata + metadata_size
    # Only texts come before it.
    while at < end and data[at] < _REVISION:
        at = sum(read_varint(data, at + 1))
    if at >= end or data[at] != _REVISION:
        return None
    after = sum(read_varint(data, at + 1))
    own = delimited(1, data[metadata:at] + delimited(6, revision.encode()) + data[after:end])
    return b"".join((opening, VARINTS[len(own) + start + size - end], own, data[end:]))


@lru_cache(maxsize=1024)
def opening_of(api_version: str, kind: str) -> tuple[str, bytes]:
    """A kind's struct, and its envelope up to the length of the object."""
    gvk = GroupVersionKind.of(api_version, kind)
    if not has_protobuf(gvk):
        raise not_acceptable(f"only the following media types are accepted: {JSON}, {YAML}")
    type_meta = delimited(1, api_version.encode()) + delimited(2, kind.encode())
    return known_struct(gvk), MAGIC + delimited(1, type_meta) + tag(2)


def _few_fields(data: bytes, start: int = 0) -> dict[int, bytes]:
    fields = {}
    for count, (key, value) in enumerate(read_fields(data, start)):
        if count == _MAX_ENVELOPE_FIELDS:
            raise ValueError("its envelope has too many fields")
        fields[key] = value
    return fields
