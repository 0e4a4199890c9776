"""The main store, and any that `--etcd-servers-overrides` gives to single resources."""

from collections.abc import Mapping
from functools import partial

from kubestage import schema
from kubestage.contracts.rewind import IN_MEMORY, REWIND
from kubestage.flags import FlagError, Settings
from kubestage.runtime import Context
from kubestage_registry.flags import etcd as flags
from kubestage_registry.storage.backend import Backend
from kubestage_registry.storage.cache import Cache, LostRace, split_key
from kubestage_registry.storage.cipher import Cipher
from kubestage_registry.storage.compaction import compact_regularly
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.rewind import rewind


class Stores:
    def __init__(self, main: Cache, overrides: Mapping[str, Cache]) -> None:
        self.main = main
        self.all = list(dict.fromkeys([main, *overrides.values()]))
        self._overrides = overrides

    def start(self, context: Context) -> None:
        if context.settings[flags.SQLITE_FILE] == IN_MEMORY:
            context.handle(REWIND, partial(rewind, self.main))
        context.on_stop(self._leave_metrics)
        for cache in self.all:
            context.background("following etcd", cache.follow)
            context.background("checking etcd", cache.pulse)
            if (interval := context.settings[flags.COMPACTION_INTERVAL]) > 0:
                context.background(
                    "compacting", partial(compact_regularly, cache.backend, interval)
                )

    async def _leave_metrics(self) -> None:
        for cache in self.all:
            for collection in cache.collections.values():
                collection.flaws.leave_metrics()

    def of(self, collection: str) -> Cache:
        return self._overrides.get(collection, self.main)

    def problem(self) -> str | None:
        return next(filter(None, (cache.problem() for cache in self.all)), None)

    async def read(self, path: str) -> Entry | None:
        """A consistent read of a key that is no API object, such as `ranges/servicenodeports`."""
        collection, key = split_key(path)
        await self.main.catch_up()
        return self.main.collection(collection).entries.get(key)

    async def write(self, path: str, data: bytes, expected_revision: int) -> int | None:
        """The new revision, or None if the key's was not the expected one (0 for none)."""
        collection, key = split_key(path)
        entry = Entry(key, data, 0)
        try:
            await self.main.write(self.main.collection(collection), entry, expected_revision)
        except LostRace:
            return None
        return entry.revision


def _overrides(settings: Settings) -> dict[str, tuple[str, ...]]:
    folders = {
        f"{each.group}/{each.plural}": each.storage_prefix for each in schema.all_resources()
    }
    servers = {}
    for override in settings[flags.ETCD_OVERRIDES]:
        resource, _, urls = override.partition("#")
        if not urls or not folders.get(resource):
            why = "is not GROUP/RESOURCE#URL;URL for a stored built-in resource"
            raise FlagError(f"--etcd-servers-overrides: {override!r} {why}")
        servers[folders[resource]] = tuple(urls.split(";"))
    return servers


async def _open_sqlite(context: Context, path: str) -> Backend:
    from kubestage_registry.storage.sqlite import Sqlite

    backend = await Sqlite.open(path)
    context.on_stop(backend.close)
    return backend


async def open_stores(context: Context, cipher: Cipher) -> Stores:
    settings = context.settings
    main, overrides, caches = settings[flags.ETCD_SERVERS], _overrides(settings), {}
    prefix = flags.key_prefix(settings)
    if path := settings[flags.SQLITE_FILE]:
        if main or overrides:
            raise FlagError("--sqlite-file cannot be used with --etcd-servers or its overrides")
        return Stores(Cache("0", await _open_sqlite(context, path), prefix, cipher), {})
    if not main:
        raise FlagError("--etcd-servers is required")

    from kubestage_registry.storage.etcd import Etcd

    for index, urls in enumerate(dict.fromkeys([main, *sorted(overrides.values())])):
        backend = Etcd(urls, settings)
        context.on_stop(backend.close)
        await backend.check(prefix)
        caches[urls] = Cache(str(index), backend, prefix, cipher)
    return Stores(caches[main], {folder: caches[urls] for folder, urls in overrides.items()})
