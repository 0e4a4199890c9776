"""Which encodings of a resource's objects are worth sending with its changes.

A gateway asks a registry to render what a change did not carry. It asks each in turn, so the one
that publishes soon hears of it, and then sends that encoding along for a while.
"""

from time import monotonic
from weakref import WeakKeyDictionary

from kubestage_registry.storage.collection import Collection

_SECONDS = 60.0
_until: WeakKeyDictionary[Collection, dict[str, float]] = WeakKeyDictionary()


def note_demand(collection: Collection, media_type: str) -> None:
    _until.setdefault(collection, {})[media_type] = monotonic() + _SECONDS


def in_demand(collection: Collection) -> set[str]:
    now = monotonic()
    return {media_type for media_type, end in _until.get(collection, {}).items() if now < end}
