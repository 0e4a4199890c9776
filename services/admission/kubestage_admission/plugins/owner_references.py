"""An owner reference can delete an object, or hold up its owner's deletion: both need rights."""

from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_POD_STATUS = (("", "pods"), "status")


class OwnerReferencesPermissionEnforcement(Plugin):
    @validates("*", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        objects = (request.object, request.old_object)
        owners, before = (dig(each, "metadata", "ownerReferences") or [] for each in objects)
        is_pod_status = (request.resource.group_resource, request.subresource) == _POD_STATUS
        if owners == before or is_pod_status:
            return
        if request.operation == UPDATE and not await self.cluster.allows(
            request.user,
            "delete",
            **request.resource._asdict(),
            subresource=request.subresource,
            namespace=request.namespace,
            name=request.name,
        ):
            raise request.forbid("cannot set an ownerRef on a resource you can't delete")
        blocking = {owner["uid"] for owner in before if owner.get("blockOwnerDeletion")}
        for owner in owners:
            if owner.get("blockOwnerDeletion") and owner["uid"] not in blocking:
                await self._check_blocking(request, owner)

    async def _check_blocking(self, request: AdmissionRequest, owner: Object) -> None:
        everything = dict.fromkeys(("group", "version", "resource", "name"), "*")
        if await self.cluster.allows(
            request.user, "update", **everything, subresource="finalizers"
        ):
            return
        kind = GroupVersionKind.of(owner["apiVersion"], owner["kind"])
        served = (await self.cluster.context.catalog.current()).resources
        if (resource := next((each for each in served if each.gvk == kind), None)) is None:
            raise request.forbid(f"cannot set blockOwnerDeletion: {kind} is not served")
        if not await self.cluster.allows(
            request.user,
            "update",
            **resource.gvr._asdict(),
            subresource="finalizers",
            namespace=request.namespace if resource.namespaced else "",
            name=owner["name"],
        ):
            raise request.forbid(
                "cannot set blockOwnerDeletion if an ownerReference refers to a resource "
                "you can't set finalizers on"
            )
