"""Refuses, early, an object that defaults would swell beyond anything that can be stored.

An empty container takes three bytes of a request, and fifty times that once it is defaulted.
"""

from collections.abc import Callable

import orjson

from kubestage.api.errors import too_large
from kubestage.api.objects import Object

Accept = Callable[[Object, list[str] | None], Object]

MOST_LISTED_OBJECTS = 250_000
MOST_ADDED_BYTES = 3 << 20
_HARMLESS_BYTES = 32 << 10


def accepted(
    accept: Accept, value: Object, findings: list[str] | None, custom: bool, json: bytes = b""
) -> Object:
    """`json` is the value's text, if that is at hand.

    A custom resource's defaults keep to the same limit by themselves.
    """
    is_short = 0 < len(json) < _HARMLESS_BYTES
    if custom or is_short or len(written := orjson.dumps(value)) < _HARMLESS_BYTES:
        return accept(value, findings)
    # Strings can hold these too, so it is only a reason to count.
    seeming = written.count(b"[{") + written.count(b",{")
    if seeming > MOST_LISTED_OBJECTS and _listed_objects(value) > MOST_LISTED_OBJECTS:
        raise too_large(f"an object's lists may hold {MOST_LISTED_OBJECTS} objects in all")
    obj = accept(value, findings)
    if len(orjson.dumps(obj)) > len(written) + MOST_ADDED_BYTES:
        raise too_large(f"defaults may add {MOST_ADDED_BYTES >> 20} MiB to an object")
    return obj


def _listed_objects(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_listed_objects, value.values()))
    if isinstance(value, list):
        return sum(isinstance(item, dict) + _listed_objects(item) for item in value)
    return 0
