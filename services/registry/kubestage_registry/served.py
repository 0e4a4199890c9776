"""One served version of a resource, joined to where its objects are."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import orjson

from kubestage import notes, offloop
from kubestage.api.changes import changes
from kubestage.api.errors import ApiError, bad_request, not_found
from kubestage.api.objects import GroupVersionKind, Object, clone
from kubestage.api.quoting import quoted
from kubestage.api.selectors import Requirement, Selector, parse_fields, parse_labels
from kubestage.flags.gates import USUAL, Gates
from kubestage.managedfields import FieldManager
from kubestage_registry.empties import recall_empties
from kubestage_registry.family import Family, Version
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry, Facts
from kubestage_registry.strategy import Update, keep_spec

_STATUS = Update(keep_spec)
_LARGE_BYTES = 32 << 10


@dataclass(frozen=True, slots=True)
class Selection:
    """Which objects a list or a watch is of. Fields have their stored version's names."""

    namespace: str
    labels: Selector
    fields: Selector

    @property
    def prefix(self) -> str:
        return self.namespace and f"{self.namespace}/"

    @property
    def filters(self) -> bool:
        return bool(self.labels or self.fields)

    def matches(self, facts: Facts) -> bool:
        if not self.labels.matches(facts.labels):
            return False
        return not self.fields or self.fields.matches(facts.fields)


@dataclass
class Neighbours:
    """What a resource needs to know of the rest of the registry."""

    of_collection: Callable[[str], "Served | None"] = lambda _: None
    empties_namespaces: bool = False
    collects_garbage: bool = True
    gates: Gates = USUAL


@dataclass(eq=False)
class Served:
    family: Family
    version: Version
    cache: Cache
    _managers: dict[str, FieldManager] = field(default_factory=dict)
    neighbours: Neighbours = field(default_factory=Neighbours)

    def __post_init__(self) -> None:
        self.resource = self.version.resource
        self.strategy = self.version.strategy
        self.gvk = self.resource.gvk
        self.api_version = self.gvk.api_version
        self.subresources = {each.name: each for each in self.resource.subresources}

    @cached_property
    def collection(self) -> Collection:
        return self.cache.collection(self.family.collection)

    def key(self, namespace: str, name: str) -> str:
        return f"{namespace}/{name}" if self.resource.namespaced else name

    def place(self, key: str) -> tuple[str, str]:
        """The namespace and the name, which for a key that no object could have may be odd."""
        namespace, slash, name = key.partition("/")
        return (namespace, name) if slash and self.resource.namespaced else ("", key)

    def not_found(self, name: str) -> ApiError:
        return not_found(self.resource.group_resource, name)

    async def current(self, namespace: str, name: str) -> Entry | None:
        """A consistent read."""
        await self.cache.catch_up()
        return self.collection.entries.get(self.key(namespace, name))

    async def facts(self, entry: Entry) -> Facts:
        if entry.sealed:
            await self.cache.unseal(self.collection, entry)
        if len(entry.data) > _LARGE_BYTES and (
            not entry.known or entry.known.family is not self.family
        ):
            return await offloop.run(offloop.HEAVY, entry.facts, self.family)
        return entry.facts(self.family)

    async def selectable(self, entry: Entry) -> Facts:
        """For its labels and fields alone."""
        if entry.sealed or len(entry.data) > _LARGE_BYTES:
            return await self.facts(entry)
        return entry.selectable(self.family)

    def outline(self, entry: Entry) -> Facts:
        """For an entry that `selectable` has been asked about."""
        read = entry.facts if len(entry.data) > _LARGE_BYTES else entry.outline
        return read(self.family)

    async def read(self, entry: Entry) -> Object:
        """A new object, in this version."""
        facts = await self.facts(entry)
        obj: Object = orjson.loads(facts.json)
        if facts.api_version == self.api_version:
            return obj
        converting = self.family.in_version(obj, self.api_version)
        return await offloop.drive(offloop.weigh_json(facts.json), converting)

    def accept(self, obj: Object, unknown: list[str] | None = None) -> Object:
        """A conformed and defaulted copy of something that came from outside."""
        sent, obj = obj, self.version.conform(obj, unknown)
        if not self.resource.custom:
            recall_empties(self.resource.kind, sent, obj)
        before = clone(obj) if notes.explaining() else None
        self.strategy.defaults(obj)
        if before is not None and before != obj:
            notes.finding("registry", "defaults", changes=list(changes(before, obj)))
        return obj

    def update_rules(self, subresource: str) -> Update:
        if subresource in ("", "scale"):
            return self.strategy.update
        return self.strategy.subresources.get(subresource, _STATUS)

    def field_manager(self, subresource: str) -> FieldManager:
        if subresource not in self._managers:
            rules = self.update_rules(subresource)
            reset = rules.reset_fields
            if reset is None and subresource:
                reset = (("spec",),)
            elif reset is None:
                reset = (("status",),) if "status" in self.subresources else ()
            self._managers[subresource] = FieldManager(
                self.gvk,
                self._schema,
                subresource=subresource,
                reset_fields=reset,
                convert=self.family.in_version,
            )
        return self._managers[subresource]

    def _schema(self, api_version: str) -> Object | None:
        version = self.family.versions.get(api_version)
        return version.schema() if version else None

    def kind_of(self, subresource: str) -> GroupVersionKind:
        return self.subresources[subresource].kind if subresource else self.gvk

    def selection(self, namespace: str = "", labels: str = "", fields: str = "") -> Selection:
        requirements = tuple(map(self._stored_field, parse_fields(fields).requirements))
        namespace = namespace if self.resource.namespaced else ""
        return Selection(namespace, parse_labels(labels), Selector(requirements))

    def _stored_field(self, wanted: Requirement) -> Requirement:
        if wanted.key in self.strategy.field_aliases:
            return Requirement(
                self.strategy.field_aliases[wanted.key], wanted.operator, wanted.values
            )
        if wanted.key not in ("metadata.name", "metadata.namespace", *self.strategy.fields):
            if self.resource.custom or self.strategy.fields or self.strategy.field_aliases:
                raise bad_request(f"field label not supported: {wanted.key}")
            known = 'only "metadata.name", "metadata.namespace"'
            raise bad_request(f"{quoted(wanted.key)} is not a known field selector: {known}")
        return wanted
