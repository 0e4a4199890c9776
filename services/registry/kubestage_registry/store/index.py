"""Keys by the value of one field or label. An index is brought up to date when it is asked."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from weakref import WeakKeyDictionary, ref

from kubestage.offloop import Pacer
from kubestage_registry.served import Served
from kubestage_registry.storage.collection import Change, Collection
from kubestage_registry.storage.entry import Facts

# Clients choose which labels to select by, and each index costs memory and a step in every write.
_MOST_INDEXES = 8

Read = Callable[[Facts], str | None]


class Index:
    def __init__(self, served: Served, read: Read) -> None:
        self.family = ref(served.family)
        self.users = 0
        self._read = read
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._values: dict[str, str] = {}
        self._changed = set(served.collection.entries)
        self._updating = asyncio.Lock()

    def forget(self, change: Change) -> None:
        if (value := self._values.pop(change.key, None)) is not None:
            self._keys[value].discard(change.key)
            if not self._keys[value]:
                del self._keys[value]
        if change.new is None:
            self._changed.discard(change.key)
        else:
            self._changed.add(change.key)

    async def keys(self, served: Served, value: str) -> set[str]:
        """True until the caller next awaits."""
        self.users += 1
        try:
            async with self._updating:
                await self._update(served)
        finally:
            self.users -= 1
        return self._keys.get(value) or set()

    async def _update(self, served: Served) -> None:
        entries, pacer = served.collection.entries, Pacer()
        while self._changed:
            key = self._changed.pop()
            try:
                facts = await served.selectable(entry := entries[key])
            except BaseException:
                if key in entries:
                    self._changed.add(key)
                raise
            if entries.get(key) is entry and (value := self._read(facts)) is not None:
                self._values[key] = value
                self._keys[value].add(key)
            if pacer.due():
                await pacer.pause()
        # A set keeps the room that it once needed, and looks through it all to pop one key.
        self._changed = set()


_indexes: WeakKeyDictionary[Collection, dict[tuple[str, str], Index]] = WeakKeyDictionary()


def _index(served: Served, name: tuple[str, str], read: Read) -> Index:
    collection = served.collection
    indexes = _indexes.setdefault(collection, {})
    index = indexes.pop(name, None)
    if index is not None and index.family() is not served.family:
        indexes["outdated", str(id(index))], index = index, None
    if index is None:
        index = Index(served, read)
        collection.listeners.append(index.forget)
    unused = [each for each, other in indexes.items() if not other.users]
    for oldest in unused[: max(0, len(indexes) + 1 - _MOST_INDEXES)]:
        collection.listeners.remove(indexes.pop(oldest).forget)
    indexes[name] = index
    return index


def by_field(served: Served, field: str) -> Index:
    position = served.family.field_names.index(field)
    return _index(served, ("field", field), lambda facts: facts.field_values[position])


def by_label(served: Served, label: str) -> Index:
    return _index(served, ("label", label), lambda facts: facts.labels.get(label))
