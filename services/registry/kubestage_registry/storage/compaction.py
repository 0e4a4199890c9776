"""Drops the store's old history, taking turns with other replicas and with kube-apiserver."""

import asyncio
import logging
from contextlib import suppress

from kubestage_registry.storage.backend import Backend, Denied, Overtaken

log = logging.getLogger(__name__)

# Whoever writes this key first in an interval compacts. kube-apiserver uses it in the same way.
_TURN_KEY = "compact_rev_key"


async def compact_regularly(backend: Backend, interval: float) -> None:
    while True:
        try:
            await _take_turn(backend, interval)
        except Denied:
            # Compaction is of every key, so a user who is limited to some leaves it to others.
            log.warning(
                "etcd's history is not being dropped: let this user read and write the key %s, "
                "or have etcd compact itself and set --etcd-compaction-interval=0",
                _TURN_KEY,
            )
            await asyncio.sleep(interval)


async def _take_turn(backend: Backend, interval: float) -> None:
    before = await backend.range(_TURN_KEY, _TURN_KEY + "\0", 0, 1)
    last_turn = before.records[0].revision if before.records else 0
    await asyncio.sleep(interval)
    with suppress(Overtaken):
        await backend.commit(_TURN_KEY, str(before.revision).encode(), last_turn)
        await backend.compact(before.revision)
