"""Mutating admission, and what must be put right around it."""

from collections.abc import Callable

from kubestage import notes, offloop
from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object
from kubestage.managedfields import valid_entries
from kubestage_registry.store.operation import Operation, drop_duplicate_owners


async def mutated(
    operation: Operation, obj: Object, old: Object | None, accept: Callable[[Object], Object]
) -> Object:
    if len(owners := obj["metadata"].get("ownerReferences") or ()) > 1:
        await offloop.run(offloop.weigh(owners), drop_duplicate_owners, obj)
    changed = await operation.admission.mutate("UPDATE" if old else "CREATE", obj, old)
    if changed is None:
        return obj
    return await offloop.run(offloop.weigh(changed), _put_right, changed, obj, accept)


def _put_right(changed: Object, obj: Object, accept: Callable[[Object], Object]) -> Object:
    try:
        changed = accept(changed | {"apiVersion": obj["apiVersion"], "kind": obj["kind"]})
    except ApiError as error:
        raise internal(f"admission left an object that cannot be read: {error.message}") from None
    metadata, entries = changed.setdefault("metadata", {}), obj["metadata"].get("managedFields")
    if metadata.get("managedFields") != entries and not valid_entries(
        metadata.get("managedFields")
    ):
        notes.warn(".metadata.managedFields was in an invalid state after admission, and was reset")
        metadata["managedFields"] = entries
    drop_duplicate_owners(changed, after_admission=True)
    return changed
