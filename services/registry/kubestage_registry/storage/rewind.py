"""Takes a store back to an earlier state by ordinary writes, which every cache and watch sees."""

import asyncio
from contextlib import aclosing, suppress

from kubestage.pb.mirror_pb2 import Revision
from kubestage_registry.storage.backend import Backend, Overtaken, Record, prefix_end
from kubestage_registry.storage.cache import Cache


async def rewind(cache: Cache, target: Revision) -> Revision:
    backend, seen = cache.backend, target.revision
    if seen and seen < await backend.revision():
        start, end = cache.prefix, prefix_end(cache.prefix)
        page = await backend.range(start, end, seen, 0)
        wanted = {record.key: record.value for record in page.records}
        # Controllers may write meanwhile, so this goes on until it has seen its own last write.
        async with aclosing(backend.watch(start, end, seen)) as watch:
            latest: dict[str, Record] = {}
            async for events in watch:
                latest |= {record.key: record for record in events.records}
                if events.revision < await backend.revision():
                    continue
                wrong = [each for each in latest.values() if each.value != wanted.get(each.key)]
                if not wrong:
                    break
                await asyncio.gather(
                    *(_undo(backend, each, wanted.get(each.key)) for each in wrong)
                )
    await cache.catch_up()
    return Revision(revision=cache.revision)


async def _undo(backend: Backend, change: Record, value: bytes | None) -> None:
    with suppress(Overtaken):
        await backend.commit(change.key, value, 0 if change.value is None else change.revision)
