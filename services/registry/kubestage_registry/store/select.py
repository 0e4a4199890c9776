"""Finding the entries that a selection matches, without holding up other requests."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from kubestage.api.errors import ApiError
from kubestage_registry.served import Selection, Served
from kubestage_registry.storage.collection import Change, Collection
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.pacing import Pacer


class _Index:
    """Keys by the value of one field. It is brought up to date when asked, not at each write."""

    def __init__(self, served: Served) -> None:
        self._served = served
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._values: dict[str, str] = {}
        self._changed = set(served.collection.entries)
        self._updating = asyncio.Lock()
        served.collection.listeners.append(self._forget)

    def _forget(self, change: Change) -> None:
        if (value := self._values.pop(change.key, None)) is not None:
            self._keys[value].discard(change.key)
            if not self._keys[value]:
                del self._keys[value]
        if change.new is None:
            self._changed.discard(change.key)
        else:
            self._changed.add(change.key)

    async def update(self) -> None:
        served, pacer = self._served, Pacer()
        async with self._updating:
            while self._changed:
                key = self._changed.pop()
                try:
                    fields = served.collection.entries[key].facts(served.family).fields
                except ApiError:
                    self._changed.add(key)
                    raise
                value = self._values[key] = fields[served.strategy.indexed_field]
                self._keys[value].add(key)
                if pacer.due():
                    await pacer.pause()

    def keys(self, value: str) -> list[str]:
        return sorted(self._keys.get(value, ()))


_indexes: WeakKeyDictionary[Collection, _Index] = WeakKeyDictionary()


async def candidates(served: Served, selection: Selection) -> tuple[list[Entry], int]:
    """A superset of what matches now, in the order of keys, and the revision that is of."""
    entries, fields = served.collection.entries, selection.fields
    name, indexed = fields.exact("metadata.name"), fields.exact(served.strategy.indexed_field)
    if name is not None and (selection.namespace or not served.resource.namespaced):
        keys = [selection.prefix + name]
    elif indexed is not None:
        if served.collection not in _indexes:
            _indexes[served.collection] = _Index(served)
        await _indexes[served.collection].update()
        keys = _indexes[served.collection].keys(indexed)
    else:
        return served.collection.snapshot(selection.prefix), served.cache.revision
    found = [entries[key] for key in keys if key in entries and key.startswith(selection.prefix)]
    return found, served.cache.revision


async def matching(
    served: Served, selection: Selection, entries: Sequence[Entry], limit: int = 0
) -> tuple[Sequence[Entry], int]:
    """Up to `limit` matches, and how many entries after the last were not looked at."""
    if not selection.filters:
        found = entries[:limit] if limit else entries
        return found, len(entries) - len(found)
    matched: list[Entry] = []
    family, pacer = served.family, Pacer()
    unwanted: object = None
    for position, entry in enumerate(entries, 1):
        if (facts := entry.known) is None or facts.family is not family:
            facts = await served.facts(entry)
        # Neighbours tend to share their labels, which then need to be looked at only once.
        elif facts.labels is unwanted:
            continue
        if selection.matches(facts):
            matched.append(entry)
            if len(matched) == limit:
                return matched, len(entries) - position
        elif not selection.labels.matches(facts.labels):
            unwanted = facts.labels
        if pacer.due():
            await pacer.pause()
    return matched, 0


async def select(served: Served, selection: Selection) -> tuple[Sequence[Entry], int]:
    """Everything in the cache that matches, and the revision that is of."""
    entries, revision = await candidates(served, selection)
    return (await matching(served, selection, entries))[0], revision
