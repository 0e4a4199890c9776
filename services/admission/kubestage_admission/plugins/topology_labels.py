"""Copies a node's zone and region to the pods that are put on it."""

from kubestage.api.objects import GroupVersionResource, dig
from kubestage.api.pods import labels_of
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.request import CREATE, AdmissionRequest

_KEYS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class PodTopologyLabels(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._topology = cluster.context.mirror(
            GroupVersionResource("", "v1", "nodes"),
            lambda node: {key: value for key, value in labels_of(node).items() if key in _KEYS},
        )

    @mutates("pods pods/binding bindings", CREATE)
    async def copy(self, request: AdmissionRequest) -> None:
        obj = request.object
        node = dig(obj, "spec", "nodeName") or dig(obj, "target", "name")
        if node and (topology := await self._topology.find(node)):
            obj["metadata"]["labels"] = labels_of(obj) | topology
