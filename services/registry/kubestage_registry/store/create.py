"""Creating an object."""

import random
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import orjson

from kubestage import notes, offloop
from kubestage.api import metadata as meta
from kubestage.api import names
from kubestage.api.errors import ApiError, already_exists, bad_request
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig, timestamp
from kubestage.api.selectors import is_int64
from kubestage_registry.served import Served
from kubestage_registry.storage.cache import LostRace
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable
from kubestage_registry.store import witness
from kubestage_registry.store.admit import mutated
from kubestage_registry.store.operation import Operation, Outcome
from kubestage_registry.store.parents import note_parents, store_under_parents

# No vowels, and no digits that look like them, so that no name spells a word.
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_LONGEST_PREFIX = 58
_NAME_ATTEMPTS = 8
_SET_BY_SERVER = (
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
)


def place_in_namespace(obj: Object, namespace: str) -> None:
    """`namespace` is the request's, and is empty for a cluster-scoped resource."""
    metadata = obj["metadata"]
    if not namespace:
        metadata.pop("namespace", None)
    elif (metadata.get("namespace") or namespace) != namespace:
        raise bad_request(
            "the namespace of the provided object does not match the namespace sent on the request"
        )
    else:
        metadata["namespace"] = namespace


def wipe_server_fields(obj: Object) -> None:
    for key in _SET_BY_SERVER:
        obj["metadata"].pop(key, None)


async def create(operation: Operation, obj: Object) -> Outcome:
    """`obj` is conformed and defaulted."""
    served = operation.served
    wipe_server_fields(obj)
    owning = served.field_manager("").update(None, obj, operation.manager)
    await offloop.drive(offloop.weigh(obj), owning)
    await note_parents(operation)
    obj = await mutated(operation, obj, None, served.accept)
    generated = not obj["metadata"].get("name") and obj["metadata"].get("generateName")
    # An attempt changes the object, and may put the name in it.
    original = orjson.dumps(obj) if generated else b""
    for attempt in range(_NAME_ATTEMPTS if generated else 1):
        candidate = orjson.loads(original) if attempt else obj
        if generated:
            suffix = "".join(random.choices(_SUFFIX_LETTERS, k=5))
            candidate["metadata"]["name"] = generated[:_LONGEST_PREFIX] + suffix
        try:
            return await insert(operation, candidate)
        except LostRace as race:
            refusal = await _already_exists(served, candidate["metadata"]["name"], race.current)
    raise refusal


async def insert(operation: Operation, obj: Object) -> Outcome:
    """Stores an object that mutating admission has seen. Raises LostRace if the name is taken."""
    served, write, metadata = operation.served, operation.write, obj["metadata"]
    strategy = served.strategy
    write.name = metadata.get("name", "")
    place_in_namespace(obj, write.namespace)
    wipe_server_fields(obj)
    metadata["uid"], metadata["creationTimestamp"] = str(uuid.uuid4()), timestamp()
    async with operation.transaction(obj, None):
        if "status" in served.subresources and not strategy.create.keeps_status:
            obj.pop("status", None)
            if not served.resource.custom:
                obj["status"] = {}
        if strategy.generation is not None:
            metadata["generation"] = 1
        weight = operation.weight = offloop.weigh(obj)
        await offloop.run(weight, strategy.create.prepare, obj, write)
        await operation.validate(weight, partial(_errors, served, obj))
        operation.refuse_if_invalid(write.name, _key_errors(write.name))
        await offloop.run(weight, _warn, served, obj)
        await operation.admission.validate("CREATE", obj, None)
        if metadata.get("resourceVersion", "0") != "0" and not write.dry_run:
            raise bad_request("resourceVersion should not be set on objects to be created")
        entry = await operation.fitting(obj, partial(_store_new, operation))
    witness.tell(operation, None, obj, entry.revision)
    return Outcome(entry, 201)


async def _store_new(operation: Operation, obj: Object) -> Entry:
    write, entry = operation.write, await operation.encode(obj)
    if write.dry_run and (taken := await operation.served.current(write.namespace, write.name)):
        raise LostRace(taken)
    await store_under_parents(operation, entry)
    if write.dry_run and is_int64(sent := obj["metadata"].get("resourceVersion", "")):
        entry.revision = max(0, int(sent))
    return entry


def _warn(served: Served, obj: Object) -> None:
    for warning in served.strategy.create.warn(obj):
        notes.warn(warning)
    warn_of_finalizers(served, obj, None)


def _errors(served: Served, obj: Object) -> Iterator[FieldError]:
    strategy, metadata = served.strategy, obj["metadata"]
    yield from meta.metadata_errors(metadata, strategy.name, served.resource.namespaced)
    if strategy.prefixed_finalizers:
        finalizers = metadata.get("finalizers", ())
        yield from meta.unprefixed_finalizer_errors(finalizers, "metadata.finalizers")
    yield from strategy.create.validate(obj)


def _key_errors(name: str) -> list[FieldError]:
    return [FieldError.invalid("metadata.name", name, why) for why in names.path_segment(name)]


def warn_of_finalizers(served: Served, obj: Object, old: Object | None) -> None:
    if not served.resource.custom:
        return
    added = set(obj["metadata"].get("finalizers", ())) - set(
        dig(old, "metadata", "finalizers") or ()
    )
    for error in meta.unprefixed_finalizer_errors(sorted(added), ""):
        notes.warn(
            f'metadata.finalizers: "{error.value}": prefer a domain-qualified finalizer name '
            f"{'including a path (/) ' if '.' in error.value else ''}"
            "to avoid accidental conflicts with other finalizer writers"
        )


async def _already_exists(served: Served, name: str, existing: Entry | None) -> ApiError:
    error = already_exists(served.resource.group_resource, name)
    with suppress(Unreadable):
        if existing and "deletionTimestamp" in (await served.read(existing))["metadata"]:
            error.message = f"object is being deleted: {error.message}"
    return error
