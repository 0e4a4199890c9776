"""Decrypts what could not be when it arrived. The cache itself never waits for a KMS plugin."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from kubestage.api.errors import ApiError
from kubestage_registry.storage.cipher import Cipher
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable

_RETRY_SECONDS = 1.0
_RETRIES_A_SECOND = 1000

Sealed = tuple[Collection, Entry]


class Unsealing:
    def __init__(
        self,
        cipher: Cipher,
        prefix: str,
        collections: Mapping[str, Collection],
        on_outcome: Callable[[], None],
    ) -> None:
        self._cipher = cipher
        self._prefix = prefix
        self._collections = collections
        self._on_outcome = on_outcome

    async def unseal(self, collection: Collection, entry: Entry) -> None:
        """Raises Unreadable."""
        key = f"{self._prefix}{collection.name}/{entry.key}"
        try:
            data, _ = await self._cipher.open(collection.name, key, entry.data)
        except ApiError as error:
            if not entry.sealed:
                return
            if entry.home is not None:
                entry.home.note(entry.key, error.message)
            raise Unreadable(error) from None
        # Another caller may have been first.
        if entry.sealed:
            entry.data, entry.sealed = data, False
            collection.tell_opened(entry)
            self._on_outcome()

    async def try_each(self, sealed: Iterable[Sealed]) -> None:
        for collection, entry in sealed:
            if entry.sealed:
                with suppress(Unreadable):
                    await self.unseal(collection, entry)
                await asyncio.sleep(0)
        self._on_outcome()

    def remaining(self) -> list[Sealed]:
        collections = self._collections.values()
        return [(each, each.entries[key]) for each in collections for key in each.flaws.sealed]

    async def keep_trying(self) -> None:
        """A key may be added, or a KMS plugin come back."""
        while True:
            if sealed := self.remaining():
                await self.try_each(sealed)
            await asyncio.sleep(_RETRY_SECONDS + len(sealed) / _RETRIES_A_SECOND)
