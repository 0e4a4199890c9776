"""Pods, their subresources, and PodTemplates."""

from kubestage.api.objects import Object
from kubestage.api.pods import REFERENCES
from kubestage.flags.gates import USUAL, Gates
from kubestage_registry.api import Api
from kubestage_registry.flags.pods import ALLOW_PRIVILEGED
from kubestage_registry.kinds.pods import (
    binding,
    creation,
    gates,
    status,
    table,
    templates,
    updates,
)
from kubestage_registry.kinds.pods.defaults import outline_defaults, pod_defaults
from kubestage_registry.kinds.pods.eviction import Evictions
from kubestage_registry.kinds.pods.parts import is_finished
from kubestage_registry.rules import Rule
from kubestage_registry.rules.kinds import kind, rechecking
from kubestage_registry.rules.tables import value_at
from kubestage_registry.strategy import Action, Delete, Outline, Strategy

_SELECTABLE = (
    *("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName"),
    *("status.phase", "status.podIP", "status.nominatedNodeName"),
)
_OUTLINE = Outline(
    frozenset(
        {*_SELECTABLE, *REFERENCES, "spec.hostNetwork", "spec.serviceAccount", "status.podIPs"}
    ),
    outline_defaults,
)


def _grace_period(pod: Object, asked: int | None) -> int:
    """With no kubelet to wait for, or nothing left to stop, a pod goes at once."""
    if "nodeName" not in pod["spec"] or is_finished(pod):
        return 0
    seconds: int = pod["spec"]["terminationGracePeriodSeconds"] if asked is None else asked
    return 1 if seconds < 0 else seconds


def strategy(allow_privileged: bool, features: Gates = USUAL) -> Strategy:
    valid_pod = gates.with_rules(creation.pod_rule(allow_privileged), features)
    return kind(
        defaults=gates.with_defaults(pod_defaults, features, "spec"),
        generation=templates.spec_of,
        create=creation.create(valid_pod),
        update=updates.update(valid_pod),
        delete=Delete(returns_object=True, grace_period=_grace_period),
        subresources={
            "status": status.status_update(features),
            "ephemeralcontainers": rechecking(updates.ephemeral_containers(valid_pod)),
            "resize": rechecking(updates.resize(valid_pod)),
        },
        fields={path: value_at(path) for path in _SELECTABLE}
        | {
            "spec.hostNetwork": lambda pod: "true" if "hostNetwork" in pod["spec"] else "false",
            "status.podIPs": lambda _: "",
        },
        field_aliases={"spec.host": "spec.nodeName"},
        indexed_field="spec.nodeName",
        table=table.TABLE,
        outline=_OUTLINE,
    )


def template_rule(api: Api) -> Rule:
    """The rule for a pod template, under this server's flags."""
    usual = templates.template_rule(api.context.settings[ALLOW_PRIVILEGED])
    return gates.with_rules(usual, api.context.gates)


def install(api: Api) -> None:
    features, place = api.context.gates, templates.TemplateAt("template")
    api.define("", "pods", strategy(api.context.settings[ALLOW_PRIVILEGED], features))
    api.define("", "podtemplates", place.under(features, templates.strategy(template_rule(api))))
    pods, budgets = api.objects("", "pods"), api.objects("policy", "poddisruptionbudgets")
    api.action("", "pods", "binding", binding.bind(pods))
    api.action("", "bindings", "", binding.bind(pods))
    # Clients still send the beta version of an Eviction.
    evict = Action(Evictions(pods, budgets).run, also_accepts=("policy/v1beta1",))
    api.action("", "pods", "eviction", evict)
