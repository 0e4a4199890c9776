"""Sets definitions' conditions, and empties a definition before it goes.

Every replica runs both. Each works from the same order of changes, so they agree.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from kubestage import offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource, Object
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import unless_gone
from kubestage_registry.crds.conditions import CLEANUP_FINALIZER, due_status, set_condition
from kubestage_registry.crds.serving import Definitions, resource_of
from kubestage_registry.reactions import alone

CRDS = GroupResource("apiextensions.k8s.io", "customresourcedefinitions")

_DELETES_AT_ONCE = 32

log = logging.getLogger(__name__)


def _revision(crd: Object) -> int:
    return int(crd["metadata"]["resourceVersion"])


class Controllers:
    def __init__(self, api: Api, definitions: Definitions) -> None:
        self._api = api
        self._definitions = definitions
        self._waiting: defaultdict[str, set[str]] = defaultdict(set)
        """By group, those that lack a name. Each is looked at again when any other changes."""

    async def set_conditions(self) -> None:
        changed, pacer = self._definitions.changed, offloop.Pacer()
        for group in list(changed):
            names = changed.pop(group) | self._waiting.pop(group, set())
            try:
                await self._settle_group(group, names, pacer)
            except BaseException:
                changed[group] |= names
                raise

    async def _settle_group(self, group: str, names: set[str], pacer: offloop.Pacer) -> None:
        members = dict(self._definitions.by_group.get(group, ()))
        granted: dict[str, Object] = {}

        def rivals(name: str) -> Iterator[Object]:
            for other, crd in members.items():
                if other != name:
                    yield granted.get(other, crd["status"]["acceptedNames"])

        for name in sorted(names & members.keys(), key=lambda name: _revision(members[name])):
            self._waiting[group].add(name)
            with unless_gone(), alone(name):
                granted[name] = await self._settle(name, members[name], partial(rivals, name))
                if granted[name] == members[name]["spec"]["names"]:
                    self._waiting[group].discard(name)
            if pacer.due():
                await pacer.pause()
        if not self._waiting[group]:
            del self._waiting[group]

    async def _settle(
        self, name: str, crd: Object, rivals: Callable[[], Iterable[Object]]
    ) -> Object:
        """Returns the names that it now holds."""
        status = await offloop.run(weight := offloop.weigh(crd), due_status, crd, rivals())
        if status != crd["status"]:

            async def change(current: Object) -> None:
                nonlocal status
                if _revision(current) != _revision(crd):
                    status = await offloop.run(weight, due_status, current, rivals())
                current["status"] = status

            await self._api.objects(*CRDS, "v1").modify(name, "", change, subresource="status")
        names: Object = status["acceptedNames"]
        return names

    async def clean_up(self) -> None:
        known = self._definitions.known
        for name, crd in [(each, known[each]) for each in sorted(self._definitions.terminating)]:
            if CLEANUP_FINALIZER in crd["metadata"].get("finalizers", ()):
                with unless_gone(), alone(name):
                    await self._finalize(name, crd)

    async def _finalize(self, name: str, crd: Object) -> None:
        """One round. Objects that finalizers hold are waited for by later rounds."""
        if self._definitions.is_served(name):
            try:
                remaining = await self._delete_objects(name)
            except ApiError as error:
                log.info("the objects of %s cannot be deleted yet: %s", name, error.message)
                await self._report(
                    crd, True, "InstanceDeletionFailed", "could not delete instances"
                )
                return
            if remaining:
                await self._report(
                    crd,
                    True,
                    "InstanceDeletionInProgress",
                    "CustomResource deletion is in progress",
                )
                return
            await self._report(crd, False, "InstanceDeletionCompleted", "removed all instances")
        else:
            await self._report(crd, False, "NeverEstablished", "resource was never established")

        def release(current: Object) -> None:
            metadata = current["metadata"]
            if metadata["uid"] == crd["metadata"]["uid"]:
                held = metadata.get("finalizers", ())
                metadata["finalizers"] = [each for each in held if each != CLEANUP_FINALIZER]

        await self._api.objects(*CRDS, "v1").modify(name, "", release)

    async def _delete_objects(self, name: str) -> int:
        """Returns how many are left."""
        objects = self._api.objects(*resource_of(name))

        async def delete(metadata: Object) -> None:
            with unless_gone():
                options = {"preconditions": {"uid": metadata["uid"]}}
                await objects.delete(metadata["name"], metadata.get("namespace", ""), options)

        found = [obj["metadata"] for obj in await objects.list()]
        # Another replica may have finished, and the name been given to a new definition.
        current = await self._api.objects(*CRDS, "v1").get(name)
        if current is None or "deletionTimestamp" not in current["metadata"]:
            return 0
        unmarked = [metadata for metadata in found if "deletionTimestamp" not in metadata]
        for start in range(0, len(unmarked), _DELETES_AT_ONCE):
            await asyncio.gather(*map(delete, unmarked[start : start + _DELETES_AT_ONCE]))
        return len(await objects.list() if unmarked else found)

    async def _report(self, crd: Object, terminating: bool, reason: str, message: str) -> None:
        def change(current: Object) -> None:
            if current["metadata"]["uid"] == crd["metadata"]["uid"]:
                set_condition(current["status"], "Terminating", terminating, reason, message)

        if all(each.get("reason") != reason for each in crd["status"].get("conditions") or ()):
            name = crd["metadata"]["name"]
            await self._api.objects(*CRDS, "v1").modify(name, "", change, subresource="status")
