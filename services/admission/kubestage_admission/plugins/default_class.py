"""Claims and ingresses that name no class get the default one."""

from kubestage.api.objects import Object
from kubestage.api.pods import annotations_of
from kubestage.mirror import Mirror
from kubestage.quota.usage import STORAGE_CLASS_ANNOTATION
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.request import CREATE, AdmissionRequest


async def _fill(spec: Object, field: str, classes: Mirror[Object], *marks: str) -> None:
    """Of several defaults, the newest wins, and then the first by name."""
    await classes.catch_up()
    marked = [
        each["metadata"]
        for each in classes
        if any(annotations_of(each).get(mark) == "true" for mark in marks)
    ]
    if marked:
        marked.sort(key=lambda metadata: metadata["name"])
        spec[field] = max(marked, key=lambda metadata: metadata["creationTimestamp"])["name"]


class DefaultStorageClass(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._classes = cluster.mirror("storage.k8s.io", "storageclasses")

    @mutates("persistentvolumeclaims", CREATE)
    async def choose(self, request: AdmissionRequest) -> None:
        spec, annotations = request.object["spec"], annotations_of(request.object)
        if "storageClassName" not in spec and STORAGE_CLASS_ANNOTATION not in annotations:
            await _fill(
                spec,
                "storageClassName",
                self._classes,
                "storageclass.kubernetes.io/is-default-class",
                "storageclass.beta.kubernetes.io/is-default-class",
            )


class DefaultIngressClass(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._classes = cluster.mirror("networking.k8s.io", "ingressclasses")

    @mutates("ingresses.networking.k8s.io", CREATE)
    async def choose(self, request: AdmissionRequest) -> None:
        spec, annotations = request.object["spec"], annotations_of(request.object)
        if "ingressClassName" not in spec and "kubernetes.io/ingress.class" not in annotations:
            mark = "ingressclass.kubernetes.io/is-default-class"
            await _fill(spec, "ingressClassName", self._classes, mark)
