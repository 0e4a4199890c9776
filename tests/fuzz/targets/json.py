"""JSON reads as the standard library reads it, and what conforms to a kind can be stored."""

import json

import orjson

from kubestage import codec
from kubestage.codec import JSON, Malformed
from tests.fuzz.objects import KINDS, assert_can_be_stored, small_objects

COVERED = ("kubestage.codec", "kubestage.api")
WORDS = (
    *("null", "true", "{}", "[]", '""', '"a":1,', "1e400", "-0", "1.0", "9223372036854775808"),
    *("\\ud800", "\\u003a", "\ufeff", '"metadata":', '"spec":', '"items":', "1e1000", "1Ki"),
    *('"0001-01-01T00:00:00Z"', "+23:59", '"additionalProperties":', '"dependencies":'),
)


def seeds():
    for index, gvk in enumerate(KINDS):
        yield from (bytes([index]) + orjson.dumps(obj) for obj in small_objects(gvk))
    yield '\0{"spec":{"containers":[{"name":"a"}]},"spec":{"containers":[{"image":"b"},null]}}'


def check(data):
    """The first byte chooses the kind."""
    gvk, body = KINDS[sum(data[:1]) % len(KINDS)], data[1:]
    try:
        parsed = codec.parse(body, JSON)
    except Malformed:
        return
    if not parsed.warnings:
        assert parsed.value == json.loads(body, parse_int=_exact_to_64_bits)
    if not isinstance(value := codec.parse(body, JSON, gvk).value, dict):
        return
    try:
        obj = codec.conform(value | {"apiVersion": gvk.api_version, "kind": gvk.kind}, gvk, [])
    except Malformed:
        return
    unknown = []
    codec.conform(obj, gvk, unknown)
    assert not unknown
    assert_can_be_stored(obj)


def _exact_to_64_bits(text):
    return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**63 else float(text)
