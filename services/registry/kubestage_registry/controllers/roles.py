"""Gives an aggregated ClusterRole the rules of the roles that it selects."""

from collections.abc import Sequence
from functools import partial

from kubestage.api.objects import Object, dig
from kubestage.api.selectors import from_label_selector
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import unless_gone
from kubestage_registry.reactions import alone

_ROLES = ("rbac.authorization.k8s.io", "clusterroles")


def _aggregate(role: Object, roles: Sequence[Object]) -> list[Object]:
    rules: list[Object] = []
    for selector in map(from_label_selector, role["aggregationRule"]["clusterRoleSelectors"]):
        for other in roles:
            if other is not role and selector.matches(other["metadata"].get("labels", {})):
                for rule in other.get("rules") or ():
                    if rule not in rules:
                        rules.append(rule)
    return rules


def _set_rules(rules: list[Object], role: Object) -> None:
    role["rules"] = rules


def install(api: Api) -> None:
    objects = api.objects(*_ROLES)

    async def reconcile() -> None:
        roles = await objects.readable()
        for role in roles:
            if not dig(role, "aggregationRule", "clusterRoleSelectors"):
                continue
            with unless_gone(), alone(name := role["metadata"]["name"]):
                if (rules := _aggregate(role, roles)) != (role.get("rules") or []):
                    # The roles that select this one are brought up to date by the next run.
                    await objects.modify(name, "", partial(_set_rules, rules))

    api.controller("aggregating roles", reconcile, watch=[_ROLES])
