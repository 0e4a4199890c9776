"""A collection's changes that the cache has forgotten, from the store's own history."""

import time
from contextlib import aclosing

from kubestage_registry.storage.backend import Compacted, prefix_end
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Change, Collection
from kubestage_registry.storage.entry import Entry

_MOST_BYTES = 256 << 20


async def recalled(cache: Cache, collection: Collection, after: int, until: int) -> list[Change]:
    """Those in (after, until]. Raises a 410 if they are compacted, or too many to hold."""
    folder = f"{cache.prefix}{collection.name}/"
    changes: list[Change] = []
    latest: dict[str, Entry | None] = {}
    size = 0
    try:
        async with aclosing(cache.backend.past(folder, prefix_end(folder), after, until)) as past:
            async for record in past:
                if (size := size + len(record.value or b"")) > _MOST_BYTES:
                    raise collection.too_old(after)
                if record.key not in latest:
                    page = await cache.backend.range(record.key, record.key + "\0", after, 1)
                    latest[record.key] = (
                        await cache.entry_of(page.records[0]) if page.records else None
                    )
                new = None if record.value is None else await cache.entry_of(record)
                key, old = record.key.removeprefix(folder), latest[record.key]
                changes.append(Change(record.revision, key, old, new, time.monotonic()))
                latest[record.key] = new
    except Compacted:
        raise collection.too_old(after) from None
    return changes
