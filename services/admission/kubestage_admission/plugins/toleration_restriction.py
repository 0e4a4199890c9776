"""Gives a namespace's pods its default tolerations, and refuses those that it does not list."""

from typing import Literal

import msgspec

from kubestage.api import pods
from kubestage.api.errors import internal
from kubestage.api.objects import Object
from kubestage.configfile import Section
from kubestage.quota.scopes import is_best_effort
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_DEFAULTS = "scheduler.alpha.kubernetes.io/defaultTolerations"
_ALLOWED = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
_MEMORY_PRESSURE = {
    "key": "node.kubernetes.io/memory-pressure",
    "operator": "Exists",
    "effect": "NoSchedule",
}


class _Toleration(Section, omit_defaults=True):
    key: str = ""
    operator: Literal["", "Exists", "Equal"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class _Settings(Section):
    api_version: str = ""
    kind: Literal["Configuration"] = "Configuration"
    default: list[_Toleration] = msgspec.field(default_factory=list)
    whitelist: list[_Toleration] = msgspec.field(default_factory=list)


class PodTolerationRestriction(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._settings = cluster.configuration.of(self.name, _Settings) or _Settings()

    @mutates("pods", CREATE, UPDATE)
    async def merge(self, request: AdmissionRequest) -> None:
        spec, extra = request.object["spec"], []
        if request.operation == CREATE:
            extra = await self._listed(request, _DEFAULTS, self._settings.default)
        if not is_best_effort(spec):
            extra.append(dict(_MEMORY_PRESSURE))
        if extra:
            spec["tolerations"] = pods.merge_tolerations([*spec.get("tolerations", ()), *extra])
        await self.check(request)

    @validates("pods", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        allowed = await self._listed(request, _ALLOWED, self._settings.whitelist)
        for toleration in request.object["spec"].get("tolerations") or ():
            if allowed and not any(pods.covers(each, toleration) for each in allowed):
                key = toleration.get("key", "")
                raise request.forbid(f'the toleration of "{key}" conflicts with the whitelist')

    async def _listed(
        self, request: AdmissionRequest, annotation: str, listed: list[_Toleration]
    ) -> list[Object]:
        annotations = pods.annotations_of(await self.cluster.namespace(request.namespace))
        if annotation in annotations:
            try:
                listed = msgspec.json.decode(
                    annotations[annotation] or "[]", type=list[_Toleration]
                )
            except msgspec.DecodeError as error:
                raise internal(f"the namespace's {annotation} annotation: {error}") from None
        return [msgspec.to_builtins(each) for each in listed]
