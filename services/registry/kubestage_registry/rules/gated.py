"""Fields of features that are off. `gatedfields.py` lists them.

A write loses them, unless the stored object uses the feature already: an etcd may have been
written by a kube-apiserver with the gate on.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kubestage.api.objects import Object
from kubestage.flags.gates import USUAL, Gates
from kubestage_registry.strategy import Write


class Feature(NamedTuple):
    drop: Callable[[Object], None]
    is_used: Callable[[Object], bool]


def holders(obj: Object, steps: list[str]) -> list[Object]:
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
            for holder in holders(obj, steps):
                holder.pop(key, None)

    def is_used(obj: Object) -> bool:
        return any(key in holder for steps, key in places for holder in holders(obj, steps))

    return Feature(drop, is_used)


def never_kept(feature: Feature) -> Feature:
    """For the few that the reference drops from a stored object too."""
    return Feature(feature.drop, lambda _: False)


class Gated:
    """An object's features, as the `prepare` hooks of its strategy."""

    def __init__(self, *features: Feature, **by_gate: Feature | Sequence[Feature]) -> None:
        """Those without a gate's name are always off."""
        self._features = features
        self._by_gate = {
            gate: (each,) if isinstance(each, Feature) else each for gate, each in by_gate.items()
        }
        self._off = lru_cache(8)(self._find_off)

    def _find_off(self, gates: Gates) -> list[Feature]:
        off = (features for gate, features in self._by_gate.items() if not gates[gate])
        return [*self._features, *(feature for features in off for feature in features)]

    def on_create(self, new: Object, write: Write | None = None) -> None:
        for feature in self._off(write.gates if write else USUAL):
            feature.drop(new)

    def on_update(self, new: Object, old: Object, write: Write | None = None) -> None:
        for feature in self._off(write.gates if write else USUAL):
            if not feature.is_used(old):
                feature.drop(new)
