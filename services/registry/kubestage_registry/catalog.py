"""Everything that is served now."""

import asyncio
import hashlib
from collections.abc import Iterator

import msgspec
import orjson

from kubestage.api.errors import no_such_path, unavailable
from kubestage.api.objects import GroupResource
from kubestage.catalog import as_message
from kubestage.pb import registry_pb2 as pb
from kubestage_registry.family import Family
from kubestage_registry.schemas import add_schemas
from kubestage_registry.served import Neighbours, Served
from kubestage_registry.storage.flaws import Unreadable
from kubestage_registry.storage.missingkeys import DEFINITIONS
from kubestage_registry.storage.stores import Stores

# For the last events of what was withdrawn, which may still be on their way out.
_REMEMBER_SECONDS = 15.0

Name = tuple[str, str, str]
"""A group, a version and a plural."""


class Catalog:
    def __init__(self, stores: Stores) -> None:
        self.neighbours = Neighbours(self.of_collection)
        self.unreadable: set[GroupResource] = set()
        """Resources whose definitions cannot be read. They are neither served nor absent."""
        self.publications = 0
        """While it stays the same, nothing new is served."""
        self._stores = stores
        self._served: dict[Name, Served] = {}
        self._families: dict[GroupResource, Family] = {}
        self._known: dict[Name, Served] = {}
        self._by_collection: dict[str, Served] = {}
        self._tag = ""

    def __iter__(self) -> Iterator[Served]:
        return iter(self._served.values())

    def get(self, group: str, version: str, plural: str) -> Served | None:
        return self._served.get((group, version, plural))

    async def find(self, group: str, version: str, plural: str) -> Served:
        if (served := self.get(group, version, plural)) is None:
            # Its definition may have been written through another replica a moment ago.
            await self._stores.main.catch_up()
            if (name := GroupResource(group, plural)) in self.unreadable:
                await self._require_definition(name)
            if (served := self.get(group, version, plural)) is None:
                raise no_such_path()
        return served

    async def _require_definition(self, name: GroupResource) -> None:
        """Decrypting it, which may only be a matter of waiting, has it published."""
        definitions, why = self._by_collection[DEFINITIONS], "it is not valid"
        try:
            if entry := definitions.collection.entries.get(str(name)):
                await definitions.facts(entry)
        except Unreadable as error:
            why = error.message
        if name in self.unreadable:
            raise unavailable(f"the definition of {name} cannot be read: {why}")

    def mark(self, name: GroupResource, *, unreadable: bool) -> None:
        if unreadable != (name in self.unreadable):
            self.unreadable ^= {name}
            self._tag = ""

    def known(self, group: str, version: str, plural: str) -> Served | None:
        """Whether or not it is served now. With no version, the one that the cache holds."""
        if version:
            return self._known.get((group, version, plural))
        family = self._families.get(GroupResource(group, plural))
        return self._by_collection[family.collection] if family else None

    def of_collection(self, name: str) -> Served | None:
        return self._by_collection.get(name)

    def publish(self, family: Family) -> None:
        name = family.stored.resource.group_resource
        if (previous := self._families.get(name)) is not None:
            if not previous.stored.resource.custom:
                return
            self._remove(previous, end_watches=previous.tag != family.tag)
        cache = self._stores.of(family.collection)
        for version in family.versions.values():
            served = Served(family, version, cache, neighbours=self.neighbours)
            self._known[version.resource.gvr] = served
            self._families[version.resource.group_resource] = family
            if version.served:
                self._served[version.resource.gvr] = served
        self._by_collection[family.collection] = self._known[family.stored.resource.gvr]
        self.publications += 1
        self._tag = ""

    def withdraw(self, group: str, plural: str) -> None:
        family = self._families.get(GroupResource(group, plural))
        if family is not None and family.stored.resource.custom:
            self._remove(family, end_watches=True)

    def _remove(self, family: Family, end_watches: bool) -> None:
        del self._families[family.stored.resource.group_resource]
        for version in family.versions.values():
            self._served.pop(version.resource.gvr, None)
        self._tag = ""
        cache = self._stores.main
        if end_watches:
            cache.collection(family.collection).mark_redefined(max(cache.applying, cache.revision))
        asyncio.get_running_loop().call_later(_REMEMBER_SECONDS, self._forget, family)

    def _forget(self, family: Family) -> None:
        for name in (version.resource.gvr for version in family.versions.values()):
            if name in self._known and self._known[name].family is family:
                del self._known[name]
        collection = self._stores.main.collection(family.collection)
        collection.forget(family)
        last = self._by_collection.get(family.collection)
        if last is not None and last.family is family:
            del self._by_collection[family.collection]
            collection.forget_history()

    async def describe(self, request: pb.CatalogRequest) -> pb.Catalog:
        await self._stores.main.catch_up()
        if self._tag and self._tag == request.known_tag:
            return pb.Catalog(tag=self._tag)
        ordered = [self._served[name] for name in sorted(self._served)]
        resources = msgspec.json.encode([each.resource for each in ordered])
        definitions = "".join(each.family.tag for each in ordered).encode()
        unreadable = sorted(map(str, self.unreadable))
        self._tag = hashlib.sha256(
            resources + definitions + " ".join(unreadable).encode()
        ).hexdigest()
        if not request.typed:
            custom = (each for each in ordered if each.resource.custom and request.with_schemas)
            schemas = {"/".join(each.resource.gvr): each.version.schema() for each in custom}
            encoded = orjson.dumps(schemas) if request.with_schemas else None
            return pb.Catalog(tag=self._tag, resources=resources, schemas=encoded)
        reply = pb.Catalog(tag=self._tag, served=[as_message(each.resource) for each in ordered])
        reply.unreadable.extend(unreadable)
        if request.with_schemas:
            add_schemas(reply, ordered, request.known_schemas)
        return reply
