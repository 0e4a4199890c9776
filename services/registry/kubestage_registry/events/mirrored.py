"""What one mirror is told of a collection. A value that cannot be read is named, not fatal."""

from collections.abc import Iterable, Sequence

from kubestage.offloop import Pacer
from kubestage.pb import mirror_pb2 as pb
from kubestage_registry.requests.rendering import PLAIN_JSON, render_entries
from kubestage_registry.served import Selection, Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable

News = tuple[str, Entry | Unreadable | None]
"""A key and what it holds now. None: nothing that the mirror selects."""


class Mirrored:
    def __init__(
        self, served: Served, selection: Selection, takes_unreadable: bool, only: Sequence[str] = ()
    ) -> None:
        paths = {tuple(path.split(".")) for path in only}
        self._takes_outlines = bool(paths) and paths <= served.family.outline_paths
        self._served = served
        self._selection = selection
        self._takes_unreadable = takes_unreadable
        self._unreadable: set[str] = set()
        self._openings = served.collection.openings

    @property
    def has_opened(self) -> bool:
        """Whether something that was told as unreadable may have been decrypted since."""
        return bool(self._unreadable) and self._openings != self._served.collection.openings

    async def everything(self) -> list[News]:
        """As of this call."""
        collection = self._served.collection
        self._unreadable, self._openings = set(), collection.openings
        entries = collection.snapshot(self._selection.prefix)
        return await self._news((entry.key, None, entry) for entry in entries)

    async def since(self, revision: int) -> list[News]:
        """As of this call. Only a key's last state is told, so a value since mended is not met."""
        collection = self._served.collection
        before: dict[str, Entry | None] = {}
        for change in collection.changes_since(revision):
            if change.key and change.key.startswith(self._selection.prefix):
                before.setdefault(change.key, change.old)
        if self.has_opened:
            before = dict.fromkeys(self._unreadable - collection.flaws.sealed) | before
        self._openings = collection.openings
        return await self._news([(k, old, collection.entries.get(k)) for k, old in before.items()])

    async def _news(self, changes: Iterable[tuple[str, Entry | None, Entry | None]]) -> list[News]:
        news: list[News] = []
        pacer = Pacer()
        for key, old, new in changes:
            now = await self._judge(new)
            if now is not None or key in self._unreadable or await self._may_have_held(old):
                news.append((key, now))
            if not isinstance(now, Unreadable):
                self._unreadable.discard(key)
            elif self._takes_unreadable:
                self._unreadable.add(key)
            else:
                # Such a caller would take it to be gone.
                raise now
            if pacer.due():
                await pacer.pause()
        return news

    async def _may_have_held(self, entry: Entry | None) -> bool:
        return entry is not None and not (self._selection.filters and not await self._judge(entry))

    async def _judge(self, entry: Entry | None) -> Entry | Unreadable | None:
        if entry is None:
            return None
        served = self._served
        try:
            # To wait for a KMS plugin would hold up every mirror on the stream.
            read = served.selectable if self._takes_outlines else served.facts
            facts = entry.facts(served.family) if entry.sealed else await read(entry)
        except Unreadable as error:
            return error
        return entry if not self._selection.filters or self._selection.matches(facts) else None

    async def items(self, news: Sequence[News]) -> list[pb.Item]:
        present = [now for _, now in news if isinstance(now, Entry)]
        if self._takes_outlines:
            rendered = iter([self._served.outline(entry).json for entry in present])
        else:
            rendered = iter(await render_entries(self._served, present, PLAIN_JSON))
        items = []
        for key, now in news:
            namespace, name = self._served.place(key)
            obj = next(rendered) if isinstance(now, Entry) else b""
            unreadable = isinstance(now, Unreadable)
            items.append(pb.Item(namespace=namespace, name=name, object=obj, unreadable=unreadable))
        return items
