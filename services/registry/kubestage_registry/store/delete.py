"""Deleting an object: at once, after a grace period, or when its finalizers have gone."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from kubestage import notes
from kubestage.api.errors import details_of
from kubestage.api.metadata import FOREGROUND, ORPHAN
from kubestage.api.objects import GroupResource, Object, clone, timestamp
from kubestage_registry.served import Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store import finishing, witness
from kubestage_registry.store.operation import Operation, Outcome
from kubestage_registry.store.preconditions import mismatch, refused_deletion, unmet

# Past this, a time no longer fits in a timestamp.
_LONGEST_GRACE = 200 * 365 * 86400


def is_released(served: Served, obj: Object) -> bool:
    """Whether nothing keeps an object that is being deleted."""
    metadata = obj["metadata"]
    waiting = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
    return not waiting and not served.strategy.delete.held(obj)


def set_propagation_finalizers(
    obj: Object, options: Object, orphans_by_default: bool = False
) -> None:
    """Leaves the finalizer, if any, that tells the garbage collector what to do with dependents."""
    present = obj["metadata"].get("finalizers", [])
    if "orphanDependents" in options:
        wanted = ORPHAN if options["orphanDependents"] else None
    elif policy := options.get("propagationPolicy"):
        wanted = {"Orphan": ORPHAN, "Foreground": FOREGROUND}.get(policy)
    else:
        already = (each for each in present if each in (ORPHAN, FOREGROUND))
        wanted = next(already, ORPHAN if orphans_by_default else None)
    kept = [each for each in present if each == wanted or each not in (ORPHAN, FOREGROUND)]
    obj["metadata"]["finalizers"] = [*kept, wanted] if wanted and wanted not in kept else kept
    if not obj["metadata"]["finalizers"]:
        del obj["metadata"]["finalizers"]


async def remove(operation: Operation, entry: Entry, obj: Object) -> int:
    """Returns the revision of the deletion."""
    served, write, revision = operation.served, operation.write, entry.revision
    rules = served.strategy.delete
    async with nullcontext() if rules.transaction is None else rules.transaction(obj, write):
        if not write.dry_run:
            revision = await served.cache.delete(served.collection, entry)
    witness.tell(operation, obj, None, revision)
    if rules.after is not None:
        await rules.after(obj, write)
    return revision


async def delete(operation: Operation, options: Object, always_object: bool = False) -> Outcome:
    served, rules = operation.served, operation.served.strategy.delete
    for warning in rules.warn(options):
        notes.warn(warning)

    async def attempt(entry: Entry | None) -> Outcome:
        if entry is None:
            raise served.not_found(operation.write.name)
        old = await served.read(entry)
        rules.check(old)
        _check_preconditions(operation, old, options.get("preconditions") or {})
        new = _marked(served, old, options)
        admission = operation.admission.with_options(_settled_options(served, new, options))
        await admission.mutate("DELETE", None, old)
        await admission.validate("DELETE", None, old)
        if new == old and "deletionTimestamp" in old["metadata"] and not is_released(served, old):
            await operation.confirm(entry)
            return _kept(entry, options)
        first_mark = rules.mark is not None and "deletionTimestamp" not in old["metadata"]
        if "deletionTimestamp" in new["metadata"] and new != old:
            marked = await operation.encode(new)
            if first_mark or not is_released(served, new):
                await operation.store(marked, entry.revision)
                witness.tell(operation, old, new, marked.revision)
                return _kept(marked, options)
            both = finishing.begin(_mark_and_remove(operation, entry, marked, new))
            revision = await finishing.outcome(both)
        else:
            revision = await remove(operation, entry, new)
        new["metadata"]["resourceVersion"] = str(revision)
        return Outcome(new if rules.returns_object or always_object else _success(served, new))

    return await operation.against_current(attempt)


def _settled_options(served: Served, marked: Object, options: Object) -> Object:
    rules, metadata = served.strategy.delete, marked["metadata"]
    if rules.mark is not None:
        return {"preconditions": {"uid": metadata.get("uid")} | options.get("preconditions", {})}
    if rules.grace_period is not None:
        return {"gracePeriodSeconds": metadata.get("deletionGracePeriodSeconds", 0)}
    return {}


async def _mark_and_remove(operation: Operation, entry: Entry, marked: Entry, obj: Object) -> int:
    """Watchers see a pod marked before they see it go, even with no grace."""
    await operation.store(marked, entry.revision)
    return await remove(operation, marked, obj)


def _kept(entry: Entry, options: Object) -> Outcome:
    return Outcome(entry, 202 if options.get("orphanDependents") is False else 200)


def _success(served: Served, obj: Object) -> Object:
    metadata = obj["metadata"]
    details = details_of(served.resource.group, served.resource.plural, metadata["name"])
    details["uid"] = metadata.get("uid", "")
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}
    return status | {"details": details}


def _check_preconditions(operation: Operation, obj: Object, preconditions: Object) -> None:
    if failed := unmet(preconditions, obj):
        if operation.served.strategy.delete.mark is not None:
            raise operation.conflict(mismatch(*failed))
        # Here alone, the reference names the kind and not the resource.
        resource = operation.served.resource
        kind = GroupResource(resource.group, resource.kind)
        raise refused_deletion(kind, operation.write.name, *failed)


def _marked(served: Served, old: Object, options: Object) -> Object:
    """The object as this delete leaves it. With no deletionTimestamp, it simply goes."""
    rules, new = served.strategy.delete, clone(old)
    metadata, now = new["metadata"], datetime.now(UTC)
    if rules.mark is not None and "deletionTimestamp" not in metadata:
        metadata["deletionTimestamp"] = timestamp(now)
        rules.mark(new, options)
        return new
    if rules.held(old):
        return new
    requested = options.get("gracePeriodSeconds")
    if requested is not None:
        requested = min(requested, _LONGEST_GRACE) if requested >= 0 else 1
    if rules.grace_period is not None and metadata.get("deletionGracePeriodSeconds"):
        if requested is None or requested >= metadata["deletionGracePeriodSeconds"]:
            return new
        _shorten_grace(metadata, requested, now)
    elif rules.grace_period is not None and "deletionTimestamp" not in metadata:
        _begin_deleting(metadata, min(rules.grace_period(new, requested), _LONGEST_GRACE), now)
    if rules.collectable and served.neighbours.collects_garbage:
        set_propagation_finalizers(new, options, rules.orphans_by_default)
    if metadata.get("finalizers") and "deletionTimestamp" not in metadata:
        _begin_deleting(metadata, 0, now)
    elif metadata.get("finalizers"):
        metadata.setdefault("deletionGracePeriodSeconds", 0)
    return new


def _begin_deleting(metadata: Object, grace: int, now: datetime) -> None:
    metadata["deletionTimestamp"] = timestamp(now + timedelta(seconds=grace))
    metadata["deletionGracePeriodSeconds"] = grace
    if metadata.get("generation", 0) > 0:
        metadata["generation"] += 1


def _shorten_grace(metadata: Object, grace: int, now: datetime) -> None:
    saved = timedelta(seconds=metadata["deletionGracePeriodSeconds"] - grace)
    deadline = datetime.fromisoformat(metadata["deletionTimestamp"]) - saved
    if deadline < now:
        # A second is left, so that the kubelet and not this request removes it.
        deadline, grace = now, min(grace, 1)
    metadata["deletionTimestamp"] = timestamp(deadline)
    metadata["deletionGracePeriodSeconds"] = grace
