"""Deletes what has lost its owners, and carries out orphaning and foreground deletion.

The graph only says where to look. Every decision rests on a consistent read.
"""

from collections import defaultdict
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import orjson

from kubestage.api.errors import ApiError, internal
from kubestage.api.metadata import FOREGROUND, ORPHAN
from kubestage.api.objects import GroupVersionKind, Object
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import (
    DEFINITIONS,
    Newcomers,
    Worker,
    objects_of,
    release,
    undefined_collections,
    unless_gone,
    waits_on,
)
from kubestage_registry.served import Served
from kubestage_registry.storage.collection import Change
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Unreadable


class _Place(NamedTuple):
    collection: str
    namespace: str
    name: str


class _Kind(NamedTuple):
    collection: str
    namespaced: bool


class _Owner(Enum):
    PRESENT = auto()
    WAITING = auto()
    """It is being deleted in the foreground."""
    GONE = auto()


def _references(obj: Object) -> list[Object]:
    return obj["metadata"].get("ownerReferences") or []


class Collector:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._worker = Worker(api, "collecting garbage", self._settle)
        self._newcomers = Newcomers(api)
        self._followed: set[str] = set()
        # A kind is remembered, so that the dependents of a deleted definition's objects go too.
        self._kinds: dict[tuple[str, str], _Kind] = {}
        self._nodes: dict[_Place, tuple[str, list[str]]] = {}
        """Each object's uid, and those of its owners."""
        self._waiting: dict[str, _Place] = {}
        self._unreadable: set[_Place] = set()
        """They may depend on anything within their reach."""
        self._dependents: defaultdict[str, set[_Place]] = defaultdict(set)

    async def follow_new_resources(self) -> None:
        for served in self._newcomers.among():
            name = served.family.collection
            self._kinds[served.gvk.group, served.gvk.kind] = _Kind(name, served.resource.namespaced)
            if name not in self._followed and name != "events":
                self._followed.add(name)
                served.collection.listeners.append(partial(self._on_change, name))
                for entry in served.collection.snapshot():
                    self._learn(name, entry.key, entry)

    async def follow_definitions(self) -> None:
        await self.follow_new_resources()
        # All that these lacked may have been a definition.
        for collection, namespace, name in list(self._unreadable):
            key = f"{namespace}/{name}" if namespace else name
            entry = self._api.storage.of(collection).collection(collection).entries.get(key)
            if entry is not None:
                self._learn(collection, key, entry)

    def _on_change(self, collection: str, change: Change) -> None:
        self._learn(collection, change.key, change.new)

    def _learn(self, collection: str, key: str, entry: Entry | None) -> None:
        namespace, _, name = key.rpartition("/")
        place = _Place(collection, namespace, name)
        obj = entry and self._readable(collection, entry)
        if entry and not obj:
            # It has not gone, so what was known of it stands.
            self._unreadable.add(place)
            return
        self._unreadable.discard(place)
        old_uid, old_owners = self._nodes.pop(place, ("", []))
        self._waiting.pop(old_uid, None)
        for owner in old_owners:
            self._dependents[owner].discard(place)
            if not self._dependents[owner]:
                del self._dependents[owner]
            if owner in self._waiting:
                self._worker.add(self._waiting[owner])
        uid = obj["metadata"].get("uid", "") if obj else ""
        if obj:
            owners = list({reference.get("uid", "") for reference in _references(obj)})
            self._nodes[place] = uid, owners
            for owner in owners:
                self._dependents[owner].add(place)
            if waits_on(obj, FOREGROUND) or waits_on(obj, ORPHAN):
                self._waiting[uid] = place
            if uid in self._waiting or (owners and (uid, owners) != (old_uid, old_owners)):
                self._worker.add(place)
        if uid != old_uid:
            for dependent in self._dependents.get(old_uid, ()):
                self._worker.add(dependent)

    def _readable(self, collection: str, entry: Entry) -> Object | None:
        served = self._api.catalog.of_collection(collection)
        try:
            return orjson.loads(entry.facts(served.family).json) if served else None
        except ApiError:
            return None

    async def _read(self, place: _Place) -> tuple[Served, Object] | None:
        served = self._api.catalog.of_collection(place.collection)
        obj = served and await objects_of(served).get(place.name, place.namespace)
        return (served, obj) if served and obj else None

    async def _settle(self, place: _Place) -> bool:
        if (found := await self._read(place)) is None:
            return True
        await self.follow_new_resources()
        served, obj = found
        with unless_gone():
            if waits_on(obj, ORPHAN):
                self._require_known_dependents(place.namespace)
                await self._orphan_dependents(served, obj)
            elif waits_on(obj, FOREGROUND):
                await self._delete_dependents(served, obj)
            elif "deletionTimestamp" not in obj["metadata"]:
                await self._check_owners(served, obj)
        return True

    def _require_known_dependents(self, namespace: str) -> None:
        """One that was not told of being orphaned would be collected once it could be read."""
        prefix = namespace and f"{namespace}/"
        if any(each.count(prefix) for each in undefined_collections(self._api)) or any(
            not namespace or each.namespace == namespace for each in self._unreadable
        ):
            raise Unreadable(internal("an object that cannot be read may be a dependent"))

    async def _dependents_of(self, obj: Object) -> list[tuple[Served, Object]]:
        places = list(self._dependents.get(obj["metadata"]["uid"], ()))
        return [found for place in places if (found := await self._read(place))]

    async def _orphan_dependents(self, served: Served, owner: Object) -> None:
        for dependent in await self._dependents_of(owner):
            await _disown(*dependent, {owner["metadata"]["uid"]})
        await release(objects_of(served), owner, ORPHAN)

    async def _delete_dependents(self, served: Served, owner: Object) -> None:
        uid, blocked = owner["metadata"]["uid"], False
        for place in self._dependents.get(uid, ()):
            if self._nodes[place][0] not in self._waiting:
                self._worker.add(place)
        for _, dependent in await self._dependents_of(owner):
            own = (each for each in _references(dependent) if each["uid"] == uid)
            blocked |= any(each.get("blockOwnerDeletion") for each in own)
        if not blocked:
            await release(objects_of(served), owner, FOREGROUND)

    async def _check_owners(self, served: Served, obj: Object) -> None:
        metadata = obj["metadata"]
        name, namespace = metadata["name"], metadata.get("namespace", "")
        owners = {each["uid"]: await self._state(each, namespace) for each in _references(obj)}
        lost = {uid for uid, state in owners.items() if state != _Owner.PRESENT}
        if not lost:
            return
        if len(lost) < len(owners):
            await _disown(served, obj, lost)
            return
        unchanged = {key: metadata[key] for key in ("uid", "resourceVersion")}
        options: Object = {"preconditions": unchanged}
        dependents = await self._dependents_of(obj)
        if _Owner.WAITING in owners.values() and dependents:
            # In a cycle each would wait for the other, so this one waits for none.
            in_cycle = any(waits_on(each, FOREGROUND) for _, each in dependents)
            options["propagationPolicy"] = "Background" if in_cycle else "Foreground"
        elif not {ORPHAN, FOREGROUND} & set(metadata.get("finalizers", ())):
            options["propagationPolicy"] = "Background"
        await objects_of(served).delete(name, namespace, options)

    async def _state(self, reference: Object, namespace: str) -> _Owner:
        """An owner that cannot be looked for counts as present."""
        group, _, kind = GroupVersionKind.of(reference["apiVersion"], reference["kind"])
        known = self._kinds.get((group, kind))
        if known is None or (known.namespaced and not namespace):
            return _Owner.PRESENT
        if (served := self._api.catalog.of_collection(known.collection)) is None:
            stored = self._api.storage.main.collection(known.collection).entries
            return _Owner.PRESENT if stored else _Owner.GONE
        owner = await objects_of(served).get(reference["name"], namespace)
        if owner is None or owner["metadata"]["uid"] != reference["uid"]:
            return _Owner.GONE
        return _Owner.WAITING if waits_on(owner, FOREGROUND) else _Owner.PRESENT


async def _disown(served: Served, obj: Object, uids: set[str]) -> None:
    def remove(current: Object) -> None:
        kept = [each for each in _references(current) if each["uid"] not in uids]
        current["metadata"]["ownerReferences"] = kept

    metadata = obj["metadata"]
    with unless_gone():
        await objects_of(served).modify(metadata["name"], metadata.get("namespace", ""), remove)


def install(api: Api) -> None:
    api.controller("finding owners", Collector(api).follow_definitions, watch=[DEFINITIONS])
