"""Fields are read as the protobuf library reads them, and an object survives being stored."""

from contextlib import suppress

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from kubestage import codec
from kubestage.api.objects import GroupVersionKind
from kubestage.codec import JSON, PROTOBUF, Malformed
from kubestage.codec.envelope import MAGIC, opening_of, stamped
from kubestage.codec.wire import DELIMITED, VARINT, VARINTS, read_fields
from tests.fuzz.objects import KINDS, POD, assert_can_be_stored, small_objects

COVERED = ("kubestage.codec", "kubestage.api")
WORDS = (
    MAGIC,
    VARINTS[-1],
    VARINTS[2**31],
    VARINTS[2**40],
    b"\xff",
    "null",
    "{}",
    "1e1000",
    "List",
)
_GROUP = 3


def seeds():
    for index, gvk in enumerate(KINDS):
        for obj in small_objects(gvk):
            yield (whole := codec.to_protobuf(obj))
            yield bytes([index]) + dict(read_fields(whole, len(MAGIC)))[0x12]


def check(data):
    """Without the magic, the first byte chooses a kind and the rest is put in its envelope."""
    _agrees_with_the_library(data[1:])
    if not data.startswith(MAGIC):
        gvk = KINDS[sum(data[:1]) % len(KINDS)]
        data = opening_of(gvk.api_version, gvk.kind)[1] + VARINTS[len(data[1:])] + data[1:]
    try:
        obj = codec.parse(data, PROTOBUF, POD).value
    except Malformed:
        return
    codec.encode(obj, JSON)
    if (gvk := GroupVersionKind.of(obj["apiVersion"], obj["kind"])) not in KINDS:
        return
    with suppress(Malformed):
        obj = codec.conform(obj, gvk)
    stored = assert_can_be_stored(obj)
    expected = codec.from_protobuf(stored)
    expected["metadata"]["resourceVersion"] = "7"
    assert stamped(stored, obj["apiVersion"], obj["kind"], "7") == codec.to_protobuf(expected)


def _agrees_with_the_library(message):
    try:
        theirs = list(UnknownFieldSet(Empty.FromString(message)))
    except DecodeError:
        with suppress(ValueError):
            list(read_fields(message))
        return
    if any(field.wire_type == _GROUP for field in theirs):
        return
    for (key, value), field in zip(read_fields(message), theirs, strict=True):
        assert (key >> 3, key & 7) == (field.field_number, field.wire_type)
        if field.wire_type == VARINT:
            assert value % 2**64 == field.data
        else:
            assert field.data == (
                value if key & 7 == DELIMITED else int.from_bytes(value, "little")
            )
