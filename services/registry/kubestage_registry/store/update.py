"""Updating an object, whether the new one was sent whole, patched or applied."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kubestage import notes, offloop
from kubestage.api import metadata as meta
from kubestage.api import names
from kubestage.api.errors import bad_request, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.managedfields import only_times_differ
from kubestage_registry.served import Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store import witness
from kubestage_registry.store.admit import mutated
from kubestage_registry.store.create import insert, place_in_namespace, warn_of_finalizers
from kubestage_registry.store.delete import is_released, remove
from kubestage_registry.store.operation import Operation, Outcome
from kubestage_registry.store.parents import note_parents
from kubestage_registry.store.preconditions import mismatch, stale
from kubestage_registry.store.views import View

MODIFIED = (
    "the object has been modified; please apply your changes to the latest version and try again"
)


@dataclass(frozen=True, slots=True)
class Revision:
    """How a request makes the new object."""

    view: View
    make: Callable[[Object | None], Awaitable[Object]]
    """From the old one, a new one that is conformed, defaulted and has its managed fields."""
    may_create: bool = False
    uid: str = ""
    """The uid that the old object must have."""


def check_name(obj: Object, name: str) -> None:
    if not (own := obj["metadata"].get("name")):
        why = "was undeterminable: name must be provided"
        raise bad_request(f"the name of the object ({name} based on URL) {why}")
    if own != name:
        raise bad_request(
            f"the name of the object ({own}) does not match the name on the URL ({name})"
        )


async def update(operation: Operation, revision: Revision) -> Outcome:
    served, write, view = operation.served, operation.write, revision.view

    async def attempt(entry: Entry | None) -> Outcome:
        old = await served.read(entry) if entry else None
        if old is None and not revision.may_create:
            raise served.not_found(write.name)
        if revision.uid and revision.uid != (uid := old["metadata"].get("uid", "") if old else ""):
            raise operation.conflict(stale(write, mismatch("UID", revision.uid, uid)))
        old_shown = old and view.show(old, with_owners=True)
        shown = await revision.make(old_shown)
        place_in_namespace(shown, write.namespace)
        check_name(shown, write.name)
        if old is None:
            await note_parents(operation)
        shown = await mutated(operation, shown, old_shown, view.accept)
        if entry is None or old is None:
            await operation.admission.authorize_create()
            check_name(shown, write.name)
            shown["metadata"].pop("resourceVersion", None)
            return await insert(operation, shown)
        return await _replace(operation, view, entry, view.fold(shown, old), old)

    return await operation.against_current(attempt)


async def _replace(
    operation: Operation, view: View, entry: Entry, new: Object, old: Object
) -> Outcome:
    served, write = operation.served, operation.write
    _check_revision(operation, new["metadata"], entry)
    async with operation.transaction(new, old):
        place_in_namespace(new, write.namespace)
        weight = operation.weight = offloop.weigh(new, old)
        await offloop.run(weight, _prepare, served, new, old, operation)
        await operation.validate(weight, partial(_errors, served, new, old, write.subresource))
        await offloop.run(weight, _warn, served, new, old, write.subresource)
        await operation.admission.validate("UPDATE", view.reviewed(new), view.reviewed(old))
        if "deletionTimestamp" in old["metadata"] and is_released(served, new):
            await remove(operation, entry, old)
            return Outcome(await offloop.run(weight, served.accept, new))
        store = partial(store_if_changed, operation, entry, old=old)
        return Outcome(await operation.fitting(new, store))


def _warn(served: Served, new: Object, old: Object, subresource: str) -> None:
    for warning in served.update_rules(subresource).warn(new, old):
        notes.warn(warning)
    warn_of_finalizers(served, new, old)


def _check_revision(operation: Operation, metadata: Object, entry: Entry) -> None:
    resource, sent = operation.served.resource, metadata.get("resourceVersion") or "0"
    if not (sent.isascii() and sent.isdigit() and len(sent) <= 20):
        why = "must be a revision that the server gave"
    elif int(sent) == 0 and not operation.served.strategy.unconditional_update:
        why = "must be specified for an update"
    elif int(sent) not in (0, entry.revision):
        raise operation.conflict(MODIFIED)
    else:
        metadata["resourceVersion"] = str(entry.revision)
        return
    error = FieldError.invalid("metadata.resourceVersion", 0 if sent == "0" else sent, why)
    raise invalid(resource.group, resource.plural, operation.write.name, [error])


def _copy(key: str, source: Object, target: Object) -> None:
    if key in source:
        target[key] = source[key]
    else:
        target.pop(key, None)


def _prepare(served: Served, new: Object, old: Object, operation: Operation) -> None:
    subresource, counted = operation.write.subresource, served.strategy.generation
    before = old["metadata"]
    _copy("generation", before, new["metadata"])
    rules = served.update_rules(subresource)
    if subresource in ("", "scale") and "status" in served.subresources and not rules.takes_status:
        _copy("status", old, new)
    rules.prepare(new, old, operation.write)
    # A hook may have put the old metadata in its place.
    metadata = new["metadata"] = dict(new["metadata"])
    if counted is not None and subresource != "status" and counted(new) != counted(old):
        metadata["generation"] = before.get("generation", 0) + 1
    _copy("creationTimestamp", before, metadata)
    if "deletionTimestamp" in before:
        metadata["deletionTimestamp"] = before["deletionTimestamp"]
    for key in ("uid", "deletionGracePeriodSeconds"):
        if key in before:
            metadata.setdefault(key, before[key])


def _errors(served: Served, new: Object, old: Object, subresource: str) -> Iterator[FieldError]:
    metadata = new["metadata"]
    yield from meta.metadata_errors(metadata, names.path_segment, served.resource.namespaced)
    yield from meta.metadata_update_errors(metadata, old["metadata"])
    if served.strategy.prefixed_finalizers:
        finalizers = metadata.get("finalizers", ())
        yield from meta.unprefixed_finalizer_errors(finalizers, "metadata.finalizers")
    yield from served.update_rules(subresource).validate(new, old)


async def store_if_changed(operation: Operation, entry: Entry, new: Object, old: Object) -> Entry:
    """A write that changes nothing keeps its revision and sends no event."""
    replacement = await operation.encode(new)
    served = operation.served
    same = await offloop.run(len(entry.data) // 2, _is_same, served, replacement, entry, old)
    if same and not await served.cache.is_stale(served.collection, entry):
        await operation.confirm(entry)
        return entry
    await operation.store(replacement, entry.revision)
    witness.tell(operation, old, new, replacement.revision)
    return replacement


def _is_same(served: Served, replacement: Entry, entry: Entry, old: Object) -> bool:
    if replacement.data == entry.data:
        return True
    # Equal objects can have different bytes: kube-apiserver may have written these.
    assert replacement.draft is not None
    new = replacement.draft
    times = (each["metadata"].get("managedFields") for each in (old, new))
    if new["metadata"].get("labels") != old["metadata"].get("labels"):
        return False
    if not only_times_differ(*times):
        return False
    stored = served.family.decode(entry.data)
    stored["metadata"].pop("resourceVersion", None)
    _copy("managedFields", new["metadata"], stored["metadata"])
    return stored == new
