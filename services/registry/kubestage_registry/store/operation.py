"""One write in progress, and the steps that every kind of write shares."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from kubestage import notes, offloop
from kubestage.api.errors import ApiError, conflict, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.telemetry.tracing import span
from kubestage_registry.served import Served
from kubestage_registry.storage.cache import LostRace, Unchanged
from kubestage_registry.storage.entry import Entry
from kubestage_registry.strategy import Write

T = TypeVar("T")

INTERNAL_MANAGER = "kube-apiserver"


class Admission(Protocol):
    async def mutate(self, operation: str, obj: Object | None, old: Object | None) -> Object | None:
        """The changed object as a plugin left it, or None."""

    async def validate(self, operation: str, obj: Object | None, old: Object | None) -> None: ...

    async def authorize_create(self) -> None:
        """For an update or a patch that turns out to create."""

    def with_options(self, more: Object) -> "Admission":
        """Shows plugins options that the request left to the store."""


class _NoAdmission:
    async def mutate(self, operation: str, obj: Object | None, old: Object | None) -> None:
        return None

    async def validate(self, operation: str, obj: Object | None, old: Object | None) -> None:
        return None

    async def authorize_create(self) -> None:
        return None

    def with_options(self, more: Object) -> Admission:
        return self


NO_ADMISSION = _NoAdmission()


@dataclass(slots=True)
class Outcome:
    """What a write answers with: an entry, or an object where none was stored."""

    value: Entry | Object
    code: int = 200


class Parent(NamedTuple):
    """An object whose deletion must take a new one with it."""

    served: Served
    name: str
    uid: str


@dataclass(slots=True)
class Operation:
    served: Served
    write: Write
    manager: str = INTERNAL_MANAGER
    admission: Admission = NO_ADMISSION
    confirmed: bool = False
    """Whether the entry being worked on is known to have been current during this request."""
    parents: list[Parent] = field(default_factory=list)
    is_apply: bool = False
    weight: int = 0
    """Of the object that is about to be stored, for `offloop`, once it has been weighed."""

    async def against_current(self, attempt: Callable[[Entry | None], Awaitable[T]]) -> T:
        """Tries with the cached object, which etcd's comparison confirms if anything is written."""
        served, write = self.served, self.write
        entry = served.collection.entries.get(served.key(write.namespace, write.name))
        if entry is None or write.dry_run:
            entry, self.confirmed = await served.current(write.namespace, write.name), True
        while True:
            try:
                return await attempt(entry)
            except LostRace as race:
                entry, self.confirmed = race.current, True
            except ApiError as error:
                # After a 5xx, the write may have been made.
                if self.confirmed or error.code >= 500 or await self._is_current(entry):
                    raise
                entry = served.collection.entries.get(served.key(write.namespace, write.name))

    async def confirm(self, entry: Entry) -> None:
        """For an attempt that is about to succeed without writing."""
        if not self.confirmed and not await self._is_current(entry):
            raise LostRace(self.served.collection.entries.get(entry.key))

    async def _is_current(self, entry: Entry | None) -> bool:
        current = await self.served.current(self.write.namespace, self.write.name)
        self.confirmed = True
        return (current and current.revision) == (entry and entry.revision)

    def transaction(self, new: Object, old: Object | None) -> AbstractAsyncContextManager[object]:
        begin = self.served.strategy.transaction
        return nullcontext() if begin is None else begin(new, old, self.write)

    async def validate(self, weight: int, errors: Callable[[], Iterable[FieldError]]) -> None:
        """Rules can make long work of a small object, so `errors` may be called a second time."""
        with span("validate"):
            name = self.write.name
            await offloop.run_pure(weight, lambda: self.refuse_if_invalid(name, errors()))

    def refuse_if_invalid(self, name: str, errors: Iterable[FieldError]) -> None:
        if found := list(errors):
            resource = self.served.resource
            raise invalid(resource.group, resource.kind, name, found)

    def conflict(self, why: str) -> ApiError:
        return conflict(self.served.resource.group_resource, self.write.name, why)

    async def encode(self, obj: Object) -> Entry:
        """An entry that has no revision yet. The object is left as it is."""
        return await offloop.drive(self.weight or offloop.weigh(obj), self._encode(obj))

    async def _encode(self, obj: Object) -> Entry:
        family, metadata = self.served.family, obj["metadata"].copy()
        metadata.pop("resourceVersion", None)
        metadata.pop("selfLink", None)
        obj = obj | {"metadata": metadata}
        if obj["apiVersion"] != family.storage_version:
            obj = self.served.version.conform(obj, None)
            obj = await family.in_version(obj, family.storage_version)
        key = self.served.key(metadata.get("namespace", ""), metadata["name"])
        entry = Entry(key, family.dump(obj), 0)
        # Answering with what the bytes decode to means that every replica says the same.
        entry.draft = family.decode(entry.data)
        return entry

    async def fitting(self, obj: Object, store: Callable[[Object], Awaitable[T]]) -> T:
        """An object that is too large to store is tried without its managed fields."""
        try:
            return await store(obj)
        except ApiError as error:
            # An apply that lost them would break the next one.
            if error.code != 413 or self.is_apply or not obj["metadata"].get("managedFields"):
                raise
        metadata = obj["metadata"].copy()
        del metadata["managedFields"]
        return await store(obj | {"metadata": metadata})

    async def store(self, entry: Entry, replacing: int, unchanged: Unchanged = ()) -> None:
        if self.write.dry_run:
            entry.revision = replacing
            return
        served, ttl = self.served, self.served.strategy.time_to_live
        await served.cache.write(served.collection, entry, replacing, ttl, unchanged)


def drop_duplicate_owners(obj: Object, after_admission: bool = False) -> None:
    owners = obj["metadata"].get("ownerReferences") or ()
    if len(owners) < 2:
        return
    distinct: dict[tuple[object, ...], Object] = {}
    repeated = []
    for owner in owners:
        if distinct.setdefault(tuple(sorted(owner.items())), owner) is not owner:
            repeated.append(owner.get("uid", ""))
    if repeated:
        obj["metadata"]["ownerReferences"] = list(distinct.values())
        when = " after mutating admission happens" if after_admission else ""
        notes.warn(
            f".metadata.ownerReferences contains duplicate entries{when}, which were dropped; "
            f"duplicate UID(s) observed: {', '.join(repeated)}"
        )
