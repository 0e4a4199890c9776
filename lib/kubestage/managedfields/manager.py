"""Tracks ownership through the writes to one endpoint: one kind, version and subresource."""

from collections.abc import Awaitable, Callable
from functools import cached_property

from kubestage import codec, schema
from kubestage.api.errors import bad_request
from kubestage.api.objects import GroupVersionKind, Object, clone, dig, timestamp
from kubestage.managedfields import fieldset, lastapplied, values
from kubestage.managedfields.compare import Changes, compare
from kubestage.managedfields.conflicts import Conflicts, conflict_error
from kubestage.managedfields.entries import (
    APPLY,
    MAX_UPDATERS,
    UPDATE,
    Entries,
    Owner,
    cap_updaters,
    in_order,
    make_entry,
    sent_entries,
    set_fields,
    stored_entries,
)
from kubestage.managedfields.fieldset import SELF, FieldSet
from kubestage.managedfields.shape import Shape, root_shape

Paths = tuple[tuple[str, ...], ...]

_UNOWNED_METADATA = frozenset(
    {
        SELF,
        "f:name",
        "f:namespace",
        "f:creationTimestamp",
        "f:selfLink",
        "f:uid",
        "f:generation",
        "f:managedFields",
        "f:resourceVersion",
    }
)


async def _relabel(obj: Object, api_version: str) -> Object:
    return obj | {"apiVersion": api_version}


class FieldManager:
    """Every object given to it is in the endpoint's own version.

    `schemas` gives the OpenAPI v3 root schema of an apiVersion, or None if that version is gone.
    The endpoint ignores `reset_fields`. `convert` takes an object to another apiVersion.
    """

    def __init__(
        self,
        gvk: GroupVersionKind,
        schemas: Callable[[str], Object | None],
        *,
        subresource: str = "",
        reset_fields: Paths = (),
        convert: Callable[[Object, str], Awaitable[Object]] = _relabel,
    ) -> None:
        self._gvk = gvk
        self._version = gvk.api_version
        self._schemas = schemas
        self._subresource = subresource
        self._ignored = fieldset.of_fields([("apiVersion",), ("kind",), *reset_fields])
        self._convert = convert
        self._shapes: dict[str, Shape] = {}

    async def update(self, live: Object | None, new: Object, manager: str) -> None:
        """Sets the managedFields of `new`, which `manager` wrote by any means but apply."""
        entries = self._starting_entries(live, new)
        # An object whose entries were cleared stays untracked until someone applies to it.
        if entries or not dig(live, "metadata", "uid"):
            await self._record_update(live or self._empty, new, entries, manager)
        _store(new, entries)

    async def apply(
        self, live: Object | None, applied: Object, manager: str, force: bool
    ) -> Object:
        """The object after the apply, not yet conformed or defaulted. It shares with no input.

        `applied` is the body as it was parsed: conforming it would add fields, and owners.
        """
        self._check(applied)
        entries = self._fitted(stored_entries(live))
        if live and not entries:
            await self._record_update(self._empty, live, entries, "before-first-apply")
        live = live or self._empty
        owner = Owner(manager, APPLY, "", self._subresource)
        previous = entries.get(owner)
        fields = self._tracked(values.fields_of(applied, self._shape))
        entries[owner] = make_entry(owner, self._version, None, fields)
        merged: Object = values.merge(live, applied, self._shape)
        if previous:
            merged = await self._prune(merged, previous, entries)

        others = {other: entry for other, entry in entries.items() if other != owner}
        changes = await self._changes(live, merged, others)
        if not force:
            self._refuse_conflicts(live, others, changes, manager)
        _give_up(others, changes)
        if fields := _ownable(fields):
            time = (previous or {}).get("time") if merged == live else timestamp()
            entry = make_entry(owner, self._version, time, fields)
            others[owner] = previous if previous and previous == entry else entry
        _store(merged, others)
        if manager == lastapplied.KUBECTL:
            lastapplied.refresh_annotation(merged["metadata"], applied)
        return clone(merged)

    @cached_property
    def _shape(self) -> Shape:
        return root_shape(self._schemas(self._version) or {})

    @cached_property
    def _built_in(self) -> bool:
        try:
            return schema.definition_name(self._gvk) in schema.definitions()
        except KeyError:
            return False

    @cached_property
    def _empty(self) -> Object:
        """What a create is compared with. Nobody owns the structs that a kind always has."""
        empty: Object = {"kind": self._gvk.kind, "apiVersion": self._version, "metadata": {}}
        return codec.conform(empty, self._gvk) if self._built_in else empty

    def _shape_in(self, version: str) -> Shape | None:
        if version == self._version:
            return self._shape
        if version not in self._shapes:
            declared = self._schemas(version)
            # Clients can name any version in an entry, so only real ones are remembered.
            if declared is None:
                return None
            self._shapes[version] = root_shape(declared)
        return self._shapes[version]

    async def _in_version(self, obj: Object, version: str) -> Object:
        if obj.get("apiVersion", self._version) == version:
            return obj
        obj = {"kind": self._gvk.kind, "apiVersion": self._version} | obj
        if self._built_in:
            obj = codec.conform(obj, GroupVersionKind.of(obj["apiVersion"], self._gvk.kind))
            return await self._convert(clone(obj), version)
        converted = await self._convert(clone(obj), version)
        # An emptied container is null, and still has its owners.
        values.restore_nulls(obj, converted)
        return converted

    def _check(self, applied: Object) -> None:
        if dig(applied, "apiVersion") != self._version or applied.get("kind") != self._gvk.kind:
            names = (str(dig(applied, name) or "") for name in ("apiVersion", "kind"))
            raise bad_request(f"invalid object type: {GroupVersionKind.of(*names)}")
        if dig(applied, "metadata", "managedFields") is not None:
            raise bad_request("metadata.managedFields must be nil")
        values.check(applied, self._shape, f"failed to create typed patch object ({self._gvk})")

    def _starting_entries(self, live: Object | None, new: Object) -> Entries:
        """A client may rewrite or clear the entries, except through a subresource."""
        sent = dig(new, "metadata", "managedFields")
        if sent is None or self._subresource or sent == dig(live, "metadata", "managedFields"):
            return self._fitted(stored_entries(live))
        if sent in ([], [{}]):
            return {}
        return self._fitted(sent_entries(sent) or stored_entries(live))

    def _fitted(self, entries: Entries) -> Entries:
        """Follows changes to a custom resource's schema, and forgets versions that are gone."""
        for owner, entry in list(entries.items()):
            shape = self._shape_in(entry["apiVersion"])
            if shape is None:
                del entries[owner]
            elif not self._built_in:
                set_fields(entries, owner, values.fitted(entry["fieldsV1"], shape))
        return entries

    def _tracked(self, fields: FieldSet) -> FieldSet:
        return fieldset.outside(fields, self._ignored) if fields else fields

    async def _changes(self, old: Object, new: Object, entries: Entries) -> dict[str, Changes]:
        """What changed, in this endpoint's version and in each version that an owner uses."""
        changes = {self._version: self._compare(old, new, self._shape)}
        for entry in entries.values():
            version = entry["apiVersion"]
            if version not in changes and (shape := self._shape_in(version)):
                pair = await self._in_version(old, version), await self._in_version(new, version)
                changes[version] = self._compare(*pair, shape)
        return changes

    def _compare(self, old: Object, new: Object, shape: Shape) -> Changes:
        written, removed = compare(old, new, shape, self._built_in)
        return Changes(_ownable(self._tracked(written)), self._tracked(removed))

    async def _record_update(self, old: Object, new: Object, entries: Entries, name: str) -> None:
        changes = await self._changes(old, new, entries)
        _give_up(entries, changes)
        if fields := changes[self._version].written:
            owner = Owner(name, UPDATE, self._version, self._subresource)
            if owner in entries:
                fields = fieldset.union(entries[owner]["fieldsV1"], fields)
            entries[owner] = make_entry(owner, self._version, timestamp(), fields)
        if len(entries) > MAX_UPDATERS:
            cap_updaters(entries)

    def _refuse_conflicts(
        self, live: Object, others: Entries, changes: dict[str, Changes], manager: str
    ) -> None:
        conflicts: Conflicts = {}
        for owner, entry in others.items():
            written = changes[entry["apiVersion"]].written
            if contested := fieldset.intersection(entry["fieldsV1"], written):
                conflicts[owner] = contested
        if conflicts and manager == lastapplied.KUBECTL:
            own = lastapplied.applied_by_client(live, self._shape)
            rest = ((owner, fieldset.difference(held, own)) for owner, held in conflicts.items())
            conflicts = {owner: held for owner, held in rest if held}
        if conflicts:
            raise conflict_error(conflicts)

    async def _prune(self, merged: Object, previous: Object, entries: Entries) -> Object:
        """Removes what the applier set last time and nobody, itself included, owns now."""
        version = previous["apiVersion"]
        sets: dict[str, list[FieldSet]] = {version: []}
        for entry in entries.values():
            sets.setdefault(entry["apiVersion"], []).append(entry["fieldsV1"])
        owned = {name: fieldset.union_of(listed) for name, listed in sets.items()}
        if not fieldset.difference(previous["fieldsV1"], owned[version]):
            return merged
        shape = self._shape_in(version) or self._shape
        last = values.with_parents(previous["fieldsV1"], shape)
        whole = await self._in_version(merged, version)
        pruned = values.without(whole, _sparing_metadata(last), shape)
        # Each version's owners can only claim their fields back in that version.
        for owned_version, held in owned.items():
            its_shape = self._shape_in(owned_version) or self._shape
            its_whole = await self._in_version(whole, owned_version)
            lost = _lost(its_whole, await self._in_version(pruned, owned_version), its_shape)
            unclaimed = fieldset.difference(lost, values.with_parents(held, its_shape))
            pruned = values.without(its_whole, unclaimed, its_shape)
        lost = _lost(whole, await self._in_version(pruned, version), shape)
        pruned = values.without(whole, fieldset.intersection(lost, last), shape)
        return await self._in_version(pruned, self._version)


def _lost(whole: Object, part: Object, shape: Shape) -> FieldSet:
    before, after = (
        values.with_parents(values.fields_of(obj, shape), shape) for obj in (whole, part)
    )
    return fieldset.difference(before, after)


def _sparing_metadata(fields: FieldSet) -> FieldSet:
    return fieldset.difference(fields, {"f:metadata": {}})


def _ownable(fields: FieldSet) -> FieldSet:
    """Nobody owns the metadata that identifies an object, or that the server writes."""
    if "f:metadata" not in fields:
        return fields
    metadata = fields["f:metadata"]
    kept = {step: node for step, node in metadata.items() if step not in _UNOWNED_METADATA}
    fields = fields | {"f:metadata": kept}
    if not kept:
        del fields["f:metadata"]
    return fields


def _give_up(entries: Entries, changes: dict[str, Changes]) -> None:
    """Takes from each owner the fields that were overwritten or removed."""
    for owner, entry in list(entries.items()):
        written, removed = changes[entry["apiVersion"]]
        kept = fieldset.difference(fieldset.difference(entry["fieldsV1"], written), removed)
        set_fields(entries, owner, kept)


def _store(obj: Object, entries: Entries) -> None:
    # The metadata may be the stored object's own, so it is replaced and not changed.
    metadata = obj["metadata"] = dict(obj.get("metadata") or {})
    if entries:
        metadata["managedFields"] = in_order(entries.values())
    else:
        metadata.pop("managedFields", None)
