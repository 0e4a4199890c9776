"""Finds the changes that a narrow watch has missed.

When every kubelet reconnects at once, each must not read the whole history for its own few changes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from kubestage.api.selectors import Selector
from kubestage_registry.served import Served
from kubestage_registry.storage.collection import Change

# An index keeps its changes alive, so it lasts only as long as a crowd does.
_KEPT_SECONDS = 1.0
_NAME, _NAMESPACE = "metadata.name", "metadata.namespace"


class _Index:
    """Of the changes in (since, until], by one field's value before and after each."""

    def __init__(self, served: Served, field: str) -> None:
        self._served = served
        self._field = field
        self._since = self._until = served.collection.last_change
        self._changes: defaultdict[str | None, list[Change]] = defaultdict(list)

    def _values(self, change: Change) -> set[str] | set[None]:
        """None if it would take decoding to tell."""
        namespace, _, name = change.key.rpartition("/")
        if self._field in (_NAME, _NAMESPACE):
            return {name if self._field == _NAME else namespace}
        values = set()
        for entry in filter(None, (change.old, change.new)):
            if (facts := entry.at_hand(self._served.family)) is None:
                return {None}
            values.add(facts.fields.get(self._field, ""))
        return values

    def _add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            for value in self._values(change):
                self._changes[value].append(change)

    def since(self, revision: int, value: str) -> list[Change]:
        collection = self._served.collection
        if revision < collection.floor:
            raise collection.too_old(revision)
        self._add(collection.changes_since(max(self._until, collection.floor)))
        self._until = collection.last_change
        if revision < self._since:
            earlier = collection.changes_since(revision)
            self._add(each for each in earlier if each.revision <= self._since)
            self._since = revision
        found = (*self._changes.get(value, ()), *self._changes.get(None, ()))
        return sorted((c for c in found if c.revision > revision), key=attrgetter("revision"))


class Missed:
    def __init__(self) -> None:
        self._indexes: dict[tuple[int, int, str], tuple[_Index, object]] = {}

    def since(self, served: Served, fields: Selector, revision: int) -> list[Change]:
        """All that could match, and maybe others. Raises a 410 if some are forgotten."""
        narrowing = (_NAME, served.strategy.indexed_field, _NAMESPACE)
        fixed = ((field, fields.exact(field)) for field in narrowing)
        field, value = next((each for each in fixed if each[1] is not None), ("", None))
        if value is None or served.collection.last_change <= revision:
            return served.collection.changes_since(revision)
        # A store that was restored uses its revisions again, in another history.
        history = served.cache.history
        if (key := (id(served), id(history), field)) not in self._indexes:
            self._indexes[key] = _Index(served, field), history
            asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._indexes.pop, key)
        return self._indexes[key][0].since(revision, value)
