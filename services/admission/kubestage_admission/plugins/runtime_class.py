"""Gives a pod the overhead and the placement of its RuntimeClass."""

from kubestage.api.objects import Object, dig
from kubestage.api.pods import merge_tolerations
from kubestage.explain import assumed
from kubestage.quota.amounts import amounts
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, AdmissionRequest

_OTHER_OVERHEAD = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"


class RuntimeClass(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._classes = cluster.mirror("node.k8s.io", "runtimeclasses")

    @mutates("pods", CREATE)
    async def place(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        if "runtimeClassName" not in spec:
            return
        runtime = await self._class_of(request)
        if overhead := dig(runtime, "overhead", "podFixed"):
            if spec.get("overhead") and amounts(spec["overhead"]) != amounts(overhead):
                raise request.forbid(_OTHER_OVERHEAD)
            spec["overhead"] = dict(overhead)
        for key, value in (dig(runtime, "scheduling", "nodeSelector") or {}).items():
            if (given := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
                raise request.forbid(
                    f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; "
                    f"pod.spec.nodeSelector[{key}] = {given}"
                )
        if "scheduling" in runtime:
            added = map(dict, runtime["scheduling"].get("tolerations") or ())
            spec["tolerations"] = merge_tolerations([*(spec.get("tolerations") or ()), *added])

    @validates("pods", CREATE)
    async def check(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        runtime = await self._class_of(request) if "runtimeClassName" in spec else {}
        if "overhead" in runtime:
            if amounts(spec.get("overhead")) != amounts(runtime["overhead"].get("podFixed")):
                raise request.forbid(_OTHER_OVERHEAD)
        elif "overhead" in spec:
            why = "Pod Overhead set without corresponding RuntimeClass defined Overhead"
            raise request.forbid(f"pod rejected: {why}")

    async def _class_of(self, request: AdmissionRequest) -> Object:
        name = request.object["spec"]["runtimeClassName"]
        if (
            runtime := await self._classes.find(name) or assumed.find("RuntimeClass", name)
        ) is None:
            raise request.forbid(f'pod rejected: RuntimeClass "{name}" not found')
        return runtime
