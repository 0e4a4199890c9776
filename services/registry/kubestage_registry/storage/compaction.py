"""Drops the store's old history, taking turns with other replicas and with kube-apiserver."""

import asyncio
from contextlib import suppress

from kubestage_registry.storage.backend import Backend, Overtaken

# Whoever writes this key first in an interval compacts. kube-apiserver uses it in the same way.
_TURN_KEY = "compact_rev_key"


async def compact_regularly(backend: Backend, interval: float) -> None:
    while True:
        before = await backend.range(_TURN_KEY, _TURN_KEY + "\0", 0, 1)
        last_turn = before.records[0].revision if before.records else 0
        await asyncio.sleep(interval)
        with suppress(Overtaken):
            await backend.commit(_TURN_KEY, str(before.revision).encode(), last_turn)
            await backend.compact(before.revision)
