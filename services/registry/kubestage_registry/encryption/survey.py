"""Counts stored objects by their key, and seals them again with the newest.

It works on the stored bytes, below admission and validation: an object that a webhook or a newer
rule would refuse needs its key changed too.
"""

from collections import Counter
from contextlib import suppress

from kubestage.api.errors import ApiError
from kubestage.pb.sealing_pb2 import KeyCount, KeysInUse, KeysRequest, SurveyPage, SurveyRequest
from kubestage_registry.encryption.keyring import Keyring
from kubestage_registry.storage.backend import Record, prefix_end
from kubestage_registry.storage.cache import LostRace
from kubestage_registry.storage.cipher import key_name
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.stores import Stores

_PAGE = 100


class Survey:
    def __init__(self, stores: Stores, keyring: Keyring, event_ttl: int) -> None:
        self._stores = stores
        self._keyring = keyring
        self._event_ttl = event_ttl

    async def describe_keys(self, request: KeysRequest) -> KeysInUse:
        return KeysInUse(rules=self._keyring.describe())

    async def _concerned(self) -> dict[str, Collection]:
        """By folder, in the store's order."""
        found = {}
        for cache in self._stores.all:
            await cache.catch_up()
            for name, each in cache.collections.items():
                is_concerned = self._keyring.protects(name) or each.flaws.sealed
                if is_concerned and each.entries and self._stores.of(name) is cache:
                    found[f"{name}/"] = each
        return dict(sorted(found.items()))

    async def page(self, request: SurveyRequest) -> SurveyPage:
        concerned = await self._concerned()
        page = SurveyPage(total=sum(len(each.entries) for each in concerned.values()))
        left = [folder for folder in concerned if prefix_end(folder) > request.start]
        if not left:
            return page
        collection = concerned[folder := left[0]]
        cache = self._stores.of(collection.name)
        start, end = cache.prefix + max(folder, request.start), cache.prefix + prefix_end(folder)
        stored = await cache.backend.range(start, end, 0, _PAGE)
        counts: Counter[tuple[str, KeyCount.State]] = Counter()
        for record in stored.records:
            key, (state, data) = key_name(record.value or b""), await self._open(collection, record)
            if state == KeyCount.OLD and request.rewrite:
                # If another write came first, it has sealed the object, or deleted it.
                with suppress(LostRace):
                    await self._rewrite(collection, record, data)
                    page.rewritten += 1
            counts[key, state] += 1
        for (key, state), objects in counts.items():
            page.counts.add(resource=collection.name, key=key, state=state, objects=objects)
        if stored.more:
            page.next = stored.records[-1].key.removeprefix(cache.prefix) + "\0"
        elif left[1:]:
            page.next = left[1]
        return page

    async def _open(self, collection: Collection, record: Record) -> tuple[KeyCount.State, bytes]:
        try:
            data, is_old = await self._keyring.open(
                collection.name, record.key, record.value or b""
            )
        except ApiError:
            return KeyCount.UNREADABLE, b""
        return KeyCount.OLD if is_old else KeyCount.CURRENT, data

    async def _rewrite(self, collection: Collection, record: Record, data: bytes) -> None:
        cache = self._stores.of(collection.name)
        entry = Entry(record.key.removeprefix(f"{cache.prefix}{collection.name}/"), data, 0)
        ttl = self._event_ttl if collection.name == "events" else 0
        await cache.write(collection, entry, record.revision, ttl)
