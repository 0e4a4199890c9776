"""Decides which requests quotas apply to."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from kubestage.api.objects import Object, dig
from kubestage.configfile import Section
from kubestage.quota.scopes import in_scope, scopes_of
from kubestage.quota.usage import growth
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.quota.charge import Charge
from kubestage_admission.quota.ledger import Ledger
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_UNCOUNTED = {
    "bindings",
    "events",
    "events.events.k8s.io",
    "localsubjectaccessreviews.authorization.k8s.io",
}


class _Scope(Section):
    scope_name: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()


class _Limited(Section):
    """What may be used only in a namespace that has a quota for it."""

    resource: str
    api_group: str = ""
    match_contains: tuple[str, ...] = ()
    match_scopes: tuple[_Scope, ...] = ()


class _Settings(Section):
    api_version: str = ""
    kind: Literal["ResourceQuotaConfiguration", "Configuration"] = "ResourceQuotaConfiguration"
    limited_resources: tuple[_Limited, ...] = ()


class ResourceQuota(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._quotas = cluster.mirror("", "resourcequotas")
        self._ledger = Ledger(self._quotas, cluster.registry)
        settings = cluster.configuration.of(self.name, _Settings) or _Settings()
        self._limited = settings.limited_resources

    @validates("*", CREATE)
    async def charge_new(self, request: AdmissionRequest) -> None:
        if request.namespace and not (request.subresource or request.is_namespace):
            await self._charge(request)

    @validates("pods", UPDATE)
    async def charge_moved_pod(self, request: AdmissionRequest) -> None:
        """A deadline moves a pod from one scope to another."""
        key = "activeDeadlineSeconds"
        if (key in request.object["spec"]) != (key in request.old_object["spec"]):
            await self._charge(request)

    @validates("persistentvolumeclaims/status", UPDATE)
    async def charge_grown_claim(self, request: AdmissionRequest) -> None:
        now, before = (
            dig(each, "status", "allocatedResources")
            for each in (request.object, request.old_object)
        )
        if now != before:
            await self._charge(request)

    @validates("pods/resize services persistentvolumeclaims", UPDATE)
    async def _charge(self, request: AdmissionRequest) -> None:
        if str(request.resource.group_resource) in _UNCOUNTED:
            return
        quotas = await self.cluster.all_in(self._quotas, request.namespace)
        if not (quotas or self._limited):
            return
        charge = Charge(request)
        if self._uncovered(charge, quotas.values()):
            await self._quotas.catch_up()
            quotas = self._quotas.in_namespace(request.namespace)
            if why := self._uncovered(charge, quotas.values()):
                raise request.forbid(why)
        if any(map(charge.limited_by, quotas.values())):
            await self._ledger.record(charge)

    def _uncovered(self, charge: Charge, quotas: Iterable[Object]) -> str:
        obj, resource = charge.request.object, charge.request.resource.group_resource
        for limited in self._limited:
            if (limited.api_group, limited.resource) != resource:
                continue
            covered = {name for quota in quotas for name in charge.limited_by(quota)}
            used = growth(charge.meter.measure(obj), {}).keys() - covered
            if names := sorted(n for n in used if any(p in n for p in limited.match_contains)):
                return f"insufficient quota to consume: {','.join(names)}"
            scoped = {
                scope["scopeName"]
                for quota in quotas
                for scope in scopes_of(quota)
                if in_scope(scope, charge.resource, obj)
            }
            for each in limited.match_scopes:
                applies = in_scope(msgspec.to_builtins(each), charge.resource, obj)
                if applies and each.scope_name not in scoped:
                    shown = f"{each.scope_name} {each.operator} [{' '.join(each.values)}]"
                    return f"insufficient quota to match these scopes: [{{{shown}}}]"
        return ""
