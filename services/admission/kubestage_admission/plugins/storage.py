"""Volumes are not deleted while in use, nor grown where that cannot be done."""

from kubestage.api.objects import dig
from kubestage.api.quantity import parse_quantity
from kubestage.quota.usage import storage_class_of
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_FINALIZERS = {
    "persistentvolumes": "kubernetes.io/pv-protection",
    "persistentvolumeclaims": "kubernetes.io/pvc-protection",
    "volumeattributesclasses": "kubernetes.io/vac-protection",
}


class StorageObjectInUseProtection(Plugin):
    @mutates("persistentvolumes persistentvolumeclaims", CREATE)
    @mutates("volumeattributesclasses.storage.k8s.io", CREATE)
    async def protect(self, request: AdmissionRequest) -> None:
        is_class = request.review.resource == "volumeattributesclasses"
        if is_class and not self.cluster.context.gates["VolumeAttributesClass"]:
            return  # No controller would take the finalizer off.
        finalizers = request.object["metadata"].setdefault("finalizers", [])
        if (finalizer := _FINALIZERS[request.review.resource]) not in finalizers:
            finalizers.append(finalizer)


class PersistentVolumeClaimResize(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._classes = cluster.mirror("storage.k8s.io", "storageclasses")

    @validates("persistentvolumeclaims", UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        claim, old = request.object, request.old_object
        size, old_size = (
            parse_quantity(dig(each, "spec", "resources", "requests", "storage") or "0")
            for each in (claim, old)
        )
        if size <= old_size:
            return
        if dig(old, "status", "phase") != "Bound":
            raise request.forbid("Only bound persistent volume claims can be expanded")
        await self._classes.catch_up()
        name = storage_class_of(claim)
        storage_class = self._classes.get(name) if name == storage_class_of(old) else None
        if not dig(storage_class, "allowVolumeExpansion"):
            raise request.forbid(
                "only dynamically provisioned pvc can be resized, and its StorageClass must "
                "set allowVolumeExpansion"
            )
