"""The registry's own access to a resource: with its strategy, but with no admission."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from kubestage import offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, clone
from kubestage_registry.served import Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable
from kubestage_registry.store.create import create
from kubestage_registry.store.delete import delete
from kubestage_registry.store.operation import Operation, Outcome
from kubestage_registry.store.select import select
from kubestage_registry.store.update import Revision, store_if_changed, update
from kubestage_registry.store.views import view_of
from kubestage_registry.strategy import Write

Change = Callable[[Object], Awaitable[None] | None]
"""Edits a copy in place. It runs again if another write comes first."""


async def object_of(served: Served, outcome: Outcome) -> Object:
    value = outcome.value
    return await served.read(value) if isinstance(value, Entry) else value


async def _changed(obj: Object, change: Change) -> Object:
    obj = clone(obj)
    if inspect.isawaitable(running := change(obj)):
        await running
    return obj


class Objects:
    """Reads are consistent, and every object returned is the caller's own."""

    def __init__(self, find: Callable[[], Served]) -> None:
        self._find = find

    def _operation(self, name: str, namespace: str, part: str, dry_run: bool) -> Operation:
        served = self._find()
        gates = served.neighbours.gates
        write = Write(served.resource, namespace, name, part, dry_run=dry_run, gates=gates)
        return Operation(served, write)

    async def get(self, name: str, namespace: str = "") -> Object | None:
        served = self._find()
        entry = await served.current(namespace, name)
        return await served.read(entry) if entry else None

    async def cached(self, name: str, namespace: str = "") -> Object | None:
        """As this replica last heard, which is not consistent."""
        served = self._find()
        entry = served.collection.entries.get(served.key(namespace, name))
        return await served.read(entry) if entry else None

    async def list(
        self, namespace: str = "", labels: str = "", fields: str = ""
    ) -> Sequence[Object]:
        served = self._find()
        await served.cache.catch_up()
        entries, _ = await select(served, served.selection(namespace, labels, fields))
        return [await served.read(entry) for entry in entries]

    async def readable(self, namespace: str = "") -> Sequence[Object]:
        """Leaves out what cannot be read, so an object that is not here may still exist."""
        served, found = self._find(), []
        await served.cache.catch_up()
        for entry in served.collection.snapshot(served.selection(namespace).prefix):
            with suppress(Unreadable):
                found.append(await served.read(entry))
        return found

    async def create(self, obj: Object, dry_run: bool = False) -> Object:
        operation = self._operation("", obj["metadata"].get("namespace", ""), "", dry_run)
        served = operation.served
        obj = served.accept({"kind": served.gvk.kind, "apiVersion": served.api_version} | obj)
        return await object_of(served, await create(operation, obj))

    async def ensure(self, obj: Object) -> None:
        """Creates it unless it exists."""
        served, metadata = self._find(), obj["metadata"]
        if served.key(metadata.get("namespace", ""), metadata["name"]) in served.collection.entries:
            return
        try:
            await self.create(obj)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise

    async def modify(
        self,
        name: str,
        namespace: str,
        change: Change,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Object:
        operation = self._operation(name, namespace, subresource, dry_run)
        view = view_of(operation.served, subresource)

        async def make(old: Object | None) -> Object:
            changed = await _changed(old or {}, change)
            new = await offloop.run_pure(weight := offloop.weigh(changed), view.accept, changed)
            await offloop.drive(weight, view.field_manager.update(old, new, operation.manager))
            return new

        return await object_of(operation.served, await update(operation, Revision(view, make)))

    async def overwrite(
        self, name: str, namespace: str, change: Change, *, dry_run: bool = False
    ) -> Object:
        """Like `modify`, with no strategy, validation or managed fields."""
        operation = self._operation(name, namespace, "", dry_run)
        served = operation.served

        async def attempt(entry: Entry | None) -> Entry:
            if entry is None:
                raise served.not_found(name)
            old = await served.read(entry)
            return await store_if_changed(operation, entry, await _changed(old, change), old)

        return await served.read(await operation.against_current(attempt))

    async def delete(self, name: str, namespace: str = "", options: Object | None = None) -> Object:
        options = options or {}
        operation = self._operation(name, namespace, "", bool(options.get("dryRun")))
        outcome = await delete(operation, options, always_object=True)
        return await object_of(operation.served, outcome)
