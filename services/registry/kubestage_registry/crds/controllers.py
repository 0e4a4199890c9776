"""Sets definitions' conditions, and empties a definition before it goes.

Every replica runs both. Each works from the same order of changes, so they agree.
"""

import asyncio
import logging
from collections import defaultdict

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
        self._settled: dict[str, int] = {}
        """The revision at which a definition was last found to need nothing."""

    async def set_conditions(self) -> None:
        known = dict(self._definitions.known)
        self._settled = {name: at for name, at in self._settled.items() if name in known}
        accepted: dict[str, dict[str, Object]] = defaultdict(dict)
        for name, crd in known.items():
            accepted[crd["spec"]["group"]][name] = crd["status"]["acceptedNames"]
        for name, crd in sorted(known.items(), key=lambda entry: _revision(entry[1])):
            group = accepted[crd["spec"]["group"]]
            # One that waits for a name is looked at again whenever any other changes.
            is_waiting = group[name] != crd["spec"]["names"]
            if is_waiting or self._settled.get(name) != _revision(crd):
                rivals = [names for other, names in group.items() if other != name]
                with unless_gone(), alone(name):
                    group[name] = await self._settle(name, crd, rivals)

    async def _settle(self, name: str, crd: Object, rivals: list[Object]) -> Object:
        """Returns the names that it now holds."""
        status = due_status(crd, rivals)
        if status == crd["status"]:
            self._settled[name] = _revision(crd)
        else:

            def change(current: Object) -> None:
                nonlocal status
                status = current["status"] = due_status(current, rivals)

            await self._api.objects(*CRDS, "v1").modify(name, "", change, subresource="status")
        names: Object = status["acceptedNames"]
        return names

    async def clean_up(self) -> None:
        for name, crd in list(self._definitions.known.items()):
            metadata = crd["metadata"]
            if "deletionTimestamp" in metadata and CLEANUP_FINALIZER in metadata.get(
                "finalizers", ()
            ):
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
