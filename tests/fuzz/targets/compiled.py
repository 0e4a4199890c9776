"""The compiled codec stays within its memory, and agrees with the interpreted one."""

from contextlib import suppress

import orjson

from kubestage.codec import compiled
from kubestage.codec.protowriter import WRITER
from kubestage.schema.structs import struct_of
from tests.codec.twins import conforms_alike, reads_alike, writes_alike
from tests.fuzz.objects import KINDS, small_objects
from tests.fuzz.targets.protobuf import WORDS

__all__ = ["COVERED", "SANITIZED", "WORDS", "check", "seeds"]

COVERED = ("kubestage.codec",)
SANITIZED = True


def seeds():
    for index, gvk in enumerate(KINDS):
        for obj in small_objects(gvk):
            yield bytes([index]) + WRITER.function(struct_of(gvk))(obj)
            yield bytes([index]) + orjson.dumps(obj)


def check(data):
    """The first byte chooses a kind, and the rest is its message or its JSON."""
    struct, rest = struct_of(KINDS[sum(data[:1]) % len(KINDS)]), data[1:]
    value = compiled.read(struct, rest) if reads_alike(struct, rest) else None
    with suppress(orjson.JSONDecodeError):
        value = value or orjson.loads(rest)
    # orjson cannot write the comparison of one that is deeper.
    if rest.count(b"[") + rest.count(b"{") < 200:
        conforms_alike(struct, value)
        writes_alike(struct, value)
