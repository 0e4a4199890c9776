"""An apply gives an object or a 4xx, and applying the same again changes nothing."""

import asyncio

import orjson

from kubestage import codec, schema
from kubestage.api.errors import ApiError
from kubestage.managedfields import FieldManager
from tests.fuzz.objects import POD, pod

COVERED = ("kubestage.managedfields",)
WORDS = ('"name":"a"', '"name":"c",', '"protocol":"UDP",', "null", "{}", "[]", "{},", "1.0", '""')
_MANAGER = FieldManager(POD, {"v1": schema.definitions()[schema.definition_name(POD)]}.get)


def seeds():
    yield orjson.dumps(pod())
    yield '{"metadata":{"finalizers":["a/c"],"labels":{"a":"c"}},"spec":{"containers":null}}'


async def _apply(applied):
    live = await _MANAGER.apply(None, pod(), "first", False)
    for manager, force in (("first", False), ("second", False), ("second", True)):
        try:
            once = codec.conform(await _MANAGER.apply(live, applied, manager, force), POD)
        except ApiError as error:
            assert error.code in (400, 409)
            continue
        twice = codec.conform(await _MANAGER.apply(once, applied, manager, False), POD)
        assert twice["spec"] == once["spec"]


def check(data):
    try:
        value = codec.parse(data, codec.JSON).value
    except codec.Malformed:
        return
    if isinstance(value, dict):
        asyncio.run(_apply(value | {"apiVersion": "v1", "kind": "Pod"}))
