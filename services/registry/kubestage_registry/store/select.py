"""Finding the entries that a selection matches, without holding up other requests."""

from collections.abc import Sequence
from contextlib import suppress

from kubestage.api.errors import ApiError
from kubestage.offloop import Pacer
from kubestage_registry.served import Selection, Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.index import Index, by_field, by_label

_WORTH_AN_INDEX = 500


def _index_for(served: Served, selection: Selection) -> tuple[Index, str] | None:
    """And the value to look up in it."""
    field = served.strategy.indexed_field
    if (value := selection.fields.exact(field)) is not None:
        return by_field(served, field), value
    for label in (each.key for each in selection.labels.requirements):
        if (value := selection.labels.exact(label)) is not None:
            return by_label(served, label), value
    return None


async def candidates(served: Served, selection: Selection) -> tuple[list[Entry], int]:
    """A superset of what matches now, in the order of keys, and the revision that is of."""
    collection, prefix, keys = served.collection, selection.prefix, None
    name = selection.fields.exact("metadata.name")
    if name is not None and (selection.namespace or not served.resource.namespaced):
        keys = {prefix + name} if prefix + name in collection.entries else set()
    elif selection.filters and (in_range := collection.count(prefix)) > _WORTH_AN_INDEX:
        if indexed := _index_for(served, selection):
            # An object that cannot be read fails only the lists that would hold it.
            with suppress(ApiError):
                keys = await indexed[0].keys(served, indexed[1])
        # Sorting most of the keys would take longer than reading them all in order.
        keys = None if keys is None or len(keys) > in_range // 4 else keys
    if keys is None:
        return collection.snapshot(prefix), served.cache.revision
    found = [collection.entries[key] for key in sorted(keys) if key.startswith(prefix)]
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
        if (facts := entry.known or entry.outlined) is None or facts.family is not family:
            facts = await served.selectable(entry)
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
