"""Two `fieldsV1` are refused or read, and combine as the sets of their paths do."""

import orjson

from kubestage import codec
from kubestage.codec import JSON, Malformed
from kubestage.managedfields import fieldset

COVERED = ("kubestage.managedfields",)
WORDS = (
    '".":{},',
    '"f:a":{},',
    '"f:a":{',
    '"k:{\\"a\\":1}":',
    '"v:1":',
    '"v:[',
    '"i:0":',
    "{}",
    "}",
)


def seeds():
    one = {"f:a": {".": {}, "f:b": {}}, 'k:{"a":1,"b":"x"}': {"f:a": {}}, 'v:"x"': {}}
    yield orjson.dumps([one, {"f:a": {"f:b": {"f:c": {}}}, "i:1": {}, 'v: "x"': {}, "z:": 1}])
    yield orjson.dumps([one, one | {"f:a": {}}])


def _paths(fields):
    return set(fieldset.paths(fields))


def check(data):
    try:
        value = codec.parse(data, JSON).value
        one, other = map(fieldset.normalized, value if isinstance(value, list) else ())
    except (Malformed, ValueError):
        return
    assert fieldset.normalized(one) == one
    ours, theirs = _paths(one), _paths(other)
    assert _paths(fieldset.union(one, other)) == ours | theirs
    assert _paths(fieldset.intersection(one, other)) == ours & theirs
    assert _paths(fieldset.difference(one, other)) == ours - theirs
    assert all(map(fieldset.describe, ours))
