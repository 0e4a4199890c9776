"""Tolerations that pods get without asking."""

from kubestage.api import pods
from kubestage.quota.amounts import is_extended
from kubestage_admission.cluster import Cluster
from kubestage_admission.flags import NOT_READY_SECONDS, UNREACHABLE_SECONDS
from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest


class DefaultTolerationSeconds(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._seconds = {
            "node.kubernetes.io/not-ready": cluster.settings[NOT_READY_SECONDS],
            "node.kubernetes.io/unreachable": cluster.settings[UNREACHABLE_SECONDS],
        }

    @mutates("pods", CREATE, UPDATE)
    async def tolerate(self, request: AdmissionRequest) -> None:
        tolerations = request.object["spec"].setdefault("tolerations", [])
        keys = [t.get("key") for t in tolerations if t.get("effect", "NoExecute") == "NoExecute"]
        if None not in keys:
            tolerations += [
                {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": wait}
                for key, wait in self._seconds.items()
                if key not in keys
            ]


class ExtendedResourceToleration(Plugin):
    """Nodes with special hardware are tainted with its name, to keep other pods off."""

    @mutates("pods", CREATE, UPDATE)
    async def tolerate(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        wanted = {
            name
            for container in pods.containers(spec, ("initContainers", "containers"))
            for name in container.get("resources", {}).get("requests") or ()
        }
        present = {frozenset(each.items()) for each in spec.get("tolerations") or ()}
        for name in sorted(filter(is_extended, wanted)):
            toleration = {"key": name, "operator": "Exists", "effect": "NoSchedule"}
            if frozenset(toleration.items()) not in present:
                spec.setdefault("tolerations", []).append(toleration)
