"""Turns a pod's PriorityClass into a number, and keeps to one default class."""

from kubestage.api.objects import Object
from kubestage.explain import assumed
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_NO_CLASS: Object = {
    "metadata": {"name": ""},
    "value": 0,
    "preemptionPolicy": "PreemptLowerPriority",
}


class Priority(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._classes = cluster.mirror("scheduling.k8s.io", "priorityclasses")

    @mutates("pods", CREATE)
    async def resolve(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        name = spec.get("priorityClassName")
        chosen = await self._classes.find(name) if name else self._default() or _NO_CLASS
        if (chosen := chosen or assumed.find("PriorityClass", name)) is None:
            raise request.forbid(f"no PriorityClass with name {name} was found")
        if chosen is not _NO_CLASS:
            spec["priorityClassName"] = chosen["metadata"]["name"]
        for field, source in (("priority", "value"), ("preemptionPolicy", "preemptionPolicy")):
            if source in chosen and spec.setdefault(field, chosen[source]) != chosen[source]:
                raise request.forbid(
                    f"spec.{field} ({spec[field]}) must not be provided in pod spec; "
                    f"the pod's PriorityClass makes it {chosen[source]}"
                )

    @mutates("pods", UPDATE)
    async def keep(self, request: AdmissionRequest) -> None:
        spec, old = request.object["spec"], request.old_object["spec"]
        for field in ("priority", "preemptionPolicy"):
            if field in old:
                spec.setdefault(field, old[field])

    @validates("priorityclasses.scheduling.k8s.io", CREATE, UPDATE)
    async def one_default(self, request: AdmissionRequest) -> None:
        if not request.object.get("globalDefault"):
            return
        await self._classes.catch_up()
        if (default := self._default()) is not None:
            name = default["metadata"]["name"]
            if request.operation == CREATE or name != request.name:
                raise request.forbid(
                    f"PriorityClass {name} is already marked as default. Only one default can exist"
                )

    def _default(self) -> Object | None:
        """Two can be created at once; the lower wins."""
        marked = [each for each in self._classes if each.get("globalDefault")]
        return min(marked, key=lambda each: each["value"]) if marked else None
