"""Counts what each quota's namespace uses. Admission charges for new objects between counts."""

from collections import defaultdict
from fractions import Fraction

from kubestage.api.objects import Object, dig
from kubestage.api.quantity import format_quantity
from kubestage.quota.amounts import amounts
from kubestage.quota.scopes import in_scope, scopes_of
from kubestage.quota.usage import meter_for
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import (
    DEFINITIONS,
    Newcomers,
    Worker,
    objects_of,
    stored_resources,
    unless_gone,
)
from kubestage_registry.reactions import alone
from kubestage_registry.storage.collection import Change

# Admission may have charged for an object that was then not stored.
_RECOUNT_SECONDS = 30.0


class _Counter:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._quotas = api.objects("", "resourcequotas")
        self._worker = Worker(api, "counting quotas", self._count)
        self._specs: dict[str, dict[str, object]] = {}
        self._newcomers = Newcomers(api)
        self._followed = {"resourcequotas"}

    def on_quota(self, name: str, namespace: str, quota: Object | None) -> None:
        specs = self._specs.setdefault(namespace, {})
        old = specs.pop(name, None)
        if quota is not None:
            specs[name] = quota.get("spec", {})
        elif not specs:
            del self._specs[namespace]
        if specs.get(name) != old:
            self._worker.add(namespace)

    def _on_change(self, change: Change) -> None:
        # Counting after a creation could drop a charge whose object is not stored yet.
        if change.old and (namespace := change.key.partition("/")[0]) in self._specs:
            self._worker.add(namespace)

    async def refresh(self) -> None:
        for served in self._newcomers.among():
            if served.resource.namespaced and served.family.collection not in self._followed:
                self._followed.add(served.family.collection)
                served.collection.listeners.append(self._on_change)
        for namespace in self._specs:
            self._worker.add(namespace)

    async def _count(self, namespace: str) -> bool:
        for quota in await self._quotas.readable(namespace):
            name = quota["metadata"]["name"]
            # While something that it counts cannot be read, it keeps the count that it has.
            with unless_gone(), alone(f"{namespace}/{name}"):
                await self._quotas.modify(name, namespace, self._set_status, subresource="status")
        return True

    async def _set_status(self, quota: Object) -> None:
        hard, scopes = dig(quota, "spec", "hard") or {}, scopes_of(quota)
        used: defaultdict[str, Fraction] = defaultdict(Fraction)
        for served in stored_resources(self._api):
            meter = meter_for(served.resource.group_resource)
            if not (served.resource.namespaced and (names := meter.tracked(hard))):
                continue
            used.update({name: used[name] for name in names})
            for obj in await objects_of(served).list(quota["metadata"]["namespace"]):
                if all(in_scope(scope, served.resource.plural, obj) for scope in scopes):
                    for name, amount in amounts(meter.measure(obj)).items():
                        used[name] += amount
        counted = {name: format_quantity(used[name], hard[name]) for name in hard if name in used}
        quota["status"] = {"hard": hard, "used": counted}


def install(api: Api) -> None:
    counter = _Counter(api)
    api.follow("", "resourcequotas", counter.on_quota)
    api.controller("recounting", counter.refresh, watch=[DEFINITIONS], every=_RECOUNT_SECONDS)
