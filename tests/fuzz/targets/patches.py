"""A patch of any type gives an object or a 4xx, and changes neither of its inputs."""

from functools import partial

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.api.objects import clone
from kubestage.codec import JSON, Malformed
from kubestage.patch import json_patch, merge_patch, strategic_merge_patch
from tests.fuzz.objects import POD, pod

COVERED = ("kubestage.patch",)
WORDS = (
    *(f'"$patch":"{how}",' for how in ("delete", "replace", "merge")),
    *(f'"op":"{op}",' for op in ("add", "remove", "replace", "move", "copy", "test")),
    *('"$retainKeys":[],', "$setElementOrder/", "$deleteFromPrimitiveList/", '"name":"a",'),
    *('"from":"",', "/-", "/-1", "/0", "~1", "null", "{}", "[]", "[[]]", "0", "false", '""'),
)
_POD = pod()


def seeds():
    containers = [{"name": "b", "$patch": "delete"}, {"name": "a", "env": [{"name": "B"}]}]
    order = {"$setElementOrder/containers": [{"name": "c"}, {"name": "a"}]}
    volume = {"name": "v", "$retainKeys": ["name", "secret"], "secret": {}}
    patches = (
        {"spec": {"containers": containers} | order},
        {"spec": {"volumes": [volume], "containers": [{"$patch": "replace"}]}},
        {"metadata": {"$deleteFromPrimitiveList/finalizers": ["a/a"], "labels": {"a": None}}},
        {"metadata": {"$setElementOrder/finalizers": ["c", "a/a"], "finalizers": ["c"]}},
        [
            {"op": "copy", "from": "/metadata", "path": "/spec/containers/-"},
            {"op": "move", "from": "/spec/containers/0", "path": "/spec/a"},
        ],
        [{"op": "test", "path": "/kind", "value": "Pod"}, {"op": "remove", "path": "/spec"}],
        [{"op": "replace", "path": "", "value": {}}, {"op": "add", "path": "/a", "value": 1}],
    )
    return map(orjson.dumps, patches)


def check(data):
    try:
        patch = codec.parse(data, JSON).value
    except Malformed:
        return
    sent = clone(patch)
    for apply in (json_patch, merge_patch, partial(strategic_merge_patch, gvk=POD)):
        try:
            patched = apply(_POD, patch)
        except ApiError as error:
            assert 400 <= error.code < 500
        else:
            assert isinstance(patched, dict)
            if apply is merge_patch:
                assert merge_patch(patched, patch) == patched
        assert (_POD, patch) == (pod(), sent)
