"""Fields of features that are off in this release.

A write loses them, unless the stored object uses the feature already: an etcd may have been
written by a kube-apiserver with the gate on.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kubestage.api.objects import Object


class Feature(NamedTuple):
    drop: Callable[[Object], None]
    is_used: Callable[[Object], bool]


def _holders(obj: Object, steps: list[str]) -> list[Object]:
    level: list[Any] = [obj]
    for step in steps:
        if step == "*":
            level = [x for each in level for x in (each.values() if type(each) is dict else each)]
        elif not (level := [part for each in level if (part := each.get(step))]):
            break
    return level


def fields_at(*paths: str) -> Feature:
    """The feature with the fields at these dotted paths. `*` is each item of a list or a map."""
    places = [(steps, key) for *steps, key in (path.split(".") for path in paths)]

    def drop(obj: Object) -> None:
        for steps, key in places:
            for holder in _holders(obj, steps):
                holder.pop(key, None)

    def is_used(obj: Object) -> bool:
        return any(key in holder for steps, key in places for holder in _holders(obj, steps))

    return Feature(drop, is_used)


def never_kept(feature: Feature) -> Feature:
    """For the few that the reference drops from a stored object too."""
    return Feature(feature.drop, lambda _: False)


class Gated:
    """An object's features, as the `prepare` hooks of its strategy."""

    def __init__(self, *features: Feature) -> None:
        self._features = features

    def on_create(self, new: Object, *_: object) -> None:
        for feature in self._features:
            feature.drop(new)

    def on_update(self, new: Object, old: Object, *_: object) -> None:
        for feature in self._features:
            if not feature.is_used(old):
                feature.drop(new)
